"""The rows of each sheet of an XLSX workbook, as text."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from lzma import LZMAError
from typing import BinaryIO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from agents.tables import limits
from agents.tables.cells import EXACT
from agents.tables.layout import Row, Sheet
from agents.tables.names import shown
from approvals.errors import InvalidInput

# zipfile lets through what a bad offset, a bad name or one of its decompressors raises.
_DAMAGE = (zipfile.BadZipFile, zlib.error, LZMAError, EOFError, OSError, RuntimeError, ValueError, CalamineError)
_ERROR_CELL = re.compile(rb' r="([A-Z]{1,3}[0-9]{1,7})"[^<>]{0,40} t="e"')


def sheets_of(file: BinaryIO) -> Iterator[Sheet]:
    try:
        notes = _inspect(file)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            found = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            if len(found) > limits.SHEETS:
                raise InvalidInput(f"It has {len(found):,} sheets, and the limit is {limits.SHEETS}.")
            for about in sorted(found, key=lambda sheet: sheet.visible != SheetVisibleEnum.Visible):
                if (sheet := workbook.get_sheet_by_name(about.name)).start is not None:
                    is_hidden = about.visible != SheetVisibleEnum.Visible
                    which = f"It is the {'hidden ' if is_hidden else ''}sheet {shown(about.name)}."
                    yield Sheet(about.name, _rows(sheet), [which, *notes] if len(found) > 1 else notes, is_hidden)
    except _DAMAGE as error:
        raise InvalidInput(f"It is damaged, too large, or not an XLSX workbook ({str(error)[:200]}).") from None


def _inspect(file: BinaryIO) -> list[str]:
    """Checks the size, and notes error cells, which calamine gives as empty ones."""
    notes: list[str] = []
    with zipfile.ZipFile(file) as archive:
        if (size := sum(part.file_size for part in archive.infolist())) > limits.UNPACKED_BYTES:
            raise InvalidInput(
                f"It unpacks to {size // limits.MIB:,} MiB, and the limit is {limits.UNPACKED_BYTES // limits.MIB} MiB."
                " Save it as CSV."
            )
        # This reads no more than the stated sizes, so a part that understates its own fails its checksum.
        for part in archive.infolist():
            with archive.open(part) as content:
                last = b""
                for chunk in iter(partial(content.read, limits.MIB), b""):
                    if not notes and b' t="e"' in (text := last + chunk) and (cell := _ERROR_CELL.search(text)):
                        notes.append(
                            f"Errors such as #DIV/0! are read as empty. A sheet has one in {cell[1].decode()}."
                        )
                    last = chunk[-100:]
    return notes


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    for line, cells in enumerate(sheet.iter_rows(), 1):
        yield line, list(map(_text, cells))


def _text(cell: object) -> str:
    if isinstance(cell, float):
        if cell.is_integer():
            return str(int(cell))
        return f"{EXACT}{Decimal(f'{cell:.15g}'):f}"  # a spreadsheet shows 15 digits: the rest is binary noise
    return str(cell).lower() if isinstance(cell, bool) else str(cell).strip()
