"""Stops a persister whose database is behind the log, where it would give articles second ids."""

import os
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from newsmill import topics
from newsmill.articles import Article
from newsmill.db import changes, store
from newsmill.errors import RebuildNeeded
from newsmill.mill import Mill
from newsmill_persister import history


class Mark(NamedTuple):
    """Tells a database from another, and from an earlier copy of itself."""

    token: str
    writes: int


def rebuild_needed(problem: str) -> RebuildNeeded:
    return RebuildNeeded(f"the database {problem}; run `newsmill rebuild`")


async def admit(mill: Mill) -> Mark:
    """Check that the database holds the newest articles on the log, and return its mark."""
    await mill.db.ready()
    # The log is read first: whatever it has by then was committed earlier, by any replica.
    recent = await history.tail(mill.bus, topics.PERSISTED)
    recent += await history.tail(mill.bus, topics.ARTICLES)
    await mill.erasures.sync()
    recent = [article for article in recent if not mill.erasures.of(article)]
    return await mill.db.transact(partial(_admit, recent))


def advance(connection: Connection, seen: Mark | None) -> Mark:
    """Count one more write, provided that this is still the database in which `seen` was."""
    meta = store.read_meta(connection)
    if meta.get("rebuild") == "unfinished":
        raise rebuild_needed("is half rebuilt")
    token, writes = meta.get("token") or os.urandom(8).hex(), int(meta.get("writes", 0))
    if seen and (token != seen.token or writes < seen.writes):
        raise rebuild_needed("was replaced, or set back to a backup, while the persister ran")
    store.write_meta(connection, token=token, writes=str(writes + 1))
    changes.note_clock(connection)
    return Mark(token, writes + 1)


def note_rebuild(connection: Connection, *, finished: bool) -> None:
    store.write_meta(connection, rebuild="finished" if finished else "unfinished")


def _admit(recent: Sequence[Article], connection: Connection) -> Mark:
    mark = advance(connection, None)
    ids = {article.id for article in recent}
    revisions = {known: reached[0] for known, reached in store.progress(connection, ids).items()}
    retired = store.successors(connection, ids)
    for article in recent:
        if article.id not in retired and revisions.get(article.id, -1) < article.revision:
            raise rebuild_needed(
                f"lacks revision {article.revision} of {article.url}, which the log records"
            )
    return mark
