"""Queries that are compiled once, for the paths that every request and every turn takes.

Building a query in the ORM takes several times as long as running it. Everywhere else, use the ORM as it is.
"""

from collections.abc import Callable, Mapping
from datetime import date, datetime
from functools import cache
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, Model, QuerySet

Given = ParamSpec("Given")
Row = TypeVar("Row")
Stored = TypeVar("Stored", bound=Model)


class _Slot(Expression):
    def __init__(self, position: int) -> None:
        super().__init__(Field())
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


def prepared(build: Callable[Given, QuerySet[Any, Row]]) -> Callable[Given, list[Row]]:
    """`build` is called once, with stand-ins for its arguments, so it may do nothing with them but filter."""

    @cache
    def compiled(vendor: str, count: int) -> tuple[Any, Any, str, tuple[Any, ...]]:
        queryset: Any = build(*map(_Slot, range(count)))  # type: ignore[arg-type, call-arg]
        compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        converters = compiler.get_converters([column[0] for column in compiler.select[: compiler.col_count]])
        compiler.get_converters = lambda columns: converters
        return queryset, compiler, sql, parameters

    def run(*values: Given.args, **unused: Given.kwargs) -> list[Row]:
        connection = connections[DEFAULT_DB_ALIAS]
        queryset, compiler, sql, parameters = compiled(connection.vendor, len(values))
        given = [_adapted(values[p.position], connection) if isinstance(p, _Slot) else p for p in parameters]
        # Copies, because threads share the originals.
        queryset, compiler = _twin(queryset), _twin(compiler)
        compiler.connection, compiler.as_sql = connection, lambda: (sql, given)
        queryset._query = _twin(queryset._query)
        queryset._query.get_compiler = lambda *arguments, **options: compiler
        return list(queryset._iterable_class(queryset))

    return run


def insert(row: Stored) -> Stored:
    connection, key = connections[DEFAULT_DB_ALIAS], row._meta.pk
    fields = [field for field in row._meta.concrete_fields if field is not key or row.pk is not None]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    sql = f'INSERT INTO "{row._meta.db_table}" ({columns}) VALUES ({", ".join(["%s"] * len(fields))})'
    values = [field.get_db_prep_save(getattr(row, field.attname), connection) for field in fields]
    with connection.cursor() as cursor:
        if row.pk is None:
            cursor.execute(f'{sql} RETURNING "{key.column}"', values)
            [(row.pk,)] = cursor.fetchall()
        else:
            cursor.execute(sql, values)
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    return row


def update(model: type[Model], where: Mapping[str, Any], /, **changes: Any) -> int:
    """Of the rows that equal `where`, which holds no None. Returns how many there were."""
    connection, terms, values = connections[DEFAULT_DB_ALIAS], [], []
    for name, value in (*changes.items(), *where.items()):
        field: Any = model._meta.get_field(name)
        terms.append(f'"{field.column}" = %s')
        values.append(field.get_db_prep_save(value.pk if isinstance(value, Model) else value, connection))
    assignments, conditions = ", ".join(terms[: len(changes)]), " AND ".join(terms[len(changes) :])
    with connection.cursor() as cursor:
        cursor.execute(f'UPDATE "{model._meta.db_table}" SET {assignments} WHERE {conditions}', values)
        return int(cursor.rowcount)


def _twin(original: Any) -> Any:
    """Not copy.copy, which runs a queryset in order to pickle it."""
    twin = object.__new__(type(original))
    twin.__dict__.update(original.__dict__)
    return twin


def _adapted(value: Any, connection: Any) -> Any:
    if isinstance(value, UUID):
        return value if connection.features.has_native_uuid_field else value.hex
    if isinstance(value, datetime):
        return connection.ops.adapt_datetimefield_value(value)
    return connection.ops.adapt_datefield_value(value) if isinstance(value, date) else value
