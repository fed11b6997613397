"""The downloader under the runtime: retries, dead letters and a real SIGKILL."""

import asyncio
import subprocess
import sys

from aiohttp import web

from newsmill import topics
from newsmill.events import AssetsDone, DeadLetter, UrlState
from newsmill.runtime.service import StageService
from newsmill_demo.media import clip
from newsmill_downloader.stage import Downloader
from tests.downloader.support import (
    ID,
    assert_holds,
    numbered,
    persisted,
    pictures,
    root_of,
    stored,
)
from tests.support import events_on, running, until

_SERVE = """
import asyncio, sys
from newsmill.mill import open_mill
from newsmill.runtime.service import StageService
from newsmill.settings import Settings
from newsmill_downloader.stage import Downloader

async def main():
    async with open_mill(Settings(data_dir=sys.argv[1], allow_private=True)) as mill:
        await StageService(Downloader(mill), mill).run(asyncio.Event())

asyncio.run(main())
"""


async def serve_until_reported(mill):
    async with running(StageService(Downloader(mill), mill)):
        [report] = await until(lambda: events_on(mill, topics.ASSETS_DONE, AssetsDone))
    return report, await events_on(mill, topics.dlq_topic("downloader"), DeadLetter)


async def test_transient_failures_are_settled_before_a_permanent_one_is_given_up(mill, paper):
    a, b, c = pictures(paper, "abc")
    b, c = f"{b}?status=503&times=2", f"{c}?status=404"
    await mill.bus.publish("persister", [persisted(a, b, c)])

    report, [letter] = await serve_until_reported(mill)

    assert_holds(mill, report, numbered("ab"))
    assert (paper.hits(a), paper.hits(b)) == (1, 3)
    assert (letter.error_type, letter.attempts) == ("http_404", 3)
    assert letter.message.startswith(f"1 of 3 files failed (no. 3): images/003 from {c} ")
    assert await events_on(mill, topics.URL_STATE, UrlState) == []


async def test_the_last_attempt_reports_what_there_is(mill, paper):
    a, b = pictures(paper, "ab")
    await mill.bus.publish("persister", [persisted(a, f"{b}?status=500")])

    report, [letter] = await serve_until_reported(mill)

    assert_holds(mill, report, numbered("a"))
    assert (letter.error_type, letter.attempts) == ("http_500", mill.settings.max_attempts)


async def test_sigkill_costs_only_the_file_in_flight(mill, paper):
    film = clip("film") + bytes(100_000)

    async def half(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(film[:50_000])
        await asyncio.Event().wait()

    def caught_half_way():
        return done.exists() and [path.stat().st_size for path in scratch.iterdir()] == [50_000]

    [a], video = pictures(paper, "a"), paper.route("/film", half)
    scratch, done = (root_of(mill) / path for path in ("tmp", *numbered("a")))
    await mill.bus.publish("persister", [persisted(a, videos=[video])])
    with subprocess.Popen([sys.executable, "-c", _SERVE, mill.settings.data_dir]) as process:
        try:
            await until(caught_half_way)
        finally:
            process.kill()
    assert [path for path in stored(mill) if path.startswith("articles/")] == [*numbered("a")]
    paper.serve("/film", film)

    report, letters = await serve_until_reported(mill)

    assert_holds(mill, report, numbered("a") | {f"articles/{ID}/videos/002.mp4": film})
    assert (paper.hits(a), paper.hits(video), letters) == (1, 2, [])
