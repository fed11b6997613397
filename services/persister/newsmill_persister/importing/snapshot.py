"""A private copy of an embedded folder's log and database.

SQLite cannot read a write-ahead log without writing beside it, so it never sees the originals.
"""

import asyncio
import fcntl
import shutil
import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from pathlib import Path

from newsmill.errors import InputError, Unavailable, UsageError
from newsmill.mill import Mill, open_mill
from newsmill.settings import Settings
from newsmill_persister.rebuild import refill

LOG = "log.db"
_FILES = (LOG, f"{LOG}-wal", "articles.db", "articles.db-wal")


@asynccontextmanager
async def snapshot(
    folder: Path, storage: Path, settings: Settings, scratch: Path
) -> AsyncIterator[Mill]:
    """The folder as a mill. Its storage is the original, and must only be read."""
    copy = scratch / "source"
    with _kept_idle(folder):
        await asyncio.to_thread(_copy, folder, copy)
        _check_log(folder, copy)
        there = {"data_dir": copy, "storage_root": str(storage), "broker": None, "db_url": None}
        async with open_mill(settings.model_copy(update=there)) as mill:
            yield mill


async def complete(old: Mill) -> None:
    """The database may be behind the log, or lost, or have been on a server."""
    await old.db.migrate()
    await refill(old)  # not `rebuild`, which also removes the files of erased articles
    await old.urls.sync()
    await old.letters.sync()


@contextmanager
def _kept_idle(folder: Path) -> Iterator[None]:
    """Share each stage's lock: none is running, and none can start and move files."""
    with ExitStack() as held:
        for path in sorted((folder / "locks").glob("*")):
            try:
                fcntl.flock(held.enter_context(path.open("rb")), fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                raise _in_use(folder, f"its {path.name} is running") from None
            except OSError as error:
                raise InputError(f"cannot read {path}: {error.strerror}") from None
        yield


def _copy(folder: Path, copy: Path) -> None:
    def signature() -> dict[str, tuple[int, int]]:
        stats = {name: (folder / name).stat() for name in _FILES if (folder / name).exists()}
        return {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}

    try:
        copy.mkdir()
        before = signature()
        for name in before:
            shutil.copyfile(folder / name, copy / name)
        if signature() != before:  # `load` takes no lock
            raise _in_use(folder, "it changed while it was read")
    except OSError as error:
        raise Unavailable(f"cannot copy the log of {folder} to {copy}: {error}") from None


def _check_log(folder: Path, copy: Path) -> None:
    """Opening it as a mill would turn any other file into an empty log."""
    try:
        with closing(sqlite3.connect(copy / LOG)) as db:
            db.execute("SELECT name, end_offset FROM topics").fetchall()
    except sqlite3.DatabaseError as error:
        raise InputError(f"{folder / LOG} is not a newsmill log: {error}") from None


def _in_use(folder: Path, sign: str) -> UsageError:
    return UsageError(f"newsmill is at work on {folder} ({sign}); stop it, then import")
