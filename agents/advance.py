"""Gives a run at most one call to a model, and lets go of it."""

import logging
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from uuid import UUID

from asgiref.sync import async_to_sync
from django.db import InterfaceError, OperationalError, close_old_connections

from agents.actions.steps import store_summary
from agents.actions.turn import LeaseLost, Turn, fail_run, put_off, renew_turn, take_turn, waits_for_budget
from agents.asking import Asker
from agents.autogen.converse import converse
from agents.calls import offers
from agents.context.summary import plain_notes, summary_prompt
from agents.context.tokens import head
from agents.context.window import Window, fit
from agents.heartbeat import renewing
from agents.models import AssistantVersion, Model, Provider
from agents.providers import traffic
from agents.providers.client import ModelCall
from agents.providers.errors import ProviderError
from agents.providers.replies import Reply
from agents.providers.tries import Tries
from agents.timeline import blotter_of
from agents.transcript import is_out_of_steps, load_transcript
from approvals.errors import Refusal
from approvals.models import Role
from approvals.outbound import describe

logger = logging.getLogger(__name__)


def advance(run_id: UUID) -> None:
    if turn := take_turn(run_id):
        asked = {turn.run.definition.model.provider}
        with renewing(partial(renew_turn, turn)), suppress(LeaseLost):
            if cause := _cause_of_failure(turn, asked):
                fail_run(turn, cause)
        for provider in asked:
            traffic.pass_on_slot(provider)


def _cause_of_failure(turn: Turn, asked: set[Provider]) -> str:
    try:
        return _play(turn, asked)
    except (LeaseLost, InterfaceError, OperationalError):
        raise  # not the run's fault: when the lease ends, a worker takes the turn again
    except (ProviderError, Refusal) as error:
        return str(error)
    except Exception as error:
        logger.exception("Run %s failed", turn.run.pk)
        return f"Sayso failed during this turn: {describe(error)}"


def _play(turn: Turn, asked: set[Provider]) -> str:
    """Returns why the run can't go on, if it can't."""
    run, definition = turn.run, turn.run.definition
    if not run.requester.has_role(Role.REQUESTER):
        return f"{run.requester}, who started the run, is no longer an active requester."
    transcript = load_transcript(run.pk)
    if is_out_of_steps(run, transcript):
        return f"The run reached its limit of {definition.max_steps} steps."
    if waits_for_budget(turn):
        return ""
    tries, models, offered = Tries(**run.tries), _models(definition), offers(run)
    if (model := tries.next_of(models)) is None:
        return next(
            (e.step.content["error"] for e in reversed(transcript) if "error" in e.step.content), "No model is left."
        )
    try:
        window = fit(run, transcript, model, offered)
    except ProviderError:
        tries.given_up.append(model.name)
        if tries.next_of(models) is None:
            raise
        put_off(turn, tries=asdict(tries))  # a fallback may have more room
        return ""
    if window.to_summarise and definition.summary_model:
        models = [definition.summary_model, *models]
        model = tries.next_of(models) or model
    asked.add(model.provider)
    if not_yet := traffic.admit(run, model.provider):
        put_off(turn, not_yet.until, waits_for=not_yet.why, provider=model.provider.name)
        return ""
    asker = Asker(turn, model, models, None if window.to_summarise else blotter_of(transcript))
    close_old_connections()  # back to the pool: the model may take minutes
    if window.to_summarise:
        async_to_sync(asker.ask)(summary_prompt(run, window, model), partial(_store_summary, turn, window))
    else:
        converse(asker, window.entries, offered)
    return ""


def _models(definition: AssistantVersion) -> list[Model]:
    named = Model.objects.select_related("provider").in_bulk(definition.fallbacks, field_name="name")
    return [definition.model, *(named[name] for name in definition.fallbacks)]


def _store_summary(turn: Turn, window: Window, call: ModelCall, reply: Reply) -> None:
    covers = sorted([*window.covered, *(entry.step.number for entry in window.to_summarise)])
    store_summary(turn, call, head(reply.text.strip(), window.summary_tokens) or plain_notes(window), covers)
