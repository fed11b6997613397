"""Storage in a local folder or a shared volume.

Slow work runs in threads, but names change only on the event loop. A thread outlives a cancelled
call, and a rename that landed late could undo a newer one.
"""

import asyncio
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from newsmill.storage.base import Digest, Storage, checked, disk_errors


class FolderStorage(Storage):
    def __init__(self, root: Path) -> None:
        super().__init__(root / "tmp")  # on the same file system, so that a rename is atomic
        self._root = root

    async def put(self, path: str, scratch: Path) -> None:
        file = self._file(path)
        with disk_errors():
            await asyncio.to_thread(_sync, scratch)
            new_folders = [*takewhile(lambda folder: not folder.exists(), file.parents)]
            file.parent.mkdir(parents=True, exist_ok=True)
            scratch.replace(file)
            await asyncio.to_thread(_sync, *(new.parent for new in (file, *new_folders)))

    async def read(self, path: str) -> bytes | None:
        with disk_errors(), self._maybe_absent():
            return await asyncio.to_thread(self._file(path).read_bytes)
        return None

    async def digest(self, path: str) -> Digest | None:
        with disk_errors(), self._maybe_absent():
            return await asyncio.to_thread(_digest, self._file(path))
        return None

    async def copy(self, source: str, target: str) -> None:
        with self.scratch() as scratch:
            with disk_errors():
                await asyncio.to_thread(shutil.copyfile, self._file(source), scratch)
            await self.put(target, scratch)

    async def delete(self, path: str) -> None:
        file = self._file(path)
        with disk_errors(), self._maybe_absent():
            file.unlink()
            await asyncio.to_thread(_sync, file.parent)
        # Folders at the top stay: other processes are writing into them.
        with suppress(OSError):  # as soon as a folder is not empty
            for folder in Path(path).parents[:-2]:
                (self._root / folder).rmdir()

    async def list(self, folder: str) -> set[str]:
        def report(error: OSError) -> None:  # `os.walk` would take a bad disk for an empty one
            with self._maybe_absent():
                raise error

        with disk_errors():
            return {
                Path(parent, name).relative_to(self._root).as_posix()
                for parent, _, names in os.walk(self._file(folder), onerror=report)
                for name in names
            }

    def _file(self, path: str) -> Path:
        return self._root / checked(path)

    @contextmanager
    def _maybe_absent(self) -> Iterator[None]:
        """Let pass the errors that mean no more than that nothing is stored there."""
        try:
            yield
        except (FileNotFoundError, IsADirectoryError):
            pass
        except NotADirectoryError:
            if not self._root.is_dir():
                raise


def _digest(path: Path) -> Digest:
    with path.open("rb") as file:
        return Digest(hashlib.file_digest(file, "sha256").hexdigest(), file.tell())


def _sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
