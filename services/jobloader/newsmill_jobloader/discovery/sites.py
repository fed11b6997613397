"""From a site's address to its articles, by the freshest way first."""

from collections.abc import Iterable, Iterator
from contextlib import aclosing
from urllib.parse import urljoin

from newsmill.errors import Permanent
from newsmill.http import robots
from newsmill_jobloader.discovery import addresses
from newsmill_jobloader.discovery.contents import Child
from newsmill_jobloader.discovery.pages import Page
from newsmill_jobloader.discovery.walk import Findings, Walk
from newsmill_jobloader.findings import Trouble
from newsmill_jobloader.jobfiles import BadLine, Entry

_USUAL_FEEDS = ("/feed", "/rss", "/rss.xml", "/feed.xml", "/atom.xml")
_USUAL_SITEMAPS = ("/sitemap.xml", "/sitemap_index.xml")
_REMEMBERED = 50_000  # feeds and news sitemaps come first, and it is they that repeat each other


class Site:
    def __init__(self, walk: Walk, url: str, page: Page) -> None:
        self._walk, self._url, self._page = walk, url, page
        self._given: set[int] = set()
        profile = walk.profiles.for_url(url, walk.settings.site)
        self._feeds = list(dict.fromkeys([*(profile.feeds if profile else ()), *page.feeds]))
        self._sitemaps = [*(profile.sitemaps if profile else ()), *page.sitemaps]

    async def read(self) -> Findings:
        if self._walk.depth == 0:
            for url in [*self._feeds, *self._sitemaps] or self._page.articles:
                yield Entry(url, self._url)
            return
        self._walk.wanted = self._is_new_article
        for step in self._steps():
            async with aclosing(step) as findings:
                async for finding in findings:
                    yield finding
        if not (self._walk.sources or self._given):
            if not self._page.is_article:
                raise Permanent(
                    "no_articles", "found no feed, no sitemap and no link to an article"
                )
            self._walk.kind = "article"
            yield Entry(self._url)

    def _steps(self) -> Iterator[Findings]:
        """Each step is chosen once those before it are done."""
        walk = self._walk
        if section := addresses.section_name(self._url):
            own = [feed for feed in self._feeds if section in feed.split("/", 3)[3]]
            yield self._follow(own)
            if not walk.sources:
                yield self._links()
        yield self._follow(self._feeds)
        feeds = walk.sources
        yield self._named_sitemaps()
        has_sitemap = walk.sources > feeds
        if not walk.sources:
            yield self._guess(_USUAL_FEEDS)
        if not has_sitemap:
            yield self._guess(_USUAL_SITEMAPS)
        if not walk.sources or (not self._given and not len(walk.marks)):
            yield self._links()

    async def _follow(self, urls: Iterable[str]) -> Findings:
        children = [Child(Entry(url)) for url in urls]
        async with aclosing(self._walk.follow(children, 1)) as findings:
            async for finding in findings:
                yield finding

    async def _named_sitemaps(self) -> Findings:
        children = await self._walk.in_order(Child(Entry(url)) for url in self._sitemaps)
        address = robots.address_for(self._url)
        for step in (self._walk.follow(children, 1), self._try(address, 0)):
            async with aclosing(step) as findings:
                async for finding in findings:
                    yield finding

    async def _guess(self, paths: Iterable[str]) -> Findings:
        before = self._walk.sources
        for path in paths:
            async with aclosing(self._try(urljoin(self._url, path), 1)) as findings:
                async for finding in findings:
                    yield finding
            if self._walk.sources > before:
                return

    async def _try(self, url: str, level: int) -> Findings:
        """Read what need not exist."""
        async with aclosing(self._walk.follow([Child(Entry(url))], level)) as findings:
            async for finding in findings:
                match finding:
                    case Trouble(where, _) | BadLine(where, _, _) if where == url:
                        continue
                yield finding

    async def _links(self) -> Findings:
        self._walk.kind = "site"
        for entry in (Entry(url, self._url) for url in self._page.articles):
            if self._is_new_article(entry):
                yield entry

    def _is_new_article(self, entry: Entry) -> bool:
        url = entry.url
        titled = entry.teaser and entry.teaser.title
        standing = url in self._page.menu or addresses.is_home(url) or addresses.is_index_page(url)
        if hash(url) in self._given or (standing and not titled):
            return False
        if len(self._given) < _REMEMBERED:
            self._given.add(hash(url))
        return True
