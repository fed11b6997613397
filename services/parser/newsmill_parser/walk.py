"""One walk of a body, which gives its paragraphs and its media in page order."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from newsmill.profiles import ImageRule, Profile
from newsmill_parser.media import Asset, image_url, video_url
from newsmill_parser.page import Page
from newsmill_parser.text import clean, text_of

_BLOCKS = frozenset({
    "address", "article", "aside", "blockquote", "br", "caption", "center", "dd", "details", "div",
    "dl", "dt", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr",
    "li", "main", "nav", "ol", "p", "pre", "section", "summary", "table", "tr", "ul",
})  # fmt: skip
_NEVER_TEXT = frozenset({
    "audio", "canvas", "embed", "iframe", "label", "noembed", "noframes", "object", "rp", "rt",
    "select", "template", "textarea", "title", "-comment",
})  # fmt: skip
_IMAGES = ("img", "amp-img")
_ANY_MEDIA = "img, amp-img, video, amp-video"
_CAPTION = re.compile(r"caption|credit(?!-?card)", re.IGNORECASE)


class Paragraph(NamedTuple):
    text: str
    tag: str
    link_share: float


@dataclass(slots=True)
class Body:
    paragraphs: list[Paragraph] = field(default_factory=list)
    assets: list[Asset] = field(default_factory=list)


class MediaRules:
    """A profile's picture and video rules, bound to one page."""

    def __init__(self, page: Page, profile: Profile | None) -> None:
        self.page = page
        self.images = profile.images if profile else ImageRule()
        videos = reversed(profile.videos) if profile else ()  # so that the first rule wins
        self.players = {node.mem_id: rule for rule in videos for node in page.tree.css(rule.css)}
        captions = page.tree.css(self.images.caption) if self.images.caption else ()
        self.captions = {node.mem_id for node in captions}


class _Context(NamedTuple):
    """What an element's ancestors mean for it."""

    block: str = "div"
    in_link: bool = False
    muted: bool = False  # media count here, but text does not
    caption: str | None = None


def walk(
    root: LexborNode, rules: MediaRules, skip: Callable[[LexborNode], bool] | None = None
) -> Body:
    """Read `root`, leaving out the elements inside it for which `skip` is true."""
    return _Walk(rules).read(root, skip)


class _Walk:
    def __init__(self, rules: MediaRules) -> None:
        self._rules = rules
        self._body = Body()
        self._pieces: list[str] = []
        self._linked = 0
        self._uncaptioned: Asset | None = None

    def read(self, root: LexborNode, skip: Callable[[LexborNode], bool] | None) -> Body:
        # A stack and not recursion, since pages nest deeper than Python may. None ends a block.
        stack: list[tuple[LexborNode | None, _Context]] = [(None, _Context()), (root, _Context())]
        while stack:
            node, context = stack.pop()
            if node is None:
                self._end_paragraph(context.block)
                continue
            tag = node.tag or ""
            if tag == "-text":
                self._add_text(node.text_content or "", context)
                continue
            if tag in _NEVER_TEXT:
                continue
            if tag in _BLOCKS:
                self._end_paragraph(context.block)
                context = _Context(tag, *context[1:])
                stack.append((None, context))
            if self._take_player(node, context) or (skip and node is not root and skip(node)):
                continue
            if inner := self._enter(node, tag, context, node is root):
                children = [(child, inner) for child in node.iter(include_text=True)]
                stack.extend(reversed(children))
        return self._body

    def _enter(
        self, node: LexborNode, tag: str, context: _Context, is_root: bool
    ) -> _Context | None:
        """Take what the element itself gives. Returns its children's context, or None to pass."""
        if tag in _IMAGES:
            if url := image_url(self._rules.page, node, self._rules.images.attribute):
                self._add_asset(Asset("image", url, context.caption))
            return None
        if tag in ("video", "amp-video"):
            if url := video_url(self._rules.page, node):
                self._add_asset(Asset("video", url, context.caption))
            return None
        if tag == "figure":
            return self._enter_figure(node, context)
        if tag == "noscript" and self._stands_in_for_neighbour(node):
            return None
        if tag in ("noscript", "button"):
            return context._replace(muted=True)
        if not is_root and self._is_caption(node, tag):
            if node.css_first(_ANY_MEDIA):  # a box around both the picture and its caption
                return context._replace(muted=True)
            if self._uncaptioned:
                self._uncaptioned.caption, self._uncaptioned = text_of(node), None
            return None
        if tag in ("td", "th"):
            self._pieces.append(" ")
        return context._replace(in_link=True) if tag == "a" else context

    def _enter_figure(self, figure: LexborNode, context: _Context) -> _Context:
        self._uncaptioned = None
        caption = figure.css_first(self._rules.images.caption or "figcaption")
        holds_text = figure.css_first("table, blockquote, pre") and not figure.css_first(_ANY_MEDIA)
        return context._replace(
            muted=context.muted or not holds_text, caption=text_of(caption) if caption else None
        )

    def _is_caption(self, node: LexborNode, tag: str) -> bool:
        return (
            tag == "figcaption"
            or node.mem_id in self._rules.captions
            or bool(_CAPTION.search(node.attrs.get("class") or ""))
        )

    def _take_player(self, node: LexborNode, context: _Context) -> bool:
        rule = self._rules.players.get(node.mem_id)
        url = self._rules.page.resolve(node.attrs.get(rule.attribute)) if rule else None
        if not rule or not url:
            return False
        caption = node.css_first(rule.caption) if rule.caption else None
        self._add_asset(Asset("video", url, text_of(caption) if caption else context.caption))
        return True

    def _stands_in_for_neighbour(self, noscript: LexborNode) -> bool:
        """Whether it repeats the lazy picture beside it, perhaps at another size."""
        for side in ("prev", "next"):
            node: LexborNode | None = getattr(noscript, side)
            if node and node.is_text_node:
                node = getattr(node, side)
            if node and node.tag == "img" and image_url(self._rules.page, node):
                return True
        return False

    def _add_asset(self, asset: Asset) -> None:
        self._body.assets.append(asset)
        self._uncaptioned = None if asset.caption else asset

    def _add_text(self, text: str, context: _Context) -> None:
        if not context.muted:
            self._pieces.append(text)
            if context.in_link:
                self._linked += len(text.strip())

    def _end_paragraph(self, tag: str) -> None:
        if not self._pieces:
            return
        if text := clean("".join(self._pieces)):
            self._body.paragraphs.append(Paragraph(text, tag, self._linked / len(text)))
            self._uncaptioned = None
        self._pieces.clear()
        self._linked = 0
