"""A rule's `when`: CEL over a fixed set of names."""

import re
from collections.abc import Mapping
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from approvals.errors import InvalidInput
from approvals.text import shortened, storable

_CEL_INTEGERS = range(-(2**63), 2**64)


class ExpressionError(Exception):
    pass


@cache
def _environment() -> cel.Env:
    anything = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
    names = dict.fromkeys(("tool", "requester", "assistant", "risk"), cel.Type.STRING)
    names |= dict.fromkeys(("args", "facts", "metadata"), anything)
    return cel.NewEnv(variables=names | {"now": cel.Type.TIMESTAMP}, extensions=[ext_strings.ExtStrings()])


@lru_cache(maxsize=2048)
def compile_expression(source: str) -> cel.Expression:
    try:
        expression = _environment().compile(source)
    except RuntimeError as error:
        if found := re.search(r"<input>:(\d+):(\d+): (.*)", str(error)):
            cause = found[3].removesuffix(" (in container '')")
            raise InvalidInput(f"when: line {found[1]}, column {found[2]}: {cause}.") from None
        raise InvalidInput(f"when: {error}") from None
    if expression.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
        raise InvalidInput(f"when: it must be true or false, not {expression.return_type().name().lower()}.")
    return expression


class Scope:
    """The values of one request, converted once for all the rules."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._activation = _environment().Activation({name: _for_cel(value) for name, value in values.items()})

    def holds(self, source: str) -> bool:
        try:
            result = compile_expression(source).eval(self._activation)
            kind, value = result.type(), result.value()
        except Exception as error:  # most errors come back as values, but a long loop raises
            kind, value = cel.Type.ERROR, error
        if kind == cel.Type.BOOL:
            return bool(value)
        cause = str(value) if kind == cel.Type.ERROR else f"the result is {kind.name().lower()}, not true or false"
        raise ExpressionError(storable(shortened(re.sub(r"^[A-Z_]+: ", "", cause), 300)))


def _for_cel(value: Any) -> Any:
    if isinstance(value, str):
        # The library ends a string at its first NUL, which would hide the rest of it from every rule.
        return value.replace("\0", "\N{SYMBOL FOR NULL}")
    if isinstance(value, dict):
        return {_for_cel(key): _for_cel(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_for_cel(item) for item in value]
    if isinstance(value, Decimal):
        # An id written as 9007199254740993.0 must still equal that id.
        rounds = float(value) != value and value == int(value) and int(value) in _CEL_INTEGERS
        return int(value) if rounds else float(value)
    if isinstance(value, int) and value not in _CEL_INTEGERS:
        return float(value)
    return value
