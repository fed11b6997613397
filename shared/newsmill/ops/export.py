"""Articles as other programs read them."""

import logging
from collections.abc import AsyncIterator
from typing import Any

from pydantic_core import to_json

from newsmill import topics
from newsmill.articles import Article
from newsmill.db.articles import count, stream
from newsmill.errors import InvalidUrl
from newsmill.mill import Mill
from newsmill.urls import normalise_url, site_of

logger = logging.getLogger(__name__)

_BOOKKEEPING = {"cause", "replay", "files_stamp", "merged_ids", "enrichment"}


async def selected(mill: Mill, site: str | None = None, **filters: Any) -> AsyncIterator[Article]:
    """The stored articles that pass `stream`'s filters. `site` is a profile's name or a host."""
    if site is None:
        async for article in stream(mill.db, **filters):
            yield article
        return
    for name in _stored_names(mill, site):
        async for article in stream(mill.db, site=name, **filters):
            if name == site.lower() or mill.on_site(site, article.url, article.site):
                yield article


async def warn_if_empty(mill: Mill) -> None:
    """An empty export is more often a wrong address or a lost database than the truth."""
    if await count(mill.db):
        return
    if any((await mill.log.end_offsets([topics.ARTICLES])).values()):
        logger.warning("the database is empty, but the log has articles; run `newsmill rebuild`")
    else:
        logger.warning("this installation has stored no article; check data_dir or db_url")


def _stored_names(mill: Mill, site: str) -> list[str]:
    """A host's articles stand under its profile's name, or under its own if they are older."""
    try:
        url = normalise_url(f"https://{site}/")
    except InvalidUrl:
        return [site.lower()]
    return sorted({site_of(url), mill.profiles.site_of(url).lower()})


def json_line(article: Article) -> bytes:
    return to_json(article, exclude=_BOOKKEEPING) + b"\n"
