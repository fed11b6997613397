"""What a page declares of its version, and of a paywall."""

from datetime import UTC

from newsmill.articles import Hints
from newsmill.dates import parse_date
from newsmill_parser.fields.canonical import doubted
from newsmill_parser.markup.page import Page

_PAYWALL = "[class*=paywall], [id*=paywall]"


def read_hints(page: Page, html: bytes, url: str) -> Hints:
    """`url` is the article's. Read them before the body, which cuts the tree down."""
    subject = page.json_ld.subject()
    modified = page.meta("article:modified_time", "og:updated_time")
    modified = modified or page.json_ld.text(subject.get("dateModified"))
    is_closed = str(subject.get("isAccessibleForFree")).lower() == "false"
    return Hints(
        canonical=doubted(page.url, page.canonical, url),
        modified=parse_date(modified, UTC) if modified else None,
        walled=is_closed or (b"paywall" in html and page.tree.css_first(_PAYWALL) is not None),
    )
