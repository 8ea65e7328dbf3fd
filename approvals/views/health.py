from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from approvals.live.follower import last_seq


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        last_seq()
    except DatabaseError:
        return JsonResponse({"status": "the database is away"}, status=503)
    return JsonResponse({"status": "ok"})
