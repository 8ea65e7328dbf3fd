"""The `converse` strategy: one AssistantAgent, one model turn at a time."""

import asyncio
from contextlib import suppress

from asgiref.sync import async_to_sync
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import TextMessage
from autogen_core import CancellationToken
from autogen_core.model_context import UnboundedChatCompletionContext

from agents.actions.turn import Turn
from agents.autogen.messages import AGENT_NAME, context_messages
from agents.autogen.model_client import GatedModelClient, Suspended
from agents.autogen.workbench import SettledWorkbench
from agents.calls import Offer
from agents.models import Step
from agents.providers.client import CALL_SECONDS
from agents.transcript import Entry

_TURN_SECONDS = CALL_SECONDS + 60


@async_to_sync
async def converse(turn: Turn, transcript: list[Entry], offered: list[Offer]) -> None:
    """Rebuilds the agent from the stored steps, finishes the turn that it was paused in, and takes the next."""
    replies = [index for index, entry in enumerate(transcript) if entry.step.kind == Step.Kind.REPLY]
    done = replies[-1] + 1 if replies else 0
    unread = [TextMessage(content=entry.step.content["text"], source="user") for entry in transcript[done:]]
    paused_in = transcript[done - 1] if done and transcript[done - 1].exchanges else None
    agent = AssistantAgent(
        AGENT_NAME,
        model_client=GatedModelClient(turn, paused_in),
        workbench=SettledWorkbench(offered, paused_in.exchanges if paused_in else []),
        model_context=UnboundedChatCompletionContext(list(context_messages(transcript[: done - bool(paused_in)]))),
        system_message=turn.run.definition.instructions or None,
        max_tool_iterations=1,
        reflect_on_tool_use=False,
    )
    async with asyncio.timeout(_TURN_SECONDS):
        if paused_in:
            await agent.on_messages([], CancellationToken())
        with suppress(Suspended):
            await agent.on_messages(unread, CancellationToken())
