"""Filters that show untrusted text as text."""

import json
from typing import Any

from django import template
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from approvals import canonical
from approvals.text import HIDDEN, code_point

register = template.Library()


@register.filter
def visible(text: Any) -> SafeString:
    """Escaped, and with each invisible or direction-changing character shown by its number."""
    return mark_safe(HIDDEN.sub(lambda found: f'<span class="marker">{code_point(found[0])}</span>', escape(text)))


@register.filter
def laid_out(json_text: str) -> str:
    """A stored JSON value for reading: a string as its text, anything else indented."""
    value = canonical.loads(json_text or "null", depth=100)
    return value if isinstance(value, str) else canonical.indented(value)


@register.filter
def editable(json_text: str) -> str:
    """JSON for a text box, which can't hold markers: invisible characters are written as escapes."""
    return HIDDEN.sub(lambda found: json.dumps(found[0])[1:-1], canonical.indented(canonical.loads(json_text)))
