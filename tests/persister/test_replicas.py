"""Whichever replica publishes last, compaction keeps what the database holds."""

from functools import partial

import pytest

from newsmill import topics
from newsmill.articles import Article
from newsmill.db import store
from newsmill.events import ArticleChanged, Tombstone
from newsmill_persister.rebuild import rebuild
from tests.persister.support import feed, resolved, rows, serve, stored
from tests.support import events_on


async def remove(mill):
    ids = [(await stored(mill))[-1].id]
    await mill.db.transact(partial(store.retire, ids=ids))
    await mill.bus.publish("test", [Tombstone(id=gone) for gone in ids])


RIVALS = {
    "revises": lambda mill: feed(mill, resolved("b", at=1, title="Newer")),
    "adds an alias": lambda mill: feed(mill, resolved("c", final="b")),
    "merges": lambda mill: feed(mill, resolved("b", final="a", at=1)),
    "removes": remove,
}


class Crash(Exception):
    pass


async def overtaken_by(rival, mill, other, *, crash=False):
    """Serve one event, and let `other` store and publish between its commit and its publishing."""
    append, waiting = mill.log.append, [rival]

    async def late(messages):
        if waiting and any(message.topic == topics.ARTICLES for message in messages):
            await waiting.pop()(other)
            await append(messages)
            if crash:
                raise Crash
        else:
            await append(messages)

    await feed(other, resolved("a"))
    mill.log.append = late
    await serve(mill, resolved("b"))


async def assert_the_log_restores(mill, empty):
    await mill.log.compact(older_than=-1)
    kept = await events_on(mill, topics.ARTICLES, Article)  # a rebuild reads `persisted` too
    assert sorted(kept, key=lambda article: article.id) == await stored(mill)
    await rebuild(empty)
    assert await rows(empty) == await rows(mill)


@pytest.mark.parametrize("rival", RIVALS)
async def test_a_replica_that_was_overtaken_publishes_again(make_mill, with_empty_db, rival):
    await overtaken_by(RIVALS[rival], mill := await make_mill(), await make_mill())
    await assert_the_log_restores(mill, await with_empty_db())


async def test_so_does_one_that_passes_articles_by_reference(make_mill, with_empty_db):
    mill = await make_mill(max_event_bytes=1024)
    await feed(mill, resolved("b", at=0.5, content="Long. " * 500))
    await overtaken_by(RIVALS["revises"], mill, await make_mill())
    await assert_the_log_restores(mill, await with_empty_db())


@pytest.mark.parametrize("rival", ["revises", "merges"])
async def test_a_crash_after_the_stale_record_is_mended(make_mill, with_empty_db, rival):
    with pytest.raises(Crash):
        await overtaken_by(RIVALS[rival], await make_mill(), await make_mill(), crash=True)
    await serve(mill := await make_mill())
    await assert_the_log_restores(mill, await with_empty_db())


async def test_what_is_current_is_published_once(mill):
    await serve(mill, resolved("a"), resolved("a", at=1, title="Newer"), resolved("b"))
    changes = await events_on(mill, topics.ARTICLES, ArticleChanged)
    assert [change.revision for change in changes] == [1, 2, 1]
