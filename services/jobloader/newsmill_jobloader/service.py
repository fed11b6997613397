"""The jobloader as a service. Of any number of replicas, one is active."""

import asyncio
from functools import partial

from newsmill import topics
from newsmill.mill import Mill
from newsmill.runtime.service import Service
from newsmill_jobloader import upkeep
from newsmill_jobloader.scheduler import Scheduler
from newsmill_jobloader.valve import Valve

_TICK = 0.05  # seconds
_COMPACT_EVERY = 600  # seconds
_HISTORY = 24 * 3600  # seconds for which `trace` can show a replaced state


class Jobloader(Service):
    def __init__(self, mill: Mill) -> None:
        super().__init__(topics.JOBLOADER, mill)
        self._valve = Valve(mill)

    async def _serve(self, stop: asyncio.Event) -> None:
        await self._when_elected(topics.CONTROL, stop, self._lead, self._compact, self._schedule)

    async def _schedule(self) -> None:
        await Scheduler(self._mill, self.vitals).run()

    async def _lead(self) -> None:
        while True:
            await self.vitals.patiently(self._turn)
            await asyncio.sleep(_TICK)

    async def _turn(self) -> None:
        await self._mill.urls.sync()
        await upkeep.restate(self._mill)
        await upkeep.report_garbage(self._mill)
        self.vitals.outcomes["ok"] += await self._valve.release()

    async def _compact(self) -> None:
        while True:
            await self.vitals.patiently(partial(self._mill.log.compact, _HISTORY))
            await asyncio.sleep(_COMPACT_EVERY)
