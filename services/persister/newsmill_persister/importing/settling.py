"""What becomes of an imported article, given what the target has of it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from newsmill import clock
from newsmill.articles import Article
from newsmill_persister import guard, rules
from newsmill_persister.ledger import Ledger

Outcome = Literal["imported", "updated", "merged", "unchanged"]


class Settled(NamedTuple):
    article: Article
    outcome: Outcome


class Forecast(NamedTuple):
    retired: bool  # its id was erased
    stored: Article | None  # what the target has under its id
    result: Article


def forecast(incoming: Sequence[Article], connection: Connection) -> list[Forecast]:
    """What `store_all` would make of each article alone."""
    ledger, now = _ledger(connection, incoming), clock.now()
    return [
        Forecast(_erased(ledger, a), ledger.get(a.id), _settle(ledger, a, now).article)
        for a in incoming
    ]


def store_all(
    incoming: Sequence[Article], seen: guard.Mark, connection: Connection
) -> tuple[guard.Mark, list[Settled | None]]:
    """For each, the article that it now is or is part of. None if it was erased meanwhile."""
    mark = guard.advance(connection, seen)
    ledger, now = _ledger(connection, incoming), clock.now()
    outcomes: list[Outcome | None] = []
    for article in incoming:
        settled = None if _erased(ledger, article) else _settle(ledger, article, now)
        if settled and settled.article != ledger.get(article.id):
            ledger.put(settled.article)
        outcomes.append(settled.outcome if settled else None)
    ledger.write()
    results = zip((ledger.get(article.id) for article in incoming), outcomes, strict=True)
    return mark, [Settled(a, outcome) if a and outcome else None for a, outcome in results]


def _ledger(connection: Connection, incoming: Sequence[Article]) -> Ledger:
    urls = {url for article in incoming for url in article.aliases}
    return Ledger(connection, urls, {i for a in incoming for i in (a.id, *a.merged_ids)})


def _erased(ledger: Ledger, article: Article) -> bool:
    return ledger.is_retired(article.id) and not ledger.get(article.id)


def _settle(ledger: Ledger, incoming: Article, now: datetime) -> Settled:
    # The time of the import, so that a reader of changes since some time misses none.
    stamp = {"cause": "import", "updated_at": now}
    same = ledger.get(incoming.id)
    parts = [same, *map(ledger.get, incoming.merged_ids), *ledger.at(incoming.aliases)]
    known = rules.oldest_first({part.id: part for part in parts if part}.values())
    if not known:
        return Settled(incoming.model_copy(update=stamp), "imported")
    first = known[0] if same else rules.oldest_first([known[0], incoming])[0]
    # Of equal captures the last wins. A row may mend itself, but two rows must not take turns.
    mends = same and same.id == incoming.id and set(same.merged_ids) <= set(incoming.merged_ids)
    accounts = [*known, incoming] if mends else [*known, incoming, *known]
    article = rules.revise(first, rules.merge([first, *accounts]), "import", now)
    # The guard will meet the archive's own revisions on `persisted`.
    if article.id == incoming.id and article.revision < incoming.revision:
        article = article.model_copy(update=stamp | {"revision": incoming.revision})
    if not same:
        return Settled(article, "merged")
    return Settled(article, "unchanged" if article.revision == same.revision else "updated")
