"""The invented newspaper with pictures of a real size. Unlike saved pages, it links to loopback."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web

from benchmarks.origin import HOSTS
from newsmill_demo import Newspaper
from newsmill_demo.media import landscape

PICTURE_BYTES = 120_000

_NOISE = random.Random(0).randbytes(PICTURE_BYTES)  # which, like a photograph, does not compress


@contextmanager
def serve_illustrated(count: int) -> Iterator[tuple[list[str], int]]:
    """Give the URLs of `count` stories, and the number of their pictures and videos."""
    with Newspaper(hosts=HOSTS) as paper:
        files = 0
        for story in map(paper.story, range(count)):
            files += len(story.assets)
            for picture in story.pictures:
                paper.route(picture.path, _photograph)
        yield [*map(paper.url, range(count))], files


async def _photograph(request: web.Request) -> web.Response:
    picture = landscape(request.path)
    return web.Response(body=picture + _NOISE[len(picture) :], content_type="image/png")
