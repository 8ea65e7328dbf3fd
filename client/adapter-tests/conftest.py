"""Pytest runs in the server's environment, and starts each program in its framework's. Use scripts/test-adapters."""

import os
import subprocess
from pathlib import Path

import pytest

from approvals.models import Request
from tests.client.conftest import running_gate  # noqa: F401
from tests.conftest import _real_databases, sqlite_template, upstream  # noqa: F401
from tests.support.services import eventually

CLIENT = Path(__file__).parents[1]
NO_UPLOADS = {
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "AUTOGEN_DISABLE_RUNTIME_TRACING": "true",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
    "OTEL_SDK_DISABLED": "true",
}


class Program:
    def __init__(self, gate, command, variables, log):
        self._gate, self._log = gate, log
        with log.open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            self.process = subprocess.Popen(command, env=variables, cwd=log.parent, **streams)

    def pending(self, kind="action"):
        """The request that it waits for, as a reviewer sees it."""

        def found():
            has_ended = self.process.poll() is not None
            request = Request.objects.filter(status="pending", kind=kind).first()
            assert request or not has_ended, self._log.read_text()
            return request

        with self._gate.database():
            return self._gate.look(eventually(found, seconds=120).pk, by="ana")

    def output(self):
        assert self.process.wait(120) == 0, self._log.read_text()
        return self._log.read_text()

    def refunds(self):
        return [line for line in self.output().splitlines() if line.startswith("REFUND")]


@pytest.fixture
def gate(running_gate):  # noqa: F811
    yield running_gate
    with running_gate.database():
        left = list(Request.objects.filter(status="pending").values_list("pk", flat=True))
    for request_id in left:
        running_gate.api("bot", f"/requests/{request_id}/cancel", {})


@pytest.fixture
def start(gate, upstream, tmp_path):  # noqa: F811
    """Starts a file of client/. It inherits no variable, so no real key or address can reach it."""
    variables = NO_UPLOADS | {
        "HOME": str(tmp_path),
        "PYTHONPATH": str(CLIENT),
        "SAYSO_URL": gate.url,
        "SAYSO_TOKEN": gate.tokens["bot"],
        "REVIEWER_TOKEN": gate.tokens["ana"],
        "OPENAI_BASE_URL": f"{upstream.url}/v1",
        "OPENAI_API_KEY": "sk-unused",
        "OPENAI_MODEL": "scripted",
    }
    programs = []

    def start(environment, file, *arguments):
        python = Path(os.environ["ADAPTER_ENVIRONMENTS"], environment, "bin/python").absolute()
        programs.append(
            Program(gate, [python, CLIENT / file, *arguments], variables, tmp_path / f"{len(programs)}.log")
        )
        return programs[-1]

    yield start
    for program in programs:
        program.process.kill()
        program.process.wait()
