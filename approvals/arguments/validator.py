"""JSON Schema validation that is exact on numbers, fetches nothing, and ends in bounded time.

A requester may send its own schema, so a schema is input like any other.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from fractions import Fraction
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from approvals import canonical, limits
from approvals.errors import InvalidArguments, InvalidSchema

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


@contextmanager
def time_limit() -> Iterator[None]:
    """Every use of a validator happens inside this."""
    token = _deadline.set(time.monotonic() + limits.SCHEMA_CHECK_SECONDS)
    try:
        yield
    except TimeoutError:
        raise InvalidArguments(f"Checking the schema took over {limits.SCHEMA_CHECK_SECONDS:g} seconds.") from None
    except RecursionError:
        raise InvalidSchema("The schema refers to itself without end.") from None
    except Unresolvable as error:
        raise InvalidSchema(f"The schema's reference {error.ref!r} leads nowhere.") from None
    finally:
        _deadline.reset(token)


def seconds_left() -> float:
    if (left := _deadline.get() - time.monotonic()) <= 0:
        raise TimeoutError
    return left


def validator_for(schema: dict[str, Any]) -> Any:
    return _Validator(schema, registry=Registry())


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    # `re` can't be interrupted, and would hold the whole process on a pattern that backtracks.
    if isinstance(value, str) and not regex.search(pattern, value, timeout=seconds_left(), concurrent=True):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _unique_items(validator: Any, unique: bool, value: Any, schema: Any) -> Iterator[ValidationError]:
    if unique and isinstance(value, list) and len({canonical.fingerprint(item) for item in value}) < len(value):
        yield ValidationError("the items must all differ")


def _multiple_of(validator: Any, step: int | Decimal, value: Any, schema: Any) -> Iterator[ValidationError]:
    if validator.is_type(value, "number") and Fraction(value) % Fraction(step):
        yield ValidationError(f"{value!r} is not a multiple of {step!r}")


def _is_integer(checker: Any, value: Any) -> bool:
    return value == value.to_integral_value() if isinstance(value, Decimal) else type(value) is int


def _timed(keyword: Callable[..., Any]) -> Callable[..., Any]:
    def check(*args: Any) -> Any:
        seconds_left()
        return keyword(*args)

    return check


_KEYWORDS: dict[str, Callable[..., Any]] = {
    **Draft202012Validator.VALIDATORS,
    "pattern": _pattern,
    "uniqueItems": _unique_items,
    "multipleOf": _multiple_of,
}
_Validator: Any = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    {name: _timed(keyword) for name, keyword in _KEYWORDS.items()},
    type_checker=Draft202012Validator.TYPE_CHECKER.redefine("integer", _is_integer),
)
