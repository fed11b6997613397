"""From a playlist to an MP4 in a scratch file."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from newsmill.errors import Deferred, Permanent, Transient
from newsmill.runtime.admission import Admission
from newsmill.settings import Settings
from newsmill.storage import Storage, disk_errors
from newsmill_downloader.hls.orders import Order, Reel
from newsmill_downloader.hls.playlist import (
    Piece,
    Playlist,
    Rendition,
    Run,
    interpret,
    read_playlist,
)
from newsmill_downloader.hls.process import remux_apart
from newsmill_downloader.hls.segments import Segments, check_size
from newsmill_downloader.hls.source import Source
from newsmill_downloader.hls.spool import Spool, Spools

MAX_DEPTH = 3  # playlists on the way to a segment

_STREAMS = 64  # at once: each holds files open
_REMUXES = 2  # at once
_SLOWEST_REMUX = 2**20  # bytes a second


class Streams:
    def __init__(self, settings: Settings, storage: Storage) -> None:
        self._settings, self._storage = settings, storage
        self._spools = Spools(storage)
        self._streams = Admission(_STREAMS)
        self._remuxes = asyncio.Semaphore(_REMUXES)

    def close(self) -> None:
        self._spools.close()

    @asynccontextmanager
    async def as_mp4(
        self, name: Hashable, playlist: Playlist, source: Source
    ) -> AsyncIterator[Path]:
        """After a `Transient`, a call with the same name carries on where this one stopped."""
        async with self._streams.place([playlist.url], live=source.live):
            video, audio_url = await _follow(playlist, source)
            audio = (await _follow(await _load(audio_url, source), source))[0] if audio_url else []
            pieces = [*dict.fromkeys(piece for run in (*video, *audio) for piece in run.pieces)]
            # Queries are left out, because their signatures change from one attempt to the next.
            outline = hash(tuple((piece.url.partition("?")[0], piece.span) for piece in pieces))
            with ExitStack() as files:
                with self._spools.open((name, outline)) as spool:
                    await self._fill(spool, pieces, source)
                    mp4 = files.enter_context(self._storage.scratch())
                    await self._remux(
                        _reels(video, pieces, spool), _reels(audio, pieces, spool), mp4
                    )
                yield mp4

    async def _fill(self, spool: Spool, pieces: list[Piece], source: Source) -> None:
        stopped_at = spool.first_missing
        try:
            await Segments(pieces, source, spool, self._settings.max_asset_bytes).fetch()
        except Transient as failure:
            if not spool.resumed or spool.first_missing == stopped_at:
                raise
            # A long video meets more mishaps than a record has attempts.
            delay = max(failure.retry_after, self._settings.retry_backoff)
            raise Deferred(failure.error_type, failure.message, delay) from None

    async def _remux(self, video: list[Reel], audio: list[Reel], mp4: Path) -> None:
        # A piece that is listed many times was fetched once, but is stored each time.
        size = sum(extent.size for reel in (*video, *audio) for extent in reel.extents)
        check_size(size, self._settings.max_asset_bytes)
        seconds = self._settings.asset_timeout + size / _SLOWEST_REMUX
        async with self._remuxes:
            await remux_apart(Order(video, audio, str(mp4.absolute()), seconds))
        with disk_errors():
            check_size(mp4.stat().st_size, self._settings.max_asset_bytes)


async def _follow(playlist: Playlist, source: Source) -> tuple[list[Run], str | None]:
    """The runs of the best rendition, and the address of its sound if that comes separately."""
    audio_url, depth = None, 1
    while isinstance(found := await interpret(playlist), Rendition):
        if (depth := depth + 1) > MAX_DEPTH:
            raise Permanent("bad_playlist", f"the playlists nest more than {MAX_DEPTH} deep")
        audio_url = found.audio_url or audio_url
        playlist = await _load(found.url, source)
    return found, audio_url


async def _load(url: str, source: Source) -> Playlist:
    async with source.get(url) as answer:
        return await read_playlist(answer.url, answer.body)


def _reels(runs: list[Run], pieces: list[Piece], spool: Spool) -> list[Reel]:
    extents = {piece: spool.extents[number] for number, piece in enumerate(pieces)}
    return [Reel([extents[piece] for piece in run.pieces], run.restart) for run in runs]
