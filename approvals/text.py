"""Text that Sayso can't refuse, such as a model's reply or a tool's output, made fit to store and to show."""

import regex

_UNSTORABLE = regex.compile(r"[\x00\p{Cs}]")
# Whatever draws nothing, reorders its neighbours, or passes for an ordinary space.
HIDDEN = regex.compile(r"(?![\t\n ]|\r\n)[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]")


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and UTF-8 can't carry a lone surrogate."""
    return _UNSTORABLE.sub("\ufffd", text)


def shortened(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]}… [shortened: {len(text) - limit:,} more characters]"


def with_markers(text: str) -> str:
    """Shows each invisible, control or direction-changing character by its number."""
    return HIDDEN.sub(lambda found: f"<{code_point(found[0])}>", text)


def code_point(character: str) -> str:
    return f"U+{ord(character):04X}"
