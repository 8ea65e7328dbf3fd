"""Idempotency keys: the same key and body give the same object again."""

from dataclasses import dataclass
from typing import Any, Self, TypeVar

from django.db.models import Model, QuerySet

from approvals import canonical, limits
from approvals.errors import InvalidInput, KeyReused
from approvals.inputs import Input

Stored = TypeVar("Stored", bound=Model)


@dataclass(frozen=True)
class Idempotency:
    key: str
    body_digest: str

    @classmethod
    def of(cls, key: str, body: Input, **beside: Any) -> Self:
        if len(key) > limits.KEY_CHARACTERS or "\0" in key:
            raise InvalidInput(f"Idempotency-Key: it can have at most {limits.KEY_CHARACTERS} characters, and no NUL.")
        # Only what was sent counts, so that a field added by an upgrade doesn't change a stored digest.
        sent = {name: getattr(body, name) for name in body.model_fields_set} | beside
        return cls(key, canonical.fingerprint(sent) if key else "")

    @property
    def fields(self) -> dict[str, str]:
        return {"idempotency_key": self.key, "body_digest": self.body_digest}

    def find(self, among: QuerySet[Stored]) -> Stored | None:
        if not self.key:
            return None
        # The second condition is the partial index's own: SQLite uses the index only when it is spelt out.
        for found in among.filter(idempotency_key=self.key, idempotency_key__gt=""):
            if found.serializable_value("body_digest") != self.body_digest:
                raise KeyReused("This Idempotency-Key was already used with another body.")
            return found
        return None
