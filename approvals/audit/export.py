"""Reads the log out, in order and in flat memory."""

import json
from collections.abc import Iterator

from approvals.actors import SYSTEM
from approvals.audit.chain import next_entry, seal
from approvals.audit.format import Line, line_of
from approvals.audit.signing import signature_details
from approvals.audit.vocabulary import Action
from approvals.models import AuditEntry, AuditHead

_BATCH = 200  # an entry can hold megabytes of arguments


def full_log() -> Iterator[Line]:
    """Every entry up to the head as it is now, and then the signed trailer."""
    head = AuditHead.objects.get()
    log, after = str(head.log), 0
    # Short queries by `seq`: one long read would keep SQLite from folding its write-ahead log back in.
    while batch := list(AuditEntry.objects.filter(seq__gt=after, seq__lte=head.seq).order_by("seq")[:_BATCH]):
        yield from (line_of(entry, log) for entry in batch)
        after = batch[-1].seq
    trailer = next_entry(head, Action.TRAILER, SYSTEM)
    seal(trailer, signature_details(trailer, log), log)
    yield line_of(trailer, log)


def as_jsonl(line: Line) -> str:
    # ASCII only, so that no change of encoding and no Unicode line separator can damage the file.
    return json.dumps(line, separators=(",", ":")) + "\n"
