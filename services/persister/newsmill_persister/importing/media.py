"""Brings an article's pictures and videos into the target's storage, replacing no file."""

import asyncio
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import NamedTuple

from newsmill.articles import Article, Media
from newsmill.errors import Permanent
from newsmill.storage import Storage, places
from newsmill_persister.importing.files import Files
from newsmill_persister.importing.report import Report
from newsmill_persister.importing.settling import Forecast

_AT_ONCE = 8  # files


class Arrival(NamedTuple):
    """An article whose `path`s say where its files should go."""

    article: Article
    origin: Callable[[Media], str]  # the file's path in the archive; may raise `Permanent`


class Carrier:
    def __init__(self, files: Files, storage: Storage, report: Report, *, media: bool) -> None:
        self._files, self._storage, self._report, self._media = files, storage, report, media
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def bring(self, arrival: Arrival, forecast: Forecast) -> Article:
        """The article, listing the files that were brought. Those the target has are not read."""
        article = arrival.article
        wanted = _files_of(article) if self._media else set()
        if forecast.stored and wanted:
            wanted = _files_of(forecast.result) - _files_of(forecast.stored)
        paths = {path for _, path in wanted}

        async def brought(item: Media) -> Media:
            if item.path in paths:
                try:
                    async with self._slots:
                        return await self._copy(arrival, item)
                except Permanent as error:
                    name = f"{item.path} of {article.url}"
                    self._report.leave_out("file", name, error.message)
            return item.model_copy(update={"path": None, "sha256": None, "bytes": None})

        images = [await brought(item) for item in article.images]
        videos = [await brought(item) for item in article.videos]
        return article.model_copy(update={"images": images, "videos": videos})

    async def _copy(self, arrival: Arrival, item: Media) -> Media:
        article, origin, path = arrival.article, arrival.origin(item), item.path or ""
        folders = tuple(f"{places.media_folder(i)}/" for i in (article.id, *article.merged_ids))
        if not path.startswith(folders):
            raise Permanent("bad_path", "it is not in the article's folder")
        digest = await self._files.digest(origin)
        if not digest:
            raise Permanent("missing", f"{origin}: {self._files.absence}")
        if item.sha256 and item.sha256.lower() != digest.sha256:
            raise Permanent("damaged", "its content does not match its checksum")
        present = await self._storage.digest(path)
        if present and present != digest:  # the downloader gives it the plain name in time
            name = PurePosixPath(path)
            path = name.with_stem(f"{name.stem}-{digest.sha256[:12]}").as_posix()
            present = await self._storage.digest(path)
        if present != digest:
            await self._files.copy(origin, path)
            self._report.files += 1
        return item.model_copy(update={"path": path, **digest._asdict()})


def _files_of(article: Article) -> set[tuple[str, str]]:
    return {(item.source_url, item.path) for item in article.images + article.videos if item.path}
