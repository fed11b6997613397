"""The few things that SQLite and PostgreSQL spell differently."""

from datetime import UTC, datetime
from functools import cache
from typing import Any
from uuid import UUID

from sqlalchemy import JSON, DateTime, Dialect, Executable, Table, Text, TypeDecorator, Uuid
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class _UuidText(TypeDecorator[UUID]):
    """With its dashes, as in events and file names."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: UUID | None, dialect: Dialect) -> str | None:
        return None if value is None else str(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> UUID | None:
        return None if value is None else UUID(value)


class _TimeText(TypeDecorator[datetime]):
    """ISO 8601 in UTC and of one length, so that the texts sort as the times do."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> str | None:
        return None if value is None else value.astimezone(UTC).isoformat(timespec="microseconds")

    def process_result_value(self, value: str | None, dialect: Dialect) -> datetime | None:
        return None if value is None else datetime.fromisoformat(value)


class _Instant(TypeDecorator[datetime]):
    """asyncpg takes the first and last instant for infinities, and returns those with no zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


ID = Uuid().with_variant(_UuidText(), "sqlite")
TIME = _Instant().with_variant(_TimeText(), "sqlite")
JSONB = JSON().with_variant(postgresql.JSONB(), "postgresql")


@cache  # building one costs more than running it
def upsert(dialect: str, table: Table, *, overwrite: bool = True) -> Executable:
    """An INSERT that overwrites the row with the same primary key, or else leaves it alone."""
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    if not overwrite:
        return insert.on_conflict_do_nothing()
    changes = {c.name: insert.excluded[c.name] for c in table.columns if not c.primary_key}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)


class JsonRows(FunctionElement[Any]):
    """An aggregate: the rows as one JSON array of arrays, in no order. No rows may give null."""

    type = JSON()
    inherit_cache = True


@compiles(JsonRows, "sqlite")
def _sqlite_rows(element: JsonRows, compiler: SQLCompiler, **options: Any) -> str:
    return f"json_group_array(json_array({compiler.process(element.clauses, **options)}))"


@compiles(JsonRows)
def _postgresql_rows(element: JsonRows, compiler: SQLCompiler, **options: Any) -> str:
    return f"json_agg(json_build_array({compiler.process(element.clauses, **options)}))"
