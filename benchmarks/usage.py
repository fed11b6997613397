"""What running processes use, read from Linux's /proc, and what folders take on disk."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MB = 10**6


class Memory(NamedTuple):
    resident: int = 0  # counts a page that processes share once for each of them
    proportional: int = 0  # counts it once

    def peak(self, other: "Memory") -> "Memory":
        return Memory(*map(max, self, other))


def family(pid: int) -> Iterator[int]:
    """A process and all its descendants."""
    yield pid
    with suppress(OSError):  # it has ended
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, children.read_text().split()):
                yield from family(child)


def memory(pids: Iterable[int]) -> Memory:
    each = [_sizes(pid, "smaps_rollup") for pid in pids]
    return Memory(*(sum(sizes.get(name, 0) for sizes in each) for name in ("Rss", "Pss")))


def high_water(pid: int) -> int:
    """The most that was ever resident."""
    return _sizes(pid, "status").get("VmHWM", 0)


def cpu_seconds(pid: int, *, children: bool = True) -> float:
    """Children count whether they still run or have been waited for."""
    ticks = 0
    for member in family(pid) if children else [pid]:
        with suppress(OSError):
            fields = Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11 : 15 if children else 13]))
    return ticks / os.sysconf("SC_CLK_TCK")


def open_files(pid: int) -> Iterator[Path]:
    """Sockets and pipes are among them, with names such as `socket:[inode]`."""
    with suppress(OSError):
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                yield link.readlink()


def listener(program: str, port: int) -> int | None:
    """The process of this program that listens on a port, if it is in sight."""
    sockets = {
        Path(f"socket:[{fields[9]}]")
        for table in Path("/proc/net").glob("tcp*")
        for fields in map(str.split, table.read_text().splitlines())
        if fields[1].endswith(f":{port:04X}") and fields[3] == "0A"
    }
    for name in Path("/proc").glob("[0-9]*/comm"):
        with suppress(OSError):
            pid = int(name.parent.name)
            if name.read_text().strip() == program and sockets.intersection(open_files(pid)):
                return pid
    return None


def disk_bytes(folder: Path, pattern: str = "**/*") -> int:
    return sum(path.stat().st_size for path in folder.glob(pattern) if path.is_file())


def _sizes(pid: int, file: str) -> dict[str, int]:
    with suppress(OSError):
        lines = map(str.split, Path(f"/proc/{pid}/{file}").read_text().splitlines())
        return {words[0][:-1]: 1024 * int(words[1]) for words in lines if words[-1] == "kB"}
    return {}
