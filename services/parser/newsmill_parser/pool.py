"""Parser processes. A page that hangs or kills one costs that page alone.

The standard library's pool cannot do that: it fails every waiting task when one worker dies.
"""

import asyncio
import pickle
import signal
import socket
import sys
from collections import deque
from contextlib import suppress
from typing import Any, Self

from newsmill.errors import Failure, Permanent, Transient, Unavailable
from newsmill_parser.worker import LENGTH, Found, Setup, Task, frame

# Tasks sent to a process ahead of its answers, so that it never waits for the event loop.
DEPTH = 8
_START_SECONDS = 60
_PATIENCE = 60  # seconds beyond the CPU limit, for a process that hangs without using any

Order = tuple[Task, asyncio.Future[Found | Exception]]


class Pool:
    """Processes start when there is work for them."""

    def __init__(self, size: int, setup: Setup) -> None:
        self._setup = setup
        self._orders: asyncio.Queue[Order] = asyncio.Queue()
        self._drivers = [asyncio.create_task(self._drive()) for _ in range(size)]

    async def parse(self, task: Task) -> Found:
        answer: asyncio.Future[Found | Exception] = asyncio.get_running_loop().create_future()
        self._orders.put_nowait((task, answer))
        if isinstance(result := await answer, Exception):
            raise result
        return result

    async def close(self) -> None:
        for driver in self._drivers:
            driver.cancel()
        await asyncio.wait(self._drivers)

    async def _drive(self) -> None:
        held = deque[Order]()
        while True:
            if not held:
                held.append(await self._orders.get())
            try:
                process = await _Process.start(self._setup)
            except Unavailable as outage:
                _answer(held, outage)
                continue
            try:
                await self._feed(process, held)
            except (EOFError, OSError):  # it died or went silent, over the oldest page it held
                _answer(held, self._blame(await process.end()))
            finally:
                await process.end()

    async def _feed(self, process: "_Process", held: deque[Order]) -> None:
        for task, _ in held:
            process.send(task)
        while True:
            while not held or (len(held) < DEPTH and not self._orders.empty()):
                held.append(order := await self._orders.get())
                process.send(order[0])
            _answer(held, await process.receive(_PATIENCE + self._setup.cpu_seconds))

    def _blame(self, status: int) -> Failure:
        if status == -signal.SIGPROF:
            limit = f"{self._setup.cpu_seconds:g} s of CPU (parse_timeout)"
            return Permanent("parse_timeout", f"parsing took more than {limit}")
        # The page may be innocent: anyone can kill a process.
        return Transient("parser_crash", f"the parser process hung or died (status {status})")


class _Process:
    def __init__(
        self,
        process: asyncio.subprocess.Process,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._process, self._reader, self._writer = process, reader, writer

    @classmethod
    async def start(cls, setup: Setup) -> Self:
        try:
            ours, theirs = socket.socketpair()
            with theirs:
                process = await asyncio.create_subprocess_exec(
                    *(
                        sys.executable,
                        "-P",
                        "-c",
                        "from newsmill_parser.worker import main; main()",
                    ),
                    str(theirs.fileno()),
                    pass_fds=[theirs.fileno()],
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=asyncio.subprocess.DEVNULL,
                    start_new_session=True,  # Ctrl-C is for the parent, which finishes its work
                )
            started = cls(process, *await asyncio.open_connection(sock=ours, limit=2**20))
            try:
                started.send(setup)
                await started.receive(_START_SECONDS)
            except BaseException:
                await started.end()
                raise
        except (EOFError, OSError) as error:
            raise Unavailable(f"cannot start a parser process: {error!r}") from error
        return started

    def send(self, message: object) -> None:
        if not self._writer.is_closing():  # else `receive` reports it
            self._writer.write(frame(message))

    async def receive(self, seconds: float) -> Any:
        async with asyncio.timeout(seconds):
            (length,) = LENGTH.unpack(await self._reader.readexactly(LENGTH.size))
            return pickle.loads(await self._reader.readexactly(length))

    async def end(self) -> int:
        self._writer.close()
        with suppress(ProcessLookupError):
            self._process.kill()
        return await self._process.wait()


def _answer(held: deque[Order], result: Found | Exception) -> None:
    _, answer = held.popleft()
    if not answer.cancelled():
        answer.set_result(result)
