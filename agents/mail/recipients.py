"""A mail merge's list. It is frozen when the merge is proposed: what is approved is the list, not its query."""

import json
import re
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

from agents.files.folder import Folder
from agents.files.frozen import freeze, thaw
from agents.mail.letters import on_the_wire
from agents.tables.query import Rows
from approvals import canonical
from approvals.errors import InvalidArguments

ADDRESS = "email"
INVALID, DUPLICATE = "invalid", "duplicate"
_PLACEHOLDER = re.compile(r"\{\{?\s*([^\W\d]\w*)\s*\}?\}")
_NEAR_MISS = re.compile(r"\{[^{}\n]{0,100}\}")
_KIND = "recipients"
_COLUMNS, _CELL_CHARACTERS = 20, 1000


@dataclass(frozen=True)
class Recipients:
    source: str  # the fingerprint of the query that made it
    columns: list[str]
    rows: list[list[str]]
    skipped: list[list[str]]  # each row with its cause before it
    notes: list[str]

    @classmethod
    def of(cls, found: Rows, source: str) -> Self:
        columns = [name.lower() for name in found.columns]
        if ADDRESS not in columns or len(set(columns)) < len(columns) or len(columns) > _COLUMNS:
            raise InvalidArguments(
                f"arguments.query: it must give a column named {ADDRESS}, and at most {_COLUMNS} columns, each with "
                f"its own name. It gives: {', '.join(columns[:50])}."
            )
        place, by_address, skipped = columns.index(ADDRESS), {}, []
        for values in found.rows:
            row = [
                "" if value is None else value if isinstance(value, str) else canonical.dumps(value) for value in values
            ]
            if any(len(cell) > _CELL_CHARACTERS for cell in row):
                raise InvalidArguments(f"arguments.query: a value is over {_CELL_CHARACTERS:,} characters.")
            address = on_the_wire(row[place].strip())
            if address is None or address.lower() in by_address:
                skipped.append([DUPLICATE if address else INVALID, *row])
            else:
                by_address[address.lower()] = [*row[:place], address, *row[place + 1 :]]
        # Sorted, so that the same list is the same call, and a repeat is seen as one.
        return cls(source, columns, [row for _, row in sorted(by_address.items())], sorted(skipped), found.notes)

    @classmethod
    def thawed(cls, folder: Folder, digest: str) -> Self | None:
        content = thaw(folder, _KIND, digest)
        return None if content is None else cls(**json.loads(content))

    def frozen(self, folder: Folder) -> str:
        return freeze(
            folder, _KIND, json.dumps({each.name: getattr(self, each.name) for each in fields(self)}).encode()
        )

    @cached_property
    def addresses(self) -> list[str]:
        place = self.columns.index(ADDRESS)
        return [row[place] for row in self.rows]

    def merged(self, template: str, position: int) -> str:
        """A value goes in as one line of text, and is never searched for placeholders itself."""
        values = dict(zip(self.columns, self.rows[position], strict=True))
        return _PLACEHOLDER.sub(lambda found: " ".join(values[found[1].lower()].split()), template)


def placeholders(*templates: str) -> list[str]:
    for template in templates:
        if odd := _NEAR_MISS.search(_PLACEHOLDER.sub("", template)):
            raise InvalidArguments(f"arguments: {odd[0]} is not a placeholder. Use a column's name alone, as {{name}}.")
    return list(dict.fromkeys(name.lower() for template in templates for name in _PLACEHOLDER.findall(template)))


def source_of(arguments: dict[str, Any]) -> str:
    return canonical.fingerprint([arguments["query"], arguments.get("hints")])
