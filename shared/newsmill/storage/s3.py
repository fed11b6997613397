"""Storage in an S3 bucket, by obstore. Files pass through in pieces, whatever their size."""

import asyncio
import hashlib
import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from pathlib import Path

from newsmill.storage.base import Digest, Storage, checked, disk_errors
from newsmill.storage.bucket import Bucket
from newsmill.storage.lease import Lease

_PIECE = 2**20
_LARGE_UPLOADS = 4  # at once; each holds a few parts of 5 MiB in memory

_leases = ContextVar[tuple[Lease, ...]]("leases", default=())  # those that the caller holds


class S3Storage(Storage):
    def __init__(self, root: str, scratch_dir: Path) -> None:
        super().__init__(scratch_dir)
        self._bucket = Bucket(root)
        self._store = self._bucket.store
        self._large_uploads = asyncio.Semaphore(_LARGE_UPLOADS)

    async def put(self, path: str, scratch: Path) -> None:
        key, kind = checked(path), mimetypes.guess_type(path)[0] or "application/octet-stream"
        with disk_errors():
            size = scratch.stat().st_size
        if size > _PIECE:
            async with self._large_uploads:
                await self._put(key, _pieces(scratch, _leases.get()), kind)
        else:
            with disk_errors():
                content = await asyncio.to_thread(scratch.read_bytes)
            await self._put(key, content, kind)

    async def read(self, path: str) -> bytes | None:
        with self._bucket.errors(absent_ok=True):
            return bytes(await (await self._store.get_async(checked(path))).bytes_async())
        return None

    async def digest(self, path: str) -> Digest | None:
        sha256, size = hashlib.sha256(), 0
        with self._bucket.errors(absent_ok=True):
            async for piece in (await self._store.get_async(checked(path))).stream(_PIECE):
                sha256.update(piece)
                size += len(piece)
            return Digest(sha256.hexdigest(), size)
        return None

    async def copy(self, source: str, target: str) -> None:
        # S3's own copy stops at 5 GB, and its silence cannot be told from an outage.
        checked(target)
        with self.scratch() as scratch:
            with disk_errors(), scratch.open("wb") as file, self._bucket.errors():
                async for piece in (await self._store.get_async(checked(source))).stream(_PIECE):
                    with disk_errors():
                        await asyncio.to_thread(file.write, piece)
            await self.put(target, scratch)

    async def delete(self, path: str) -> None:
        _check(_leases.get())
        with self._bucket.errors(absent_ok=True):
            await self._store.delete_async(checked(path))

    async def list(self, folder: str) -> set[str]:
        with self._bucket.errors():
            pages = self._store.list_async(checked(folder))
            return {found["path"] async for page in pages for found in page}

    @asynccontextmanager
    async def lock(self, name: str) -> AsyncIterator[None]:
        async with Lease(self._bucket, checked(f"locks/{name}")).held() as lease:
            before = _leases.set((*_leases.get(), lease))
            try:
                yield
            finally:
                _leases.reset(before)

    async def _put(self, key: str, content: bytes | AsyncIterator[bytes], kind: str) -> None:
        _check(_leases.get())
        with self._bucket.errors():
            await self._store.put_async(
                key, content, attributes={"Content-Type": kind}, max_concurrency=2
            )


async def _pieces(scratch: Path, leases: tuple[Lease, ...]) -> AsyncIterator[bytes]:
    with disk_errors(), scratch.open("rb") as file:
        while piece := await asyncio.to_thread(file.read, _PIECE):
            yield piece
    _check(leases)  # the upload takes effect only now


def _check(leases: tuple[Lease, ...]) -> None:
    for lease in leases:
        lease.check()
