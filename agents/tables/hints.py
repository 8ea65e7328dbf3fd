"""What a caller may say about files that can be read in more than one way."""

from typing import Any

from agents.tables.names import snake_case

Hints = dict[str, Any]

_SPELLING = {
    "decimal_mark": {"enum": [".", ","], "description": "Settles numbers such as 1.234 or 1,234."},
    "date_order": {"enum": ["dmy", "mdy", "ymd"], "description": "Settles dates such as 01/02/2024."},
}
_COLUMN = {
    "type": "object",
    "properties": _SPELLING | {"type": {"enum": ["text"], "description": "Keeps the values as they are written."}},
    "additionalProperties": False,
}
_LAYOUT = {
    "delimiter": {"enum": [",", ";", "\t", "|"]},
    "encoding": {"enum": ["utf-8", *(f"windows-{page}" for page in range(1250, 1258)), "mac-roman", "cp850", "cp932"]},
    "header_line": {"type": "integer", "minimum": 0, "maximum": 1000, "description": "0 if there is no header."},
    "keep_totals": {"type": "boolean", "description": "Keeps rows that look like totals."},
}
_FILE = {
    **_SPELLING,
    **_LAYOUT,
    "columns": {"type": "object", "additionalProperties": _COLUMN, "description": "Hints for one column, by name."},
}
SCHEMA: dict[str, Any] = {
    "type": "object",
    "description": "How to read the files. Give a hint only when a message asks for it. Ask a person; never guess.",
    "properties": {
        **_FILE,
        "files": {
            "type": "object",
            "additionalProperties": {"type": "object", "properties": _FILE, "additionalProperties": False},
            "description": "Hints for one file, by its path.",
        },
    },
    "additionalProperties": False,
}


def for_file(hints: Hints, path: str) -> Hints:
    own = hints.get("files", {}).get(path, {})
    columns = {snake_case(name): said for part in (hints, own) for name, said in part.get("columns", {}).items()}
    return {key: value for key, value in (hints | own).items() if key != "files"} | {"columns": columns}


def for_column(hints: Hints, name: str) -> Hints:
    own: Hints = hints["columns"].get(name, {})
    return hints | own
