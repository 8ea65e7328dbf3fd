"""What a tool's JSON Schema says about a call: whether it fits, its defaults, and which values are secret."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import regex
from jsonschema import Draft202012Validator, FormatChecker, SchemaError
from jsonschema.exceptions import best_match
from referencing.jsonschema import DRAFT202012

from approvals import canonical, limits
from approvals.arguments.validator import seconds_left, time_limit, validator_for
from approvals.errors import InvalidArguments, InvalidSchema
from approvals.text import shortened

MASK = "[secret]"


def schema_text(schema: dict[str, Any], *, trusted: bool) -> str:
    """Checks a schema, and returns it as it is stored. Properties keep their order, which forms and models follow."""
    text = canonical.bounded(schema, "parameters", limits.SCHEMA_BYTES, sort_keys=False)
    _check_schema(text, trusted)
    return text


@lru_cache(maxsize=256)
def _check_schema(text: str, trusted: bool) -> None:
    root = canonical.loads(text)
    try:
        Draft202012Validator.check_schema(root, format_checker=FormatChecker(formats=()))
    except SchemaError as error:
        raise InvalidSchema(f"parameters{error.json_path[1:]}: {shortened(error.message, 300)}.") from None
    if root.get("type", "object") != "object":
        raise InvalidSchema('parameters: the type must be "object".')
    parts = list(_subschemas(root))
    known = {id(part) for part in parts}
    for part in parts:
        if "$ref" in part and not isinstance(target := _follow(root, part["$ref"]), bool) and id(target) not in known:
            raise InvalidSchema(f"parameters: $ref {part['$ref'][:200]!r} must point at a schema in this one (#/…).")
        if "$dynamicRef" in part or (part is not root and "$id" in part):
            raise InvalidSchema("parameters: $dynamicRef and a nested $id are not supported. Use $ref and $defs.")
        # jsonschema matches these with `re`, which has no time limit.
        if "patternProperties" in part and not trusted:
            raise InvalidSchema("parameters: patternProperties is allowed only in a configured tool.")
        for pattern in [part.get("pattern", ""), *part.get("patternProperties", ())]:
            _check_pattern(pattern, trusted)


def _check_pattern(pattern: str, trusted: bool) -> None:
    # Compiling unrolls counted repeats, and nested ones multiply.
    repeats = 1
    for group, count in regex.findall(r"(\)?)\{(\d{1,9})", pattern):
        repeats = repeats * max(int(count), 1) if group else repeats + int(count)
    if repeats > 100_000 and not trusted:
        raise InvalidSchema(f"parameters: the pattern {pattern[:200]!r} repeats too much.")
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        raise InvalidSchema(f"parameters: the pattern {pattern[:200]!r} is not valid: {error}.") from None


@lru_cache(maxsize=256)
def load(text: str) -> "Schema":
    """The schema of a stored text. No text means any object."""
    return Schema(canonical.loads(text) if text else {})


class Schema:
    def __init__(self, root: dict[str, Any]) -> None:
        self.root = root
        parts = list(_subschemas(root))
        for part in parts:
            part.pop("$schema", None)  # it would switch to a stock validator, which has no time limit
        self._validator = validator_for(root)
        self._has_defaults = any("default" in part for part in parts)
        self.has_secrets = any(map(is_secret, parts))

    def complete(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments with the defaults filled in, if they then fit."""
        with time_limit():
            if self._has_defaults:
                arguments = self._with_defaults(arguments, [self.root])
            if error := best_match(self._validator.iter_errors(arguments)):
                place = shortened(error.json_path[1:], 200)
                raise InvalidArguments(f"arguments{place}: {_without_secrets(error, self.has_secrets)}.")
        return arguments

    def masked(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return self._masked(arguments, [self.root]) if self.has_secrets else arguments

    def expand(self, schemas: list[Any], fitting: Any = ...) -> list[dict[str, Any]]:
        """The schemas with all that they refer to or combine. Given a value, only the alternative that it fits."""
        found: dict[int, dict[str, Any]] = {}
        waiting = list(schemas)
        while waiting:
            part = waiting.pop(0)
            if not isinstance(part, dict) or id(part) in found:
                continue
            found[id(part)] = part
            waiting += [_follow(self.root, part["$ref"])] if "$ref" in part else []
            waiting += part.get("allOf", [])
            options = [*part.get("anyOf", []), *part.get("oneOf", [])]
            if fitting is ...:
                waiting += [*options, part.get("then"), part.get("else"), *part.get("dependentSchemas", {}).values()]
            else:
                waiting.append(next((o for o in options if self._validator.evolve(schema=o).is_valid(fitting)), None))
        return list(found.values())

    def _with_defaults(self, value: Any, schemas: list[Any]) -> Any:
        if not isinstance(value, dict | list) or not schemas:
            return value
        seconds_left()
        parts = self.expand(schemas, fitting=value)
        if isinstance(value, list):
            return [self._with_defaults(item, children(parts, index)) for index, item in enumerate(value)]
        filled = {key: self._with_defaults(item, children(parts, key)) for key, item in value.items()}
        for part in parts:
            for key, field in part.get("properties", {}).items():
                defaults = [schema["default"] for schema in self.expand([field], None) if "default" in schema]
                if key not in filled and defaults:
                    filled[key] = defaults[0]
        return filled

    def _masked(self, value: Any, schemas: list[Any]) -> Any:
        parts = self.expand(schemas)
        if any(map(is_secret, parts)) and schemas[0] is not self.root:
            return MASK
        if isinstance(value, dict):
            return {key: self._masked(item, children(parts, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item, children(parts, index)) for index, item in enumerate(value)]
        return value


def is_secret(schema: dict[str, Any]) -> bool:
    return schema.get("writeOnly") is True or schema.get("format") == "password"


def children(parts: list[dict[str, Any]], key: str | int) -> list[Any]:
    """The schemas of one property or item."""
    found = []
    for part in parts:
        if isinstance(key, int):
            first = part.get("prefixItems", [])
            found.append(first[key] if key < len(first) else part.get("items"))
        else:
            named = [part["properties"][key]] if key in part.get("properties", {}) else []
            named += [child for name, child in part.get("patternProperties", {}).items() if regex.search(name, key)]
            found += named or [part.get("additionalProperties")]
    return [child for child in found if isinstance(child, dict)]


def _without_secrets(error: Any, has_secrets: bool) -> str:
    """jsonschema quotes the value, which could be or hold a secret."""
    message = error.message.replace(repr(error.instance), "the value", 1) if has_secrets else error.message
    return shortened(message.replace(repr(error.instance), shortened(repr(error.instance), 100), 1), 400)


def _subschemas(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        yield schema
        for child in DRAFT202012.subresources_of(schema):
            yield from _subschemas(child)


def _follow(root: dict[str, Any], reference: str) -> Any:
    if reference != "#" and not reference.startswith("#/"):
        return None
    target: Any = root
    for step in unquote(reference).split("/")[1:]:
        try:
            target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            return None
    return target
