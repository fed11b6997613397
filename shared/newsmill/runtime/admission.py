"""Keeps the backlog of a slow host from filling a stage, and so from delaying other hosts."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

from newsmill.errors import Busy, InvalidUrl
from newsmill.topics import MAX_RETRY_DELAY
from newsmill.urls import host_of, normalise_url

_PATIENCE = 1  # seconds that a record waits for a place before it goes back to the log
_LOOK_EVERY = 0.1  # seconds
_STALL = 2  # seconds in which a host finishes no record
_LAG = 1.05  # times as long as asked for; a sleep that takes more shows that we are busy ourselves
_SMOOTHING = 0.1


class _Host:
    def __init__(self) -> None:
        self.since = time.monotonic()  # it has had records in hand ever since
        self.inside: dict[object, float] = {}  # when each got in, oldest first
        self.freed_at = self.since
        self.live = 0  # of those
        self.seconds = 0.0  # that a record takes
        self.booked = {True: 0.0, False: 0.0}

    @property
    def oldest(self) -> float:
        """Seconds for which it has been inside."""
        now = time.monotonic()
        return now - next(iter(self.inside.values()), now)

    def book(self, live: bool) -> float:
        """Seconds until there should be a place. At most as many as the backlog has lasted."""
        now, seconds = time.monotonic(), max(self.seconds, self.oldest)
        due = max(self.booked[live] + seconds / max(1, len(self.inside)), now + seconds / 2)
        delay = min(due - now, now - self.since, MAX_RETRY_DELAY)
        self.booked[live] = now + delay
        return delay


class Admission:
    """Shares `places` among hosts. A record that gets none is retried, and spends no attempt.

    Bulk records share half of the places, and a host gets one only while it holds fewer than are
    free. A further quarter is for each host's first record, and the last is for live records.
    """

    def __init__(self, places: int) -> None:
        self._places = places
        self._taken = 0
        self._hosts: dict[str, _Host] = {}
        self._freed_at = time.monotonic()

    @asynccontextmanager
    async def place(self, urls: Iterable[str], *, live: bool) -> AsyncIterator[None]:
        """For a record that will ask for `urls`. Raises `Busy` if their host has no room."""
        name = _name_of(urls)
        await self._wait(name, live)
        host, ticket = self._hosts.get(name) or _Host(), object()
        self._hosts[name] = host
        host.inside[ticket] = time.monotonic()
        host.live += live
        self._taken += 1
        try:
            yield
        finally:
            self._freed_at = host.freed_at = time.monotonic()
            took = self._freed_at - host.inside.pop(ticket)
            host.seconds += _SMOOTHING * (took - host.seconds)
            host.live -= live
            self._taken -= 1
            if not host.inside:
                del self._hosts[name]

    async def _wait(self, name: str, live: bool) -> None:
        """A burst for a quick host is waited out, which is cheaper than a trip through the log.

        So is a backlog that moves as fast as this process can: such trips would only slow it.
        """
        began, slept = time.monotonic(), 0.0
        while not self._has_room(host := self._hosts.get(name), live):
            now = time.monotonic()
            stalled = now - (host.freed_at if host else self._freed_at)
            has_time = slept >= _PATIENCE and now - began < _LAG * slept
            if stalled > _STALL or has_time:
                delay = host.book(live) if host else min(stalled, MAX_RETRY_DELAY)
                raise Busy("busy", f"waiting for {name}", max(_PATIENCE, delay))
            if slept >= _PATIENCE:
                began, slept = now, 0.0
            await asyncio.sleep(_LOOK_EVERY)
            slept += _LOOK_EVERY

    def _has_room(self, host: _Host | None, live: bool) -> bool:
        held = (host.live if live else len(host.inside)) if host else 0
        shared, for_first = (7 / 8, 1) if live else (1 / 2, 3 / 4)
        return held < self._places * (shared if held else for_first) - self._taken


def _name_of(urls: Iterable[str]) -> str:
    """Hosts that one record needs count as one, which is as slow as the slowest of them."""
    hosts = set()
    for url in urls:
        with suppress(InvalidUrl):
            hosts.add(host_of(normalise_url(url)))
    return ", ".join(sorted(hosts))
