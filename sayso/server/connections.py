"""PostgreSQL's pool of connections, after the server has restarted."""

from typing import Any

from django.db import connection


def drop_dead_connections_together() -> None:
    """The pool would find them one by one, with pauses that double, and time out with dead ones still to try."""
    if not (pool := getattr(connection, "pool", None)):
        return

    def check(kept: Any) -> None:
        try:
            pool.check_connection(kept)
        except Exception:
            pool.drain()
            raise

    pool._check = check  # Django passes its own, and takes no other
