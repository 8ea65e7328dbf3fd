"""What the suite and `scripts/fuzz` share: the list of targets, and how an input is varied."""

import re
import tempfile
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

TARGETS = {}

_PIECE = re.compile(rb'"(?:[^"\\]|\\.)*"|\[[^\[\]]*\]|\{[^{}]*\}|\w+|\W')
_ODD = [
    *("null", "true", "0", "-0", "-1", "1.5", "1e999", "1e-999", "NaN", "9" * 30, "9" * 5000, "0x" + "f" * 5000),
    *("[]", "{}", '""', "[[]]", "[null]", '{"a":1}', '"a"', '"\\ud800"', '"\\u0000"', "[" * 1200, "(" * 1200),
    *("\0", "\x01", "\x1f", "\r", "\n", "\r\n", "\t", " ", "\x85", "\xa0", "\u2028", "\ufeff", "\u202e"),
    *("²", "\u0663", "ß", "İ", "\u017f", "\u3002", "😀", *"\"'\\/.,:;%@#&*!|<>{}[]()-+="),
]
ODD = [*(text.encode() for text in _ODD), b"\xff", b"\xff\xfe", b"\xed\xa0\x80"]


@dataclass(frozen=True)
class Target:
    check: Callable[[bytes], None]
    seeds: list[bytes]
    examples: int  # for the suite


def target(*seeds, examples=60):
    """The function takes any bytes, and raises only if its parser is at fault."""

    def register(check):
        TARGETS[check.__name__] = Target(check, [s.encode() if isinstance(s, str) else s for s in seeds], examples)
        return check

    return register


def varied(data, seeds, random):
    """Changes a whole value or word, which flipping bytes seldom does without breaking the syntax round it."""
    other = random.choice([*ODD, *_PIECE.findall(random.choice(seeds))])
    piece = _PIECE.search(data, random.randint(0, len(data)))
    start, end = piece.span() if piece else (len(data), len(data))
    return data[:start] + other + data[random.choice((start, end, end)) :]


def text_in(data):
    return data.decode(errors="replace")


@contextmanager
def saved(data, name):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(data)
        yield path
