"""Whose turn it is: each host at its own rate, and all of them within one number of slots."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary


class _Host:
    def __init__(self) -> None:
        self.gate = asyncio.Lock()  # shut from the time one request is next until the next is due
        self.busy = 0  # slots held

    def reopen(self) -> None:
        self.gate.release()


class Pacer:
    """A request waits for its host's turn first, and only then for a slot.

    A host gets a slot only while it holds fewer than are free. So one that stalls holds half of
    them at most, the next a quarter, and the last slot is kept for a host that has none.
    """

    def __init__(self, slots: int, rate: float) -> None:
        self._free = slots
        self._interval = 1 / rate if rate else 0
        # A host is forgotten once neither a request nor the timer of its gate refers to it.
        self._hosts: WeakValueDictionary[str, _Host] = WeakValueDictionary()
        # The gates let one request of each host wait here, so hosts take slots in rotation.
        self._waiting: dict[_Host, asyncio.Event] = {}

    @asynccontextmanager
    async def turn(self, name: str) -> AsyncIterator[None]:
        host = self._hosts.get(name) or self._hosts.setdefault(name, _Host())
        await host.gate.acquire()
        try:
            await self._take_slot(host)
        finally:
            # Counted from the real start, so that a wait for a slot never ends in a burst.
            if self._interval:
                asyncio.get_running_loop().call_later(self._interval, host.reopen)
            else:
                host.reopen()
        try:
            yield
        finally:
            self._give_back(host)

    async def _take_slot(self, host: _Host) -> None:
        if self._claim(host):
            return
        granted = self._waiting[host] = asyncio.Event()
        try:
            await granted.wait()
        except asyncio.CancelledError:
            if granted.is_set():
                self._give_back(host)
            else:
                del self._waiting[host]
            raise

    def _claim(self, host: _Host) -> bool:
        if host.busy >= self._free:
            return False
        host.busy += 1
        self._free -= 1
        return True

    def _give_back(self, host: _Host) -> None:
        host.busy -= 1
        self._free += 1
        for waiter in list(self._waiting):
            if self._claim(waiter):
                self._waiting.pop(waiter).set()
            if not self._free:
                break
