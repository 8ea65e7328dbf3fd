"""What a peer's agent does. It calls the same model and tool as Sayso does, over kept connections.

The driver writes `start ORDER` and `approve ORDER` to its input. It answers `ready`, `waiting ORDER` and `ended ORDER`.
A pipe and the standard library's HTTP client are the cheapest there are, so that a peer pays for little but itself.
"""

import http.client
import json
import os
import threading
from typing import Any

Message = dict[str, Any]

_connections = threading.local()
_PARAMETERS = {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "number"}}}
_TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": _PARAMETERS}}]


def task(order: str) -> Message:
    return {"role": "user", "content": f"Refund order {order}"}


def ask_model(messages: list[Message]) -> Message:
    reply = json.loads(_post("/v1/chat/completions", json.dumps({"messages": messages, "tools": _TOOLS})))
    return {"role": "assistant", **reply["choices"][0]["message"]}


def refund(proposal: Message) -> Message:
    return {"role": "tool", "content": _post("/refund", proposal["tool_calls"][0]["function"]["arguments"])}


def tell(*words: str) -> None:
    os.write(1, f"{' '.join(words)}\n".encode())


def _post(path: str, body: str) -> str:
    if not hasattr(_connections, "kept"):
        _connections.kept = http.client.HTTPConnection("127.0.0.1", int(os.environ["UPSTREAM_PORT"]), timeout=60)
    _connections.kept.request("POST", path, body.encode(), {"Content-Type": "application/json"})
    return str(_connections.kept.getresponse().read().decode())
