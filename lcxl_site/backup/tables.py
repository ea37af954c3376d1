"""Rows in a form that is the same for both databases, by the models as they were at a set of migrations."""

import base64
import json
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import date, time, timedelta
from itertools import islice
from typing import Any, TypeAlias

from django.db import connection, models
from django.db.migrations.loader import MigrationLoader
from django.db.models.functions import Cast
from django.utils.duration import duration_iso_string

Migration = tuple[str, str]
Model = type[models.Model]
Field: TypeAlias = "models.Field[Any, Any]"

_BATCH = 1000
# What JSON holds as it is. A JSONField travels as its text, which keeps its numbers and tells null from NULL.
_PLAIN = (models.CharField, models.TextField, models.IntegerField, models.BooleanField, models.JSONField)


def unknown_migrations(loader: MigrationLoader, applied: Collection[Migration]) -> list[str]:
    squashed = {tuple(each) for migration in loader.disk_migrations.values() for each in migration.replaces}
    return [".".join(each) for each in applied if each not in loader.disk_migrations and each not in squashed]


def models_at(loader: MigrationLoader, applied: Collection[Migration]) -> dict[str, Model]:
    """By table."""
    found = loader.project_state([each for each in applied if each in loader.graph.nodes]).apps
    every = found.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in every if model._meta.managed and not model._meta.proxy}


def fields_of(model: Model) -> dict[str, Field]:
    """By column."""
    return {str(field.column): field for field in model._meta.local_concrete_fields if not field.generated}


def _as_text(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return duration_iso_string(value)
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


_encode = json.JSONEncoder(separators=(",", ":"), default=_as_text).encode


def dump(model: Model) -> Iterator[bytes]:
    """A line for each row."""
    wanted = [
        Cast(field.attname, models.TextField()) if isinstance(field, models.JSONField) else field.attname
        for field in fields_of(model).values()
    ]
    for row in model._base_manager.order_by().values_list(*wanted).iterator(_BATCH):
        yield f"{_encode(row)}\n".encode()


def _reader(field: Field) -> Callable[[Any], Any] | None:
    while isinstance(field, models.ForeignKey):
        field = field.target_field
    if isinstance(field, _PLAIN):
        return None
    return lambda value: field.get_db_prep_save(field.to_python(value), connection)


def _rows(fields: list[Field], lines: Iterable[bytes]) -> Iterator[list[Any]]:
    readers = [(at, read) for at, field in enumerate(fields) if (read := _reader(field))]
    for line in lines:
        row = json.loads(line)
        for at, read in readers:
            row[at] = None if row[at] is None else read(row[at])
        yield row


def load(model: Model, columns: list[str], lines: Iterable[bytes]) -> None:
    """In SQL, so that no default and no `auto_now` takes the place of a stored value."""
    quote, known = connection.ops.quote_name, fields_of(model)
    table, names = quote(model._meta.db_table), ", ".join(map(quote, columns))
    rows = _rows([known[column] for column in columns], lines)
    with connection.cursor() as cursor, connection.wrap_database_errors:
        cursor.execute(f"DELETE FROM {table}")  # A migration may have put rows there.
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {table} ({names}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            while batch := list(islice(rows, _BATCH)):
                cursor.executemany(f"INSERT INTO {table} ({names}) VALUES ({', '.join(['%s'] * len(columns))})", batch)


def sequence_of(model: Model) -> int | None:
    if (counter := model._meta.auto_field) is None:
        return None
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))", [table, counter.column])
        else:
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
        given_out = cursor.fetchone()[0] or 0
    return max(given_out, model._base_manager.aggregate(last=models.Max("pk"))["last"] or 0) or None


def set_sequence(model: Model, last: int) -> None:
    assert model._meta.auto_field
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            column = model._meta.auto_field.column
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [table, column, last])
        else:
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, last])
