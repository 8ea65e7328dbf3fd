"""Lets the gate's pages show what a built-in tool's call would do, though the gate knows nothing of how tools run."""

from typing import Any

from django import template
from django.template.loader import render_to_string

from agents.tools.kinds import kind_behind
from approvals.in_force import in_force
from approvals.models import Request

register = template.Library()


@register.simple_tag
def preview(request: Request, edited: dict[str, Any] | None = None) -> str:
    if (kind := kind_behind(request)) is None or kind.preview is None:
        return ""
    settings = in_force().tools[request.tool].execution
    context = kind.preview(settings, edited or request.current.arguments, request)
    return render_to_string(f"agents/previews/{settings['kind']}.html", context | {"item": request, "edited": edited})
