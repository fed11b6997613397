"""Finds the body of any page: the element around the most prose, less its furniture."""

from collections.abc import Iterator
from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from newsmill_parser.boilerplate import PLAIN, credit
from newsmill_parser.page import Page
from newsmill_parser.walk import Body, MediaRules, Paragraph, walk

_MIN_PARAGRAPH = 25
_MIN_BODY = 200
_MAX_LINK_SHARE = 0.7
# What an element's prose adds to its own score, its parent's and its grandparent's.
_SHARES = (1, 0.5, 0.25)
# How far above the best element the rest of a body may start, when adverts split it up.
_REACH = 4
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})


@dataclass(slots=True, eq=False)
class _Box:
    """An element with prose somewhere inside it."""

    node: LexborNode
    parent: "_Box | None"
    credit: float  # the least of its own and its ancestors'
    prose: int = 0  # characters in its own paragraphs
    score: float = 0

    def lineage(self, limit: int) -> Iterator["_Box"]:
        box: _Box | None = self
        for _ in range(limit):
            if box:
                yield box
                box = box.parent


def read_body(page: Page, rules: MediaRules, title: str) -> Body:
    page.remove("nav, select")
    boxes = _weigh(page)
    best = max(boxes.values(), key=lambda box: box.score, default=None)
    spared = set()
    if best and best.score >= _MIN_BODY:
        root: LexborNode | None = _widen(best, boxes).node
        # Whatever its name, a box around the best prose is no furniture.
        spared = {box.node.mem_id for box in best.lineage(_REACH)}
    else:
        # With so little prose, as under a clip or in a gallery, markup is the better guide.
        root = _marked_body(page) or (_widen(best, boxes).node if best else page.tree.body)
    if root is None:
        return Body()
    body = walk(root, rules, skip=lambda node: credit(node) < PLAIN and node.mem_id not in spared)
    body.paragraphs = _trim(body.paragraphs, title)
    return body


def _weigh(page: Page) -> dict[int, _Box]:
    boxes: dict[int, _Box] = {}
    for holder, length in _prose(page):
        _add_prose(boxes, holder, length)
    if max((box.score for box in boxes.values()), default=0) < _MIN_BODY:
        for holder, length in _loose_prose(page):
            _add_prose(boxes, holder, length)
    return boxes


def _prose(page: Page) -> Iterator[tuple[LexborNode, int]]:
    """Each paragraph's parent and unlinked length. Text between `<br>`s counts as well."""
    for paragraph in page.tree.tags("p"):
        length = len(paragraph.text(strip=True))
        if length >= _MIN_PARAGRAPH and (holder := paragraph.parent):
            yield holder, length - sum(len(link.text(strip=True)) for link in paragraph.css("a"))
    broken = {holder.mem_id: holder for br in page.tree.tags("br") if (holder := br.parent)}
    for holder in broken.values():
        if holder.tag != "p":
            yield holder, len(holder.text(deep=False, strip=True))


def _loose_prose(page: Page) -> Iterator[tuple[LexborNode, int]]:
    """The same for a page that writes its paragraphs as other elements."""
    for node in page.tree.css("div, span, li, td, section, blockquote, pre, font"):
        if holder := node.parent:
            yield holder, len(node.text(deep=False, strip=True))


def _add_prose(boxes: dict[int, _Box], holder: LexborNode, length: int) -> None:
    if length < _MIN_PARAGRAPH:
        return
    box = _box_of(boxes, holder)
    box.prose += length
    for share, ancestor in zip(_SHARES, box.lineage(len(_SHARES)), strict=False):
        ancestor.score += length * share * box.credit


def _box_of(boxes: dict[int, _Box], node: LexborNode) -> _Box:
    unseen = []
    above: LexborNode | None = node
    while above and above.is_element_node and above.mem_id not in boxes:
        unseen.append(above)
        above = above.parent
    parent = boxes.get(above.mem_id) if above else None
    for each in reversed(unseen):
        inherited = parent.credit if parent else PLAIN
        parent = boxes[each.mem_id] = _Box(each, parent, min(credit(each), inherited))
    return boxes[node.mem_id]


def _widen(best: _Box, boxes: dict[int, _Box]) -> _Box:
    """Climb to take in the other parts of a body: boxes nearby that are dressed like the best."""
    ancestors = []
    for box in best.lineage(_REACH):
        ancestors.append(box)
        if box.node.tag == "article":  # beyond it are other stories
            break
    gains = dict.fromkeys(ancestors, 0)
    dress = _dress(best)
    for box in boxes.values():
        if box.prose and box.credit >= best.credit and (box in gains or _dress(box) == dress):
            shared = next((above for above in box.lineage(_REACH) if above in gains), None)
            if shared and box is not best:
                gains[shared] += box.prose
    return next((box for box in reversed(ancestors) if gains[box] > best.score / 8), best)


def _dress(box: _Box) -> tuple[str | None, list[str]]:
    return box.node.tag, (box.node.attrs.get("class") or "").split()[:1]


def _marked_body(page: Page) -> LexborNode | None:
    for selector in ("[itemprop~=articleBody]:not(meta)", "article", "main"):
        if len(found := page.tree.css(selector)) == 1:
            return found[0]
    return None


def _trim(paragraphs: list[Paragraph], title: str) -> list[Paragraph]:
    """Drop the headline, links to elsewhere, and last headings whose boxes are gone."""
    kept = [
        paragraph
        for paragraph in paragraphs
        if paragraph.text != title and paragraph.link_share <= _MAX_LINK_SHARE
    ]
    while kept and kept[-1].tag in _HEADINGS:
        kept.pop()
    return kept
