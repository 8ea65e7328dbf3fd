"""Embeds new episodes, or adds them to the assistant's store, a few at a time. All of this is bookkeeping.

A scope is due while it has episodes past `indexed_to`. A worker leases it as it would a run, so a kill only delays it.
"""

import hashlib
import logging
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from agents.heartbeat import renewing
from agents.memory.errors import MustWait, Unavailable
from agents.memory.specs import EmbeddingsSpec, MemorySpec
from agents.memory.wording import for_matching
from agents.models import Assistant, Episode, EpisodeVector, MemoryScope, Wait
from agents.wakeups import wake_scope
from approvals import limits
from approvals.outages import is_outage
from approvals.prepared import prepared, update
from approvals.transactions import writing

logger = logging.getLogger(__name__)

BATCH = 9  # with the probe, that is 10 texts, and some providers take no more
_LONGEST_PAUSE_SECONDS, _SLOT_SECONDS = 300, 1


def index_scope(scope_id: UUID) -> None:
    if not (scope := _take(scope_id)):
        return
    try:
        with renewing(partial(_renew, scope)):
            _index_some(scope)
    except MustWait as wait:
        why, until = wait.not_yet.why, wait.not_yet.until
        _let_go(scope, _after(_SLOT_SECONDS) if why == Wait.SLOT else until, waits_for=why)
    except Exception as error:
        if is_outage(error):
            raise  # when the lease ends, a worker takes it again
        is_expected = isinstance(error, Unavailable)
        logger.warning("%s's memory can't be indexed yet: %s", scope.assistant, error, exc_info=not is_expected)
        cause = str(error) if is_expected else "Sayso failed. The server's log says why."
        pause = min(2 ** min(scope.failures + 1, 16), _LONGEST_PAUSE_SECONDS)
        _let_go(scope, _after(pause), failures=scope.failures + 1, error=cause)


def follow_settings(scope: MemoryScope, spec: MemorySpec) -> None:
    """Starts afresh if the assistant now names another model or store."""
    model = spec.embeddings and (spec.embeddings.local, spec.embeddings.provider, spec.embeddings.model)
    if scope.indexer != (indexer := hashlib.sha256(repr((model, spec.store)).encode()).hexdigest()):
        start_afresh(scope, indexer=indexer)


def start_afresh(scope: MemoryScope, **more: Any) -> None:
    """In a new space, so that no vector made so far is used again. Each is overwritten in its turn."""
    changes = {"space": uuid4(), "probe": b"", "indexed_to": 0, **more}
    with transaction.atomic():
        update(MemoryScope, {"id": scope.pk, "space": scope.space}, **changes)
        make_due(scope)
    scope.__dict__.update(changes)  # if another came first, this space matches nothing, and nothing is stored in it


def make_due(scope: MemoryScope) -> None:
    with transaction.atomic():
        if MemoryScope.objects.filter(pk=scope.pk, due_at=None).update(due_at=timezone.now()):
            wake_scope(scope.pk)


def unindexed(scope: MemoryScope) -> list[Episode]:
    """The next batch."""
    return _episodes_after(scope.pk, scope.indexed_to)


@prepared
def _episodes_after(scope_id: UUID, episode_id: int) -> QuerySet[Episode]:
    return Episode.objects.filter(scope=scope_id, pk__gt=episode_id).order_by("pk")[:BATCH]


def _take(scope_id: UUID) -> MemoryScope | None:
    due = MemoryScope.objects.filter(pk=scope_id, due_at__lte=timezone.now())
    with transaction.atomic():
        if due.update(due_at=_after(limits.LEASE_SECONDS), fence=F("fence") + 1, provider=""):
            return MemoryScope.objects.get(pk=scope_id)
    return None


def _index_some(scope: MemoryScope) -> None:
    spec = MemorySpec.read(Assistant.objects.get(name=scope.assistant).memory or {})
    if not (spec.embeddings or spec.store):
        return _let_go(scope, None, failures=0, error="")  # a recall makes it due again, if that changes
    follow_settings(scope, spec)
    episodes = unindexed(scope)
    if spec.embeddings:
        return _embed(scope, spec.embeddings, episodes)
    if spec.store and episodes:
        from agents.autogen.memory import add_to_store

        add_to_store(spec.store, scope.pk, episodes)
    return _finish(scope, episodes)


def _embed(scope: MemoryScope, spec: EmbeddingsSpec, episodes: list[Episode]) -> None:
    from agents.memory.vectors import is_of_another_model, vectors_of

    if not (episodes or spec.local):  # a local model may still have to be downloaded to this machine
        return _finish(scope, [])
    probe, *vectors = vectors_of(spec, [for_matching(e.task, e.text) for e in episodes], scope.assistant, scope)
    if is_of_another_model(scope, probe):
        start_afresh(scope)
        return _finish(scope, [])
    rows = [
        EpisodeVector(episode_id=episode.pk, space=scope.space, values=vector.tobytes())
        for episode, vector in zip(episodes, vectors, strict=True)
    ]
    return _finish(scope, episodes, rows, probe=scope.probe or probe.tobytes())


def _finish(scope: MemoryScope, done: list[Episode], vectors: list[EpisodeVector] | None = None, **more: Any) -> None:
    with writing("index_episodes"):  # so that no episode comes or goes meanwhile
        held = {"id": scope.pk, "fence": scope.fence, "space": scope.space}
        if done and update(MemoryScope, held, indexed_to=done[-1].pk, **more) and vectors:
            left = Episode.objects.only("pk").in_bulk([vector.pk for vector in vectors])
            EpisodeVector.objects.bulk_create(
                [vector for vector in vectors if vector.pk in left],
                update_conflicts=True,
                update_fields=["space", "values"],
                unique_fields=["episode"],
            )
        latest = MemoryScope.objects.select_for_update().filter(pk=scope.pk).first()
        has_more = bool(latest and unindexed(latest))
        _let_go(scope, timezone.now() if has_more else None, failures=0, error="")
        if has_more:
            wake_scope(scope.pk)


def _renew(scope: MemoryScope) -> bool:
    with transaction.atomic():
        return bool(update(MemoryScope, {"id": scope.pk, "fence": scope.fence}, due_at=_after(limits.LEASE_SECONDS)))


def _let_go(scope: MemoryScope, until: datetime | None, *, waits_for: str = "", **fields: Any) -> None:
    """The fence moves on, so that a late renewal changes nothing."""
    fields |= {"due_at": until, "fence": scope.fence + 1, "provider": "", "waits_for": waits_for}
    with transaction.atomic():
        update(MemoryScope, {"id": scope.pk, "fence": scope.fence}, **fields)


def _after(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)
