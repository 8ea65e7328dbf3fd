"""Every target. Importing a module adds its own."""

from tests.fuzz import assistants, audit, gate
from tests.fuzz.inputs import TARGETS

__all__ = ["TARGETS", "assistants", "audit", "gate"]
