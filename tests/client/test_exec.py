import signal
from uuid import uuid4

import pytest


@pytest.fixture
def execute(gate, python):
    return lambda *arguments: python("-m", "sayso_client", "exec", *arguments)


def waiting(process):
    return process.stderr.readline().split("/")[-1].strip()


def test_the_approved_command_runs_with_no_shell_and_only_once_for_a_key(gate, execute, tmp_path):
    command = ["--key", str(uuid4()), "--", "echo", "--", "first"]
    process = execute(*command)
    request_id = waiting(process)
    assert gate.look(request_id)["arguments"] == {"argv": ["echo", "--", "first"], "cwd": str(tmp_path)}
    gate.decide(request_id, arguments={"argv": ["echo", "$HOME; *"], "cwd": str(tmp_path)})
    assert (process.communicate()[0], process.returncode) == ("$HOME; *\n", 0)
    again = execute(*command)
    assert again.communicate() == ("", "sayso-client: This already ran under the same key, and succeeded.\n")
    assert again.returncode == 0


@pytest.mark.parametrize(
    ("command", "code", "status"), [(["sh", "-c", "exit 3"], 3, "unknown"), (["./missing"], 127, "failed")]
)
def test_a_failure_keeps_its_exit_status(gate, execute, command, code, status):
    reference = str(uuid4())
    assert execute("--tool", "allowed", "--reference", reference, "--", *command).wait() == code
    assert gate.find(reference)["status"] == status


def test_a_rejection_runs_nothing_and_its_reason_stays_text(gate, execute, tmp_path):
    process = execute("--", "touch", "ran")
    gate.decide(waiting(process), "reject", comment="No.\n\x1b[2J")
    assert process.wait() == 123
    assert process.stderr.read().endswith("Reason: No.\\n\\x1b[2J\n")
    assert not (tmp_path / "ran").exists()


def test_a_signal_during_the_wait_cancels_the_request(gate, execute):
    process = execute("--", "true")
    request_id = waiting(process)
    gate.look(request_id)
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM
    assert gate.look(request_id)["status"] == "cancelled"


def test_a_signal_during_the_command_is_passed_on(gate, execute):
    reference = str(uuid4())
    process = execute("--tool", "allowed", "--reference", reference, "--", "cat")
    print("Running", file=process.stdin, flush=True)
    assert process.stdout.readline() == "Running\n"
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM
    assert "Signal 15 ended the command" in gate.find(reference, "unknown")["output"]


def test_bad_usage_and_a_missing_token_are_named(execute, monkeypatch):
    monkeypatch.delenv("SAYSO_TOKEN")
    unmarked, tokenless = execute("true"), execute("--", "true")
    assert "give the command after --" in unmarked.communicate()[1]
    assert "There is no token" in tokenless.communicate()[1]
    assert (unmarked.returncode, tokenless.returncode) == (2, 125)
