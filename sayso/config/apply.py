"""Applies a whole configuration in one transaction."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from agents.actions import configure as hosted
from agents.tools.kinds import read_tool
from agents.tools.specs import ToolSpec
from approvals.actions.configure import RuleSpec, Saved, save_rule
from approvals.actions.people import UserSpec, save_user
from approvals.actors import Actor
from approvals.errors import InvalidInput, Refusal
from approvals.inputs import suggestion
from approvals.text import shortened, with_markers
from approvals.transactions import writing


@dataclass(frozen=True)
class _Section:
    read: Callable[[Any], Any]
    save: Callable[..., Saved]
    name_key: str = "name"


def _read_tool(values: Any) -> ToolSpec:
    spec = read_tool(values)
    spec.arguments_schema()  # imports a Python tool now, and not while the lock is held
    return spec


# In the order in which they may refer to one another.
_SECTIONS = {
    "users": _Section(UserSpec.read, save_user, "username"),
    "providers": _Section(hosted.ProviderSpec.read, hosted.save_provider),
    "models": _Section(hosted.ModelSpec.read, hosted.save_model),
    "tools": _Section(_read_tool, hosted.save_tool),
    "assistants": _Section(hosted.AssistantSpec.read, hosted.save_assistant),
    "rules": _Section(RuleSpec.read, save_rule),
}


def apply_configuration(document: Any, *, actor: Actor) -> list[tuple[str, Saved]]:
    """Returns what became of each object, such as ("tool refund", "created")."""
    items = list(_read(document))
    outcomes = []
    with writing("configure"):
        for key, place, spec in items:
            with _at(place):
                saved = _SECTIONS[key].save(spec, actor=actor)
            outcomes.append((f"{key.removesuffix('s')} {getattr(spec, _SECTIONS[key].name_key)}", saved))
    return outcomes


def _read(document: Any) -> Iterator[tuple[str, str, Any]]:
    if not isinstance(document, dict):
        raise InvalidInput(f"It must have one or more of these keys: {', '.join(_SECTIONS)}.")
    for key in document.keys() - _SECTIONS.keys():
        raise InvalidInput(f"{with_markers(shortened(key, 100))}: unknown key{suggestion(key, [*_SECTIONS])}.")
    for key, section in _SECTIONS.items():
        listed = document.get(key)
        if not isinstance(listed, list | None):
            raise InvalidInput(f"{key}: it must be a list.")
        names = set()
        for index, values in enumerate(listed or []):
            name = values.get(section.name_key) if isinstance(values, dict) else None
            place = f"{key}[{index}]" + (f" ({with_markers(name[:100])})" if isinstance(name, str) else "")
            with _at(place):
                spec = section.read(values)
                if name in names:
                    raise InvalidInput("this name is listed twice.")
            names.add(name)
            yield key, place, spec


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise InvalidInput(f"{place}: {refusal.detail}") from None
