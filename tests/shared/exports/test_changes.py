"""`--changed-since`, with the value that the export before it gave."""

import asyncio
import threading
from datetime import timedelta
from functools import partial

import pytest

from newsmill import clock
from newsmill.events import Enriched
from newsmill.ops.export import next_changed_since, selected
from newsmill_persister import guard
from newsmill_persister.ledger import Ledger
from tests.persister.support import NOON, feed, pictures, report, resolved, url


@pytest.fixture
def set_clock(monkeypatch):
    return lambda minutes: monkeypatch.setattr(
        clock, "now", lambda: NOON + timedelta(minutes=minutes)
    )


async def changed(mill, mark):
    return {a.url.removeprefix(url("")) async for a in selected(mill, changed_since=mark)}


async def test_every_kind_of_repair_is_a_change(either, set_clock):
    set_clock(0)
    names = ["text", "files", "summary", "older", "younger", "same"]
    was = {name: await feed(either, resolved(name, images=pictures("x"))) for name in names}
    set_clock(60)
    mark = await next_changed_since(either)
    assert await changed(either, mark) == set()

    page, plain = resolved("summary"), was["summary"]
    made = {"model": "m", "text_hash": plain.text_hash, "stamp": 1, "summary": "Shut.", "tags": []}
    await feed(
        either,
        resolved("text", replay=9, content="Repaired."),
        report(was["files"], "x"),
        Enriched(job=page.job, version=page.version, article_id=plain.id, **made),
        resolved("younger", final="older", images=pictures("x")),
        resolved("same", replay=9, images=pictures("x")),
    )
    assert await changed(either, mark) == {"text", "files", "summary", "older"}


async def test_a_writer_whose_clock_is_behind_is_not_missed(mill, set_clock):
    set_clock(60)  # one persister is far ahead
    await feed(mill, resolved("a"))
    set_clock(10)
    mark = await next_changed_since(mill)
    set_clock(6)
    await feed(mill, resolved("b"))
    assert "b" in await changed(mill, mark)


async def test_a_transaction_that_commits_long_after_its_stamp_is_not_missed(
    mill, set_clock, monkeypatch
):
    set_clock(0)
    await feed(mill, resolved("a"))
    stamped, go_on, write = threading.Event(), threading.Event(), Ledger.write

    def slowly(ledger):
        write(ledger)
        stamped.set()
        go_on.wait(30)

    monkeypatch.setattr(Ledger, "write", slowly)
    set_clock(1)
    writing = asyncio.create_task(feed(mill, resolved("b")))
    await asyncio.to_thread(stamped.wait, 30)
    set_clock(60)
    mark, exported = await next_changed_since(mill), await changed(mill, None)
    go_on.set()
    await writing
    assert (exported, await changed(mill, mark)) == ({"a"}, {"b"})


async def test_after_an_export_of_a_half_rebuilt_database_the_next_has_everything(mill, set_clock):
    set_clock(0)
    await feed(mill, resolved("a"))
    await mill.db.transact(partial(guard.note_rebuild, finished=False))
    set_clock(60)
    assert await changed(mill, await next_changed_since(mill)) == {"a"}
