"""Finds the earlier calls in a tree of runs that a new one repeats."""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import Exists, Max, OuterRef

from approvals.models import OPEN, Request, Revision, Status


@dataclass(frozen=True)
class Repeat:
    earlier: Request
    still_rejected: bool


def find_repeat(tree: UUID, fingerprint: str, *, read_only: bool, last_message_seq: int) -> Repeat | None:
    equal = _equal_calls(tree, fingerprint)
    rejected = [request for request in equal if request.status == Status.REJECTED]
    if rejected:
        # A rejection holds until a person says something new.
        answers = Request.objects.filter(tree=tree, status=Status.ANSWERED)
        last_answer_seq = answers.aggregate(seq=Max("changed_seq"))["seq"] or 0
        for request in rejected:
            if request.changed_seq > max(last_message_seq, last_answer_seq):
                return Repeat(request, still_rejected=True)
    if not read_only and (risky := [request for request in equal if _may_take_effect(request)]):
        return Repeat(risky[-1], still_rejected=False)
    return Repeat(rejected[0], still_rejected=False) if rejected else None


def earlier_equal_calls(request: Request) -> list[Request]:
    if request.tree is None:
        return []
    equal = _equal_calls(request.tree, request.current.fingerprint)
    return [other for other in equal if other.created_seq < request.created_seq]


def _equal_calls(tree: UUID, fingerprint: str) -> list[Request]:
    same_value = Revision.objects.filter(request=OuterRef("pk"), fingerprint=fingerprint)
    equal = Request.objects.filter(Exists(same_value), tree=tree).defer("output")
    return sorted(equal, key=lambda request: request.created_seq)


def _may_take_effect(request: Request) -> bool:
    return request.status in (*OPEN, Status.SUCCEEDED) or request.was_unknown
