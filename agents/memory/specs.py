"""An assistant's `memory`, as a file or a form states it."""

from typing import Any

from approvals.actors import Actor
from approvals.inputs import Input


class MemorySpec(Input):
    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


def check_memory(before: dict[str, Any] | None, after: dict[str, Any] | None, actor: Actor) -> None:
    """Inside the action that saves an assistant."""
