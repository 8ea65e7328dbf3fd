"""Tries a model with three small calls, and says how to mend what is wrong."""

import copy
import json
import random
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import httpx
from asgiref.sync import async_to_sync

from agents.models import Model
from agents.providers.client import ModelCall, Prompt, endpoint, headers_with, keys_of
from agents.providers.errors import Fault, ProviderError
from agents.providers.replies import Reply
from agents.usage.costs import dollars
from approvals.inputs import suggestion
from approvals.outbound import client_options
from approvals.text import storable

_SECONDS, _LISTING_BYTES = 120, 8_000_000
_USUAL_WORDS, _MOST_WORDS = 6000, 20_000
_FILLER = "the and for with from this that have they what when will time more some work"
_TOOL = {
    "name": "refund",
    "description": "Refund an order.",
    "parameters": {
        "type": "object",
        "properties": {"order_id": {"type": "string"}, "amount": {"type": "number"}},
        "required": ["order_id", "amount"],
    },
}
_MENDING = {
    Fault.KEY: "Give the server a valid key, through the provider's api_key_env or api_key_file.",
    Fault.MODEL: "Set `model` to the name that the provider uses.",
    Fault.QUOTA: "Add credit or raise the quota at the provider.",
    Fault.ADDRESS: "Check the provider's base_url. It usually ends in /v1.",
    Fault.RATE: "Try again in a moment, and give the provider a `rate`.",
    Fault.PASSING: "Check that the provider is up, and its base_url. A slow one needs a longer idle_timeout.",
}


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "fault"]
    subject: str
    text: str
    mending: str = ""


def check_model(model: Model) -> list[Finding]:
    return _Check(model).run()


class _Check:
    def __init__(self, model: Model) -> None:
        self.model, self.calls = copy.copy(model), list[ModelCall]()
        self.model.provider = provider = copy.copy(model.provider)
        provider.timeout = min(provider.timeout, _SECONDS)

    def run(self) -> list[Finding]:
        try:
            self._ask("Say OK.", max_tokens=16)
        except ProviderError as error:
            hint = self._name_hint() if error.fault in (Fault.MODEL, Fault.OTHER) else ""
            subject = {Fault.KEY: "key", Fault.MODEL: "name"}.get(error.fault, "call")
            return [Finding("fault", subject, str(error), f"{_MENDING.get(error.fault, '')} {hint}".strip())]
        findings = [Finding("ok", "key", "The provider takes the call."), self._name(), self._streaming()]
        for subject, check in (("tools", self._tools), ("long prompts", self._truncation)):
            try:
                findings.append(check())
            except ProviderError as error:
                mending = _MENDING.get(error.fault, "Choose a model, and a server, that support this.")
                findings.append(Finding("fault", subject, str(error), mending))
        cost = dollars(sum(call.tokens().cost_on(self.model) for call in self.calls))
        return [*findings, Finding("ok", "cost", f"These checks cost ${cost:f}, which the usage page doesn't count.")]

    def _ask(self, text: str, *, max_tokens: int, with_tool: bool = False) -> Reply:
        tools = [{"type": "function", "function": _TOOL}] if with_tool else []
        self.calls.append(
            call := ModelCall(self.model, Prompt([{"role": "user", "content": text}], tools, None, max_tokens))
        )
        return async_to_sync(call.complete)()

    def _name(self) -> Finding:
        if hint := self._name_hint():
            return Finding("warning", "name", "The provider answered, but perhaps with another model.", hint)
        return Finding("ok", "name", f"The provider answers for {self.model.model}.")

    def _name_hint(self) -> str:
        """Empty if the provider lists the name, or has no list."""
        provider, listing = self.model.provider, bytearray()
        url, headers = endpoint(provider.base_url, "models"), headers_with(keys_of(provider))
        deadline = time.monotonic() + 10
        with suppress(httpx.HTTPError, ValueError, LookupError, TypeError, RecursionError):
            with httpx.stream("GET", url, headers=headers, timeout=10, **client_options(str(url))) as response:
                for chunk in response.iter_raw():
                    if len(listing := listing + chunk) > _LISTING_BYTES or time.monotonic() > deadline:
                        return ""
            names = [storable(str(each["id"])[:200]) for each in json.loads(listing)["data"]]
            if names and not {self.model.model, f"{self.model.model}:latest", f"models/{self.model.model}"} & {*names}:
                near = suggestion(self.model.model, names) or f" (it has {', '.join(names[:5])})"
                return f"It lists no model named {self.model.model}{near}."
        return ""

    def _streaming(self) -> Finding:
        call = self.calls[0]
        if self.model.provider.stream and not call.was_streamed:
            return Finding(
                "warning", "streaming", "The reply came all at once.", "Set `stream: false`, or mend the proxy."
            )
        if call.tokens().is_estimated:
            return Finding(
                "warning", "streaming", "It reports no usage, so costs are estimated.", "Try `stream: false`."
            )
        return Finding("ok", "streaming", "It streams." if call.was_streamed else "It is turned off.")

    def _tools(self) -> Finding:
        room = min(2000, (self.model.context_tokens or 10**6) // 2)
        reply = self._ask("Refund order A-17, 42.50 dollars", max_tokens=room, with_tool=True)
        if any(call.name == _TOOL["name"] for call in reply.calls):
            return Finding("ok", "tools", "It calls a tool.")
        mending = "Choose a model that calls tools. llama.cpp needs --jinja, and vLLM --enable-auto-tool-choice."
        return Finding("fault", "tools", "It was offered a tool and asked to use it, and didn't.", mending)

    def _truncation(self) -> Finding:
        """Each of these words is at least one token, so a smaller count means that some were thrown away."""
        stated, subject = self.model.context_tokens, "long prompts"
        words = min(int(stated * 0.75), _MOST_WORDS) if stated else _USUAL_WORDS
        filler = " ".join(random.choices(_FILLER.split(), k=words))
        try:
            reply = self._ask(f"The password is giraffe.\n{filler}\nWhat is the password?", max_tokens=16)
        except ProviderError as error:
            if error.fault != Fault.TOO_LONG:
                raise
            return Finding(
                "warning", subject, str(error), "Set context_tokens to the context that the server really has."
            )
        read = self.calls[-1].assembly.usage.get("input")
        if read >= words * 0.9 if read else "giraffe" in reply.text.lower():
            return Finding("ok", subject, f"It read a prompt of {words:,} words whole.")
        found = (
            f"It read only {read:,} tokens of a prompt of {words:,} words, without a word"
            if read
            else "It may cut long prompts"
        )
        mending = "Raise the server's context (OLLAMA_CONTEXT_LENGTH, for Ollama), and set context_tokens to match."
        return Finding("warning", subject, f"{found}. Instructions would be lost.", mending)
