"""Parser processes. A page that hangs or kills one costs that page alone.

The standard library's pool cannot do that: it fails every waiting task when one worker dies.
"""

import asyncio
import signal
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from newsmill.errors import Failure, Permanent, Transient, Unavailable
from newsmill_parser.process import Process
from newsmill_parser.worker import Found, Setup, Task

# A process gets the next batch while it still has so many tasks, so that it never waits for us.
DEPTH = 48
_EAGER = 2  # processes that start before there is work for them
_PATIENCE = 60  # seconds beyond the CPU limit, for a process that hangs without using any

Order = tuple[Task, asyncio.Future[Found | Exception]]


class Pool:
    def __init__(self, size: int, setup: Setup) -> None:
        self._setup = setup
        self._orders: asyncio.Queue[list[Order]] = asyncio.Queue()
        self._spares: list[Process] = []
        with suppress(Unavailable):  # the first page will report it
            self._spares += (Process() for _ in range(min(size, _EAGER)))
        self._drivers = [asyncio.create_task(self._drive()) for _ in range(size)]

    async def parse(self, tasks: Sequence[Task]) -> list[Found | Exception]:
        """One process takes them all, so that a slow page holds up no other process's batches."""
        orders = [(task, asyncio.get_running_loop().create_future()) for task in tasks]
        self._orders.put_nowait(orders)
        await orders[-1][1]  # they are answered in order
        return [answer.result() for _, answer in orders]

    async def close(self) -> None:
        for driver in self._drivers:
            driver.cancel()
        await asyncio.wait(self._drivers)
        while self._spares:
            await self._spares.pop().end()

    async def _drive(self) -> None:
        held = deque[Order]()
        while True:
            if not held:
                held.extend(await self._orders.get())
            try:
                await self._use(self._spares.pop() if self._spares else Process(), held)
            except Exception as error:  # an outage or a bug; either way, nobody may be left waiting
                while held:
                    _answer(held, error)

    async def _use(self, process: Process, held: deque[Order]) -> None:
        try:
            await process.set_up(self._setup)
            await self._feed(process, held)
        except (EOFError, OSError):  # it died or went silent, over the oldest page it held
            _answer(held, self._blame(await process.end()))
        finally:
            await process.end()

    async def _feed(self, process: Process, held: deque[Order]) -> None:
        process.send(*(task for task, _ in held))
        while True:
            while not held or (len(held) < DEPTH and not self._orders.empty()):
                held.extend(orders := await self._orders.get())
                process.send(*(task for task, _ in orders))
            _answer(held, await process.receive(_PATIENCE + self._setup.cpu_seconds))

    def _blame(self, status: int) -> Failure:
        if status == -signal.SIGPROF:
            limit = f"{self._setup.cpu_seconds:g} s of CPU (parse_timeout)"
            return Permanent("parse_timeout", f"parsing took more than {limit}")
        # The page may be innocent: anyone can kill a process.
        return Transient("parser_crash", f"the parser process hung or died (status {status})")


def _answer(held: deque[Order], result: Found | Exception) -> None:
    _, answer = held.popleft()
    if not answer.cancelled():
        answer.set_result(result)
