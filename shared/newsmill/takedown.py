"""Removing what the log and file storage hold of blocked URLs. All of it can be repeated."""

import asyncio
import re
from collections.abc import AsyncIterator, Collection, Sequence
from uuid import UUID

from pydantic import ValidationError

from newsmill import topics
from newsmill.articles import Model
from newsmill.bus import REFERENCES, tombstone
from newsmill.clock import from_micros, micros, now
from newsmill.control import Erasure
from newsmill.events import Job, Tombstone
from newsmill.mill import Mill
from newsmill.storage import Storage, places

_AT_ONCE = 16


class _Subject(Model):
    """As little of any event as tells which URL it is about."""

    url: str | None = None
    job: Job | None = None


async def block(mill: Mill, erasure: Erasure, urls: Collection[str]) -> None:
    """Extend a takedown to those of the URLs that no block covers."""
    uncovered = [url for url in urls if not mill.erasures.of_url(url)]
    if uncovered:
        blocks = [erasure.model_copy(update={"name": url}) for url in uncovered]
        await mill.control.publish(topics.ERASE, *blocks)
        await mill.erasures.sync()


async def remove_urls(mill: Mill, jobs: Sequence[Job]) -> None:
    """End each job's URL as skipped, close its dead letters and drop its records and pages."""
    urls, moment = [job.url for job in jobs], now()
    await mill.letters.sync()
    letters = [letter for stage in topics.STAGES for letter in mill.letters.open_among(stage, urls)]
    await mill.log.append([tombstone(letter.topic, letter.key) for letter in letters])
    states = []
    for job in jobs:
        # Later than any request for it, and without the title that a feed gave.
        latest = max(moment, from_micros(micros(job.requested_at) + 1))
        bare = Job(url=job.url, source=job.source, priority=job.priority, requested_at=latest)
        states.append(bare.state("skipped", topics.ERASE, reason="erased"))
    await mill.bus.publish(topics.ERASE, states)
    await mill.log.forget([url.encode() for url in urls])
    for start in range(0, len(urls), _AT_ONCE):  # on a bucket, each is a request
        folders = map(places.waiting_folder, urls[start : start + _AT_ONCE])
        await asyncio.gather(*(_empty(mill.storage, folder) for folder in folders))


async def withdraw(mill: Mill, ids: Collection[UUID]) -> None:
    """Tell the readers of `articles`, and drop the articles' records."""
    await mill.bus.publish(topics.ERASE, [Tombstone(id=article_id) for article_id in ids])
    await mill.log.forget([str(article_id).encode() for article_id in ids])


async def remove_files(storage: Storage, article_id: UUID) -> None:
    for folder in (places.media_folder, places.staging_folder):
        await _empty(storage, folder(article_id))
    for file in (places.inventory, places.raw_page, places.raw_note):
        await storage.delete(file(article_id))


async def remove_reference(storage: Storage, path: str) -> None:
    """The path comes from a header, which any client can write."""
    if re.fullmatch(rf"{REFERENCES}/[0-9a-f]{{64}}\.json", path):
        await storage.delete(path)


async def referenced_events(storage: Storage) -> AsyncIterator[tuple[str, str]]:
    """The path and the URL of each event that was too large for the log.

    Read from storage, since compaction and retention drop the records that refer to them.
    """
    for path in sorted(await storage.list(REFERENCES)):
        content = await storage.read(path) or b""
        try:
            subject = await asyncio.to_thread(_Subject.model_validate_json, content)
        except ValidationError:
            continue
        if url := subject.job.url if subject.job else subject.url:
            yield path, url


async def _empty(storage: Storage, folder: str) -> None:
    for path in await storage.list(folder):
        await storage.delete(path)
