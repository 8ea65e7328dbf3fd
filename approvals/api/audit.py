from django.http import HttpRequest, HttpResponse
from ninja import Query, Router

from approvals.access import require_role
from approvals.api import shapes
from approvals.api.protocol import Paging, answer_page, caller
from approvals.audit.format import line_of
from approvals.models import AuditEntry, AuditHead, Role

router = Router(tags=["The audit log"])


@router.get("", response=shapes.Entries)
def list_entries(request: HttpRequest, paging: Query[Paging]) -> HttpResponse:
    """Oldest first, each as a line of an export. A cursor is the `seq` of the last entry that was read."""
    require_role(caller(request), Role.AUDITOR)
    log, found = str(AuditHead.objects.get().log), AuditEntry.objects.filter(seq__gt=paging.cursor).order_by("seq")
    page = found[: paging.limit + 1].iterator(chunk_size=20)
    return answer_page(((entry.seq, line_of(entry, log)) for entry in page), paging)
