"""Reads a page by its site's profile. What the profile misses is left for the generic reading."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from selectolax.lexbor import LexborNode

from newsmill.dates import parse_date
from newsmill.profiles import Profile, Rule
from newsmill_parser.media import Asset
from newsmill_parser.metadata import Fields, language_code
from newsmill_parser.page import Page
from newsmill_parser.text import clean, distinct, text_of
from newsmill_parser.walk import Body, MediaRules, walk

_VALUE_ATTRIBUTES = {
    "meta": "content", "input": "value", "time": "datetime", "link": "href", "img": "src",
}  # fmt: skip


def read_fields(page: Page, profile: Profile) -> Fields:
    """Only the fields that the profile's rules found."""
    rules = profile.fields
    found = Fields()
    for name in ("title", "description", "category_id", "category_name"):
        if text := next(_values(page, *getattr(rules, name)), None):
            found[name] = text
    if authors := _first_list(page, rules.authors):
        found["authors"] = authors
    if tags := _first_list(page, rules.tags):
        found["tags"] = tags
    dates = (_date(text, profile) for text in _values(page, *rules.publish_date))
    if date := next(filter(None, dates), None):
        found["publish_date"] = date
    if language := next(filter(None, map(language_code, _values(page, *rules.language))), None):
        found["language"] = language
    if thumbnail := next(filter(None, map(page.resolve, _values(page, *rules.thumbnail))), None):
        found["thumbnail"] = thumbnail
    return found


def read_lead_media(page: Page, profile: Profile, rules: MediaRules) -> list[Asset]:
    if not profile.body.lead_media:
        return []
    boxes = page.tree.css(", ".join(profile.body.lead_media))
    return [asset for box in boxes for asset in walk(box, rules).assets]


def read_body(page: Page, profile: Profile, rules: MediaRules, may_be_empty: bool) -> Body | None:
    """The first match that holds anything. A video page's body is rightly empty."""
    empty = None
    for selector in profile.body.css:
        if root := page.tree.css_first(selector):
            body = walk(root, rules)
            if body.paragraphs or body.assets:
                return body
            empty = body
    return empty if may_be_empty else None


def _first_list(page: Page, rules: tuple[Rule, ...]) -> list[str]:
    lists = (distinct(value.strip(", ") for value in _values(page, rule)) for rule in rules)
    return next(filter(None, lists), [])


def _values(page: Page, *rules: Rule) -> Iterator[str]:
    for rule in rules:
        for node in page.tree.css(rule.css):
            if value := _value(node, rule):
                yield value


def _value(node: LexborNode, rule: Rule) -> str:
    attribute = rule.attribute or _VALUE_ATTRIBUTES.get(node.tag or "")
    value = clean(node.attrs.get(attribute) or "") if attribute else ""
    if not value and not rule.attribute:
        value = text_of(node)
    if rule.pattern is None:
        return value
    found = rule.pattern.search(value)
    return (found[1 if rule.pattern.groups else 0] or "").strip() if found else ""


def _date(text: str, profile: Profile) -> datetime | None:
    for form in profile.date_formats:
        with suppress(ValueError):
            moment = datetime.strptime(text, form)  # noqa: DTZ007
            return parse_date(moment.isoformat(), profile.zone)
    return parse_date(text, profile.zone)
