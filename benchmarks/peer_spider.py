"""The peers, Scrapy + SQLite: `python peer_spider.py trafilatura|css URLS DATABASE CONCURRENCY`.

It prints its counts as one JSON object, under the names that `newsmill run --json` uses.
"""

import json
import sqlite3
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import Response

_BATCH = 100
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE articles (url TEXT PRIMARY KEY, title, description, content, authors, publish_date);
"""
_SETTINGS = {
    "LOG_LEVEL": "WARNING",
    "DOWNLOAD_DELAY": 0,
    "COOKIES_ENABLED": False,
    "ROBOTSTXT_OBEY": False,
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    # These could lead off loopback.
    "HTTPPROXY_ENABLED": False,
    "METAREFRESH_ENABLED": False,
    "REDIRECT_ENABLED": False,
}


def by_trafilatura(response: Response) -> tuple[Any, ...] | None:
    from trafilatura import bare_extraction  # so that the other peer does not pay for it

    found = bare_extraction(
        response.text, url=response.url, fast=True, with_metadata=True, include_comments=False
    )
    return found and (found.title, found.description, found.text, found.author, found.date)


def by_css(response: Response) -> tuple[Any, ...]:
    text = "\n".join(response.css("p::text").getall())
    return response.css("title::text").get(), None, text, None, None


class ArticleSpider(Spider):
    name = "articles"

    def __init__(self, extractor: str, urls: list[str], database: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._extract = {"trafilatura": by_trafilatura, "css": by_css}[extractor]
        self._urls = urls
        self._database = sqlite3.connect(database)
        self._database.executescript(_SCHEMA)
        self._succeeded = self._skipped = 0

    async def start(self) -> AsyncIterator[Request]:
        for url in self._urls:
            yield Request(url, dont_filter=True)

    def parse(self, response: Response) -> None:
        if not (fields := self._extract(response)):
            self._skipped += 1
            return
        row = (response.url, *fields)
        self._database.execute("INSERT INTO articles VALUES (?, ?, ?, ?, ?, ?)", row)
        self._succeeded += 1
        if self._succeeded % _BATCH == 0:
            self._database.commit()

    def closed(self, reason: str) -> None:
        self._database.commit()
        self._database.close()
        print(json.dumps({"succeeded": self._succeeded, "skipped": self._skipped}))


def main() -> None:
    extractor, urls, database, concurrency = sys.argv[1:]
    limits = dict.fromkeys(("CONCURRENT_REQUESTS", "CONCURRENT_REQUESTS_PER_DOMAIN"), concurrency)
    process = CrawlerProcess({**_SETTINGS, **limits})
    process.crawl(ArticleSpider, extractor, Path(urls).read_text().split(), database)
    process.start()


if __name__ == "__main__":
    main()
