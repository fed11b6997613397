"""What a page's capture takes over from the imported row that it replaces.

The legacy crawler schema does not say where a file came from. So files are matched to a page's
pictures by their order, and only where there are as many of the one as of the other.
"""

from collections.abc import Sequence

from newsmill.articles import Article, Media
from newsmill_persister.enrichment import page_extra

LEGACY = "legacy"  # the key in `extra` for what a row held that has no field of ours

FILE = ("path", "sha256", "bytes")


def inherit(capture: Article, accounts: Sequence[Article]) -> Article:
    """The capture, with the files of the first account that has some without an address."""
    images = _placed(capture.images, [account.images for account in accounts])
    videos = _placed(capture.videos, [account.videos for account in accounts])
    if images is not capture.images or videos is not capture.videos:
        taken, last = {i.sequence for i in images}, max(i.sequence for i in images + videos)
        videos = [
            video.model_copy(update={"sequence": last + n}) if video.sequence in taken else video
            for n, video in enumerate(videos, 1)
        ]
        videos.sort(key=lambda video: video.sequence)
        capture = capture.model_copy(update={"images": images, "videos": videos})
    return _with_legacy(capture, accounts)


def _placed(found: list[Media], others: Sequence[list[Media]]) -> list[Media]:
    old = next((items for items in others if items and not items[0].has_address), None)
    if not old or (found and not found[0].has_address):
        return found
    urls = dict.fromkeys(item.source_url for item in found)
    if len(urls) != len(old):
        # Better the stored files as they are than one under another's caption, or none.
        stored = any(item.path for item in old) and not any(item.path for item in found)
        return old if stored else found
    files = {url: file for url, file in zip(urls, old, strict=True) if file.path}
    return [
        item.model_copy(update={name: getattr(files[item.source_url], name) for name in FILE})
        if item.source_url in files and not item.path
        else item
        for item in found
    ]


def _with_legacy(capture: Article, accounts: Sequence[Article]) -> Article:
    kept = next(
        filter(None, ((page_extra(a) or {}).get(LEGACY) for a in (capture, *accounts))), None
    )
    if not kept:
        return capture
    extra = (page_extra(capture) or {}) | {LEGACY: kept}
    if capture.enrichment and capture.enrichment.normalised:
        made = capture.enrichment.model_copy(update={"page_extra": extra})
        return capture.model_copy(update={"enrichment": made})
    return capture.model_copy(update={"extra": extra})
