"""`erase`: block first, remove after. So one that was killed is finished by repeating it."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from uuid import UUID

from sqlalchemy import Connection

from newsmill import takedown, topics
from newsmill.articles import Article
from newsmill.control import Erasure
from newsmill.db import articles, changes, store
from newsmill.erasures import NOTICE
from newsmill.errors import UsageError
from newsmill.events import Job
from newsmill.mill import Mill
from newsmill.storage import places
from newsmill_persister import guard

_BATCH = 200
_SAMPLES = 5


@dataclass
class Extent:
    """What a takedown removes."""

    articles: int = 0
    urls: int = 0
    files: int = 0
    dead_letters: int = 0
    samples: list[str] = field(default_factory=list)


async def survey(mill: Mill, erasure: Erasure) -> Extent:
    """Count what `erase` would remove. It writes nothing."""
    await mill.letters.sync()
    extent = Extent()

    def count(urls: Sequence[str]) -> None:
        extent.urls += len(urls)
        extent.dead_letters += sum(len(mill.letters.open_among(s, urls)) for s in topics.STAGES)

    async for page in _articles(mill, erasure):
        extent.articles += len(page)
        extent.samples += [article.url for article in page[: _SAMPLES - len(extent.samples)]]
        for article in page:
            extent.files += len(await mill.storage.list(places.media_folder(article.id)))
            count(article.aliases)
    async for jobs in _jobs(mill, erasure):
        urls = {job.url for job in jobs}
        count([*urls - (await mill.db.read(partial(store.owners, urls=urls))).keys()])
    return extent


async def erase(mill: Mill, erasure: Erasure) -> None:
    await guard.admit(mill)  # a database that is behind the log would hide ids and aliases
    await mill.control.publish(topics.ERASE, erasure)
    # Whatever a stage finishes after this wait, it sees the block and removes itself.
    await asyncio.sleep(NOTICE)
    await mill.erasures.sync()
    async for page in _articles(mill, erasure):
        await remove_articles(mill, erasure, page)
    async for jobs in _jobs(mill, erasure):
        await takedown.remove_urls(mill, jobs)
    async for path, url in takedown.referenced_events(mill.storage):
        if mill.erasures.of_url(url):
            await mill.storage.delete(path)
    _forget_calls(mill)
    await mill.urls.sync()
    await mill.letters.sync()


async def lift(mill: Mill, name: str) -> int:
    """Remove a block with all that were made for its sake, and return how many those were."""
    await mill.erasures.sync()
    blocks = mill.erasures.all()
    named = next((block for block in blocks if block.name == name), None)
    cause = named or mill.erasures.of_url(name)
    if not cause:
        raise UsageError(f"no block is named {name}; see `newsmill erase --list`")
    if cause.for_site and cause.subject != name:
        raise UsageError(
            f"{name} is blocked with all of {cause.subject}; only --site {cause.subject} lifts that"
        )
    lifted = [block for block in blocks if block.subject == cause.subject]
    await mill.control.retract(*lifted)
    return len(lifted)


async def remove_blocked(mill: Mill) -> None:
    """Remove what a database from before a takedown still has."""
    await mill.erasures.sync()
    for erasure in mill.erasures.all():
        async for page in _articles(mill, erasure):
            await remove_articles(mill, erasure, page)


async def remove_stored(mill: Mill, blocks: Sequence[Erasure]) -> None:
    """Remove the articles that the database has under the URLs of these blocks."""
    by_url = {block.name: block for block in blocks}
    stored = await mill.db.read(partial(store.owners, urls=by_url)) if by_url else {}
    for url in stored:
        if article := await articles.find(mill.db, url):
            await remove_articles(mill, by_url[url], [article])
    if stored:
        _forget_calls(mill)


async def remove_articles(mill: Mill, erasure: Erasure, found: Sequence[Article]) -> None:
    urls = [url for article in found for url in article.aliases]
    await takedown.block(mill, erasure, urls)
    await mill.urls.sync()
    states = {url: mill.urls.state(url) for url in urls}
    await takedown.remove_urls(mill, [s.job if s else Job(url=url) for url, s in states.items()])
    await _remove_ids(mill, {i for article in found for i in (article.id, *article.merged_ids)})


async def _remove_ids(mill: Mill, ids: Collection[UUID]) -> None:
    """The rows go last, since a repeat finds the rest through them."""
    for article_id in ids:
        await takedown.remove_files(mill.storage, article_id)
    await takedown.withdraw(mill, ids)
    await mill.db.transact(changes.note_clock)
    await mill.db.transact(partial(store.retire, ids=ids))
    # A persister may have announced one again in between, and found it still stored.
    await takedown.withdraw(mill, ids)


async def _articles(mill: Mill, erasure: Erasure) -> AsyncIterator[list[Article]]:
    if not erasure.whole_site:
        if article := await articles.find(mill.db, erasure.name):
            yield [article]
        return
    await mill.db.ready()
    after: UUID | None = None
    while names := await mill.db.read(partial(store.addresses, after=after, limit=_BATCH)):
        after = names[-1][0]
        ids = {i for i, site, url in names if site == erasure.name or _names(mill, erasure, url)}
        if ids:
            yield await mill.db.read(partial(_load, ids))


async def _jobs(mill: Mill, erasure: Erasure) -> AsyncIterator[list[Job]]:
    """Those of the named URLs that have a state, with an article or without."""
    await mill.urls.sync()
    if erasure.whole_site:
        pages = mill.urls.of_hosts(lambda host: _names(mill, erasure, f"http://{host}/"))
    else:
        pages = iter([[state] if (state := mill.urls.state(erasure.name)) else []])
    for states in pages:
        yield [state.job for state in states]


def _forget_calls(mill: Mill) -> None:
    mill.calls.forget(lambda url: bool(mill.erasures.of_url(url)))


def _names(mill: Mill, erasure: Erasure, url: str) -> bool:
    return erasure.name in (url, *mill.profiles.names_of(url))


def _load(ids: Collection[UUID], connection: Connection) -> list[Article]:
    return list(store.load(connection, ids).values())
