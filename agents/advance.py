"""Gives a run one model turn, and lets go of it."""

import logging
from contextlib import suppress
from functools import partial
from uuid import UUID

from django.db import InterfaceError, OperationalError

from agents.actions.turn import LeaseLost, Turn, fail_run, renew_turn, take_turn
from agents.autogen.converse import converse
from agents.calls import offers
from agents.heartbeat import renewing
from agents.models import Step
from agents.outbound import describe
from agents.providers.replies import ProviderError
from agents.transcript import load_transcript
from approvals.errors import Refusal
from approvals.models import Role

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
        if sum(entry.step.kind == Step.Kind.REPLY for entry in transcript) >= run.definition.max_steps:
            return f"The run reached its limit of {run.definition.max_steps} steps."
        converse(turn, transcript, offers(run))
    except (LeaseLost, InterfaceError, OperationalError):
        raise  # not the run's fault: when the lease ends, a worker takes the turn again
    except (ProviderError, Refusal) as error:
        return str(error)
    except Exception as error:
        logger.exception("Run %s failed", run.pk)
        return f"Sayso failed during this turn: {describe(error)}"
    return ""
