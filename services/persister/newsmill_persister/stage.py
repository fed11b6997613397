"""The persister's stage: one transaction for each batch of articles and reports on them."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from uuid import NAMESPACE_URL, UUID, uuid5

from sqlalchemy import Connection
from uuid6 import uuid7

from newsmill import clock
from newsmill.articles import Article
from newsmill.db import articles
from newsmill.errors import Failure, Permanent, Skip
from newsmill.events import AssetsDone, Enriched, Event, Persisted, Resolved
from newsmill.log import Message
from newsmill.mill import Mill
from newsmill.runtime.stage import Result, Stage
from newsmill_persister import erasing, guard, history, rules
from newsmill_persister.announcing import announce, announced, overtaken
from newsmill_persister.enrichment import enrich
from newsmill_persister.ledger import Ledger

Input = Resolved | AssetsDone | Enriched


class _UnknownArticle(Permanent):
    def __init__(self, article_id: UUID) -> None:
        super().__init__("unknown_article", f"no article has ever had the id {article_id}")
        self.article_id = article_id


class Persister(Stage[Input]):
    """A batch has the same effect, and the same results, as its events one after another."""

    name = "persister"
    batch_size = 256

    def __init__(self, mill: Mill) -> None:
        self._mill = mill
        self._mark: guard.Mark | None = None
        self._swept: set[tuple[str, datetime]] = set()

    async def start(self) -> None:
        await self._mill.db.ready()
        self._mark = await guard.admit(self._mill)

    async def handle_batch(self, events: Sequence[Input]) -> Sequence[Result]:
        try:
            self._mark, results = await self._mill.db.transact(partial(self._store, events))
        except _UnknownArticle as error:
            # If the log does not know it either, the event is at fault and no rebuild would help.
            if await history.mentions(self._mill.bus, error.article_id):
                problem = f"lacks article {error.article_id}, which the log records"
                raise guard.rebuild_needed(problem) from None
            raise
        return results

    async def amend(self, written: Sequence[Message]) -> Sequence[Event]:
        said = await announced(self._mill.bus, written)
        return await self._mill.db.read(partial(overtaken, said)) if said else []

    async def discard(self, event: Input) -> None:
        article = await articles.find(self._mill.db, event.key)
        if article and (erasure := self._mill.erasures.of(article)):
            await erasing.remove_articles(self._mill, erasure, [article])

    async def sweep(self) -> None:
        """A stored article's URL can turn out to lead to an erased one, in any stage."""
        if not self._mark:  # stopped before the database was admitted
            return
        await self._mill.erasures.sync()
        led_to = {(b.name, b.at): b for b in self._mill.erasures.all() if b.name != b.subject}
        await erasing.remove_stored(self._mill, [led_to[k] for k in led_to.keys() - self._swept])
        self._swept = set(led_to)

    def give_up(self, event: Input, failure: Failure) -> Sequence[Event]:
        return [] if isinstance(event, Enriched) else super().give_up(event, failure)

    def _store(
        self, events: Sequence[Input], connection: Connection
    ) -> tuple[guard.Mark, list[Result]]:
        mark = guard.advance(connection, self._mark)
        urls = [rules.urls_of(e) if isinstance(e, Resolved) else set() for e in events]
        reports = [event for event in events if not isinstance(event, Resolved)]
        ids = {report.article_id for report in reports if not _is_empty(report)}
        unread = {report.article_id for report in reports} - ids
        ledger = Ledger(connection, set().union(*urls), ids, unread)
        now = clock.now()  # within our turn to write, so that `updated_at` follows commit order
        results = [
            self._take_article(ledger, event, its_urls, now)
            if isinstance(event, Resolved)
            else self._take_report(ledger, event, now)
            for event, its_urls in zip(events, urls, strict=True)
        ]
        ledger.write()
        return mark, results

    def _take_article(
        self, ledger: Ledger, event: Resolved, urls: set[str], now: datetime
    ) -> Result:
        if event.job.dry_run:
            draft = rules.draft(event, urls, uuid5(NAMESPACE_URL, event.key), now)
            return [_passed_on(event, draft)]
        article = rules.take(ledger.at(urls), event, urls, uuid7, now)
        ledger.put(article)
        return [
            event.state("persisted", self.name, article_id=article.id),
            *announce(article),
            _passed_on(event, article),
        ]

    def _take_report(self, ledger: Ledger, event: AssetsDone | Enriched, now: datetime) -> Result:
        """Files end a URL's way. A model's result has no bearing on its status."""
        ends = isinstance(event, AssetsDone)
        if event.job.dry_run:
            return [event.state("normalized", self.name)] if ends else []
        if not (article_id := ledger.current(event.article_id)):
            if ledger.is_retired(event.article_id):
                return Skip("the article was removed") if ends else []
            raise _UnknownArticle(event.article_id)
        empty = _is_empty(event)
        done = event.state("done", self.name, article_id=article_id, without_media=empty)
        if empty or not (stored := ledger.get(article_id)):
            return [done]
        after = (
            enrich(stored, event) if isinstance(event, Enriched) else rules.attach(stored, event)
        )
        article = rules.revise(stored, after, rules.cause_of(event), now)
        ledger.put(article)
        return [done, *announce(article)] if ends else announce(article)


def _is_empty(report: AssetsDone | Enriched) -> bool:
    """With media off, a report changes nothing, so its article need not be read."""
    return isinstance(report, AssetsDone) and report.files is None


def _passed_on(event: Resolved, article: Article) -> Persisted:
    return Persisted(job=event.job, version=event.version, payload=event.payload, article=article)
