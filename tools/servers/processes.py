"""Child processes that cannot outlive this one, and ports for them."""

import os
import random
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
# Below the ports of outgoing connections, one of which could take a restarting server's.
_BLOCKS = range(20_000, 32_000, 50)


def _own_ports() -> Iterator[int]:
    """Blocks of ports that no other process hands out, since a server binds its own only later.

    A block is claimed by holding the UDP port of its first number.
    """
    with ExitStack() as claims:
        for first in random.SystemRandom().sample(_BLOCKS, len(_BLOCKS)):
            claim = claims.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            try:
                claim.bind((HOST, first))
            except OSError:
                continue
            yield from range(first, first + _BLOCKS.step)


_unused_ports = _own_ports()
_choosing = threading.Lock()


def free_port() -> int:
    with _choosing:
        for port in _unused_ports:
            with socket.socket() as probe, suppress(OSError):
                probe.bind((HOST, port))
                return port
    raise OSError("no free port")


class Tether:
    """Runs a shell script when this process ends, even by SIGKILL: its input closes then."""

    def __init__(self, script: str, *arguments: object) -> None:
        self._shell = subprocess.Popen(
            ["sh", "-c", f"read _; {script}", "tether", *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def cut(self) -> None:
        self._shell.kill()
        self._shell.communicate()


class Child:
    """A program in a process group of its own, with its output appended to `log`."""

    def __init__(
        self,
        command: Sequence[object],
        log: Path,
        *,
        fatal: signal.Signals = signal.SIGKILL,
        **options: Any,
    ) -> None:
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )
        self.pid = self._process.pid
        self._fatal = fatal
        self._tether = Tether('kill -s "$1" -- "-$2"', fatal.name.removeprefix("SIG"), self.pid)

    @property
    def status(self) -> int | None:
        """The exit status, or None while it runs."""
        return self._process.poll()

    def send(self, number: signal.Signals) -> None:
        self._process.send_signal(number)

    def end(self, number: signal.Signals | None = None, seconds: float = 60) -> int:
        """Send a signal, by default the fatal one, and wait. After `seconds`, kill the group."""
        self.send(number or self._fatal)
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            os.killpg(self.pid, signal.SIGKILL)
        self._tether.cut()
        return self._process.wait()
