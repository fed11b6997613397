"""A video's stream, across replays and later visits."""

from newsmill.articles import Media
from tests.persister.support import NOON, feed, resolved, url


def with_stream(stream, **options):
    video = Media(source_url=url("clip.mp4"), stream_url=stream and url(stream), sequence=1)
    return resolved(videos=[video], **options)


async def test_a_stream_is_kept_and_a_new_signature_is_no_revision(mill):
    await feed(mill, with_stream(None))
    found = await feed(mill, with_stream("a.m3u8?v=1").received(NOON, replay=5))
    assert (found.revision, found.cause) == (2, "replay")
    signed = await feed(mill, with_stream("a.m3u8?v=2", at=1))
    assert (signed.revision, signed.videos[0].stream_url) == (2, url("a.m3u8?v=2"))
    reparsed = await feed(mill, with_stream(None, at=1, replay=6, title="Mended"))
    assert (reparsed.title, reparsed.videos) == ("Mended", signed.videos)


async def test_a_later_stages_replay_does_not_bring_an_older_parse_back(mill):
    old, new = resolved(title="Garbled"), resolved(title="Mended", replay=5)
    article = await feed(mill, old, new, new.received(NOON, replay=9), old.received(NOON, replay=9))
    assert (article.title, article.revision) == ("Mended", 2)
