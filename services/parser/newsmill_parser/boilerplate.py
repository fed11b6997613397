"""Tells the furniture of a page from its article, by names that many sites share."""

import re
from functools import lru_cache

from selectolax.lexbor import LexborNode

_TAGS = frozenset({"aside", "dialog", "footer", "menu", "nav"})
_ROLES = frozenset({"alertdialog", "complementary", "contentinfo", "dialog", "navigation"})

# Boxes that may hold more prose than the article does.
_RIVALS = re.compile(r"\b(?:comments?|commentlist|disqus|replies|cookies?|consent|gdpr)\b")
_FURNITURE = re.compile(
    r"\b(?:ads?|advert\w*|sponsor\w*|promo\w*|banner|outbrain|taboola"
    r"|related\w*|recommend\w*|recirc\w*|teasers?|trending|popular|(?:read|see) (?:more|also|next)"
    r"|share\w*|sharing|social|follow|print|toolbar|tools|rating"
    r"|newsletter\w*|subscri(?:be|ption)|sign ?up|cta|donat\w+|modal|popup"
    r"|nav|navigation|menu|breadcrumbs?|pagination|pager|sidebar|footer|toc"
    r"|byline|authors?|bio|avatar|meta|date|timestamp|tags|copyright|disclaimer"
    r"|sr only|screen reader\w*|visually ?hidden)\b"
)
# `has-sidebar` and `tag-cookies` describe the page or its subject, not the box.
_DESCRIPTIVE = re.compile(r"(?:^|\s)(?:tag|category|topic)-\S+|\b(?:has|with|no|is)[-_]\S+")
_WORD_BREAK = re.compile(r"[-_]+|(?<=[a-z])(?=[A-Z])")
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")

PLAIN, FURNITURE, RIVAL = 1.0, 0.4, 0.05


def credit(node: LexborNode) -> float:
    """How much the prose in an element counts: `PLAIN`, `FURNITURE` or `RIVAL`."""
    tag = node.tag
    if tag in ("html", "body"):
        return PLAIN
    attributes = node.attributes
    named = _name_credit(attributes.get("class"), attributes.get("id")) if attributes else PLAIN
    if (
        tag in _TAGS
        or attributes.get("role") in _ROLES
        or "hidden" in attributes
        or ("style" in attributes and _HIDDEN.search(attributes["style"] or ""))
    ):
        return min(named, FURNITURE)
    return named


def _name_credit(classes: str | None, element_id: str | None) -> float:
    names = f"{classes or ''} {element_id or ''}"
    return _classify(names[:300])  # cut, so that the cache stays small


@lru_cache(maxsize=8192)
def _classify(names: str) -> float:
    words = _WORD_BREAK.sub(" ", _DESCRIPTIVE.sub(" ", names)).lower()
    if _RIVALS.search(words):
        return RIVAL
    return FURNITURE if _FURNITURE.search(words) else PLAIN
