"""A call with a token goes straight to its route. It has no use for sessions, CSRF, messages or time zones."""

from collections.abc import Callable
from contextlib import suppress

from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, resolve

from approvals.api.protocol import PREFIX

_DOCS = "openapi-view"  # a page


def past_the_pages(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Middleware. Whatever is listed after it is for pages alone."""

    def middleware(request: HttpRequest) -> HttpResponse:
        route = None
        if request.path.startswith(PREFIX) and "HTTP_AUTHORIZATION" in request.META:
            with suppress(Resolver404):
                route = resolve(request.path_info)
        if route is None or route.url_name == _DOCS:
            return get_response(request)
        request.resolver_match = route
        return route.func(request, *route.args, **route.kwargs)  # type: ignore[no-any-return]

    return middleware
