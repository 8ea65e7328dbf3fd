"""Real PostgreSQL and Redis servers of the tests' own, on loopback."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from benchmarks.cluster.services import NotInstalled, Postgres, Redis, eventually, is_listening, reserved_port

__all__ = ["eventually", "free_port", "installed", "is_listening", "postgres_server", "redis_server"]


def free_port():
    with reserved_port() as port:
        return port


@contextmanager
def installed():
    try:
        yield
    except NotInstalled as error:
        pytest.skip(str(error))


def postgres_server():
    return _serving(Postgres, is_durable=False)


def redis_server():
    return _serving(Redis)


@contextmanager
def _serving(kind, **options):
    with installed(), tempfile.TemporaryDirectory() as folder, reserved_port() as port:
        service = kind(Path(folder), port, **options)
        try:
            service.start()
            yield service.url
        finally:
            service.stop()
