"""The parser stage: `fetched` to `parsed`."""

import os

from newsmill.errors import Skip
from newsmill.events import Fetched, Parsed
from newsmill.mill import Mill
from newsmill.runtime.stage import Stage
from newsmill_parser.pool import DEPTH, Pool
from newsmill_parser.worker import Setup, Task


class Parser(Stage[Fetched]):
    name = "parser"

    def __init__(self, mill: Mill) -> None:
        settings = mill.settings
        size = settings.parser_processes or _cores()
        setup = Setup(mill.profiles, settings.max_page_bytes, settings.parse_timeout)
        self._pool = Pool(size, setup)
        self.concurrency = 2 * DEPTH * size

    async def close(self) -> None:
        await self._pool.close()

    async def handle(self, event: Fetched) -> list[Parsed]:
        content_type = event.headers.get("content-type")
        task = Task(event.body, event.packing, event.final_url, content_type, event.job.site)
        article = await self._pool.parse(task)
        if not (article.content or article.images or article.videos):
            raise Skip("the page holds no text, picture or video")
        parsed = Parsed(
            job=event.job,
            version=event.version,
            final_url=event.final_url,
            status_code=event.status_code,
            article=article,
        )
        return [parsed]


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
