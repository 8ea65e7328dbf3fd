"""What the proxy changes in a server's schemas and results."""

from typing import Any

Json = dict[str, Any]

_BY_NAME = {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
_DATA = {"const", "default", "enum", "examples", "dependentRequired"}
# An output schema with only these can't mind one more member.
_OPEN = {"type", "properties", "required", "title", "description", "$schema", "$defs", "definitions"}
_NOTE = "sayso_note"


def for_review(schema: Any) -> Any:
    """Without the marks by which Sayso masks a secret, as a server must not choose what the reviewer can't see."""
    if isinstance(schema, list):
        return [for_review(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    shown = {}
    for keyword, value in schema.items():
        if keyword == "writeOnly" or (keyword, value) == ("format", "password"):
            continue
        # Python's `note: str = None` gives this. Sayso would fill the null in, and then refuse it.
        if keyword == "default" and value is None and isinstance(kind := schema.get("type"), str) and kind != "null":
            continue
        if keyword in _BY_NAME and isinstance(value, dict):
            shown[keyword] = {name: for_review(each) for name, each in value.items()}
        else:
            shown[keyword] = value if keyword in _DATA else for_review(value)
    return shown


def with_notes(result: Json, notes: list[str], output_schema: Any) -> Json:
    if not notes:
        return result
    text = "\n".join(f"Sayso: {note}" for note in notes)
    noted = result | {"content": [*result.get("content", []), {"type": "text", "text": text}]}
    # Some clients show a model only the structured part.
    structured, rules = result.get("structuredContent"), output_schema if isinstance(output_schema, dict) else {}
    is_open = all(key in _OPEN or (key, value) == ("additionalProperties", True) for key, value in rules.items())
    if isinstance(structured, dict) and is_open and _NOTE not in str(rules):
        noted["structuredContent"] = structured | {_NOTE: text}
    return noted


def for_the_record(result: Json) -> Any:
    """Its text, or else its structured content. Images and the like are only named."""
    blocks = [block for block in result.get("content", []) if isinstance(block, dict)]
    if "structuredContent" in result and not any("text" in block for block in blocks):
        return result["structuredContent"]
    return "\n".join(str(block.get("text", f"[{block.get('type')}, not kept]")) for block in blocks)
