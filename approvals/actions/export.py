from collections.abc import Iterator

from approvals.actors import Actor
from approvals.audit.chain import record
from approvals.audit.export import as_jsonl, full_log
from approvals.audit.vocabulary import Action
from approvals.transactions import writing


def export_jsonl(*, actor: Actor) -> Iterator[str]:
    """The whole log, line by line. The export is on the record before its first line leaves."""
    with writing("export"):
        record(Action.EXPORTED, actor=actor, details={"format": "jsonl"})
    return map(as_jsonl, full_log())
