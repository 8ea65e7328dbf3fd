from collections.abc import AsyncGenerator, Sequence
from typing import Any

from asgiref.sync import sync_to_async
from autogen_core.models import ChatCompletionClient, CreateResult, LLMMessage, ModelInfo, RequestUsage

from agents.actions.turn import Turn, store_reply
from agents.autogen.messages import function_calls, wire_messages
from agents.calls import check_calls
from agents.providers.client import complete
from agents.providers.replies import Reply
from agents.transcript import Entry
from approvals.faults import fault_point


class Suspended(Exception):
    """The reply and its requests are stored, and the run goes no further until they have settled."""


class GatedModelClient(ChatCompletionClient):
    """Where an agent is paused and resumed: raising from anywhere else hangs AutoGen."""

    def __init__(self, turn: Turn, settled_reply: Entry | None) -> None:
        self._turn, self._settled_reply = turn, settled_reply
        self._usage = RequestUsage(prompt_tokens=0, completion_tokens=0)

    async def create(
        self, messages: Sequence[LLMMessage], *, tools: Sequence[Any] = (), **options: Any
    ) -> CreateResult:
        if entry := self._settled_reply:
            self._settled_reply = None
            calls, thought = function_calls(entry), entry.step.content["text"] or None
            return CreateResult(
                finish_reason="function_calls", content=calls, thought=thought, usage=self._usage, cached=True
            )
        functions = [{"type": "function", "function": dict(tool)} for tool in tools]
        reply = await complete(self._turn.run.definition.model, list(wire_messages(messages)), functions)
        fault_point("model:after")
        await sync_to_async(self._store)(reply, [tool["name"] for tool in tools])
        if reply.calls:
            raise Suspended
        self._usage = RequestUsage(reply.input_tokens or 0, reply.output_tokens or 0)
        return CreateResult(finish_reason="stop", content=reply.text, usage=self._usage, cached=False)

    def _store(self, reply: Reply, offered: list[str]) -> None:
        store_reply(self._turn, reply, check_calls(self._turn.run, reply, offered))

    async def create_stream(self, messages: Sequence[LLMMessage], **options: Any) -> AsyncGenerator[CreateResult, None]:
        yield await self.create(messages, **options)

    async def close(self) -> None: ...

    def actual_usage(self) -> RequestUsage:
        return self._usage

    def total_usage(self) -> RequestUsage:
        return self._usage

    def count_tokens(self, messages: Sequence[LLMMessage], **options: Any) -> int:
        raise NotImplementedError("Only AutoGen's token-limited context asks, and Sayso doesn't use it.")

    remaining_tokens = count_tokens

    @property
    def model_info(self) -> ModelInfo:
        return ModelInfo(
            vision=False, function_calling=True, json_output=False, structured_output=False, family="unknown"
        )

    capabilities = model_info
