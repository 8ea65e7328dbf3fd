"""The transaction that every action runs in."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from django.db import transaction

from approvals.faults import fault_point
from approvals.models import AuditHead


class _State(threading.local):
    head: AuditHead | None = None


_state = _State()


@contextmanager
def writing(name: str) -> Iterator[None]:
    """Locks the head of the audit log until the outermost action commits.

    That gives one lock order, and makes `seq` the commit order. Never hold it across a network call or a user's code.
    `name` gives the fault points on either side of the commit.
    """
    if head := _state.head:
        seq, last_hash = head.seq, head.hash
        try:
            with transaction.atomic():
                yield
        except BaseException:
            head.seq, head.hash = seq, last_hash  # the savepoint took its entries with it
            raise
        return
    with transaction.atomic():
        _state.head = head = AuditHead.objects.select_for_update().get()
        seq = head.seq
        transaction.on_commit(partial(fault_point, f"{name}:after"))
        try:
            yield
        finally:
            _state.head = None
        if head.seq != seq:
            AuditHead.objects.update(seq=head.seq, hash=head.hash)
        fault_point(f"{name}:before")


def locked_head() -> AuditHead:
    if _state.head is None:
        raise RuntimeError("Audit entries can be written only inside writing().")
    return _state.head
