"""Refills the database from the log, with the same ids.

A record changes the database only if it knows more than the database does. So partitions may be
read in any order, the database need not be empty, and a rebuild that was killed is run again.
"""

import logging
from collections.abc import Collection, Sequence
from functools import partial
from uuid import UUID

from sqlalchemy import Connection

from newsmill import clock, topics
from newsmill.articles import Article
from newsmill.db import articles, store
from newsmill.mill import Mill
from newsmill_persister import erasing, guard, history, rules
from newsmill_persister.announcing import announce, progress
from newsmill_persister.ledger import Ledger

logger = logging.getLogger(__name__)

BATCH_SIZE = 500


async def rebuild(mill: Mill) -> int:
    """Restore what the log records, and return how many articles the database then holds."""
    await mill.db.migrate()
    await mill.db.transact(partial(guard.note_rebuild, finished=False))
    merged_on_log = await refill(mill)
    await erasing.remove_blocked(mill)
    await _announce_merges(mill, merged_on_log)
    await mill.db.transact(partial(guard.note_rebuild, finished=True))
    return await articles.count(mill.db)


async def refill(mill: Mill) -> set[UUID]:
    """Writes to the database alone. Returns the ids that `articles` shows as merged."""
    db, bus, merged = mill.db, mill.bus, set[UUID]()
    await mill.erasures.sync()

    async def restore(found: Sequence[Article]) -> None:
        allowed = [article for article in found if not mill.erasures.of(article)]
        await db.transact(partial(_restore_all, allowed))

    end = await mill.log.end_offsets([topics.ARTICLES])
    # Tombstones first. Else an erased id could take in the next article at its URL, and go with it.
    async for batch in mill.log.read({}, end):
        if removed := {*filter(None, map(history.id_removed_by, batch.records))}:
            await db.transact(partial(store.retire, ids=removed))
    async for batch in mill.log.read({}, end):
        for start in range(0, len(batch.records), BATCH_SIZE):
            records = batch.records[start : start + BATCH_SIZE]
            found = [a for record in records if (a := await history.article_in(bus, record))]
            merged.update(*(article.merged_ids for article in found))
            await restore(found)
    # The guard looks here too, and must ask for nothing that a rebuild leaves out.
    await restore(await history.tail(bus, topics.PERSISTED))
    return merged


async def _announce_merges(mill: Mill, merged_on_log: Collection[UUID]) -> None:
    """Those that only the database knows, as this rebuild or a killed one has made them."""
    merges = await mill.db.read(store.merges)
    for survivor in {into for gone, into in merges.items() if gone not in merged_on_log}:
        for article in (await mill.db.read(partial(store.load, ids=[survivor]))).values():
            await mill.bus.publish("rebuild", announce(article))


def _restore_all(found: Sequence[Article], connection: Connection) -> None:
    urls = {url for article in found for url in article.aliases}
    ids = {known for article in found for known in (article.id, *article.merged_ids)}
    ledger = Ledger(connection, urls, ids)
    for article in found:
        if not ledger.is_retired(article.id):
            _restore(ledger, article)
    ledger.write()


def _restore(ledger: Ledger, article: Article) -> None:
    stored = ledger.get(article.id)
    if stored and progress(stored) >= progress(article):
        return
    # An article never loses an alias or a merged id, be it its own or that of one it took in.
    ids = (article.id, *article.merged_ids)
    article = rules.with_names_of(article, [part for i in ids if (part := ledger.get(i))])
    names = {article.id, *article.merged_ids}
    if rivals := [other for other in ledger.at(article.aliases) if other.id not in names]:
        logger.warning("%s has more than one id; keeping the oldest", article.url)
        accounts = rules.oldest_first([article, *rivals])
        article = rules.revise(accounts[0], rules.merge(accounts), "update", clock.now())
    ledger.put(article)
