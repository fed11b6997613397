"""Starts a reading of each source that is due. Only the active jobloader runs it."""

import asyncio
from contextlib import aclosing
from functools import partial

from newsmill import topics
from newsmill.clock import now
from newsmill.facts import Facts
from newsmill.mill import Mill
from newsmill.runtime.vitals import Vitals
from newsmill.sources.model import Bookmark
from newsmill.sources.permits import Permits
from newsmill_jobloader.polling import Poll
from newsmill_jobloader.readers import Readers

_TICK = 0.25  # seconds


class Scheduler:
    def __init__(self, mill: Mill, vitals: Vitals) -> None:
        self._mill, self._patiently = mill, vitals.patiently
        self._readers = Readers(mill)
        self._bookmarks = Facts(mill.bus, topics.SOURCES, {Bookmark.KIND: Bookmark})
        self._polls: dict[str, tuple[str, asyncio.Task[None]]] = {}  # target and task, by name

    async def run(self) -> None:
        async with aclosing(self._readers), asyncio.TaskGroup() as tasks:
            while True:
                # Before the sync, so that the last word of a poll that is over has been read.
                self._polls = {n: poll for n, poll in self._polls.items() if not poll[1].done()}
                await self._patiently(self._mill.sources.sync)
                self._steer(tasks)
                await asyncio.sleep(_TICK)

    def _steer(self, tasks: asyncio.TaskGroup) -> None:
        due = {
            account.source.name: account.source.target for account in Permits(self._mill).due(now())
        }
        for name, (target, task) in self._polls.items():
            if due.get(name) != target and not self._finishing(name, target):
                task.cancel()
        for name in due.keys() - self._polls.keys():
            task = tasks.create_task(self._patiently(partial(self._poll, name)))
            self._polls[name] = due[name], task

    def _finishing(self, name: str, target: str) -> bool:
        """Whether a poll is no longer due only because it has made its report."""
        source = self._mill.sources.source(name)
        progress = source and self._mill.sources.account(source).progress
        return bool(progress and progress.target == target and progress.finished_at)

    async def _poll(self, name: str) -> None:
        await self._mill.sources.sync()
        if source := self._mill.sources.source(name):
            account = self._mill.sources.account(source)
            await Poll(self._mill, self._readers, self._bookmarks, account).run()
