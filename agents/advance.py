"""Gives a run one model turn, and lets go of it."""

import logging
from contextlib import suppress
from functools import partial
from itertools import takewhile
from uuid import UUID

from django.db import InterfaceError, OperationalError, close_old_connections

from agents.actions.turn import LeaseLost, Turn, fail_run, renew_turn, take_turn
from agents.autogen.converse import converse
from agents.calls import offers
from agents.heartbeat import renewing
from agents.models import Step
from agents.providers.replies import ProviderError
from agents.transcript import load_transcript
from approvals.errors import Refusal
from approvals.models import Role
from approvals.outbound import describe

logger = logging.getLogger(__name__)


def advance(run_id: UUID) -> None:
    if turn := take_turn(run_id):
        with renewing(partial(renew_turn, turn)), suppress(LeaseLost):
            if cause := _play(turn):
                fail_run(turn, cause)


def _play(turn: Turn) -> str:
    """Returns why the run can't go on, if it can't."""
    run = turn.run
    if not run.requester.has_role(Role.REQUESTER):
        return f"{run.requester}, who started the run, is no longer an active requester."
    try:
        transcript = load_transcript(run.pk)
        since_last_message = takewhile(lambda entry: entry.step.kind == Step.Kind.REPLY, reversed(transcript))
        if len(list(since_last_message)) >= run.definition.max_steps:
            return f"The run reached its limit of {run.definition.max_steps} steps."
        offered = offers(run)
        close_old_connections()  # back to the pool: the model may take minutes
        converse(turn, transcript, offered)
    except (LeaseLost, InterfaceError, OperationalError):
        raise  # not the run's fault: when the lease ends, a worker takes the turn again
    except (ProviderError, Refusal) as error:
        return str(error)
    except Exception as error:
        logger.exception("Run %s failed", run.pk)
        return f"Sayso failed during this turn: {describe(error)}"
    return ""
