"""What the paper answers at each path when it behaves."""

import mimetypes

from aiohttp import web

from newsmill_demo import hls, listing, syndication, video
from newsmill_demo.pages import error_page, front_page, player_page, story_page
from newsmill_demo.stories import story_behind


def answer(request: web.BaseRequest, origin: str) -> web.Response:
    path = request.path
    if path == "/":
        return _html(request, front_page())
    if path == "/robots.txt":
        return web.Response(text=f"User-agent: *\nAllow: /\nSitemap: {origin}{syndication.INDEX}\n")
    if (document := syndication.answer(request, origin)) is not None:
        return document
    if (stream := hls.answer(path)) is not None:
        return stream
    if cards := listing.answer(path):
        return _html(request, cards)
    if path == video.PAGE:
        return _html(request, player_page())
    if (part := video.answer(path, origin)) is not None:
        return part
    story = story_behind(path)
    if story is None:
        return _html(request, error_page("Page not found"), status=404)
    for asset in story.assets:
        if asset.path == path:
            return web.Response(body=asset.bytes, content_type=mimetypes.guess_type(path)[0])
    return _html(request, story_page(story, origin))


def _html(request: web.BaseRequest, page: str, status: int = 200) -> web.Response:
    response = web.Response(
        text=page, status=status, content_type="text/html", headers={"Vary": "Accept-Encoding"}
    )
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        response.enable_compression(web.ContentCoding.gzip)
    return response
