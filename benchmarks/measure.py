"""Wall time and CPU of whole commands, from start-up to the exit of their last child."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Measurement:
    wall_seconds: float
    cpu_seconds: float
    outputs: list[str]  # each command's standard output


def measure(commands: Sequence[Sequence[str | Path]], folder: Path) -> Measurement:
    """Run the commands side by side in a folder. Their standard error goes to stderr.log there."""
    _adopt_orphans()
    with ExitStack() as stack:
        log = stack.enter_context((folder / "stderr.log").open("a"))
        outputs = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in commands]
        began, cpu_before = time.perf_counter(), _children_cpu()
        processes = [
            subprocess.Popen(
                command, cwd=folder, env=_environment(), stdout=output, stderr=log, process_group=0
            )
            for command, output in zip(commands, outputs, strict=True)
        ]
        try:
            for process in processes:
                _wait_for_group(process)
        except BaseException:
            for process in processes:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            raise
        wall, cpu = time.perf_counter() - began, _children_cpu() - cpu_before
        for output in outputs:
            output.seek(0)
        return Measurement(wall, cpu, [output.read() for output in outputs])


def _adopt_orphans() -> None:
    """CPU is counted only for processes that are waited for, and a fork server never is."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _wait_for_group(leader: subprocess.Popen[bytes]) -> None:
    leader.wait()
    with suppress(ChildProcessError):
        while True:
            os.waitpid(-leader.pid, 0)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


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
