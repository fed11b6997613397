"""The generic reading of everything but the body: JSON-LD, Open Graph, `<meta>`, then markup."""

import re
from collections.abc import Iterator
from datetime import datetime, tzinfo
from typing import TypedDict

from newsmill.dates import parse_date
from newsmill_parser.authors import read_authors
from newsmill_parser.jsonld import Thing
from newsmill_parser.page import Page
from newsmill_parser.text import distinct, text_of, words_of

_MAX_HEADINGS = 20
_DATE_NAMES = (
    "article:published_time", "datepublished", "og:article:published_time", "pubdate",
    "publishdate", "publish-date", "publish_date", "parsely-pub-date", "sailthru.date",
    "dcterms.issued", "dc.date.issued", "dcterms.created", "dc.date", "date",
)  # fmt: skip
_TITLE_BREAK = re.compile(r" [|\u2013\u2014·»:-]{1,2} |｜")
_LANGUAGE = re.compile(r"([a-z]{2,3})(?:[-_,;]|$)")


class Fields(TypedDict, total=False):
    """The fields of an article that stand outside its body."""

    title: str
    description: str | None
    authors: list[str]
    publish_date: datetime | None
    language: str | None
    category_id: str | None
    category_name: str | None
    tags: list[str]
    thumbnail: str | None


def read_fields(page: Page, zone: tzinfo) -> Fields:
    """`zone` is for dates that name none."""
    data = page.json_ld
    subject = data.subject()
    description = page.meta("og:description", "description", "twitter:description")
    section = page.meta("article:section") or data.text(subject.get("articleSection"))
    thumbnail = page.meta("og:image", "og:image:url", "twitter:image")
    return Fields(
        title=_title(page, subject),
        description=description or data.text(subject.get("description")) or None,
        authors=read_authors(page, subject),
        publish_date=next(filter(None, (parse_date(d, zone) for d in _dates(page, subject))), None),
        language=_language(page, subject),
        category_name=section or None,
        tags=_tags(page, subject),
        thumbnail=page.resolve(thumbnail or data.text(subject.get("image"), "url")),
    )


def language_code(tag: str) -> str | None:
    """`vi` from `vi-VN` or `vi_VN`."""
    found = _LANGUAGE.match(tag.strip().lower())
    return found[1] if found else None


def _title(page: Page, subject: Thing) -> str:
    """The heading that readers see, known from a logo by its likeness to a declared title."""
    headline = page.json_ld.text(subject.get("headline"))
    titles = (page.meta("og:title", "twitter:title"), headline, page.title)
    site_name = page.meta("og:site_name")
    declared = [_without_site(title, site_name) for title in titles if title]
    headings = [text_of(node) for node in page.tree.tags("h1")[:_MAX_HEADINGS]]
    headings = [text for text in headings if text and text != site_name]
    best = max(headings, key=lambda text: _likeness(text, declared), default="")
    if not declared or _likeness(best, declared) >= 0.4:
        return best or next(iter(declared), "")
    # Where only the window has a title, it is often the site's on every page.
    if len(headings) == 1 and not any(titles[:2]) and len(best) > len(declared[0]):
        return best
    return declared[0]


def _likeness(heading: str, titles: list[str]) -> float:
    words = set(words_of(heading))
    others = (set(words_of(title)) for title in titles)
    return max((len(words & other) / (len(words | other) or 1) for other in others), default=0)


def _without_site(title: str, site_name: str) -> str:
    breaks = list(_TITLE_BREAK.finditer(title))
    if not breaks:
        return title
    last = breaks[-1]
    head, tail = title[: last.start()], title[last.end() :]
    is_site = tail.casefold() == site_name.casefold() or ("|" in last[0] and len(tail) < len(head))
    return head.strip() if is_site else title


def _dates(page: Page, subject: Thing) -> Iterator[str]:
    yield from page.json_ld.texts(subject.get("datePublished"))
    for name in _DATE_NAMES:
        yield from page.metas(name)
    yield from page.json_ld.texts(subject.get("dateCreated") or subject.get("uploadDate"))
    for selector in ("[itemprop~=datePublished]", "article time[datetime]", "time[datetime]"):
        if node := page.tree.css_first(selector):
            yield node.attrs.get("datetime") or node.attrs.get("content") or node.text()


def _language(page: Page, subject: Thing) -> str | None:
    root = page.tree.root
    tags = (
        (root.attrs.get("lang") if root else None) or "",
        page.meta("content-language", "og:locale"),
        page.json_ld.text(subject.get("inLanguage")),
    )
    return next(filter(None, map(language_code, tags)), None)


def _tags(page: Page, subject: Thing) -> list[str]:
    lists = (
        page.metas("article:tag")
        or page.json_ld.texts(subject.get("keywords"))
        or [page.meta("news_keywords", "keywords")]
    )
    return distinct(tag.strip() for tags in lists for tag in tags.split(","))
