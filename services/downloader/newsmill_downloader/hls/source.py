"""Where one stream's playlists, keys and segments come from."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import NamedTuple

from newsmill.errors import Permanent, Transient
from newsmill.http import Client, Reply
from newsmill.settings import Settings
from newsmill_downloader.body import Chunks, brisk

_CONTENT_RANGE = re.compile(r"bytes[ =]([0-9]{1,18})-", re.IGNORECASE)


class Answer(NamedTuple):
    url: str  # after redirects
    start: int  # of the body in the file: 0 if the server ignored the range
    body: Chunks


class Source:
    def __init__(
        self, client: Client, headers: Mapping[str, str], settings: Settings, *, live: bool
    ) -> None:
        self.live = live
        self._client, self._headers, self._settings = client, headers, settings

    @asynccontextmanager
    async def get(self, url: str, span: range | None = None) -> AsyncIterator[Answer]:
        """Leave the block before asking for anything else."""
        headers = dict(self._headers)
        if span:
            headers["Range"] = f"bytes={span.start}-{span.stop - 1}"
            headers["Accept-Encoding"] = "identity"  # or the range would count packed bytes
        async with self._client.get(url, headers=headers, live=self.live) as reply:
            start = 0
            if span and reply.status == 206:
                sent = _CONTENT_RANGE.match(reply.headers.get("content-range", ""))
                if not sent or (start := int(sent[1])) > span.start:
                    message = f"{reply.url} did not send the range that begins at {span.start:,}"
                    raise Permanent("bad_segment", message)
            chunks = _unless_reset(reply, reply.chunks(self._settings.max_asset_bytes))
            yield Answer(reply.url, start, brisk(chunks, self._settings.asset_timeout))


async def _unless_reset(reply: Reply, chunks: Chunks) -> Chunks:
    async for chunk in chunks:
        yield chunk
    if reply.close_delimited and reply.was_reset:
        raise Transient("truncated", f"the connection broke before the end of {reply.url}")
