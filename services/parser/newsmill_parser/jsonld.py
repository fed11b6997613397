"""A tolerant reader of schema.org JSON-LD, in which any value may have any shape."""

import json
from collections import deque

from newsmill_parser.text import plain

Thing = dict[str, object]

_ARTICLE_TYPES = ("Article", "Posting", "Report", "Review", "Recipe")
_PAGE_TYPES = ("WebPage", "VideoObject")


class JsonLd:
    """The things that a page's JSON-LD blocks describe."""

    def __init__(self) -> None:
        self._things: list[Thing] = []
        self._by_id: dict[str, Thing] = {}

    def add(self, block: str) -> None:
        """Take in one block. A broken one is passed over."""
        start = min((at for at in (block.find("{"), block.find("[")) if at >= 0), default=0)
        if block.startswith("[CDATA[", start):
            start = max(block.find("{"), 0)
        try:
            waiting = deque([json.JSONDecoder(strict=False).raw_decode(block, start)[0]])
        except (ValueError, RecursionError):
            return
        while waiting:
            item = waiting.popleft()
            if isinstance(item, list):
                waiting.extend(item)
            elif isinstance(item, dict):
                self._things.append(item)
                if isinstance(item.get("@id"), str):
                    self._by_id.setdefault(item["@id"], item)
                waiting.extend((item.get("@graph"), item.get("mainEntity")))

    def subject(self) -> Thing:
        """The article, else the page that holds it, else nothing."""
        for types in (_ARTICLE_TYPES, _PAGE_TYPES):
            for thing in self._things:
                if any(name.endswith(types) for name in self.texts(thing.get("@type"))):
                    return thing
        return {}

    def texts(self, value: object, key: str = "name") -> list[str]:
        """The strings in a value: itself, its items, or `key` of the things it is or refers to."""
        found = []
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                reference = item.get("@id")
                target = self._by_id.get(reference, {}) if isinstance(reference, str) else {}
                item = item.get(key) or target.get(key)
            for each in item if isinstance(item, list) else [item]:
                if isinstance(each, str) and (text := plain(each)):
                    found.append(text)
        return found

    def text(self, value: object, key: str = "name") -> str:
        return next(iter(self.texts(value, key)), "")
