"""The parser stage: `fetched` to `parsed`."""

import asyncio
import os

from newsmill.articles import Extracted
from newsmill.errors import Skip
from newsmill.events import Fetched, Parsed, Teaser
from newsmill.mill import Mill
from newsmill.packing import unpack
from newsmill.runtime.stage import Stage
from newsmill.storage import places
from newsmill.thresholds import thresholds
from newsmill_parser.gate import weigh
from newsmill_parser.pool import DEPTH, Pool
from newsmill_parser.worker import Setup, Task


class Parser(Stage[Fetched]):
    name = "parser"

    def __init__(self, mill: Mill) -> None:
        self._mill, settings = mill, mill.settings
        size = settings.parser_processes or _cores()
        setup = Setup(
            mill.profiles,
            settings.max_page_bytes,
            settings.parse_timeout,
            settings.parse_memory_bytes,
        )
        self._pool = Pool(size, setup)
        self.concurrency = 2 * DEPTH * size

    async def close(self) -> None:
        await self._pool.close()

    async def handle(self, event: Fetched) -> list[Parsed]:
        parsed, settings = await self.parse(event), self._mill.settings
        if settings.raw_html_cache and not event.job.dry_run:
            # The downloader, which knows the article's id, takes it from there.
            html = await asyncio.to_thread(
                unpack, event.body, event.packing, settings.max_page_bytes
            )
            path = places.waiting_page(event.key, event.version.order)
            await self._mill.storage.write(path, html)
        return [parsed]

    async def parse(self, event: Fetched) -> Parsed:
        """Writes nothing. Raises `Skip` or a `Failure` if the page gives no article."""
        content_type = event.headers.get("content-type")
        task = Task(event.body, event.packing, event.final_url, content_type, event.job.site)
        article, links = await self._pool.parse(task)
        profile = self._mill.profiles.for_url(event.final_url, event.job.site)
        source = await self._mill.sources.of_job(event.job.source)
        limits = thresholds(self._mill.settings, *(x.payload for x in (profile, source) if x))
        payload, refusal = weigh(article, links, limits)
        self.counts["payloads", payload.status] += 1
        self.counts.update(("profile_misses", f"{article.site}.{name}") for name in article.misses)
        if refusal:
            raise Skip(refusal, payload=payload)
        return Parsed(
            job=event.job,
            version=event.version,
            payload=payload,
            final_url=event.final_url,
            status_code=event.status_code,
            article=_filled(article, event.job.teaser),
        )


def _filled(article: Extracted, teaser: Teaser | None) -> Extracted:
    lacking = {name: value for name, value in teaser or () if value and not getattr(article, name)}
    return article.model_copy(update=lacking) if lacking else article


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
