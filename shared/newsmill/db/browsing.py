"""Articles as a reader looks for them: the last stored first, by words and by facets."""

from collections.abc import Mapping
from uuid import UUID

from sqlalchemy import Connection, select

from newsmill.articles import Article
from newsmill.db import store, tables
from newsmill.db.base import Database


async def recent(
    db: Database, query: str, facets: Mapping[str, str | None], before: UUID | None, limit: int
) -> list[Article]:
    column = tables.articles.c

    def read(connection: Connection) -> list[Article]:
        newest = select(column.id).order_by(column.id.desc()).limit(limit)
        newest = newest.where(*(column[name] == value for name, value in facets.items() if value))
        newest = newest.where(column.title.contains(query, autoescape=True))
        ids = connection.scalars(newest.where(column.id < before) if before else newest).all()
        found = store.load(connection, ids)
        return [found[id] for id in ids]

    await db.ready()
    return await db.read(read)


async def by_id(db: Database, id: UUID) -> Article | None:
    """The article with this id, or the one that it was merged into."""

    def read(connection: Connection) -> Article | None:
        current = store.successors(connection, [id]).get(id) or id
        return store.load(connection, [current]).get(current)

    await db.ready()
    return await db.read(read)
