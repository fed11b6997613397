"""The generic reading of a byline: people's names, without the site's own."""

import re
from collections.abc import Iterator

from newsmill.urls import site_of
from newsmill_parser.jsonld import Thing
from newsmill_parser.page import Page
from newsmill_parser.text import distinct, text_of

_MAX_NAME_LENGTH = 60
_META_NAMES = ("author", "article:author", "parsely-author", "dc.creator", "sailthru.author", "byl")
_BYLINES = ("[itemprop~=author] [itemprop~=name]", "a[rel~=author]", ".byline, .author")
_BY = re.compile(r"^(?:written by|by|von|par|por|door|theo):? ", re.IGNORECASE)
_BETWEEN_NAMES = re.compile(r"[;|]|,(?! ?[JS]r\b)| (?:and|und|et|và|&) ")
_NOT_A_NAME = re.compile(r"://|@|^www\.|^/|^[\d\W]+$|\d{4}")


def read_authors(page: Page, subject: Thing) -> list[str]:
    publisher = page.json_ld.text(subject.get("publisher"))
    own_names = {name.casefold() for name in (page.meta("og:site_name"), publisher)}
    own_names.add(site_of(page.url))
    for bylines in _bylines(page, subject):
        names = distinct(
            name
            for byline in bylines
            if byline.casefold() not in own_names
            for name in _names(byline)
            if name.casefold() not in own_names
        )
        if names:
            return names
    return []


def _bylines(page: Page, subject: Thing) -> Iterator[list[str]]:
    """Each place that may name the authors, the most reliable first."""
    yield page.json_ld.texts(subject.get("author"))
    for name in _META_NAMES:
        yield page.metas(name)
    for selector in _BYLINES:
        # Only the first: later ones sign teasers and comments.
        if node := page.tree.css_first(selector):
            yield [text_of(node)]


def _names(byline: str) -> list[str]:
    names = (name.strip() for name in _BETWEEN_NAMES.split(_BY.sub("", byline)))
    return [n for n in names if len(n) <= _MAX_NAME_LENGTH and not _NOT_A_NAME.search(n)]
