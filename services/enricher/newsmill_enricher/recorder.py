"""Puts each call on the log. It is paid for, so it is held for as long as the log is down."""

import asyncio
from collections import deque

from newsmill import topics
from newsmill.errors import Unavailable
from newsmill.events import Call, Persisted
from newsmill.mill import Mill


class Recorder:
    """It raises `Unavailable` and leaves the waiting to the runtime, which reports the outage."""

    def __init__(self, mill: Mill) -> None:
        self._mill = mill
        self._held = deque[tuple[Persisted, Call]]()
        self._turn = asyncio.Lock()

    async def record(self, event: Persisted, call: Call) -> None:
        self._held.append((event, call))
        await self.flush()

    async def flush(self) -> None:
        mill = self._mill
        async with self._turn:
            while self._held:
                event, call = self._held.popleft()
                try:
                    await mill.bus.publish(topics.ENRICHER, [call])
                except Unavailable:
                    self._held.appendleft((event, call))
                    raise
                await mill.calls.sync()
                await mill.erasures.sync()
                if mill.erasures.of(event):  # while the model was answering
                    mill.calls.forget(event.key.__eq__)
