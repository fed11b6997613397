"""The time that a URL's requests may take together."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from newsmill.errors import Transient


class Deadline:
    """A clock that stands still between requests."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds
        self._spent = 0.0

    @asynccontextmanager
    async def running(self, host: str) -> AsyncIterator[None]:
        started = time.monotonic()
        left = None if self._seconds is None else self._seconds - self._spent
        try:
            async with asyncio.timeout(left) as timeout:
                yield
        except TimeoutError:
            if not timeout.expired():  # it is the caller's own
                raise
            message = f"{host} did not finish within the deadline of {self._seconds:g} s"
            raise Transient("timeout", message) from None
        self._spent += time.monotonic() - started
