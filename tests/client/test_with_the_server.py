"""What the client and the server's own set-up do together."""

from sayso_client import Client
from tests.support.server import sayso


def test_a_connected_agent_finds_the_server_and_checks_calls(running_gate, saved_file):
    sayso(running_gate.server.home, "connect", "new-agent", SAYSO_CLIENT_CONFIG=str(saved_file))
    assert [Client().check(tool, {}).then for tool in ("allowed", "denied", "other")] == ["allow", "deny", "review"]
    assert Client().propose("allowed", {}).document["requester"] == "new-agent"
