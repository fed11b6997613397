"""One file, from its server to a scratch file, in flat memory."""

import asyncio
import hashlib
import os
import string
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from newsmill.errors import Transient
from newsmill.http import Client
from newsmill.settings import Settings
from newsmill.storage import Digest, Storage, disk_errors
from newsmill_downloader.layout import Kind, Slot
from newsmill_downloader.sniff import HEAD_BYTES, suffix_of

# Bytes a second. A trickle is never silent, and would hold its worker for days.
_SLOWEST = 1024


class Download(NamedTuple):
    scratch: Path
    suffix: str
    digest: Digest


class Downloads:
    def __init__(self, settings: Settings, storage: Storage) -> None:
        self._settings, self._storage = settings, storage
        self._client = Client(settings, rate=settings.media_rate, silence=settings.asset_timeout)

    async def close(self) -> None:
        await self._client.close()

    @asynccontextmanager
    async def fetch(self, slot: Slot, article_url: str) -> AsyncIterator[Download]:
        """The block counts as part of the request, so `max_workers` bounds scratch files too."""
        headers = {"Accept": "*/*", "Referer": quote(article_url, safe=string.punctuation)}
        async with self._client.get(slot.source_url, headers=headers) as reply:
            with self._storage.scratch() as scratch:
                chunks = reply.chunks(self._settings.max_asset_bytes)
                yield await self._receive(chunks, slot.kind, scratch)

    async def _receive(self, chunks: AsyncIterator[bytes], kind: Kind, scratch: Path) -> Download:
        head, suffix, sha256, size = b"", None, hashlib.sha256(), 0
        grace_ends = time.monotonic() + self._settings.asset_timeout
        async for chunk in chunks:
            head += chunk[: HEAD_BYTES - len(head)]
            if not suffix and len(head) == HEAD_BYTES:
                suffix = suffix_of(head, kind)  # refuses the wrong thing before the rest comes
            sha256.update(chunk)
            size += len(chunk)
            if time.monotonic() > grace_ends + size / _SLOWEST:
                raise Transient("too_slow", f"the server sends under {_SLOWEST:,} bytes a second")
            with disk_errors():
                await asyncio.to_thread(_append, scratch, chunk)
        return Download(scratch, suffix or suffix_of(head, kind), Digest(sha256.hexdigest(), size))


def _append(scratch: Path, chunk: bytes) -> None:
    with scratch.open("r+b") as file:  # "ab" would make the file anew after a cancellation
        file.seek(0, os.SEEK_END)
        file.write(chunk)
