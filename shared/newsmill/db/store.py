"""Whole articles in and out of a transaction, in a few statements however many they are."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import Column, ColumnElement, Connection, Executable, Table, delete, select

from newsmill.articles import Article
from newsmill.db import rows, tables
from newsmill.db.dialects import insert, upsert

_KEYS_PER_STATEMENT = 10_000  # both databases stop near 32,767 parameters


def owners(connection: Connection, urls: Collection[str]) -> dict[str, UUID]:
    """The id of the article that each URL leads to, for those that are known."""
    return _pairs(connection, tables.aliases.c.url, tables.aliases.c.article_id, urls)


def successors(connection: Connection, ids: Collection[UUID]) -> dict[UUID, UUID | None]:
    """For those of the ids that are retired, the article that each became part of, if any."""
    return _pairs(connection, tables.retired_ids.c.id, tables.retired_ids.c.merged_into, ids)


def revisions(connection: Connection, ids: Collection[UUID]) -> dict[UUID, int]:
    return _pairs(connection, tables.articles.c.id, tables.articles.c.revision, ids)


def load(connection: Connection, ids: Collection[UUID]) -> dict[UUID, Article]:
    found = (
        rows.article_of(row)
        for among in _among(tables.articles.c.id, ids)
        for row in connection.execute(rows.SELECT_ARTICLES.where(among)).all()
    )
    return {article.id: article for article in found}


def save(
    connection: Connection, articles: Sequence[Article], stored: Mapping[UUID, Article]
) -> None:
    """Write articles that `limits.storable` returned. `stored` has the rows that they replace.

    Aliases and merged ids are only ever added. Retire the merged ids first, to free their URLs.
    """

    def changed(field: str) -> list[Article]:
        return [
            article
            for article in articles
            if getattr(article, field) != getattr(stored.get(article.id), field, [])
        ]

    def replace(
        table: Table, of: list[Article], values: list[rows.Values], *where: ColumnElement[bool]
    ) -> None:
        for among in _among(table.c.article_id, [a.id for a in of if a.id in stored]):
            connection.execute(delete(table).where(among, *where))
        _write(connection, table.insert(), values)

    _write(connection, upsert(connection, tables.articles), [*map(rows.article_row, articles)])
    for field, table in (("images", tables.images), ("videos", tables.videos)):
        some = changed(field)
        replace(table, some, [rows.media_row(a, item) for a in some for item in getattr(a, field)])
    some = changed("tags")
    tags = [row for article in some for row in rows.tag_rows(article)]
    replace(tables.tags, some, tags, tables.tags.c.origin == tables.PUBLISHER)
    aliases = [{"url": url, "article_id": a.id} for a in changed("aliases") for url in a.aliases]
    _write(connection, upsert(connection, tables.aliases), aliases)
    merged = [{"id": i, "merged_into": a.id} for a in changed("merged_ids") for i in a.merged_ids]
    _write(connection, upsert(connection, tables.retired_ids), merged)


def retire(connection: Connection, ids: Collection[UUID]) -> None:
    """Delete articles with all their rows, and remember that their ids existed."""
    for among in _among(tables.articles.c.id, ids):
        connection.execute(delete(tables.articles).where(among))
    statement = insert(connection, tables.retired_ids).on_conflict_do_nothing()
    _write(connection, statement, [{"id": retired} for retired in ids])


def read_meta(connection: Connection) -> dict[str, str]:
    return {row.name: row.value for row in connection.execute(select(tables.meta))}


def write_meta(connection: Connection, **values: str) -> None:
    pairs = [{"name": name, "value": value} for name, value in values.items()]
    _write(connection, upsert(connection, tables.meta), pairs)


def _write(connection: Connection, statement: Executable, values: list[rows.Values]) -> None:
    if values:
        connection.execute(statement, values)


def _pairs(
    connection: Connection, key: Column[Any], value: Column[Any], keys: Collection[Any]
) -> dict[Any, Any]:
    return {
        row[0]: row[1]
        for among in _among(key, keys)
        for row in connection.execute(select(key, value).where(among)).all()
    }


def _among(column: ColumnElement[Any], keys: Collection[Any]) -> Iterator[ColumnElement[bool]]:
    listed = list(keys)
    for start in range(0, len(listed), _KEYS_PER_STATEMENT):
        yield column.in_(listed[start : start + _KEYS_PER_STATEMENT])
