import io
from uuid import uuid4

import pytest
import xlsxwriter

from agents.files.folder import Folder
from agents.tables import answers
from agents.tables.catalogue import Catalogue
from agents.tables.query import Rows


@pytest.fixture
def folder(settings, tmp_path):
    settings.SAYSO_HOME = tmp_path
    return Folder(uuid4())


@pytest.fixture
def read(tmp_path):
    """Queries one file as the worker does, but without the cost of a process."""

    def query(content, sql="FROM customer", name="customer.csv", **hints):
        (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with path.open("rb") as file:
            head, *batches = answers.select(Catalogue(tmp_path, {name: file}, hints, lambda path: None), sql, 1000)
        return Rows(head["columns"], [row for batch in batches for row in batch["rows"]], False, head["notes"])

    return query


@pytest.fixture
def workbook():
    def write(start=0, **sheets):
        content = io.BytesIO()
        with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yyyy", "in_memory": True}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for place, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                    sheet.write_row(start + place, start, row)
        return content.getvalue()

    return write
