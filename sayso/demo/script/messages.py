"""Reads and writes messages in the providers' format."""

import json
from dataclasses import dataclass
from typing import Any

from approvals.canonical import dumps

Message = dict[str, Any]


@dataclass(frozen=True)
class Exchange:
    tool: str
    arguments: dict[str, Any]
    result: str


def exchanges(messages: list[Message]) -> list[Exchange]:
    calls = {each["id"]: each["function"] for message in messages for each in message.get("tool_calls") or []}
    answered = [
        (calls[message["tool_call_id"]], message["content"]) for message in messages if message["role"] == "tool"
    ]
    return [Exchange(asked["name"], json.loads(asked["arguments"]), result) for asked, result in answered]


def json_in(result: str) -> dict[str, Any] | None:
    """A tool's own output is the last line, after any note about an edit or a comment."""
    try:
        output = json.loads(result.rpartition("\n")[2])
    except ValueError:
        return None
    return output if isinstance(output, dict) and not result.startswith("Not run") else None


def say(text: str) -> Message:
    return {"role": "assistant", "content": text}


def call(tool: str, thought: str, **arguments: Any) -> Message:
    return calls(tool, thought, [arguments])


def calls(tool: str, thought: str, each: list[dict[str, Any]]) -> Message:
    functions = [{"name": tool, "arguments": dumps(arguments, sort_keys=False)} for arguments in each]
    return say(thought) | {"tool_calls": [{"id": "scripted", "type": "function", "function": f} for f in functions]}
