"""Text as search sees it: distinct words, without case or accents.

The folding is ours, so that both databases find the same articles. A word is only letters, digits
and marks, so it means nothing in a query language.
"""

import hashlib
import re
import unicodedata
from collections.abc import Mapping
from itertools import chain

from newsmill.articles import Article

FACETS = ("site", "source", "language", "payload_status")
FIELDS = (*FACETS, "title", "description", "summary", "authors", "tags", "model_tags", "content")

MAX_BYTES = 2**18  # of an article's words; PostgreSQL refuses a tsvector above 1 MB
MAX_WORD = 40  # characters
MAX_QUERY_WORDS = 32

_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f\ufe00-\ufe0f\u00ad]")
_NOT_ALNUM = re.compile(r"[\W_]")
_STROKED = str.maketrans({"đ": "d", "ð": "d", "ø": "o", "ł": "l", "ı": "i", "æ": "ae", "œ": "oe"})
_UNSPACED = re.compile("([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]+)")


def of_article(article: Article) -> str:
    """With spaces between them. What the limit cuts off is the end of the body."""
    head = (article.title, article.description, article.summary)
    parts = (*head, *article.authors, *article.tags, *article.model_tags, article.content)
    text = " ".join(filter(None, parts))[: 4 * MAX_BYTES]
    facets = _facet_words({name: getattr(article, name) for name in FACETS})
    words = " ".join([*facets, *_words(text)]).encode()
    return (words if len(words) <= MAX_BYTES else words[:MAX_BYTES].rpartition(b" ")[0]).decode()


def of_query(query: str, facets: Mapping[str, str | None]) -> list[str]:
    """The words that an article must all have."""
    return [*_facet_words(facets), *_words(query)[:MAX_QUERY_WORDS]]


def _facet_words(facets: Mapping[str, str | None]) -> list[str]:
    """As words, so that one index serves every mix of filters, however long their values."""
    pairs = (f"{name}={value}".encode(errors="replace") for name, value in facets.items() if value)
    return [hashlib.blake2s(pair, digest_size=8).hexdigest() for pair in pairs]


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(map(_folded.__getitem__, text.split()))))


class _Folded(dict[str, tuple[str, ...]]):
    """Most of an article's words were in an earlier one, and a plain lookup is cheapest."""

    def __missing__(self, chunk: str) -> tuple[str, ...]:
        found = _fold(chunk)
        if len(self) >= 2**16:
            self.clear()
        if len(chunk) <= MAX_WORD:
            self[chunk] = found
        return found


_folded = _Folded()


def _fold(chunk: str) -> tuple[str, ...]:
    if chunk.isascii() and chunk.isalnum():
        return (chunk[:MAX_WORD].lower(),)
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", chunk).casefold()).translate(_STROKED)
    spaced = _UNSPACED.sub(_pairs, _NOT_ALNUM.sub(_mark_or_space, bare))
    return tuple([word[:MAX_WORD] for word in spaced.split()])


def _mark_or_space(match: re.Match[str]) -> str:
    """In many scripts a vowel is a mark."""
    return match[0] if unicodedata.category(match[0]).startswith("M") else " "


def _pairs(match: re.Match[str]) -> str:
    """A script without spaces is searched by its pairs of characters."""
    run = match[0]
    return f" {' '.join(run[i : i + 2] for i in range(max(1, len(run) - 1)))} "
