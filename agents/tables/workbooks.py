"""The rows of each sheet of an XLSX workbook, as text."""

import zipfile
import zlib
from collections.abc import Iterator
from decimal import Decimal
from typing import BinaryIO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from agents.tables import limits
from agents.tables.cells import EXACT
from agents.tables.layout import Row, Sheet
from approvals.errors import InvalidInput

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, CalamineError)


def sheets_of(file: BinaryIO) -> Iterator[Sheet]:
    try:
        _check_size(file)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            found = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            if len(found) > limits.SHEETS:
                raise InvalidInput(f"It has {len(found):,} sheets, and the limit is {limits.SHEETS}.")
            # The file's own name goes to the first sheet that a person sees.
            for about in sorted(found, key=lambda sheet: sheet.visible != SheetVisibleEnum.Visible):
                if (sheet := workbook.get_sheet_by_name(about.name)).start is not None:
                    notes = [] if about.visible == SheetVisibleEnum.Visible else ["The sheet is hidden."]
                    yield Sheet(about.name, _rows(sheet), notes)
    except _DAMAGE as error:
        raise InvalidInput(f"It is damaged, or is not an XLSX workbook ({error}).") from None


def _check_size(file: BinaryIO) -> None:
    with zipfile.ZipFile(file) as archive:
        if (size := sum(part.file_size for part in archive.infolist())) > limits.UNPACKED_BYTES:
            raise InvalidInput(
                f"It unpacks to {size // limits.MIB:,} MiB, and the limit is {limits.UNPACKED_BYTES // limits.MIB} MiB."
                " Save it as CSV."
            )
        # This reads no more than the stated sizes, so a part that understates its own fails its checksum.
        if part := archive.testzip():
            raise zipfile.BadZipFile(f"{part[:100]!r} fails its checksum")


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    for line, cells in enumerate(sheet.iter_rows(), 1):
        yield line, list(map(_text, cells))


def _text(cell: object) -> str:
    if isinstance(cell, float):
        if cell.is_integer():
            return str(int(cell))
        return f"{EXACT}{Decimal(f'{cell:.15g}'):f}"  # a spreadsheet shows 15 digits: the rest is binary noise
    return str(cell).lower() if isinstance(cell, bool) else str(cell).strip()
