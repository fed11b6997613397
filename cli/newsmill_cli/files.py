"""The file behind `--output`: written whole, or appended to line by line."""

import fcntl
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

import click

from newsmill.errors import UsageError

STDOUT = Path("-")

output_option = click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="-",
    help="Default: standard output.",
)


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A file appears under its name only when it is complete, and on the disk."""
    if path == STDOUT:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with _writing(path):
        if _is_special(path):
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        draft = target.with_name(f".{target.name[-50:]}.{os.getpid()}.part")
        with _removing(draft):
            with draft.open("wb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)


@contextmanager
def appending(
    path: Path, header: bytes, resume: Callable[[BinaryIO], None]
) -> Iterator[Callable[[bytes], None]]:
    """A function that adds one whole line, at once, to whatever the file holds.

    `resume` reads the file up to the end of its last whole line, or raises `ValueError`.
    """
    if path == STDOUT or _is_special(path):
        with opened(path) as stream:
            _pass_on(stream, header)
            yield partial(_pass_on, stream)
        return
    with _writing(path), path.open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            file.seek(0)
            resume(file)
        except BlockingIOError:
            raise UsageError(f"another export is appending to {path}") from None
        except ValueError as error:
            raise UsageError(f"cannot append to {path}: {error}") from None
        if not file.truncate(file.tell()):  # a process that was killed may have left half a line
            _append(file.fileno(), header)
        yield partial(_append, file.fileno())


def _pass_on(stream: BinaryIO, line: bytes) -> None:
    stream.write(line)
    stream.flush()


def _append(descriptor: int, line: bytes) -> None:
    size = os.fstat(descriptor).st_size
    try:
        while line:
            line = line[os.write(descriptor, line) :]
    except OSError:
        os.ftruncate(descriptor, size)
        raise


def _is_special(path: Path) -> bool:
    """A device or a pipe, which can be neither replaced nor read back."""
    return path.exists() and not path.is_file()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from None


@contextmanager
def _removing(draft: Path) -> Iterator[None]:
    """Remove the file after the block, also if a signal ends the process within it."""

    def on_signal(number: int, _: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    fatal = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, on_signal)
    try:
        yield
    finally:
        draft.unlink(missing_ok=True)
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
