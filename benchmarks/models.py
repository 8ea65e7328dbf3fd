"""200 runs against a provider that allows 20 calls a second, and one run of 200 turns in 4,000 tokens."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from benchmarks.harness import Sayso, configured

RUNS, RATE, BURST, CALL_SECONDS = 200, 20, 5, 0.2
TURNS, CONTEXT_TOKENS, CHARACTERS_PER_TOKEN = 200, 4000, 3


class Provider(ThreadingHTTPServer):
    """A token bucket and a context limit of its own. Its model looks up `lookups` orders, and is then done."""

    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.lock = f"http://127.0.0.1:{self.server_port}", threading.Lock()
        self.tokens, self.filled_at = float(BURST), time.monotonic()
        self.accepted: list[float] = []
        self.refused = self.overflows = self.summaries = self.turns = self.largest = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def admits(self) -> bool:
        with self.lock:
            now = time.monotonic()
            self.tokens, self.filled_at = min(self.tokens + (now - self.filled_at) * RATE, BURST), now
            if self.tokens < 1:
                self.refused += 1
                return False
            self.tokens -= 1
            self.accepted.append(now)
            return True

    def answer(self, body: bytes) -> tuple[int, dict[str, Any]]:
        prompt = json.loads(body)
        if prompt["model"] == "limited":
            if not self.admits():
                return 429, {"error": {"message": "Too many requests"}}
            time.sleep(CALL_SECONDS)
            return _reply(wants_more="tools" in prompt and prompt["messages"][-1]["role"] != "tool", number=0)
        if (tokens := len(body) // CHARACTERS_PER_TOKEN) > CONTEXT_TOKENS:
            self.overflows += 1
            return 400, {"error": {"code": "context_length_exceeded", "message": "Too long"}}
        self.largest = max(self.largest, tokens)
        if "tools" not in prompt:
            self.summaries += 1
            return 200, {"choices": [{"message": {"content": "Orders were looked up, and all were in order. " * 20}}]}
        self.turns += 1
        return _reply(wants_more=self.turns < TURNS, number=self.turns)


def _reply(*, wants_more: bool, number: int) -> tuple[int, dict[str, Any]]:
    look_up = {"function": {"name": "look_up", "arguments": json.dumps({"order": f"A-{number}"})}}
    return 200, {"choices": [{"message": {"tool_calls": [look_up]} if wants_more else {"content": "Done."}}]}


class _Handler(BaseHTTPRequestHandler):
    server: Provider
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        order = {"items": [{"sku": f"K-{n}", "name": "stoneware teapot", "price": 42.5} for n in range(8)]}
        status, content = (200, order) if self.path == "/look_up" else self.server.answer(body)
        data = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments: Any) -> None:
        pass


def _configuration(url: str) -> dict[str, Any]:
    return {
        "providers": [
            {"name": "limited", "base_url": url, "rate": RATE, "burst": 3},
            {"name": "narrow", "base_url": url},
        ],
        "models": [
            {"name": "limited", "provider": "limited", "model": "limited"},
            {"name": "narrow", "provider": "narrow", "model": "narrow", "context_tokens": CONTEXT_TOKENS},
        ],
        "tools": [{"name": "look_up", "kind": "http", "url": f"{url}/look_up", "read_only": True}],
        "assistants": [
            {"name": name, "model": name, "tools": ["look_up"], "max_steps": TURNS} for name in ("limited", "narrow")
        ],
        "rules": [{"name": "lookups", "when": 'tool == "look_up"', "then": "allow"}],
    }


def completed(sayso: Sayso, assistant: str, count: int) -> int:
    def start(number: int) -> str:
        return str(sayso.call("bot", "POST /runs", {"assistant": assistant, "task": "Check the orders."})["id"])

    with ThreadPoolExecutor(2) as clients:
        runs = list(clients.map(start, range(count)))
    return sum(sayso.call("bot", f"GET /runs/{run}?wait=110")["status"] == "completed" for run in runs)


def measure_rate(sayso: Sayso, provider: Provider, assistant: str) -> str:
    provider.accepted, provider.refused = [], 0
    done, calls = completed(sayso, assistant, RUNS), provider.accepted
    rate, refused = (len(calls) - 1) / (calls[-1] - calls[0]), provider.refused / (provider.refused + len(calls))
    return f"{done} of {RUNS} completed: {len(calls)} calls at {rate:.1f} a second, {refused:.1%} refused"


def main() -> None:
    provider = Provider()
    with configured() as sayso:
        sayso.apply(**_configuration(provider.url))
        sayso.apply(assistants=[{"name": "plain", "model": "limited"}])
        with sayso.serving():
            print("Runs of one call:", measure_rate(sayso, provider, "plain"))
            print("Runs of two calls and a lookup:", measure_rate(sayso, provider, "limited"))
            began, done = time.monotonic(), completed(sayso, "narrow", 1)
            print(
                f"{done} run of {provider.turns} turns completed in {time.monotonic() - began:.0f} s, with "
                f"{provider.summaries} summaries and {provider.overflows} overflows. Largest: {provider.largest:,}"
            )


if __name__ == "__main__":
    main()
