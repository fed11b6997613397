"""Child processes that cannot outlive this one, and ports for them."""

import os
import random
import signal
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
# Below the ports of outgoing connections, one of which could take a restarting server's.
_unused_ports = iter(random.SystemRandom().sample(range(20_000, 32_000), 12_000))


def free_port() -> int:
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
