"""A real server, driven from outside, with an instant scripted model and a tool that notes when it was called."""

import http.client
import json
import os
import platform
import queue
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import psutil

SAYSO = [sys.executable, str(Path(__file__).parents[1] / "manage.py")]


def _one_refund(prompt: dict[str, Any]) -> dict[str, Any]:
    refund = {"function": {"name": "refund", "arguments": '{"order": "A-17", "amount": 42.50}'}}
    return {"content": "Done."} if prompt["messages"][-1]["role"] == "tool" else {"tool_calls": [refund]}


class Upstream(ThreadingHTTPServer):
    """`turn` gives the model's message. By default it proposes one refund, and then says that it is done."""

    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.turn: Callable[[dict[str, Any]], dict[str, Any]] = _one_refund
        self.tool_starts: queue.SimpleQueue[float] = queue.SimpleQueue()
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: Upstream
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        arrived = time.perf_counter()
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply: Any = "ok"
        if self.path == "/refund":
            self.server.tool_starts.put(arrived)
        else:
            reply = {"choices": [{"message": self.server.turn(body)}]}
        data = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments: Any) -> None:
        pass


class Sayso:
    def __init__(self, home: Path) -> None:
        self.home, self.upstream = home, Upstream()
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port: int = probe.getsockname()[1]
        self.environment = os.environ | {"SAYSO_HOME": str(home), "SAYSO_URL": f"http://127.0.0.1:{self.port}"}
        self.apply(**_configuration(self.upstream.url))
        self.tokens = {name: self.command("token", name) for name in ("bot", "reviewer")}

    def apply(self, **sections: Any) -> None:
        (self.home / "benchmark.json").write_text(json.dumps(sections))
        self.command("apply", str(self.home / "benchmark.json"))

    def command(self, *arguments: str) -> str:
        return subprocess.check_output([*SAYSO, *arguments], env=self.environment, text=True).strip()

    @contextmanager
    def serving(self, *flags: str) -> Iterator[psutil.Process]:
        self._connections = threading.local()
        command = [*SAYSO, "serve", "--port", str(self.port), *flags]
        with subprocess.Popen(command, env=self.environment, stdout=subprocess.DEVNULL) as server:
            try:
                until(lambda: server.poll() is not None or self._is_up())
                yield psutil.Process(server.pid)
            finally:
                server.terminate()

    def call(self, user: str, route: str, body: Any = None) -> Any:
        """Over one kept connection for each thread."""
        if not hasattr(self._connections, "kept"):
            self._connections.kept = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        method, path = route.split()
        headers = {"Authorization": f"Bearer {self.tokens[user]}", "Content-Type": "application/json"}
        self._connections.kept.request(method, f"/api/v1{path}", body and json.dumps(body).encode(), headers)
        response = self._connections.kept.getresponse()
        answer = json.load(response)
        if response.status >= 300:
            raise RuntimeError(f"{route}: {answer}")
        return answer

    def start_run(self) -> str:
        return str(self.call("bot", "POST /runs", {"assistant": "support", "task": "Refund order A-17."})["id"])

    def pending_request(self, run: str) -> str:
        return str(until(lambda: self.call("reviewer", f"GET /requests?status=pending&run={run}")["items"])[0]["id"])

    def _is_up(self) -> bool:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


@contextmanager
def configured() -> Iterator[Sayso]:
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}", flush=True)
    with tempfile.TemporaryDirectory() as home:
        yield Sayso(Path(home))


def until(check: Callable[[], Any], seconds: float = 300) -> Any:
    deadline = time.monotonic() + seconds
    while not (value := check()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.05)
    return value


def percentiles(seconds: Sequence[float], *ranks: int) -> str:
    ordered = sorted(seconds)
    figures = [f"p{rank} {ordered[min(len(ordered) * rank // 100, len(ordered) - 1)] * 1000:.1f} ms" for rank in ranks]
    return f"{', '.join(figures)} (n={len(ordered)})"


def _configuration(upstream: str) -> dict[str, Any]:
    parameters = {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "number"}}}
    return {
        "users": [{"username": "bot", "roles": ["requester"]}, {"username": "reviewer", "roles": ["reviewer"]}],
        "providers": [{"name": "scripted", "base_url": f"{upstream}/v1"}],
        "models": [{"name": "scripted", "provider": "scripted", "model": "scripted"}],
        "tools": [{"name": "refund", "kind": "http", "url": f"{upstream}/refund", "parameters": parameters}],
        "assistants": [{"name": "support", "model": "scripted", "tools": ["refund"]}],
        "rules": [{"name": "absurd refunds", "when": 'tool == "refund" && args.amount > 10000', "then": "deny"}],
    }
