import pytest
from django.utils import timezone

from approvals.models import Request, Reservation
from approvals.prepared import insert, prepared, update
from tests.support.cast import file, fresh, race, user

pytestmark = pytest.mark.both_databases


def _filed(request_id, moment):
    return Request.objects.select_related("current").filter(pk=request_id, created_at__lte=moment, kind="action")


def fields(row):
    return {field.name: getattr(row, field.attname) for field in row._meta.fields}


def test_a_prepared_query_gives_each_thread_what_the_orm_would(people):
    query, requests, now = prepared(_filed), [file({"n": n}) for n in range(8)], timezone.now()
    found = race(*(lambda each=each: [query(each.pk, now) for _ in range(20)] for each in requests))
    for request, answers in zip(requests, found, strict=True):
        assert all(fields(row) == fields(fresh(request)) and row.current == request.current for [row] in answers)
    assert query(requests[1].pk, requests[0].created_at) == []


def test_rows_are_written_as_the_orm_would_write_them(people):
    request, other = file(), file()
    row = insert(Reservation(request=request, reviewer=user("ana"), until=timezone.now()))
    assert fields(fresh(row)) == fields(row)
    assert update(Request, {"id": request.pk, "due_at": request.due_at}, title=["100%", "é"], reminded_at=None) == 1
    assert update(Request, {"id": other.pk, "status": "approved"}, title=[]) == 0
    assert (fresh(request).title, fresh(other).title) == (["100%", "é"], other.title)
