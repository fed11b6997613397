"""The paper's feed and sitemaps. Each names different stories, so that each shows in a result."""

import zlib
from email.utils import format_datetime
from html import escape

from aiohttp import web

from newsmill_demo.pages import NAME
from newsmill_demo.stories import Story, story

FEED = "/feed.xml"
INDEX = "/sitemap.xml"
FEED_STORIES = range(4)
SITEMAPS = {"/sitemaps/recent.xml": range(4, 7), "/sitemaps/archive.xml": range(7, 9)}

_NAMESPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'


def answer(request: web.BaseRequest, origin: str) -> web.Response | None:
    if request.path == FEED:
        return _xml(request, _feed(origin), "application/rss+xml")
    if request.path == INDEX:
        return _xml(request, _index(origin))
    if request.path in SITEMAPS:
        return _xml(request, _sitemap(origin, SITEMAPS[request.path]))
    return None


def _xml(request: web.BaseRequest, root: str, media_type: str = "application/xml") -> web.Response:
    body = f'<?xml version="1.0" encoding="utf-8"?>\n{root}\n'.encode()
    headers = {"ETag": f'"{zlib.crc32(body):08x}"'}
    if request.headers.get("If-None-Match") == headers["ETag"]:
        return web.Response(status=304, headers=headers)
    return web.Response(body=body, content_type=media_type, headers=headers)


def _feed(origin: str) -> str:
    items = "\n".join(_item(story(number), origin) for number in FEED_STORIES)
    return f"""<rss version="2.0"><channel>
<title>{NAME}</title><link>{origin}/</link><description>The latest stories</description>
{items}
</channel></rss>"""


def _item(item: Story, origin: str) -> str:
    picture = item.pictures[0]
    return f"""<item>
  <title>{escape(item.title)}</title>
  <link>{origin}{item.path}</link>
  <pubDate>{format_datetime(item.published)}</pubDate>
  <enclosure url="{origin}{picture.path}" type="image/png" length="{len(picture.bytes)}"/>
</item>"""


def _index(origin: str) -> str:
    children = "".join(
        _record("sitemap", origin + path, story(numbers[0])) for path, numbers in SITEMAPS.items()
    )
    return f"<sitemapindex {_NAMESPACE}>\n{children}</sitemapindex>"


def _sitemap(origin: str, numbers: range) -> str:
    entries = "".join(_record("url", origin + item.path, item) for item in map(story, numbers))
    return f"<urlset {_NAMESPACE}>\n{entries}</urlset>"


def _record(tag: str, url: str, newest: Story) -> str:
    return f"<{tag}><loc>{url}</loc><lastmod>{newest.published.isoformat()}</lastmod></{tag}>\n"
