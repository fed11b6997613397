"""Hosts that ask for a pause or are down: their requests wait, at no cost in attempts."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta

from newsmill.clock import now
from newsmill.control import Control, Hold
from newsmill.errors import Deferred, Failure, Permanent, Transient
from newsmill.http.holds import Holds
from newsmill.http.hosts import Host

logger = logging.getLogger(__name__)

# Asks for a URL, and gives the failure if that shows its host to be down.
Probe = Callable[[str], Awaitable[Transient | None]]

_WAITED_OUT = 5  # seconds; for a longer pause the job goes back to the log
_PAUSING = ("http_429", "http_503")


class Outages:
    """It obeys every hold, and probes a host that is down. Only a `judge` finds one to be so."""

    def __init__(self, control: Control | None, probe: Probe, limit: float, *, judge: bool) -> None:
        self._holds = Holds(control, limit)
        self._probe, self._limit, self._judge = probe, limit, judge

    async def close(self) -> None:
        await self._holds.close()

    def bars(self, host: Host) -> bool:
        hold = self._holds.on(host.name)
        return bool(hold and hold.in_force) or (self._judge and host.suspect)

    async def admit(self, host: Host) -> None:
        """Return once the host may be asked. Raises `Deferred`, or in the end `Permanent`."""
        await self._holds.start()
        while self.bars(host):
            hold = self._holds.on(host.name)
            if not hold or not (wait := hold.wait):
                await self._examine(host)
            elif hold.down_since and (now() - hold.down_since).total_seconds() > self._limit:
                message = f"{hold}; that is longer than host_outage_limit, {self._limit:g} s"
                raise Permanent("host_down", message)
            elif hold.down_since or wait > _WAITED_OUT:
                raise Deferred("host_held", str(hold), wait)
            else:
                await asyncio.sleep(wait)

    def heed(self, host: Host, failure: Transient) -> None:
        """Hold the whole host for as long as a Retry-After asks."""
        if failure.retry_after and failure.error_type in _PAUSING:
            until = now() + timedelta(seconds=min(failure.retry_after, self._limit))
            hold = self._holds.on(host.name)
            if not hold or not hold.in_force:
                self._holds.place(Hold(host=host.name, until=until, reason=failure.message))
            elif hold.until < until:
                self._holds.place(hold.model_copy(update={"until": until, "at": now()}))

    async def _examine(self, host: Host) -> None:
        """One request probes. The others wait here for its verdict."""
        async with host.probing:
            hold = self._holds.on(host.name)
            if not self.bars(host) or (hold and hold.wait):
                return
            witness = (hold and hold.witness) or host.witness or f"http://{host.name}/"
            failure = await self._probe(witness)
            host.answered()
            if failure:
                self._mark_down(host, witness, failure)
                self.heed(host, failure)
            elif hold and hold.down_since:
                logger.warning("a host is up again", extra={"host": host.name})
                self._holds.lift(host.name)

    def _mark_down(self, host: Host, witness: str, failure: Failure) -> None:
        earlier, moment = self._holds.on(host.name), now()
        since = earlier.down_since if earlier else None
        if not since:
            logger.warning("a host is down", extra={"host": host.name, "reason": failure.message})
        since = since or moment
        # Waiting as long again as it has been down doubles the pause, whoever probes.
        pause = min(max(1, (moment - since).total_seconds()), Hold.LONGEST_PAUSE)
        until = max(moment + timedelta(seconds=pause), earlier.until if earlier else moment)
        self._holds.place(
            Hold(
                host=host.name,
                until=until,
                reason=failure.message,
                down_since=since,
                witness=witness,
            )
        )
