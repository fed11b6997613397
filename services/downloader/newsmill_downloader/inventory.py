"""The downloader's memory of an article, kept in storage so that it needs no database."""

import logging
from contextlib import suppress
from typing import Self
from uuid import UUID

from pydantic import Field, ValidationError

from newsmill.articles import Article, Model
from newsmill.events import StoredFile
from newsmill.storage import Storage, places
from newsmill.storage.base import Locked
from newsmill_downloader.layout import Layout

logger = logging.getLogger(__name__)


class Inventory(Model):
    """A path listed here holds the content listed with it, or nothing. Never something else."""

    layout: Layout = Field(default=Layout(), description="Of the newest revision seen.")
    files: list[StoredFile] = Field(default=[])
    files_stamp: int = 0
    merged_into: UUID | None = Field(default=None, description="Who has taken the files over.")

    @classmethod
    async def load(cls, storage: Storage, article_id: UUID) -> Self:
        content = await storage.read(places.inventory(article_id))
        if content is None:
            return cls()
        try:
            return cls.model_validate_json(content)
        except ValidationError:
            logger.warning("damaged inventory", extra={"path": places.inventory(article_id)})
            return cls()

    async def save(self, storage: Storage, article_id: UUID) -> None:
        await storage.write(places.inventory(article_id), self.model_dump_json().encode())

    def including(self, article: Article) -> Self:
        """With the files that an imported article lists, unless a later revision was here."""
        if self.merged_into or article.revision < self.layout.revision:
            return self
        known = {name for file in self.files for name in (file.source_url, file.path)}
        files = {
            item.source_url: StoredFile.model_validate(vars(item))
            for item in article.images + article.videos
            if item.path and item.sha256 and known.isdisjoint((item.source_url, item.path))
        }
        if not files:
            return self
        listed = [*self.files, *files.values()]
        return self.model_copy(update={"layout": Layout.of(article), "files": listed})


async def note_files(storage: Storage, article: Article) -> None:
    """Enter files that an import brought, so that no older event has them removed."""
    if not any(item.path for item in article.images + article.videos):
        return
    while (seen := await Inventory.load(storage, article.id)).including(article) is not seen:
        with suppress(Locked):  # a downloader is at work on it
            async with storage.lock(str(article.id)):
                inventory = await Inventory.load(storage, article.id)
                await inventory.including(article).save(storage, article.id)
            return
