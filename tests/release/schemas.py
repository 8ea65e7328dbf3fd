"""A JSON Schema as lines, made so that an addition which breaks nobody changes no line that was there."""

import json
from functools import reduce


def described(place, schema, root, *, is_input):
    """References are followed into `root`. Without one, they are only named."""
    if "$ref" in schema:
        steps = schema["$ref"].split("/")[1:]
        if root is None:
            yield f"{place}: {steps[-1]}"
            return
        schema = reduce(lambda part, step: part[step], steps, root) | schema
    is_prose = place.endswith(".description")
    if is_input and not is_prose and schema.get("default") not in (None, "", [], {}):
        yield f"{place} defaults to {json.dumps(schema['default'])}"
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        for choice in choices:
            if not (is_input and choice.get("type") == "null"):  # it is the same as leaving the key out
                yield from described(place, choice, root, is_input=is_input)
        return
    yield f"{place}: {schema.get('type', 'any')}"
    for value in schema.get("enum", [schema["const"]] if "const" in schema else []):
        yield f"{place} may be {json.dumps(value)}"
    if is_input and "properties" in schema:
        yield f"{place} requires: {', '.join(sorted(schema.get('required', []))) or 'nothing'}"
    parts = {f".{name}": part for name, part in schema.get("properties", {}).items()}
    for step, part in (parts | {"[]": schema.get("items"), ".*": schema.get("additionalProperties")}).items():
        if isinstance(part, dict):
            yield from described(place + step, part, root, is_input=is_input)
