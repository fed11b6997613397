"""Storage in a local folder or a shared volume."""

import asyncio
import os
import shutil
from contextlib import suppress
from pathlib import Path

from newsmill.storage.base import Storage, checked, disk_errors


class FolderStorage(Storage):
    def __init__(self, root: Path) -> None:
        super().__init__(root / "tmp")  # on the same file system, so that a rename is atomic
        self._root = root

    async def put(self, path: str, scratch: Path) -> None:
        with disk_errors():
            await asyncio.to_thread(_move, scratch, self._root / checked(path))

    async def read(self, path: str) -> bytes | None:
        with disk_errors(), suppress(FileNotFoundError, IsADirectoryError):
            return (self._root / checked(path)).read_bytes()
        return None

    async def copy(self, source: str, target: str) -> None:
        with self.scratch() as scratch:
            with disk_errors():
                await asyncio.to_thread(shutil.copyfile, self._root / checked(source), scratch)
            await self.put(target, scratch)

    async def delete(self, path: str) -> None:
        file = self._root / checked(path)
        with disk_errors():
            file.unlink(missing_ok=True)
        with suppress(OSError):  # as soon as a folder is not empty
            for folder in list(Path(path).parents)[:-2]:
                (self._root / folder).rmdir()

    async def list(self, folder: str) -> set[str]:
        with disk_errors():
            return {
                Path(parent, name).relative_to(self._root).as_posix()
                for parent, _, names in os.walk(self._root / checked(folder))
                for name in names
            }


def _move(source: Path, target: Path) -> None:
    _sync(source)
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
