"""A page, parsed once, with what it declares about itself gathered in one pass."""

import re
from collections.abc import Iterable
from urllib.parse import urljoin

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from newsmill import charsets
from newsmill.errors import InvalidUrl
from newsmill.urls import normalise_url
from newsmill_parser.jsonld import JsonLd
from newsmill_parser.text import clean, plain

# `cdn.example.vn/a.mp4`, as players write it; but not the folder of `story.files/a.jpg`.
_BARE_HOST = re.compile(
    r"(?:(?:[a-z0-9-]+\.)+(?:[a-z]{2}|com|net|org|info|gov|edu|news|media|cloud|test|example)"
    r"(?::\d+)?|[a-z0-9.-]+:\d+)/",
    re.IGNORECASE,
)


class Page:
    """The tree without its scripts, styles and the boxes in `drop`, and its declarations."""

    def __init__(
        self, html: bytes, url: str, content_type: str | None = None, drop: Iterable[str] = ()
    ) -> None:
        self.url = normalise_url(url)
        self.tree = LexborHTMLParser(
            charsets.decode(html, content_type), options=LexborDocumentOptions.WO_EVENTS
        )
        self.title = ""
        self.json_ld = JsonLd()
        self._meta: dict[str, list[str]] = {}
        self._base: str | None = None
        self._canonical: str | None = None
        for selector in drop:
            self.remove(selector)
        for node in self.tree.css("script, style, svg, meta, link, title, base"):
            self._gather(node)

    @property
    def canonical(self) -> str | None:
        """The address that the page claims as its own."""
        return self.resolve(self._canonical or self.meta("og:url"))

    def meta(self, *names: str) -> str:
        """The content of the first of these `<meta>` elements that has any."""
        return next((value for name in names for value in self.metas(name)), "")

    def metas(self, name: str) -> list[str]:
        return [text for value in self._meta.get(name, ()) if (text := plain(value))]

    def resolve(self, address: str | None) -> str | None:
        """An address made absolute, or `None` if it is not one that could be fetched.

        It keeps its spelling, since picture servers sign their addresses.
        """
        address = (address or "").strip().partition("#")[0].replace(" ", "%20")
        if not address or address.startswith("data:"):
            return None
        if _BARE_HOST.match(address):
            address = f"https://{address}"
        try:
            address = urljoin(self._base or self.url, address)
            normalise_url(address)
        except (ValueError, InvalidUrl):
            return None
        return address

    def remove(self, selector: str) -> None:
        for node in self.tree.css(selector):
            if node.tag != "html":
                node.decompose(recursive=False)

    def _gather(self, node: LexborNode) -> None:
        match node.tag:
            case "meta":
                attributes = node.attributes
                for key in ("property", "name", "itemprop", "http-equiv"):
                    for name in (attributes.get(key) or "").lower().split():
                        self._meta.setdefault(name, []).append(attributes.get("content") or "")
            case "link":
                if (node.attrs.get("rel") or "").lower() == "canonical":
                    self._canonical = self._canonical or node.attrs.get("href")
            case "base":
                self._base = self._base or self.resolve(node.attrs.get("href"))
            case "title":
                if node.parent and node.parent.tag in ("head", "body"):  # not a drawing's title
                    self.title = self.title or clean(node.text())
            case _:
                if "ld+json" in (node.attrs.get("type") or "").lower():
                    self.json_ld.add(node.text())
                node.decompose(recursive=False)
