"""Chooses an article's own pictures and videos from those that stand in and around it."""

import re
from collections.abc import Iterator

from newsmill_parser.media import Asset
from newsmill_parser.page import Page

_PICTURE_FILE = re.compile(
    r"\.(?:jpe?g|png|gif|webp|avif)\b|attachment|^javascript:", re.IGNORECASE
)
_VIDEO_FILE = re.compile(r"[^?]*\.(?:mp4|m4v|webm|mov|ogv|m3u8)(?:\?|$)", re.IGNORECASE)
_DECORATION = re.compile(
    r"(?<![a-z])(?:logos?|icons?|(?:gr)?avatars?|emoji|smilies|sprites?|badges?|buttons?|themes)"
    r"(?![a-z])(?![-_][a-z]+[-_][a-z]+[-_])"
)
_SITE_WIDE = re.compile(r"default|fallback|placeholder|share|social", re.IGNORECASE)
# The parts of an address in which copies of one picture differ.
_RENDITION = re.compile(
    r"[-_/]\d{2,4}x\d{1,4}(?![a-z0-9])|[-_/,][wh]_?\d{2,4}(?![a-z0-9])|-scaled|@\dx"
    r"|\.(?:jpe?g|png|gif|webp|avif)\b(?:\?.*)?"
)


def own_media(page: Page, assets: list[Asset]) -> list[Asset]:
    """Without teasers, adverts, icons and other sizes of one picture; with what is declared."""
    firsts: dict[str, Asset] = {}
    for asset in assets:
        if asset.kind == "video" or _is_own_picture(page, asset):
            first = firsts.setdefault(_RENDITION.sub("", asset.url), asset)
            first.caption = first.caption or asset.caption
    found = list(firsts.values())
    kinds = {asset.kind for asset in found}
    if "video" not in kinds:
        found[:0] = _declared_videos(page)
    if "image" not in kinds and (picture := _declared_picture(page)):
        found.insert(0, picture)
    return found


def _is_own_picture(page: Page, picture: Asset) -> bool:
    if picture.url.partition("?")[0].endswith(".svg"):
        return False
    link = picture.link
    if link and not _PICTURE_FILE.search(link):
        # A link to another page makes it a teaser or an advert. A gallery lies below the article.
        address = page.resolve(link) or page.url
        if not address.startswith(page.url.partition("?")[0]) and not picture.caption:
            return False
    return bool(picture.caption) or not _DECORATION.search(picture.url.lower())


def _declared_picture(page: Page) -> Asset | None:
    """The one in the structured data, for a page whose scripts put the lead picture in place."""
    url = page.resolve(page.json_ld.text(page.json_ld.subject().get("image"), "url"))
    if not url or _DECORATION.search(url.lower()) or _SITE_WIDE.search(url.rpartition("/")[2]):
        return None
    return Asset("image", url)


def _declared_videos(page: Page) -> Iterator[Asset]:
    """Files and playlists. The address of a player's page is neither."""
    data = page.json_ld
    subject = data.subject()
    loose = data.things("VideoObject")  # several that belong to nothing are a list of other clips
    alone = loose if len(loose) == 1 else None
    for video in (subject.get("video"), subject.get("associatedMedia"), alone):
        for url in map(page.resolve, data.texts(video, "contentUrl")):
            if url and _VIDEO_FILE.match(url):
                yield Asset("video", url)
