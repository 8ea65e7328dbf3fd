"""Fills a database in bulk with copies of one real cycle: its run, steps, request, revision, decision, words in the
search index, and chained audit entries. Each copy has its own ids, order and digests. The daily sums of usage stay.
"""

import json
import random
import sqlite3
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.audit_seeding import chained, digest, store_head
from benchmarks.cycles import Cycle, new_order
from benchmarks.harness import Sayso
from benchmarks.reviewing import SaysoSystem
from benchmarks.seeding import Row, insert

_LOG, _REQUESTS, _REVISIONS = "approvals_auditentry", "approvals_request", "approvals_revision"
_TABLES = ("agents_run", "agents_step", _REQUESTS, _REVISIONS, "approvals_decision")
_ROW_IDS = {"current_id": _REVISIONS, "revision_id": _REVISIONS}
_BATCH = 2000


@contextmanager
def seeded(count: int, *, is_finished: bool) -> Iterator[tuple[Sayso, list[Cycle]]]:
    """A data folder with that many runs, all finished or all waiting for a person, and the copies among them."""
    print(f"Seeding {count:,} {'finished' if is_finished else 'waiting'} runs in bulk, from a real one…", flush=True)
    with TemporaryDirectory() as home:
        sayso = Sayso(Path(home))
        with sayso.serving() as server:
            system = SaysoSystem(sayso, server)
            real = system.propose()
            if is_finished:
                system.finish(real)
                sayso.upstream.ledger.unlink()
        with closing(sqlite3.connect(sayso.home / "sayso.db")) as database:
            copies = _seed(database, real, count - 1)
        sayso.command("audit", "checkpoint")
        yield sayso, copies


def _seed(database: sqlite3.Connection, real: Cycle, count: int) -> list[Cycle]:
    database.row_factory = sqlite3.Row
    [guard] = database.execute("SELECT sql FROM sqlite_master WHERE name = 'requests_start_pending'").fetchone()
    database.executescript("PRAGMA synchronous=OFF; PRAGMA cache_size=-300000; DROP TRIGGER requests_start_pending")
    head = dict(database.execute("SELECT * FROM approvals_audithead").fetchone())
    original, cycles = _Original(database, real, head["seq"]), []
    for first in range(1, count + 1, _BATCH):
        rows = defaultdict[str, list[Row]](list)
        for number in range(first, min(first + _BATCH, count + 1)):
            cycles.append(original.copy_into(rows, number))
        rows[_LOG] = list(chained(((entry, False) for entry in rows[_LOG]), head))
        decided = [request for request in rows[_REQUESTS] if request["decided_seq"]]
        rows["approvals_search"] = [{"rowid": each["decided_seq"], "words": each["words"]} for each in decided]
        for table in filter(rows.get, rows):
            insert(database, table, rows[table])
        database.commit()
    store_head(database, head)
    database.execute(guard)
    database.commit()
    return cycles


class _Original:
    """The rows of the only run in a database."""

    def __init__(self, database: sqlite3.Connection, real: Cycle, last_seq: int) -> None:
        self._rows = {table: [dict(row) for row in database.execute(f"SELECT * FROM {table}")] for table in _TABLES}
        entries = database.execute(f"SELECT * FROM {_LOG} WHERE run IS NOT NULL ORDER BY seq")
        self._rows[_LOG] = [dict(entry) for entry in entries]
        self._entries_since = last_seq - self._rows[_LOG][-1]["seq"]
        self._names = _names(real)
        [proposed] = (entry for entry in self._rows[_LOG] if entry["action"] == "request.proposed")
        self._salt = json.loads(proposed["details"])["arguments_salt"]
        # Worked out once, as most columns are the same in every copy.
        self._plans = [(table, row, *self._varying(table, row)) for table, rows in self._rows.items() for row in rows]

    def copy_into(self, rows: dict[str, list[Row]], number: int) -> Cycle:
        cycle, salt = Cycle(new_order(), run=str(uuid.uuid4())), random.randbytes(16).hex()
        cycle.waiting.set_result(str(uuid.uuid4()))
        arguments = self._rows[_REVISIONS][0]["arguments_json"].replace(self._names[0], cycle.order)
        new = [*_names(cycle), salt, digest(salt + arguments), digest(arguments)]
        swaps = dict(zip(self._unique_texts(), new, strict=True))
        for table, original, texts, strides in self._plans:
            row = original.copy()
            for column, old in texts:
                row[column] = row[column].replace(old, swaps[old])
            for column, stride in strides:
                row[column] += number * stride + self._entries_since * column.endswith("_seq")
            if table == _LOG:
                row["salt"] = random.randbytes(16).hex()
            rows[table].append(row)
        return cycle

    def _unique_texts(self) -> list[str]:
        [revision] = self._rows[_REVISIONS]
        return [*self._names, self._salt, revision["digest"], revision["fingerprint"]]

    def _varying(self, table: str, row: Row) -> tuple[list[tuple[str, str]], list[tuple[str, int]]]:
        """Which columns hold which unique text, and how far each copy moves those that count."""
        texts = [(column, old) for column in row for old in self._unique_texts() if old in str(row[column])]
        counted = _ROW_IDS | {"id": table} | {column: _LOG for column in row if column.endswith("_seq")}
        numbers = [column for column in counted if isinstance(row.get(column), int) and row[column]]
        return texts, [(column, len(self._rows[counted[column]])) for column in numbers]


def _names(cycle: Cycle) -> list[str]:
    ids = [cycle.run, cycle.waiting.result()]
    return [cycle.order, *ids, *(each.replace("-", "") for each in ids)]
