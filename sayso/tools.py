"""For the authors of Python tools. This is Sayso's only public module."""

from agents.tools.context import NotDone, idempotency_key

__all__ = ["NotDone", "idempotency_key"]
