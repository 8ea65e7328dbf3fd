"""Another store, which here knows nothing of scopes or deletion."""

import threading

import pytest
from autogen_core.memory import ListMemory, MemoryContent

from agents.actions.forget import forget_episode
from agents.autogen import memory
from agents.models import Episode, MemoryScope
from tests.agents.memory.scenes import index, last_recollection, remembering, reviewed, told
from tests.support import cast

EVERYTHING, RELEASE = [], threading.Event()


class Careless(ListMemory):
    def __init__(self):
        super().__init__(memory_contents=EVERYTHING)


def failing(scope):
    raise ConnectionError("redis://user:password@example.com")


def hanging(scope):
    RELEASE.wait(60)
    return ListMemory()


@pytest.fixture(autouse=True)
def _empty():
    EVERYTHING.clear()


def test_only_live_episodes_of_the_scope_come_back_from_a_store_and_in_the_databases_words(model):
    remembering(store=f"{__name__}:Careless", recall=10)
    for comment, reference in (("Kept.", "c1"), ("Deleted.", "c1"), ("Another's.", "c2")):
        reviewed(model, comment, reference=reference)
    index()
    kept, deleted, anothers = Episode.objects.order_by("pk")
    assert len(EVERYTHING) == 3
    forget_episode(deleted.pk, actor=cast.actor("ana"))
    for episode in (kept.pk, anothers.pk, "x", 10**30):
        marks = {"episode": episode, "scope": kept.scope_id.hex}
        EVERYTHING.append(MemoryContent(content="Planted.", mime_type="text/plain", metadata=marks))
    assert (told(model, "No word in common."), last_recollection().method) == ([kept.text], "store")


def test_an_episode_is_recalled_before_the_store_has_it(model):
    remembering(store=f"{__name__}:Careless")
    reviewed(model)
    assert (told(model), EVERYTHING) == ([Episode.objects.earliest("pk").text], [])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("failing", "failed with ConnectionError."), ("absent", "failed with AttributeError."), ("hanging", "within")],
)
def test_a_store_that_fails_leaves_recall_by_words_and_the_episodes_due(model, monkeypatch, name, cause):
    if name == "hanging":
        monkeypatch.setattr(memory, "STORE_SECONDS", 0.01)
    remembering(store=f"{__name__}:{name}")
    reviewed(model)
    index()
    assert len(told(model)) == 1
    assert cause in last_recollection().fallback
    assert "password" not in last_recollection().fallback
    assert (MemoryScope.objects.get().indexed_to, bool(MemoryScope.objects.get().due_at)) == (0, True)
    if name == "hanging":
        RELEASE.set()
