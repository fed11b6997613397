"""A page's article: each field by the site's profile where that finds it, else generically."""

from datetime import UTC
from functools import cache

from newsmill.articles import Extracted
from newsmill.profiles import Profile, Profiles
from newsmill.urls import normalise_url, site_of
from newsmill_parser import generic_body, metadata, profiled
from newsmill_parser.canonical import article_url
from newsmill_parser.media import number_assets
from newsmill_parser.nesting import flatten
from newsmill_parser.page import Page
from newsmill_parser.walk import MediaRules


def extract(html: bytes, url: str) -> Extracted:
    """Return the article in a page, using the built-in profile for its host if there is one.

    Makes no request and does not judge the result: any bytes give an answer, whose title and
    content may be empty. `url` must be an http(s) address, or `InvalidUrl` is raised.
    """
    url = normalise_url(url)
    return extract_page(html, url, profile=_built_in().for_url(url))


def extract_page(
    html: bytes, url: str, *, profile: Profile | None, content_type: str | None = None
) -> Extracted:
    """As `extract`, given the profile and the Content-Type header."""
    page = Page(flatten(html), url, content_type, drop=profile.drop if profile else ())
    fields = metadata.read_fields(page, profile.zone if profile else UTC)
    if profile:
        fields |= profiled.read_fields(page, profile)

    # The body comes last, because finding it cuts the tree down.
    rules = MediaRules(page, profile)
    lead_media = profiled.read_lead_media(page, profile, rules) if profile else []
    body = profiled.read_body(page, profile, rules, bool(lead_media)) if profile else None
    if body is None:
        body = generic_body.read_body(page, rules, fields["title"])
    images, videos = number_assets(lead_media + body.assets)

    return Extracted(
        **fields,
        url=article_url(page.url, page.canonical, fields["title"]),
        site=profile.name if profile else site_of(page.url),
        extracted_by=profile.label if profile else "generic",
        content="\n\n".join(paragraph.text for paragraph in body.paragraphs),
        images=images,
        videos=videos,
    )


@cache
def _built_in() -> Profiles:
    return Profiles.load()
