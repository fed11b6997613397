"""What an event does to an article. Nothing here touches the database or the clock."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import JsonValue
from pydantic_core import from_json, to_json

from newsmill.articles import Article, Crawl, Extracted, Media
from newsmill.db.limits import storable
from newsmill.events import AssetsDone, PageEvent, Parsed, Resolved, StoredFile
from newsmill.urls import normalise_url
from newsmill_persister.enrichment import carry_over
from newsmill_persister.inheritance import FILE, inherit

Cause = Literal["update", "replay", "import"]

# What one capture of a page decides.
_CAPTURE = (*Extracted.model_fields, "payload_status", "captured_at", "replay", "crawl")
# What may change without a new revision.
_BOOKKEEPING = {"captured_at", "replay", "crawl", "files_stamp", "aliases", "enrichment"}


def urls_of(event: Parsed) -> set[str]:
    """Every address that this event shows to lead to its article."""
    return {normalise_url(url) for url in {event.job.url, event.final_url, event.article.url}}


def cause_of(event: PageEvent) -> Cause:
    return "replay" if event.version.replay or event.version.rerun else "update"


def draft(event: Resolved, urls: Iterable[str], article_id: UUID, now: datetime) -> Article:
    """The article as it would be if this event were all that is known of it."""
    job, version = event.job, event.version
    article = Article(
        **vars(event.article) | {"url": normalise_url(event.article.url)},
        id=article_id,
        revision=1,
        cause="replay" if cause_of(event) == "replay" else "new",  # an old page is no breaking news
        source=job.source,
        payload_status=event.payload and ("ok" if event.payload.status == "ok" else "weak"),
        captured_at=version.fetched_at,
        replay=version.replay,
        created_at=now,
        updated_at=now,
        aliases=list(urls),
        crawl=Crawl(
            status_code=event.status_code, sitemap_url=job.sitemap_url, lastmod=job.lastmod
        ),
    )
    return storable(article)


def take(
    known: Iterable[Article],
    event: Resolved,
    urls: Iterable[str],
    new_id: Callable[[], UUID],
    now: datetime,
) -> Article:
    """The one article that an event leaves, given those that its URLs lead to."""
    if not (accounts := oldest_first(known)):
        return draft(event, urls, new_id(), now)
    merged = merge([*accounts, draft(event, urls, accounts[0].id, now)])
    return revise(accounts[0], merged, cause_of(event), now)


def oldest_first(articles: Iterable[Article]) -> list[Article]:
    # Not by id alone: above 1,000 ids a second, `uuid7` runs ahead of the clock.
    return sorted(articles, key=lambda article: (article.created_at, article.id))


def merge(accounts: Sequence[Article]) -> Article:
    """One article from several accounts of it: the first one's identity, the best capture."""
    first = accounts[0]
    best = inherit(max(reversed(accounts), key=_worth), accounts)  # of equals, the last
    changes = {name: getattr(best, name) for name in _CAPTURE}
    article = first.model_copy(update=changes | {"source": best.source or first.source})
    article = carry_over(article, best, accounts)
    files = [item for account in (*accounts, best) for item in _stored_media(account)]
    return with_names_of(_with_streams(_with_files(article, files), accounts), accounts)


def with_names_of(article: Article, others: Iterable[Article]) -> Article:
    """The article, also answering to every URL and id of the others."""
    urls, ids = set(article.aliases), set(article.merged_ids)
    for other in others:
        urls.update(other.aliases)
        ids.update([other.id, *other.merged_ids])
    names = {"aliases": sorted(urls), "merged_ids": sorted(ids - {article.id})}
    return article.model_copy(update=names)


def attach(article: Article, report: AssetsDone) -> Article:
    """The article with the files that the downloader reports, unless a later report is in."""
    if report.files is None or report.files_stamp < article.files_stamp:
        return article
    if report.article_id != article.id:
        # It was made before a merge and knows one folder of two, so it can only fill gaps.
        return storable(_with_files(article, [*_stored_media(article), *report.files]))
    stamped = article.model_copy(update={"files_stamp": report.files_stamp})
    return storable(_with_files(stamped, report.files))


def revise(before: Article, after: Article, cause: Cause, now: datetime) -> Article:
    """`after` as the next revision, if a reader can tell it from `before`."""
    if after is before or _as_read(after) == _as_read(before):
        return after
    changes = {"revision": before.revision + 1, "cause": cause}
    return after.model_copy(update=changes | {"updated_at": max(now, before.updated_at)})


def differences(before: Article, after: Article) -> dict[str, tuple[JsonValue, JsonValue]]:
    """Each field for which `revise` would raise the revision, with both of its values."""
    old, new = from_json(_as_read(before)), from_json(_as_read(after))
    names = (name for name in old if name not in ("revision", "cause", "updated_at"))
    return {n: (old[n], new[n]) for n in names if to_json(old[n]) != to_json(new[n])}


def _worth(article: Article) -> tuple[bool, bool, datetime, int]:
    """The later capture is the better, but an empty shell never beats one with something in it.

    A shell leaves the stored version alone, so a replay can still repair the page that was good.
    """
    has_text = bool(article.content.strip())
    has_anything = has_text or bool(article.images or article.videos)
    return has_text, has_anything, article.captured_at, article.replay


def _as_read(article: Article) -> bytes:
    # A stream's address is often signed anew for each visit. Only having one is a change.
    if any(video.stream_url for video in article.videos):
        videos = [v.model_copy(update={"stream_url": v.stream_url and "…"}) for v in article.videos]
        article = article.model_copy(update={"videos": videos})
    # As JSON, because Python calls two dates equal that differ in their offset.
    return article.__pydantic_serializer__.to_json(article, exclude=_BOOKKEEPING)


def _stored_media(article: Article) -> list[Media]:
    return [item for item in article.images + article.videos if item.path]


def _with_streams(article: Article, accounts: Sequence[Article]) -> Article:
    """A video without a stream keeps the one found earlier: a replayed parse looks for none."""
    known = {v.source_url: v.stream_url for a in accounts for v in a.videos if v.stream_url}
    if not known:
        return article
    videos = [
        video.model_copy(update={"stream_url": video.stream_url or known.get(video.source_url)})
        for video in article.videos
    ]
    return article.model_copy(update={"videos": videos})


def _with_files(article: Article, files: Sequence[Media | StoredFile]) -> Article:
    """Give each picture and video the first of `files` that came from its URL, or none."""
    by_url = {file.source_url: file for file in reversed(files)}

    def placed(item: Media) -> Media:
        file = by_url.get(item.source_url)
        if not (file or item.path):
            return item
        return item.model_copy(update={name: getattr(file, name, None) for name in FILE})

    media = {"images": [*map(placed, article.images)], "videos": [*map(placed, article.videos)]}
    return article.model_copy(update=media)
