"""Whose turn it is: each host at its own rate, and all of them within one number of slots."""

import asyncio
import math
import time
import zlib
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from newsmill.share import Share

_LATENESS = 0.1  # seconds after its beat that a request may still start
_MEMORY = 60  # seconds for which an idle host is remembered, at least


class _Line:
    """The requests that wait for one host."""

    def __init__(self, host: str) -> None:
        self.host = host
        self.live: deque[asyncio.Future[None]] = deque()
        self.bulk: deque[asyncio.Future[None]] = deque()
        self.busy = 0  # slots held
        self.started = -math.inf  # the last request, by the monotonic clock
        self.timer: asyncio.TimerHandle | None = None

    def first(self) -> deque[asyncio.Future[None]] | None:
        """The queue whose head is next."""
        for queue in (self.live, self.bulk):
            while queue and queue[0].cancelled():
                queue.popleft()
            if queue:
                return queue
        return None


class Pacer:
    """A request waits for its host's turn, and holds a slot only from then on.

    A host gets a slot only while it holds fewer than are free. So one that stalls holds half of
    them at most, the next a quarter, and the last slot is kept for a host that has none.
    """

    def __init__(self, slots: int, connections: int, interval: Callable[[str], float]) -> None:
        """`connections` (0: any number) and a host's `interval` hold for all replicas together."""
        self.share = Share()
        self._free, self._connections, self._interval = slots, connections, interval
        self._lines: dict[str, _Line] = {}
        self._due: dict[_Line, None] = {}  # they lack only a slot, and take them in rotation
        self._swept = time.monotonic()

    @asynccontextmanager
    async def turn(self, host: str, *, live: bool = False) -> AsyncIterator[None]:
        line = self._lines.get(host) or self._open(host)
        granted = asyncio.get_running_loop().create_future()
        (line.live if live else line.bulk).append(granted)
        if not line.timer and line not in self._due:
            self._advance(line)
        try:
            await granted
            yield
        finally:
            if not granted.cancel() and not granted.cancelled():
                self._give_back(line)

    def _advance(self, line: _Line) -> None:
        """Start what may start, and arrange to be called again for the rest."""
        line.timer = None
        while queue := line.first():
            if (wait := self._wait(line)) > 0:
                line.timer = asyncio.get_running_loop().call_later(wait, self._advance, line)
                return
            if not self._has_room(line):
                self._due[line] = None
                return
            # Counted from the real start, so that a wait for a slot never ends in a burst.
            line.started = time.monotonic()
            line.busy += 1
            self._free -= 1
            queue.popleft().set_result(None)

    def _wait(self, line: _Line) -> float:
        interval, idle = self._interval(line.host), time.monotonic() - line.started
        if not interval or self.share.fraction == 1:
            return interval - idle
        now = time.time()
        earliest = now - min(_LATENESS, interval / 2, idle - interval / 4)
        return next_beat(line.host, interval, self.share, earliest) - now

    def _has_room(self, line: _Line) -> bool:
        ours = self._connections * len(self.share.partitions) // self.share.total
        return line.busy < self._free and (not self._connections or line.busy < max(1, ours))

    def _give_back(self, line: _Line) -> None:
        line.busy -= 1
        self._free += 1
        for waiting in list(self._due):
            if self._has_room(waiting):
                del self._due[waiting]
                self._advance(waiting)
            if not self._free:
                break

    def _open(self, host: str) -> _Line:
        if (now := time.monotonic()) > self._swept + _MEMORY:
            self._swept = now
            self._lines = {name: line for name, line in self._lines.items() if self._in_use(line)}
        return self._lines.setdefault(host, _Line(host))

    def _in_use(self, line: _Line) -> bool:
        idle = time.monotonic() - line.started
        return bool(line.busy or line.first()) or idle < max(_MEMORY, self._interval(line.host))


def next_beat(host: str, interval: float, share: Share, earliest: float) -> float:
    """The first moment from `earliest` on at which this replica may ask the host.

    The wall clock beats once an interval, and the beats go to the partitions in rotation. So
    replicas keep one even pace between them without a word to each other.
    """
    phase = zlib.crc32(host.encode()) / 2**32  # or all hosts would be due at once
    beat = math.ceil(earliest / interval - phase)
    beat += min((number - beat) % share.total for number in share.partitions)
    return (beat + phase) * interval
