"""Deletes episodes. The log says which, and holds none of their words."""

from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from agents.memory.access import DELETERS, deletable_episodes
from agents.models import Episode, EpisodeVector, MemoryScope
from approvals.access import acting_user
from approvals.actors import Actor
from approvals.audit.chain import record
from approvals.audit.vocabulary import Action
from approvals.errors import InvalidInput, NotFound
from approvals.transactions import writing

_LOGGED_IDS = 1000


def forget_episode(episode_id: int, *, actor: Actor) -> None:
    with writing("forget"):
        episodes = deletable_episodes(acting_user(actor, *DELETERS)).filter(pk=episode_id)
        if (episode := episodes.select_related("scope").first()) is None:
            raise NotFound(_("There is no such episode."))
        details = {"episodes": [episode.pk], "count": 1}
        subject = f"assistant:{episode.scope.assistant}"
        record(Action.FORGOTTEN, actor=actor, subject=subject, run=episode.run_id, details=details)
        delete_episodes(episodes)


def forget_key(assistant: str, key: str, *, actor: Actor) -> int:
    """Of an assistant's episodes under one key, all that the actor may delete. Returns how many those were."""
    if not assistant:
        raise InvalidInput(_("Choose an assistant."))
    with writing("forget"):
        episodes = deletable_episodes(acting_user(actor, *DELETERS)).filter(scope__assistant=assistant, scope__key=key)
        ids = list(episodes.order_by("pk").values_list("pk", flat=True)[:_LOGGED_IDS])
        if count := delete_episodes(episodes):
            record(
                Action.FORGOTTEN,
                actor=actor,
                subject=f"assistant:{assistant}",
                details={"episodes": ids, "count": count},
            )
        return count


def delete_episodes(episodes: QuerySet[Episode]) -> int:
    """Inside an action."""
    if not (scope_ids := list(episodes.values_list("scope", flat=True).distinct())):
        return 0
    EpisodeVector.objects.filter(episode__in=episodes).delete()
    count = episodes.delete()[0]
    for scope_id in scope_ids:
        scope = MemoryScope.objects.filter(pk=scope_id)
        if Episode.objects.filter(scope=scope_id).exists():
            scope.update(deletions=F("deletions") + 1)
        else:
            scope.delete()  # its key may name a person
    return count
