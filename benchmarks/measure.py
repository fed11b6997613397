"""Wall time and CPU of whole commands, from start-up to the exit of their last child."""

import argparse
import ctypes
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.usage import Memory, family, memory

_PR_SET_CHILD_SUBREAPER = 36

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Measurement:
    wall_seconds: float
    cpu_seconds: float
    outputs: list[str]  # each command's standard output


class Watch(NamedTuple):
    look: Callable[[int], None]  # given the first command's process id
    every: float  # seconds


def positive(argument: str) -> int:
    """A size that is given on the command line."""
    if (number := int(argument)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="newsmill-benchmark-") as folder:
        yield Path(folder)


def newsmill(folder: Path, *arguments: str | Path) -> Command:
    """The installed command, with its data in `folder/data`."""
    return [Path(sys.executable).with_name("newsmill"), *arguments, "--data-dir", folder / "data"]


def measure(commands: Sequence[Command], folder: Path, watch: Watch | None = None) -> Measurement:
    """Run the commands side by side in a folder. Their standard error goes to stderr.log there."""
    _adopt_orphans()
    with ExitStack() as stack:
        log = stack.enter_context((folder / "stderr.log").open("a"))
        outputs = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in commands]
        began, cpu_before = time.perf_counter(), children_cpu()
        processes = [
            subprocess.Popen(
                command, cwd=folder, env=_environment(), stdout=output, stderr=log, process_group=0
            )
            for command, output in zip(commands, outputs, strict=True)
        ]
        try:
            if watch:
                stack.enter_context(_watching(processes[0].pid, watch))
            for process in processes:
                _wait_for_group(process)
        except BaseException:
            for process in processes:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            raise
        wall, cpu = time.perf_counter() - began, children_cpu() - cpu_before
        for output in outputs:
            output.seek(0)
        return Measurement(wall, cpu, [output.read() for output in outputs])


def measure_peak(command: Command, folder: Path, every: float) -> tuple[Measurement, Memory]:
    """With the most that the command and its descendants held at one time (Linux)."""
    peak = Memory()

    def look(pid: int) -> None:
        nonlocal peak
        peak = peak.peak(memory(family(pid)))

    measurement = measure([command], folder, Watch(look, every))
    return measurement, peak


def answer(output: str, folder: Path) -> Any:
    """The JSON that a command printed. Exits with the end of its log if there is none."""
    try:
        return json.loads(output)
    except json.JSONDecodeError:
        log = (folder / "stderr.log").read_text(errors="replace")
        sys.exit(f"the command printed no counts. Its log ends:\n{log[-2000:]}")


def children_cpu() -> float:
    """Seconds, of the children that have been waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextmanager
def _watching(pid: int, watch: Watch) -> Iterator[None]:
    done = threading.Event()

    def keep_looking() -> None:
        while not done.wait(watch.every):
            watch.look(pid)

    with ThreadPoolExecutor(1) as thread:
        looking = thread.submit(keep_looking)
        try:
            yield
        finally:
            done.set()
    looking.result()


def _adopt_orphans() -> None:
    """CPU is counted only for processes that are waited for, and a fork server never is."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _wait_for_group(leader: subprocess.Popen[bytes]) -> None:
    leader.wait()
    with suppress(ChildProcessError):
        while True:
            os.waitpid(-leader.pid, 0)


def _environment() -> dict[str, str]:
    """Ours, less anything that would send a command to a proxy, broker or database."""
    return {
        name: value
        for name, value in os.environ.items()
        if not (
            name.startswith("NEWSMILL_")
            or name == "DATABASE_URL"
            or name.lower().endswith("_proxy")
        )
    }
