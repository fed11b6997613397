"""The cheap way, by the built-in profile of Thanh Niên."""

import json

import pytest

from newsmill import topics
from newsmill.events import DeadLetter, Resolved
from newsmill.runtime.service import StageService
from newsmill_resolver.stage import Resolver
from tests.resolver.support import PROSE, parsed, started, streams_of, warnings
from tests.support import events_on, running, until

A, B = "https://cdn.test/a.m3u8?v=1%2B2", "https://cdn.test/b.m3u8"


def article(mill, paper, *clips):
    origin = paper.origins[0]
    players = "".join(f'<div type="VideoStream" data-vid="{origin}{clip}"></div>' for clip in clips)
    html = f'<h1>Ferry</h1><div data-role="content">{PROSE}{players}</div>'
    return parsed(mill, f"{origin}/ferry.htm", html, site="thanhnien")


async def resolve(mill, event):
    async with started(mill) as resolver:
        (resolved,) = await resolver.handle(event)
    return resolved


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        ({"mhls": B, "hls": A}, A),
        ({"mhls": B}, B),
        ({"hls": "", "mhls": B}, B),
        ({"hls": 7, "mhls": B}, B),
        ({"hls": "javascript:play()", "mhls": B}, B),
        ({"hls": "cdn.test/b.m3u8"}, B),
        ({"hls": "//cdn.test/b.m3u8"}, B),
        ({"hls": "a.mp4/b.m3u8"}, "{origin}/v/a.mp4/b.m3u8"),
    ],
)
async def test_the_manifest_names_the_stream(mill, paper, manifest, expected):
    paper.serve("/v/a.mp4.json", json.dumps(manifest))
    event = article(mill, paper, "/v/a.mp4?s=1")
    (video,) = (await resolve(mill, event)).article.videos
    assert video.stream_url == expected.format(origin=paper.origins[0])
    assert video.source_url == f"{paper.origins[0]}/v/a.mp4?s=1"
    assert paper.requests[-1].path == "/v/a.mp4.json?s=1"
    assert paper.requests[-1].headers["Referer"] == event.final_url


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (404, "", "404"),
        (200, "<html>", "not JSON"),
        (200, "[" * 100_000, "not JSON"),
        (200, "[]", "no address under hls or mhls"),
        (200, " " * 2**21, "limit"),
    ],
    ids=["missing", "html", "deep", "list", "huge"],
)
async def test_a_bad_manifest_leaves_its_mp4_with_a_warning(
    mill, paper, caplog, status, body, cause
):
    paper.serve("/a.mp4.json", body, status=status)
    paper.serve("/b.mp4.json", json.dumps({"hls": B}))
    assert streams_of(await resolve(mill, article(mill, paper, "/a.mp4", "/b.mp4"))) == [None, B]
    (warning,) = warnings(caplog)
    assert cause in warning


@pytest.mark.parametrize(("times", "first", "letters"), [(1, A, []), (9, None, ["http_500"])])
async def test_a_passing_failure_is_retried_and_never_costs_the_article(
    mill, paper, times, first, letters
):
    paper.serve("/a.mp4.json", json.dumps({"hls": A}))
    paper.serve("/b.mp4.json", json.dumps({"hls": B}))
    event = article(mill, paper, f"/a.mp4?status=500&times={times}", "/b.mp4")
    await mill.bus.publish("test", [event])
    async with running(StageService(Resolver(mill), mill)):
        (resolved,) = await until(lambda: events_on(mill, topics.RESOLVED, Resolved))
    assert streams_of(resolved) == [first, B]
    assert [e.error_type for e in await events_on(mill, "resolver.dlq", DeadLetter)] == letters


async def test_without_media_there_is_no_request_and_no_browser(make_mill, paper):
    mill = await make_mill(media=False, use_playwright=True, chromium="/no/such/program")
    assert streams_of(await resolve(mill, article(mill, paper, "/a.mp4"))) == [None]
    assert paper.requests == []


async def test_a_manifest_on_a_private_address_is_refused(make_mill, paper, caplog):
    mill = await make_mill(allow_private=False)
    assert streams_of(await resolve(mill, article(mill, paper, "/a.mp4"))) == [None]
    assert "--allow-private" in warnings(caplog)[0]
    assert paper.requests == []


async def test_a_profile_that_this_replica_lacks_does_not_stop_it(mill, paper):
    event = article(mill, paper, "/a.mp4")
    event = event.model_copy(update={"job": event.job.model_copy(update={"site": "unheard-of"})})
    assert streams_of(await resolve(mill, event)) == [None]
