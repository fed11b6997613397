"""Intake: decides which URLs are new work, and writes them to `url.state` as pending."""

import logging
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from pydantic_core import to_json

from newsmill import sqlite, topics
from newsmill.clock import from_micros, micros, now
from newsmill.errors import InputError
from newsmill.events import Capture, Job, Priority, UrlState
from newsmill.index.urls import Standing
from newsmill.mill import Mill
from newsmill_jobloader.inputs import check_inputs, read_input, usual_priority
from newsmill_jobloader.jobfiles import BadLine, Entry

logger = logging.getLogger(__name__)

_BATCH = 2000
_FINISHED = ("done", "normalized", "skipped")


@dataclass
class Tally:
    loaded: int = 0
    skipped_existing: int = 0
    skipped_duplicate: int = 0
    skipped_invalid: int = 0


async def load(
    mill: Mill,
    inputs: Sequence[str],
    *,
    limit: int | None = None,
    priority: Priority | None = None,
    source: str | None = None,
) -> Tally:
    """Load inputs until `limit` URLs are accepted. What was read before an error stays loaded."""
    check_inputs(inputs)
    with closing(Intake(mill, limit, source)) as intake:
        for name in inputs:
            if not intake.full:
                await intake.take(read_input(name), priority or usual_priority(name))
        return intake.tally


class Intake:
    def __init__(self, mill: Mill, limit: int | None, source: str | None) -> None:
        self.tally = Tally()
        self._mill, self._limit, self._source = mill, limit, source
        self._seen = sqlite3.connect("")  # a temporary file, so that memory stays flat
        self._seen.execute("PRAGMA journal_mode = OFF")
        self._seen.execute("CREATE TABLE seen (url TEXT PRIMARY KEY) WITHOUT ROWID")

    @property
    def full(self) -> bool:
        return self.tally.loaded == self._limit

    def close(self) -> None:
        self._seen.close()

    async def take(self, lines: Iterable[Entry | BadLine], priority: Priority) -> None:
        batch: list[Entry] = []
        try:
            for line in lines:
                if isinstance(line, BadLine):
                    self.tally.skipped_invalid += 1
                    where = {"file": line.file, "line": line.line, "reason": line.cause}
                    logger.warning("bad line %s", line, extra=where)
                    continue
                batch.append(line)
                # A batch never holds more than the limit has room for.
                if len(batch) == _BATCH or self.tally.loaded + len(batch) == self._limit:
                    await self._accept(batch, priority)
                    batch = []
                    if self.full:
                        break
        except InputError:
            await self._accept(batch, priority)
            raise
        await self._accept(batch, priority)
        await self._mill.urls.sync()

    async def _accept(self, batch: Sequence[Entry], priority: Priority) -> None:
        entries = self._unseen(batch)
        await self._mill.urls.sync()
        standings = self._mill.urls.standings([entry.url for entry in entries])
        states, moment = [], now()
        for url, sitemap_url, lastmod, teaser in entries:
            held = standings.get(url)
            if held and self._mill.settings.resume and _settled(held, micros(lastmod), priority):
                continue
            # A request must sort after the one it replaces, whichever clock stamped that.
            requested_at = max(moment, from_micros(held.requested_at + 1)) if held else moment
            job = Job(
                url=url,
                sitemap_url=sitemap_url,
                lastmod=lastmod,
                teaser=teaser,
                priority=priority,
                source=self._source,
                site=self._mill.settings.site,
                requested_at=requested_at,
                capture=self._stored(url) if held and held.status == "done" else None,
            )
            states.append(UrlState(job=job, status="pending", stage=topics.JOBLOADER, at=moment))
        await self._mill.bus.publish(topics.JOBLOADER, states)
        self.tally.loaded += len(states)
        self.tally.skipped_existing += len(entries) - len(states)
        self.tally.skipped_duplicate += len(batch) - len(entries)

    def _stored(self, url: str) -> Capture | None:
        """The capture of a finished URL, unless the same page would now give more."""
        state, settings = self._mill.urls.state(url), self._mill.settings
        if not state or not state.job.capture or state.job.site != settings.site:
            return None
        if state.without_media and settings.media:
            return None
        update = {name: getattr(state, name) for name in Capture.OUTCOME}
        return state.job.capture.model_copy(update=update)

    def _unseen(self, batch: Sequence[Entry]) -> list[Entry]:
        first: dict[str, Entry] = {}
        for entry in batch:
            first.setdefault(entry.url, entry)
        insert = "INSERT OR IGNORE INTO seen SELECT value FROM json_each(?) RETURNING url"
        with sqlite.translated(Path("a temporary file")):
            fresh = {url for (url,) in self._seen.execute(insert, [to_json(list(first)).decode()])}
        return [entry for entry in first.values() if entry.url in fresh]


def _settled(held: Standing, lastmod: int, priority: Priority) -> bool:
    """Whether resuming leaves a known URL alone."""
    if held.status in _FINISHED:
        # With no `lastmod` on record, the page is known as it was when it was requested.
        return lastmod <= (held.lastmod or held.requested_at)
    if held.status == "pending":
        return held.priority == "live" or priority == "bulk"  # else it moves up
    return held.status != "failed"
