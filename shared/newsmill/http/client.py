"""The client that every service uses."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager

from newsmill.control import Control
from newsmill.errors import Transient
from newsmill.http.agents import user_agents
from newsmill.http.failures import status_failure
from newsmill.http.pacing import Pacer
from newsmill.http.redirects import Chain
from newsmill.http.reply import NOT_MODIFIED, Reply
from newsmill.http.transport import Transport
from newsmill.packing import PACKINGS
from newsmill.settings import Settings
from newsmill.urls import host_of

_ACCEPTED = ", ".join(PACKINGS)
_CONDITIONS = ("If-None-Match", "If-Modified-Since")


class Client:
    """Starts `rate` requests a second on each host (0: any number), `max_workers` at once in all.

    It gives up on a server that says nothing for `silence` seconds.
    """

    def __init__(
        self, settings: Settings, *, rate: float, silence: float, control: Control | None = None
    ) -> None:
        self._agents = user_agents(settings)
        self._pacer = Pacer(settings.max_workers, rate)
        # Used without httpx.AsyncClient, which would share one cookie jar among all pages.
        self._transport = Transport(settings, silence, control)

    @asynccontextmanager
    async def get(
        self, url: str, headers: Mapping[str, str] | None = None, deadline: float | None = None
    ) -> AsyncIterator[Reply]:
        """Follow redirects to a 2xx answer, or raise `Transient` or `Permanent`.

        `headers` go to every host on the way. If they set a condition, 304 is an answer too.
        `deadline` is the seconds that all the requests
        and the block may take, not counting waits for a turn. The block holds a slot, so leave
        it before waiting for another request.
        """
        ours = {name.title(): value for name, value in (headers or {}).items()}
        usual = {"User-Agent": next(self._agents), "Accept-Encoding": _ACCEPTED}
        conditional = not ours.keys().isdisjoint(_CONDITIONS)
        chain, clock = Chain(url, usual | ours), _Deadline(deadline)
        while True:
            host = host_of(chain.url)
            async with (
                self._pacer.turn(host),
                clock.running(host),
                aclosing(await self._transport.handle_async_request(chain.request)) as response,
            ):
                if response.is_success or (conditional and response.status_code == NOT_MODIFIED):
                    yield Reply(chain.url, response)
                    return
                if not response.has_redirect_location:
                    raise status_failure(chain.url, response)
                chain.follow(response)

    async def close(self) -> None:
        await self._transport.aclose()


class _Deadline:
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
