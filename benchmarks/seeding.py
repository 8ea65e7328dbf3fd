"""Fills a database in bulk, by copying a few real requests with other values. The copies have no audit entries."""

import random
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from benchmarks.harness import Sayso

CUSTOMERS = 50_000
_ORDER, _CUSTOMER = "ord0000000", "cust00000"
_TOOLS = ("refund", "send_email", "publish_post", "update_address")
_FIRST_SEQ = 1000

Row = dict[str, Any]


def order_name(number: int) -> str:
    return f"ord{number:07d}"


def customer_name(number: int) -> str:
    return f"cust{number:05d}"


def seed(sayso: Sayso, *, pending: int, decided: int) -> None:
    with sayso.serving():
        for tool in _TOOLS:
            arguments = {"order": _ORDER, "customer": _CUSTOMER, "amount": 42, "note": "The parcel arrived damaged"}
            ids = [sayso.call("bot", "POST /requests", {"tool": tool, "arguments": arguments})["id"] for _ in range(2)]
            sayso.call("reviewer", f"POST /requests/{ids[0]}/decisions", {"decision": "reject", "revision": 1})
    with closing(sqlite3.connect(sayso.home / "sayso.db")) as database:
        database.row_factory = sqlite3.Row
        database.executescript(
            "PRAGMA synchronous=OFF; PRAGMA cache_size=-2000000; DROP TRIGGER requests_start_pending"
        )
        requests = [dict(row) for row in database.execute("SELECT * FROM approvals_request")]
        revision = dict(database.execute("SELECT * FROM approvals_revision").fetchone())
        for status, first, count in (("rejected", _FIRST_SEQ, decided), ("pending", _FIRST_SEQ + decided, pending)):
            originals = [request for request in requests if request["status"] == status]
            for start in range(first, first + count, 50_000):
                copies = list(_copies(originals, revision, range(start, min(start + 50_000, first + count))))
                insert(database, "approvals_request", [request for request, _ in copies])
                insert(database, "approvals_revision", [revision for _, revision in copies])
        database.execute(
            "INSERT INTO approvals_search (rowid, words) "
            "SELECT decided_seq, words FROM approvals_request WHERE decided_seq >= ? ORDER BY decided_seq",
            [_FIRST_SEQ],
        )
        database.execute("UPDATE approvals_audithead SET seq = ?", [_FIRST_SEQ + decided + pending])
        database.commit()


def _copies(originals: list[Row], revision: Row, seqs: range) -> Iterator[tuple[Row, Row]]:
    chance = random.Random(seqs.start)
    for seq in seqs:
        original, key = chance.choice(originals), uuid.UUID(int=chance.getrandbits(128)).hex
        order, customer = order_name(seq), customer_name(chance.randrange(CUSTOMERS))
        texts = (original["title"], original["words"], revision["arguments_json"])
        title, words, arguments = (text.replace(_ORDER, order).replace(_CUSTOMER, customer) for text in texts)
        seqs_of = {"created_seq": seq, "changed_seq": seq, "decided_seq": original["decided_seq"] and seq}
        yield (
            original | seqs_of | {"id": key, "current_id": seq, "title": title, "words": words},
            revision | {"id": seq, "request_id": key, "arguments_json": arguments, "fingerprint": key * 2},
        )


def insert(database: sqlite3.Connection, table: str, rows: list[Row]) -> None:
    columns, marks = ", ".join(f'"{name}"' for name in rows[0]), ", ".join("?" * len(rows[0]))
    database.executemany(f"INSERT INTO {table} ({columns}) VALUES ({marks})", [[*row.values()] for row in rows])
