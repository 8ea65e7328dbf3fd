"""Sets up the cast from a copy of what that wrote a moment ago. It would otherwise be a third of most tests' time."""

import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

from django.db import connection, transaction
from django.utils import timezone

from approvals.models import AuditHead
from tests.support import cast
from tests.support.databases import changing_tables

_KEY = "audit-key.pem"
_FRESH_FOR = timedelta(seconds=10)  # on the test's clock, so that no test finds its log old, or from the future


class HeadStart:
    """For one database engine."""

    def __init__(self, folder):
        self._folder, self._copied_at, self._rows = folder, None, {}

    def add_the_cast(self, database):
        *most, last = cast.USERS
        if AuditHead.objects.get().seq > 1:  # more than the key is on the record, and a copy would wipe that out
            cast.configure(users=most)
        elif self._copied_at and timedelta(0) <= timezone.now() - self._copied_at < _FRESH_FOR:
            self._restore(database)
        else:
            cast.configure(users=most)
            self._copy(database)
        # Sayso's caches go by the hash of the latest change, so each test needs one of its own.
        cast.configure(users=[last])

    def _copy(self, database):
        shutil.copy(database.home / _KEY, self._folder)
        if database.url:
            self._rows = {table: rows for table in changing_tables() if (rows := _rows_of(table))}
        else:
            with closing(sqlite3.connect(self._folder / "sayso.db")) as copy:
                connection.connection.backup(copy)
        self._copied_at = timezone.now()

    def _restore(self, database):
        shutil.copy(self._folder / _KEY, database.home)
        if not database.url:
            database.start_from(self._folder / "sayso.db")
            return
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL session_replication_role = replica")  # turns the guards off
            cursor.execute("".join(f"DELETE FROM {table};" for table in self._rows))
            for table, rows in self._rows.items():
                with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                    copy.write(rows)


def _rows_of(table):
    with connection.cursor() as cursor, cursor.copy(f"COPY {table} TO STDOUT") as copy:
        return b"".join(copy)
