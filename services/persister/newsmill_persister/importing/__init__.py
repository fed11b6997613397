"""`import`: takes over an archive. Every step looks first, so the whole can be repeated."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from newsmill.errors import UsageError
from newsmill.mill import open_mill
from newsmill.settings import Settings
from newsmill.storage import disk_errors
from newsmill_persister.importing.archive import Archive
from newsmill_persister.importing.folder import DataFolder
from newsmill_persister.importing.legacy import LegacyDatabase
from newsmill_persister.importing.report import Report
from newsmill_persister.importing.target import NoteFiles, open_target

__all__ = ["Archive", "DataFolder", "LegacyDatabase", "Report", "import_archive"]


async def import_archive(
    settings: Settings, archive: Archive, report: Report, note_files: NoteFiles
) -> None:
    """`note_files` is the downloader's: it enters an article's files in its inventory."""
    archive.check_apart(settings)  # before anything is opened, which may write
    with _workplace(settings.data_dir) as scratch:
        async with (
            archive.opened(settings, scratch) as copy_to,
            open_mill(settings) as mill,
            open_target(mill, scratch, report, note_files) as target,
        ):
            await copy_to(target)


@contextmanager
def _workplace(data_dir: Path) -> Iterator[Path]:
    """An empty folder. It has one name, so that the next import clears what a killed one left."""
    scratch, lock_path = data_dir / "tmp" / "import", data_dir / "locks" / "import"
    with disk_errors():
        lock_path.parent.mkdir(parents=True, exist_ok=True)
        lock = lock_path.open("a")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another import is running on {data_dir}") from None
        shutil.rmtree(scratch, ignore_errors=True)
        with disk_errors():
            scratch.mkdir(parents=True)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
