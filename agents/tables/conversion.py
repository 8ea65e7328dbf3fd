"""Turns a file into typed tables, each a Parquet file and an account of it."""

import csv
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TypedDict

from agents.tables import delimited, engine, workbooks
from agents.tables.cells import Cells
from agents.tables.columns import read_column
from agents.tables.hints import Hints, for_column
from agents.tables.layout import Layout, Sheet
from agents.tables.names import identifier, literal
from approvals.errors import InvalidInput

_SEPARATOR = "\x1f"
_BATCH_ROWS = 64
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class Column(TypedDict):
    name: str
    type: str
    problem: str | None


class Converted(TypedDict, total=False):
    sheet: str
    error: str  # in place of the rest
    data: str  # the Parquet file's name
    rows: int
    columns: list[Column]
    notes: list[str]


def convert(file: BinaryIO, suffix: str, hints: Hints, into: Path) -> list[Converted]:
    tables: list[Converted] = []
    visible = 0
    try:
        for sheet in _sheets_of(file, suffix, hints):
            visible += not sheet.is_hidden
            try:
                tables.append(_convert_sheet(sheet, hints, into / f"{len(tables)}.parquet"))
            except InvalidInput as error:
                tables.append({"sheet": sheet.name, "error": error.detail})
    except InvalidInput as error:
        return [{"sheet": "", "error": error.detail}]
    tables[:visible] = sorted(tables[:visible], key=_is_cover)  # the first gets the file's own name
    return tables if tables or suffix == ".txt" else [{"sheet": "", "error": "It is empty."}]


def _is_cover(table: Converted) -> bool:
    return "error" not in table and (len(table["columns"]) == 1 or not table["rows"])


def _sheets_of(file: BinaryIO, suffix: str, hints: Hints) -> Iterator[Sheet]:
    file.seek(0)
    start = file.read(4)  # a name often survives a change of format
    if start == _OLE:
        raise InvalidInput("It is an old XLS workbook, or has a password. Save it as XLSX or CSV, without one.")
    if start == _ZIP:
        return workbooks.sheets_of(file)
    return delimited.sheets_of(file, hints, may_be_prose=suffix == ".txt")


def _convert_sheet(sheet: Sheet, hints: Hints, target: Path) -> Converted:
    layout = Layout(sheet, hints)
    staged, raw = target.with_name("staged.csv"), target.with_name("raw.parquet")
    try:
        count = _stage(layout, staged)
        with closing(engine.connect([staged, raw, target], target.with_name("spill"))) as database:
            _load(database, staged, raw, len(layout.names))
            readings = {}
            for place, name in enumerate(layout.names):
                cells = Cells(database, name, f"c{place}", for_column(hints, name))
                if layout.header[place] or database.execute(f"FROM raw WHERE c{place} NOTNULL LIMIT 1").fetchall():
                    readings[name] = read_column(cells)
            if not readings:
                raise InvalidInput("It is empty.")
            typed = ", ".join(f"{reading.sql} AS {identifier(name)}" for name, reading in readings.items())
            _save(database, f"SELECT {typed} FROM raw", target)
    finally:
        staged.unlink(missing_ok=True)
        raw.unlink(missing_ok=True)
    return {
        "sheet": sheet.name,
        "data": target.name,
        "rows": count,
        "columns": [{"name": name, "type": it.type, "problem": it.problem} for name, it in readings.items()],
        "notes": layout.notes() + [note for reading in readings.values() for note in reading.notes],
    }


def _stage(layout: Layout, path: Path) -> int:
    """Writes the rows in one fixed dialect, each with its line, so that DuckDB has nothing to guess or to skip."""
    count, width, rows = 0, len(layout.names), layout.rows()
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=_SEPARATOR, lineterminator="\n", quoting=csv.QUOTE_ALL)
        while batch := list(islice(rows, _BATCH_ROWS)):
            count += (size := len(batch))
            text = "".join([f"{line}{_SEPARATOR}{_SEPARATOR.join(cells)}\n" for line, cells in batch])
            if '"' in text or "\r" in text or text.count("\n") != size or text.count(_SEPARATOR) != size * width:
                writer.writerows([line, *cells] for line, cells in batch)
            else:  # several times faster
                file.write(text)
    return count


def _load(database: engine.Connection, staged: Path, raw: Path, width: int) -> None:
    columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(width))
    rows = f"""FROM read_csv({literal(staged)}, columns = {{line: 'INTEGER', {columns}}}, auto_detect = false,
        header = false, delim = '{_SEPARATOR}', quote = '"', escape = '"', new_line = '\\n', buffer_size = 4000000,
        hive_partitioning = false)"""
    _save(database, rows, raw)
    database.execute(f"CREATE VIEW raw AS {scan(raw)}")


def _save(database: engine.Connection, query: str, path: Path) -> None:
    # Small groups keep the memory low.
    options = "FORMAT parquet, ROW_GROUP_SIZE 32768, WRITE_BLOOM_FILTER false, USE_TMP_FILE false"
    database.execute(f"COPY ({query}) TO {literal(path)} ({options})")


def scan(path: Path) -> str:
    return f"FROM read_parquet({literal(path)}, hive_partitioning = false)"
