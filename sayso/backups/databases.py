"""Copies of the two databases."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from django.db import connection

from sayso.home import SetupError

COPY = {"sqlite": "sayso.db", "postgresql": "database.sql"}
_OWN_TABLES = ("account_", "agents_", "approvals_", "auth_", "django_", "mfa_", "socialaccount_")


def snapshot(target: Path) -> None:
    """Of one moment, and without holding up a writer."""
    if connection.vendor == "postgresql":
        _run("pg_dump", "--clean", "--if-exists", "--no-owner", "--no-privileges", "--file", str(target))
        return
    connection.ensure_connection()
    with closing(sqlite3.connect(target)) as copy:
        connection.connection.backup(copy)


def check_loadable(copy: Path) -> None:
    if connection.vendor == "postgresql":
        _run("psql", "--no-psqlrc", "--command", "SELECT 1")
        return
    try:
        with closing(sqlite3.connect(copy)) as database:
            found = database.execute("PRAGMA quick_check(1)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        found = str(error)
    if found != "ok":
        raise SetupError(f"The backup's database is damaged: {found}. Nothing was changed.")


def load_postgresql(copy: Path) -> None:
    """In one transaction. Tables that a later version has added go too, so that its migrations can run again."""
    tables = ", ".join(f'"{name}"' for name in connection.introspection.table_names() if name.startswith(_OWN_TABLES))
    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]
    dropping = ["--command", f"DROP TABLE {tables} CASCADE"] if tables else []
    _run("psql", "--no-psqlrc", "--single-transaction", "--set", "ON_ERROR_STOP=1", *dropping, "--file", str(copy))
    copy.unlink()


def _run(program: str, *arguments: str) -> None:
    from psycopg.conninfo import make_conninfo

    if not shutil.which(program):
        raise SetupError(f"This needs {program}, from PostgreSQL's client programs, at least as new as the server.")
    given = connection.get_connection_params()
    address = {key: value for key, value in given.items() if isinstance(value, str | int) and key != "password"}
    password = {"PGPASSWORD": given["password"]} if given.get("password") else {}  # others can read a command line
    command = [program, "--no-password", "--dbname", make_conninfo("", **address), *arguments]
    done = subprocess.run(
        command, env=os.environ | password, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    if done.returncode:
        raise SetupError(f"{program} failed: {' '.join(done.stderr.split())[-500:]}")
