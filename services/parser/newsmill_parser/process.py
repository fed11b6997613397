"""The pool's end of one parser process."""

import asyncio
import pickle
import socket
import subprocess
import sys
from contextlib import suppress
from typing import Any

from newsmill.errors import Unavailable
from newsmill_parser.worker import LENGTH, Setup, frame

_START_SECONDS = 60
_SOCKET_BYTES = 2 * 2**20  # room for the tasks that are sent ahead, where the system allows it
# Collecting garbage while modules load finds none.
_PROGRAM = "import gc; gc.disable(); from newsmill_parser.worker import main; main()"


class Process:
    """It begins to load at once, whatever the event loop is doing."""

    def __init__(self) -> None:
        self._writer: asyncio.StreamWriter | None = None
        try:
            self._socket, theirs = socket.socketpair()
            with theirs:
                with suppress(OSError):
                    self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BYTES)
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _PROGRAM, str(theirs.fileno())],
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    process_group=0,  # Ctrl-C is for the parent, which finishes its work
                )
        except OSError as error:
            raise _no_start(error) from error

    async def set_up(self, setup: Setup) -> None:
        try:
            self._reader, self._writer = await asyncio.open_connection(
                sock=self._socket, limit=2**20
            )
            self.send(setup)
            await self.receive(_START_SECONDS)
        except (EOFError, OSError) as error:
            raise _no_start(error) from error

    def send(self, *messages: object) -> None:
        if self._writer and not self._writer.is_closing():  # else `receive` reports it
            self._writer.writelines(map(frame, messages))

    async def receive(self, seconds: float) -> Any:
        async with asyncio.timeout(seconds):
            (length,) = LENGTH.unpack(await self._reader.readexactly(LENGTH.size))
            return pickle.loads(await self._reader.readexactly(length))

    async def end(self) -> int:
        self._process.kill()
        (self._writer or self._socket).close()
        return await asyncio.to_thread(self._process.wait)


def _no_start(error: Exception) -> Unavailable:
    return Unavailable(f"cannot start a parser process: {error!r}")
