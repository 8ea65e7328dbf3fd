"""Times that the server writes, as in the admin panel, are in the zone that the browser has reported."""

from collections.abc import Callable
from zoneinfo import ZoneInfo

from django.http import HttpRequest, HttpResponse
from django.utils import timezone


def viewers_zone(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            zone = ZoneInfo(request.COOKIES["sayso_zone"])
        except (KeyError, OSError, ValueError):
            zone = None
        with timezone.override(zone):
            return get_response(request)

    return middleware
