"""Reads a chat completion. Nothing in it is trusted to have the documented shape."""

import json
from dataclasses import dataclass
from typing import Any

from approvals import canonical
from approvals.errors import Refusal
from approvals.text import shortened, storable


class ProviderError(Exception):
    """The message is fit to show as the cause of a failed run."""


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str  # as the model wrote them: they may not be JSON at all


@dataclass(frozen=True)
class Reply:
    text: str
    calls: list[Call]
    was_cut: bool
    input_tokens: int | None
    output_tokens: int | None


def read_reply(body: bytes) -> Reply:
    try:
        document = json.loads(body, parse_float=canonical.Number)
        if document.get("error"):
            raise ProviderError(f"The provider reported an error: {error_message(body)}")
        choice = document["choices"][0]
        message, usage = choice["message"], document.get("usage") or {}
        finish = choice.get("finish_reason")
        if finish in ("content_filter", "error") or (finish == "tool_calls" and not message.get("tool_calls")):
            raise ProviderError(f"The provider didn't finish its reply (finish_reason: {finish}).")
        return Reply(
            text=storable(_text(message.get("content")) or _text(message.get("refusal"))),
            calls=[_call(call["function"]) for call in message.get("tool_calls") or []],
            was_cut=finish == "length",
            input_tokens=_count(usage.get("prompt_tokens")),
            output_tokens=_count(usage.get("completion_tokens")),
        )
    except (ArithmeticError, AttributeError, LookupError, RecursionError, Refusal, TypeError, ValueError):
        raise ProviderError(f"The provider's reply is not a chat completion: {error_message(body)}") from None


def error_message(body: bytes) -> str:
    try:
        error = json.loads(body)["error"]
        text = str(error["message"] if isinstance(error, dict) else error)
    except (LookupError, RecursionError, TypeError, ValueError):
        text = body[:2000].decode(errors="replace")
    return storable(shortened(" ".join(text.split()), 500)) or "(empty)"


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content)
    return content if isinstance(content, str) else ""


def _call(function: dict[str, Any]) -> Call:
    arguments = function.get("arguments")  # some servers send the object itself
    return Call(
        str(function.get("name") or ""), arguments if isinstance(arguments, str) else canonical.dumps(arguments)
    )


def _count(tokens: Any) -> int | None:
    return tokens if type(tokens) is int and 0 <= tokens < 10**8 else None
