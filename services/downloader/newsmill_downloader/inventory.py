"""The downloader's memory of an article, kept in storage so that it needs no database."""

import logging
from typing import Self
from uuid import UUID

from pydantic import Field, ValidationError

from newsmill.articles import Model
from newsmill.events import StoredFile
from newsmill.storage import Storage, places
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
