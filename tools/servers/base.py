"""What the local servers have in common."""

import fcntl
import os
import shutil
import signal
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from tools.servers.processes import Child, Tether, free_port

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "newsmill"
START_SECONDS = 120


class Unavailable(Exception):
    """A server cannot be had here. The message is one line that says what to install."""


class Server(ABC):
    """A server on loopback. It keeps its port and its data until `close`, or the end of `with`."""

    orderly = signal.SIGTERM

    def __init__(self) -> None:
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix=f"newsmill-{type(self).__name__.lower()}-"))
        self.log = self.folder / "server.log"
        self._sweeper = Tether('sleep 2; rm -rf "$1"', self.folder)
        self._child: Child | None = None

    @property
    @abstractmethod
    def address(self) -> str:
        """What a client is given."""

    @abstractmethod
    def _launch(self) -> Child: ...

    @abstractmethod
    def _answers(self) -> bool: ...

    def start(self) -> None:
        """Return once the server answers."""
        self._child = self._launch()
        deadline = time.monotonic() + START_SECONDS
        while not self._answers():
            if self._child.status is not None or time.monotonic() > deadline:
                self.stop(crash=True)
                output = self.log.read_text(errors="replace")[-3000:]
                raise RuntimeError(f"{type(self).__name__} did not start:\n{output}")
            time.sleep(0.1)

    def stop(self, *, crash: bool = False) -> None:
        if self._child:
            self._child.end(None if crash else self.orderly)
            self._child = None

    def send(self, number: signal.Signals) -> None:
        if self._child:
            self._child.send(number)

    def restart(self, *, crash: bool = False) -> None:
        self.stop(crash=crash)
        self.start()

    def close(self) -> None:
        self.stop(crash=True)
        self._sweeper.cut()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def installing(name: str) -> Iterator[None]:
    """Tests run side by side, and one install is enough."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def run(command: Sequence[object], **options: Any) -> None:
    """Run a step of a server's setup. If it fails, raise with what it printed."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=600, **options)
    if done.returncode:
        raise RuntimeError(f"{words[0]} failed:\n{(done.stdout + done.stderr)[-3000:]}")
