"""The address of a picture or a video, wherever the markup hides it, and their numbering."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from selectolax.lexbor import LexborNode

from newsmill.articles import Media
from newsmill.urls import normalise_url
from newsmill_parser.page import Page

_ICON_PIXELS = 50
_FULL_SIZE = ("data-original", "data-full-src", "data-orig-file")
_SRCSETS = ("data-srcset", "data-lazy-srcset", "srcset")
_SOURCES = ("data-src", "data-lazy-src", "data-lazy", "src")
# An address may hold commas, so only white space or a trailing comma ends it.
_CANDIDATE = re.compile(r"([^\s,]\S*)(?:(?<=,)|\s+(\d{1,5}(?:\.\d+)?)[wx][^,]*|)")
_PLACEHOLDER = re.compile(
    r"/(?:blank|spacer|pixel|transparent|placeholder|loading|1x1)\.(?:gif|png|svg)(?:\?|$)"
)


@dataclass(slots=True)
class Asset:
    kind: Literal["image", "video"]
    url: str
    caption: str | None = None


def image_url(page: Page, img: LexborNode, attribute: str | None = None) -> str | None:
    """The largest copy of an `<img>`, with `attribute` tried first. `None` for an icon."""
    attributes = img.attributes
    if attribute and (url := page.resolve(attributes.get(attribute))):
        return url
    urls = filter(None, map(page.resolve, _image_addresses(img, attributes)))
    url = next((url for url in urls if not _PLACEHOLDER.search(url)), None)
    # Until a lazy picture loads, its size may be that of the stand-in.
    is_lazy = any(name in attributes for name in _FULL_SIZE + _SOURCES[:-1])
    return None if _is_icon(attributes) and not is_lazy else url


def video_url(page: Page, video: LexborNode) -> str | None:
    """The first source of a `<video>`: the others are the same clip in other formats."""
    for node in (video, *video.css("source")):
        if url := page.resolve(node.attrs.get("data-src")) or page.resolve(node.attrs.get("src")):
            return url
    return None


def number_assets(assets: Iterable[Asset]) -> tuple[list[Media], list[Media]]:
    """Pictures and videos, numbered in one sequence from 1, each address once."""
    firsts: dict[str, Asset] = {}
    for asset in assets:
        first = firsts.setdefault(normalise_url(asset.url), asset)
        first.caption = first.caption or asset.caption
    numbered: dict[str, list[Media]] = {"image": [], "video": []}
    for sequence, asset in enumerate(firsts.values(), 1):
        media = Media(source_url=asset.url, sequence=sequence, caption=asset.caption or None)
        numbered[asset.kind].append(media)
    return numbered["image"], numbered["video"]


def _image_addresses(img: LexborNode, attributes: dict[str, str | None]) -> Iterator[str | None]:
    yield from map(attributes.get, _FULL_SIZE)
    yield from (_largest(attributes.get(name)) for name in _SRCSETS)
    yield from map(attributes.get, _SOURCES)
    if (picture := img.parent) and picture.tag == "picture":
        for source in picture.css("source"):
            yield from (_largest(source.attrs.get(name)) for name in _SRCSETS)


def _largest(srcset: str | None) -> str | None:
    sizes = {url.rstrip(","): float(size or 1) for url, size in _CANDIDATE.findall(srcset or "")}
    return max(sizes, key=sizes.__getitem__, default=None)


def _is_icon(attributes: dict[str, str | None]) -> bool:
    sides = ((attributes.get(side) or "").removesuffix("px") for side in ("width", "height"))
    pixels = [float(side) for side in sides if side.isdecimal()]
    return bool(pixels) and max(pixels) <= _ICON_PIXELS
