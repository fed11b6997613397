"""The inputs of `load` and `run`: job files, standard input, and URLs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from newsmill.errors import InputError
from newsmill.events import Priority
from newsmill_jobloader.jobfiles import BadLine, Entry, read_job_file
from newsmill_jobloader.jobfiles.entries import is_url, make_entry


def check_inputs(names: Sequence[str]) -> None:
    """Refuse a mistyped input before anything is loaded."""
    for name in names:
        if is_url(name):
            if isinstance(cause := make_entry(name), str):
                raise InputError(cause)
        elif not name:  # as from a shell variable that is not set
            raise InputError("an input's name is empty")
        elif name != "-" and not _exists(name):
            raise InputError(f"{name[:200]}: no such file, and not an http:// or https:// URL")


def read_input(name: str) -> Iterator[Entry | BadLine]:
    entry = make_entry(name) if is_url(name) else None
    return iter([entry]) if isinstance(entry, Entry) else read_job_file(name)


def usual_priority(name: str) -> Priority:
    """Whoever names one URL is waiting for it. A file is a backlog."""
    return "live" if is_url(name) else "bulk"


def _exists(name: str) -> bool:
    try:
        return Path(name).exists()
    except OSError as error:
        raise InputError(f"{name[:200]}: cannot be read: {error.strerror}") from None
