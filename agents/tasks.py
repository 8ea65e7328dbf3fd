"""The Celery tasks. Each is safe to receive twice."""

from uuid import UUID

from celery import shared_task
from django.db import close_old_connections

from agents import wakeups
from agents.advance import advance
from agents.erasure.retention import apply_retention
from agents.execution import execute
from agents.memory.indexing import index_scope
from approvals.notifications.deliver import deliver


@shared_task(name=wakeups.EXECUTE)  # type: ignore[untyped-decorator]
def execute_request(request_id: str) -> None:
    try:
        execute(UUID(request_id))
    finally:
        close_old_connections()


@shared_task(name=wakeups.ADVANCE)  # type: ignore[untyped-decorator]
def advance_run(run_id: str) -> None:
    try:
        advance(UUID(run_id))
    finally:
        close_old_connections()


@shared_task(name=wakeups.INDEX)  # type: ignore[untyped-decorator]
def index_episodes(scope_id: str) -> None:
    try:
        index_scope(UUID(scope_id))
    finally:
        close_old_connections()


@shared_task(name=wakeups.DELIVER)  # type: ignore[untyped-decorator]
def deliver_lane(lane: str) -> None:
    try:
        deliver(lane)
    finally:
        close_old_connections()


@shared_task(name=wakeups.RETAIN)  # type: ignore[untyped-decorator]
def erase_what_is_due(_: str) -> None:
    try:
        apply_retention()
    finally:
        close_old_connections()
