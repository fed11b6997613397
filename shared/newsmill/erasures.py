"""The blocks that takedowns leave, and what each of them covers."""

from collections.abc import Iterator
from contextlib import suppress

from newsmill.articles import Article, Extracted
from newsmill.control import Control, Erasure
from newsmill.errors import InvalidUrl, UsageError
from newsmill.events import Event, Fetched, Job, PageEvent, Parsed, Persisted, UrlState
from newsmill.log import Record
from newsmill.profiles import Profiles
from newsmill.urls import host_of, normalise_url

NOTICE = 1.0  # seconds within which every running stage knows of a new block
MAX_REASON = 1000  # characters


class Erasures:
    """Answers as of the last `sync`."""

    def __init__(self, control: Control, profiles: Profiles) -> None:
        self._control, self._profiles = control, profiles

    async def sync(self, max_age: float = 0) -> None:
        await self._control.sync(max_age)

    def all(self) -> list[Erasure]:
        return self._control.known(Erasure)

    def __bool__(self) -> bool:
        return bool(self._control.count(Erasure))

    def of_url(self, url: str) -> Erasure | None:
        if not self:
            return None
        with suppress(InvalidUrl):
            url = normalise_url(url)
            for name in (url, *self._profiles.names_of(url)):
                if erasure := self._control.get(Erasure, f"erasure/{name}"):
                    return erasure
        return None

    def of_record(self, record: Record) -> Erasure | None:
        return self.of_url((record.key or b"").decode(errors="replace"))

    def of(self, thing: Event | Extracted) -> Erasure | None:
        """The block on any address that an event or an article shows to lead to it."""
        return next(filter(None, map(self.of_url, _addresses(thing))), None) if self else None


def name_of(profiles: Profiles, url: str | None, site: str | None) -> str:
    """The name of the block on a URL or a site, however the user spelled that."""
    if bool(url) == bool(site):
        raise UsageError("give either a URL or --site")
    try:
        if not site:
            return normalise_url(url or "")
        if site in profiles:
            return site
        if not set(site) & set("/?#"):
            return host_of(normalise_url(f"http://{site}/")).removeprefix("www.")
    except InvalidUrl as error:
        raise UsageError(str(error)) from None
    raise UsageError(f"--site takes a profile's name or a host, not {site[:200]!r}")


def new_erasure(name: str, reason: str | None) -> Erasure:
    reason = (reason or "").strip().encode(errors="replace").decode()
    if not 0 < len(reason) <= MAX_REASON:
        raise UsageError(f"give a --reason of at most {MAX_REASON:,} characters")
    return Erasure(name=name, subject=name, reason=reason)


def _addresses(thing: Event | Extracted) -> Iterator[str]:
    if isinstance(thing, PageEvent | UrlState):
        yield thing.job.url
    if isinstance(thing, Fetched | Parsed):
        yield thing.final_url
    if isinstance(thing, Parsed | Persisted):
        yield from _addresses(thing.article)
    if isinstance(thing, Job | Extracted):
        yield thing.url
    if isinstance(thing, Article):
        yield from thing.aliases
