"""The articles that one transaction is about: read at once, changed in memory, written at once."""

from collections.abc import Collection, Iterable
from uuid import UUID

from sqlalchemy import Connection

from newsmill.articles import Article
from newsmill.db import store


class Ledger:
    """Answers for the URLs and ids that it was opened with, and for what was put in since."""

    def __init__(
        self,
        connection: Connection,
        urls: Collection[str],
        ids: set[UUID],
        unread: Collection[UUID] = (),
    ) -> None:
        """Of the `unread` ids, only `current` and `is_retired` may be asked."""
        self._connection = connection
        self._owners = store.owners(connection, urls)
        self._present = store.present(connection, unread)
        self._successors = store.successors(connection, {*ids, *unread} - self._present)
        wanted = {*ids, *self._owners.values(), *filter(None, self._successors.values())}
        self._stored = store.load(connection, wanted)
        self._articles = dict(self._stored)

    def at(self, urls: Iterable[str]) -> list[Article]:
        """The articles that these URLs lead to."""
        ids = {self._owners[url] for url in urls if url in self._owners}
        return [self._articles[article_id] for article_id in ids]

    def get(self, article_id: UUID) -> Article | None:
        """The article with this id, or the one that it was merged into."""
        current = self._successors.get(article_id, article_id)
        return self._articles.get(current) if current else None

    def current(self, article_id: UUID) -> UUID | None:
        """The id of the article that `get` would give."""
        is_known = article_id in self._present or article_id in self._articles
        return self._successors.get(article_id, article_id if is_known else None)

    def is_retired(self, article_id: UUID) -> bool:
        return article_id in self._successors

    def put(self, article: Article) -> None:
        """Keep an article, in place of its earlier self and of those merged into it."""
        for merged in article.merged_ids:
            self._articles.pop(merged, None)
            self._successors[merged] = article.id
        self._articles[article.id] = article
        self._owners.update(dict.fromkeys(article.aliases, article.id))

    def write(self) -> None:
        store.retire(self._connection, self._stored.keys() - self._articles.keys())
        changed = [a for a in self._articles.values() if a is not self._stored.get(a.id)]
        store.save(self._connection, changed, self._stored)
