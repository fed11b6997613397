"""The persister when its PostgreSQL database is dropped, or refuses a row."""

import asyncpg
import pytest
from sqlalchemy import text

from newsmill.errors import RebuildNeeded, Unavailable
from newsmill_persister.rebuild import rebuild
from tests.persister.support import (
    feed,
    letters,
    only_on,
    pictures,
    report,
    resolved,
    rows,
    serve,
    started,
    stored,
    url,
)

pytestmark = only_on("postgresql")


@pytest.mark.parametrize("migrate_first", [True, False])
async def test_a_dropped_database_stops_every_replica_and_is_rebuilt(
    make_mill, postgres, db_url, migrate_first
):
    one, two = [await make_mill(db_url=db_url) for _ in range(2)]
    await one.db.migrate()
    replicas = [await started(one), await started(two)]
    first = await feed(one, resolved("a", images=pictures("xy"), tags=["roads"]))
    await feed(two, resolved("b"), report(first, "xy"), resolved("b", final="a", at=1))
    before = await rows(one)

    async def all_refuse(kind, words):
        for replica in replicas:
            with pytest.raises(kind, match=words):
                await replica.handle_batch([resolved("a")])

    name = await one.db.read(lambda connection: connection.scalar(text("SELECT current_catalog")))
    admin = await asyncpg.connect(postgres)
    await admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
    await all_refuse(Unavailable, "does not exist")
    await admin.execute(f"CREATE DATABASE {name}")
    await admin.close()
    await all_refuse(Unavailable, "run `newsmill migrate`")

    fresh = await make_mill(db_url=db_url)
    if migrate_first:
        await fresh.db.migrate()
        await all_refuse(RebuildNeeded, "was replaced")
        with pytest.raises(RebuildNeeded, match="lacks revision"):
            await started(fresh)
    assert await rebuild(fresh) == 1
    assert await rows(fresh) == before
    await all_refuse(RebuildNeeded, "was replaced")
    assert (await feed(two, resolved("b"))).id == first.id


async def test_a_row_that_an_index_of_the_operators_refuses_is_one_dead_letter(mill):
    await mill.db.transact(lambda c: c.execute(text("CREATE INDEX ON articles (title)")))
    noise = "".join(str(n**7) for n in range(600))  # repeated letters would compress
    await serve(mill, resolved("a"), resolved("long", title=noise), resolved("b"))
    (letter,) = await letters(mill)
    assert (letter.url, letter.error_type) == (url("long"), "bad_row")
    assert "index row" in letter.message
    assert len(await stored(mill)) == 2
