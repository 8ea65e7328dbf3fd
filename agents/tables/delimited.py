"""The rows of a CSV file, whatever its encoding and its delimiter."""

import codecs
import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import BinaryIO

from agents.tables import limits
from agents.tables.hints import Hints
from agents.tables.layout import Row, Sheet
from approvals.errors import InvalidInput

_DELIMITERS = "\t;,|"  # a tie goes to the first: commas are often part of the values
_SAMPLE_LINES = 200
_UTF8_LETTER = re.compile(rb"\xc3[\xa0-\xbf]")  # such as é or ü. In Windows-1252 it would be Ã and a symbol


def sheets_of(file: BinaryIO, hints: Hints, *, may_be_prose: bool) -> Iterator[Sheet]:
    encoding, notes = _encoding(file, hints)
    file.seek(0)
    text = io.TextIOWrapper(file, encoding=encoding)
    try:
        head, skipped = list(islice(text, _SAMPLE_LINES)), 0
        if any("\0" in line for line in head):
            raise InvalidInput("It is not a text file. Save it as CSV or XLSX.")
        if head and (declared := re.fullmatch(r'"?sep=([^"\n])"?[,;\s]*', head[0], re.IGNORECASE)):
            head, skipped, delimiter = head[1:], 1, declared[1]
        else:
            delimiter = hints.get("delimiter") or max(_DELIMITERS, key=partial(_regularity, head))
        if not may_be_prose or _is_tabular(head, delimiter):
            yield Sheet("", _rows(chain(head, text), delimiter, skipped), notes)
    finally:
        text.detach()


def _encoding(file: BinaryIO, hints: Hints) -> tuple[str, list[str]]:
    file.seek(0)
    marked = json.detect_encoding(file.read(4))
    encoding = hints.get("encoding", marked) if marked == "utf-8" else marked
    if not (line := _undecodable_line(file, encoding)):
        return encoding, []
    if encoding == "utf-8" and "encoding" not in hints:
        file.seek(0)
        if any(map(_UTF8_LETTER.search, _chunks(file))):
            raise InvalidInput(
                f"Line {line} is not UTF-8, but other parts seem to be. Mend the line, or give the hint encoding."
            )
        if not _undecodable_line(file, "cp1252"):
            return "cp1252", ["It isn't UTF-8, so it was read as Windows-1252. The hint encoding changes that."]
    raise InvalidInput(f"Line {line} is not {encoding} text. Save the file as UTF-8, or give the hint encoding.")


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(file.read, limits.MIB), b"")


def _undecodable_line(file: BinaryIO, encoding: str) -> int | None:
    file.seek(0)
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for chunk in _chunks(file):
            line += decoder.decode(chunk).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].count(b"\n")
    return None


def _regularity(head: list[str], delimiter: str) -> tuple[int, int]:
    """How many rows have the commonest number of cells, and that number."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):  # the real reading reports it, with its line
        widths.update(len(row) for row in csv.reader(head, delimiter=delimiter, skipinitialspace=True))
    return max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))


def _is_tabular(head: list[str], delimiter: str) -> bool:
    rows, _ = _regularity(head, delimiter)
    lines = [line.strip() for line in head if line.strip()]
    sentences = sum(line.endswith((".", "!", "?", ",")) and " " in line for line in lines)
    return rows >= 2 and rows * 2 > len(lines) and sentences < len(lines)


def _rows(lines: Iterable[str], delimiter: str, skipped: int) -> Iterator[Row]:
    # Strict, or a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for cells in reader:
            yield line, list(map(str.strip, cells))
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InvalidInput(
            f"Line {line} has a quote that isn't closed where its cell ends, or a huge cell ({error})."
        ) from None
