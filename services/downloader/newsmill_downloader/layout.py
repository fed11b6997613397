"""Which files an article should have, and under which names."""

import re
from collections import Counter
from typing import Literal, Self
from uuid import UUID

from pydantic import Field

from newsmill.articles import Article, Media, Model
from newsmill.errors import Permanent
from newsmill.storage import places

Kind = Literal["image", "video"]

_NO_SCHEME = re.compile(r"//|[\w-]+(?:\.[\w-]+)+(?::[0-9]+)?/")


class Slot(Model):
    """The place of one file. Its extension is not known until its content is."""

    source_url: str
    kind: Kind
    sequence: int
    stream_url: str | None = None

    @property
    def address(self) -> str:
        """Where to download it. The file is known by `source_url` all the same."""
        url = (self.stream_url or self.source_url).strip()
        return f"https://{url.removeprefix('//')}" if _NO_SCHEME.match(url) else url

    @property
    def name(self) -> str:
        return f"{self.kind}s/{self.sequence:03}"

    def path(self, article_id: UUID, suffix: str) -> str:
        return f"{places.media_folder(article_id)}/{self.name}{suffix}"


class Layout(Model):
    """What one revision of an article asks for. The default is a new one with no media."""

    revision: int = 1
    slots: list[Slot] = Field(default=[])
    merged_ids: list[UUID] = Field(default=[])

    @classmethod
    def of(cls, article: Article) -> Self:
        kinds: dict[Kind, list[Media]] = {"image": article.images, "video": article.videos}
        listed = [
            Slot(
                source_url=media.source_url,
                kind=kind,
                sequence=media.sequence,
                stream_url=media.stream_url,
            )
            for kind, medias in kinds.items()
            for media in medias
            if media.source_url.lstrip()[:5].lower() != "data:"
        ]
        firsts: dict[str, Slot] = {}
        for slot in sorted(listed, key=lambda slot: slot.sequence):
            firsts.setdefault(slot.source_url, slot)
        for name, count in Counter(slot.name for slot in firsts.values()).items():
            if count > 1:
                raise Permanent("malformed", f"{count} files of the article would be {name}")
        merged_ids = sorted({*article.merged_ids} - {article.id})
        return cls(revision=article.revision, slots=[*firsts.values()], merged_ids=merged_ids)
