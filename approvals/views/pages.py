"""What every page shares: signing in, roles, and refusals."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import wraps
from typing import Any
from uuid import UUID

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict, StreamingHttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from approvals.access import require_role
from approvals.errors import Refusal, Unauthenticated
from approvals.models import Role, User
from approvals.text import as_cell, with_markers
from approvals.views.errors import is_from_script, refusal_page

View = Callable[..., HttpResponseBase]

_PIECE_CHARACTERS = 64 * 1024


def page(*roles: Role, methods: tuple[str, ...] = ("GET", "HEAD")) -> Callable[[View], View]:
    """For a signed-in user with one of the roles. With none, the view checks for itself."""

    def decorate(view: View) -> View:
        @wraps(view)
        def checked(request: HttpRequest, **path: Any) -> HttpResponseBase:
            if not request.user.is_authenticated:
                if is_from_script(request):
                    return refusal_page(request, Unauthenticated(_("You are signed out. Sign in again.")))
                return redirect_to_login(request.get_full_path())
            try:
                if roles:
                    require_role(viewer(request), *roles)
                return view(request, **path)
            except Refusal as refusal:
                return refusal_page(request, refusal)

        return never_cache(require_http_methods(methods)(checked))

    return decorate


def viewer(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


def plain_text(text: str) -> HttpResponse:
    """For what is too large to lay out."""
    return HttpResponse(with_markers(text), content_type="text/plain; charset=utf-8")


def csv_download(name: str, rows: Iterable[Iterable[Any]]) -> StreamingHttpResponse:
    """It opens in Excel as UTF-8, and no text in it becomes a formula."""

    def pieces() -> Iterator[str]:
        text = io.StringIO()
        text.write("\ufeff")
        writer = csv.writer(text)
        for row in rows:
            writer.writerow(as_cell(cell) if isinstance(cell, str) else cell for cell in row)
            if text.tell() > _PIECE_CHARACTERS:
                yield text.getvalue()
                text.truncate(text.seek(0))
        yield text.getvalue()

    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingHttpResponse(pieces(), content_type="text/csv; charset=utf-8", headers=headers)


def typed(request: HttpRequest, field: str) -> str:
    """A form's text as it was typed: browsers send each line break as CRLF."""
    return request.POST.get(field, "").replace("\r\n", "\n").strip()


def ids(fields: QueryDict, name: str) -> list[UUID]:
    found = []
    for text in fields.getlist(name)[:500]:
        with suppress(ValueError):
            found.append(UUID(text))
    return found
