"""What the persister would make of a replay of the parser. The database is only read."""

import sqlite3
from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator, Collection, Mapping
from functools import partial

from sqlalchemy import Connection
from uuid6 import uuid7

from newsmill import clock, sqlite
from newsmill.articles import Article
from newsmill.db import store
from newsmill.errors import Failure, Skip
from newsmill.events import Parsed, Resolved
from newsmill.mill import Mill
from newsmill.ops.previews import SAMPLES, Difference, Preview, Refusal, Reparsed
from newsmill_persister import rules

_BATCH = 256
_REASON = 200  # characters

# `met` has each article that the replay meets, and its accounts only if they would differ.
_SCHEMA = """
CREATE TABLE met (id TEXT PRIMARY KEY, stored INTEGER, merged INTEGER, before TEXT, after TEXT);
CREATE TABLE aliases (url TEXT PRIMARY KEY, id TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE refused (url TEXT, captured INTEGER, PRIMARY KEY (url, captured)) WITHOUT ROWID;
"""

Stored = Mapping[str, Article]  # by URL


async def preview(mill: Mill, outcomes: AsyncIterable[Reparsed]) -> Preview:
    """Take each outcome as the persister would, and compare the articles before and after."""
    has_tables = await mill.db.exists()
    with sqlite.scratch(_SCHEMA) as scratch:
        trial = _Trial(scratch)
        async for batch in _batches(outcomes):
            urls = {url for outcome in batch for url in _urls(outcome)}
            stored = await mill.db.read(partial(_stored, urls)) if has_tables else {}
            for outcome in batch:
                if not isinstance(outcome.result, Parsed):
                    trial.refuse(outcome, outcome.result, stored)
                elif not outcome.result.job.dry_run:
                    trial.take(Resolved(**vars(outcome.result)), stored)  # as the resolver would
        return trial.finish()


class _Trial:
    """The changes, in temporary tables that stand in front of the real ones."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._found = db, Preview()

    def take(self, event: Resolved, stored: Stored) -> None:
        urls = rules.urls_of(event)
        known = {a.id: a for url in urls if (a := self._at(url, stored))}
        article = rules.take(known.values(), event, urls, uuid7, clock.now())
        self._db.executemany(
            "INSERT INTO met VALUES (?1, 1, ?2, NULL, NULL) ON CONFLICT DO UPDATE SET merged = ?2",
            [(other.hex, other != article.id) for other in known],
        )
        before = known.get(article.id)
        if before and article == before.model_copy(update={"replay": article.replay}):
            return
        self._db.execute(
            "INSERT INTO met VALUES (?1, 0, 0, NULL, ?3)"
            " ON CONFLICT DO UPDATE SET before = coalesce(before, ?2), after = ?3",
            (article.id.hex, before and before.model_dump_json(), article.model_dump_json()),
        )
        aliases = [(url, article.id.hex) for url in article.aliases]
        self._db.executemany("REPLACE INTO aliases VALUES (?, ?)", aliases)

    def refuse(self, page: Reparsed, refusal: Exception, stored: Stored) -> None:
        capture, found = (page.url, clock.micros(page.fetched_at)), self._found
        if not self._db.execute("INSERT OR IGNORE INTO refused VALUES (?, ?)", capture).rowcount:
            return
        found.skipped += isinstance(refusal, Skip)
        found.failed += isinstance(refusal, Failure)
        if (article := stored.get(page.url)) and article.captured_at == page.fetched_at:
            self._db.execute(
                "INSERT OR IGNORE INTO met VALUES (?, 1, 0, NULL, NULL)", [article.id.hex]
            )
            found.newly_refused += 1
            if found.newly_refused <= SAMPLES:
                found.refusals.append(Refusal(url=page.url, reason=str(refusal)[:_REASON]))

    def finish(self) -> Preview:
        found = self._found
        for stored, merged, *accounts in self._db.execute(
            "SELECT stored, merged, before, after FROM met"
        ):
            if merged:
                found.merged += stored
            elif not stored:
                found.new += 1
            elif all(accounts) and self._compare(*map(Article.model_validate_json, accounts)):
                found.changed += 1
            else:
                found.unchanged += 1
        found.fields = Counter(dict(found.fields.most_common()))
        found.samples.sort(key=lambda sample: (-found.fields[sample.field], sample.field))
        return found

    def _at(self, url: str, stored: Stored) -> Article | None:
        query = "SELECT after FROM aliases JOIN met USING (id) WHERE url = ?"
        row = self._db.execute(query, [url]).fetchone()
        return Article.model_validate_json(row[0]) if row else stored.get(url)

    def _compare(self, before: Article, after: Article) -> bool:
        for name, (old, new) in rules.differences(before, after).items():
            self._found.fields[name] += 1
            if self._found.fields[name] <= SAMPLES:
                self._found.samples.append(Difference.of(name, before.url, old, new))
        return after.revision > before.revision


def _urls(outcome: Reparsed) -> set[str]:
    return rules.urls_of(outcome.result) if isinstance(outcome.result, Parsed) else {outcome.url}


def _stored(urls: Collection[str], connection: Connection) -> Stored:
    owners = store.owners(connection, urls)
    articles = store.load(connection, set(owners.values()))
    return {url: articles[owner] for url, owner in owners.items()}


async def _batches(outcomes: AsyncIterable[Reparsed]) -> AsyncIterator[list[Reparsed]]:
    batch = []
    async for outcome in outcomes:
        batch.append(outcome)
        if len(batch) == _BATCH:
            yield batch
            batch = []
    yield batch
