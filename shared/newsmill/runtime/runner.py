"""Runs a stage over one claim of partitions.

    log ─read→ ready ─dispatch→ handlers ─→ outbox ─checkpoint→ log

Handlers finish in any order. `_checkpoint` alone writes and commits.
"""

import asyncio
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from newsmill import topics
from newsmill.bus import tombstone
from newsmill.log import Claim, Record
from newsmill.mill import Mill
from newsmill.runtime import envelope
from newsmill.runtime.offsets import OffsetTracker
from newsmill.runtime.stage import Stage
from newsmill.runtime.tasks import any_of
from newsmill.runtime.triage import Outcome, Triage
from newsmill.runtime.vitals import Vitals

# What one topic may hold in memory. Each has its own, so waiting retries starve no input.
_WINDOW_BYTES = 24 * 2**20
_WINDOW_RECORDS = 512
_POLL_RECORDS = 256

_LINGER = 0.02  # seconds in which outcomes gather, to share one write
_LAST_CHECKPOINT = 5.0  # seconds
_LETTERS_FRESH = 5.0  # seconds for which other replicas' dead letters may go unseen

# Written before the events that let the next stage report on the same URL.
_WRITTEN_FIRST = (topics.URL_STATE, topics.ARTICLES)


class Runner:
    def __init__(self, stage: Stage[Any], mill: Mill, claim: Claim, vitals: Vitals) -> None:
        self._stage, self._mill, self._claim, self._vitals = stage, mill, claim, vitals
        self._triage = Triage(stage, mill.bus, mill.settings)
        self._offsets = OffsetTracker()
        self._ready: asyncio.Queue[Record] = asyncio.Queue()
        self._handlers: set[asyncio.Task[None]] = set()
        self._outbox: list[Outcome] = []
        self._dirty = asyncio.Event()
        self._closing = False
        self._letters_due = 0.0

    async def run(self, stop: asyncio.Event) -> None:
        """Work until stopped or revoked; then finish or abandon what is in hand, in bounded time.

        An abandoned record is not committed, so whoever holds its partition next gets it again.
        """
        async with asyncio.TaskGroup() as tasks:
            intake = tasks.create_task(self._read()), tasks.create_task(self._dispatch(tasks))
            writer = tasks.create_task(self._write())
            await any_of(stop, self._claim.revoked)
            for task in intake:
                task.cancel()
            await _finish_or_cancel([*self._handlers], self._mill.settings.stop_grace)
            self._closing = True
            self._dirty.set()
            await _finish_or_cancel([writer], _LAST_CHECKPOINT)

    async def _checkpoint(self, outcomes: Sequence[Outcome]) -> None:
        """The commit order. A crash between any two steps repeats work, and loses none."""
        patiently, log = self._vitals.patiently, self._mill.log
        messages = [message for outcome in outcomes for message in outcome.messages]

        # 1. Statuses. Compaction keeps a URL's last, which must be that of the next stage.
        await patiently(partial(log.append, [m for m in messages if m.topic in _WRITTEN_FIRST]))
        # 2. Events, retries and dead letters. From here on the work is safe on the log.
        await patiently(partial(log.append, [m for m in messages if m.topic not in _WRITTEN_FIRST]))
        # 3. Close the dead letters that these successes made obsolete.
        await patiently(partial(self._close_letters, outcomes))
        # 4. Only now are the records finished. Commit up to the first one that is not.
        for outcome in outcomes:
            self._offsets.finish(outcome.record)
        self._vitals.outcomes.update(outcome.kind for outcome in outcomes)
        if offsets := self._offsets.committable():
            await patiently(partial(self._claim.commit, offsets))
            self._offsets.committed(offsets)

    async def _read(self) -> None:
        names = {partition.topic for partition in self._claim.partitions}
        window = max(_WINDOW_RECORDS, 2 * self._stage.concurrency * self._stage.batch_size)
        while True:
            full = {
                name
                for name in names
                if self._offsets.records[name] >= window
                or self._offsets.bytes[name] >= _WINDOW_BYTES
            }
            poll = partial(self._claim.poll, names - full, _POLL_RECORDS)
            for batch in await self._vitals.patiently(poll):
                self._offsets.begin(batch)
                for record in batch.records:
                    self._admit(record)
                if not batch.records:
                    self._dirty.set()  # a gap in the offsets is progress to commit, too

    def _admit(self, record: Record) -> None:
        wait = envelope.number(record, envelope.DUE) / 1000 - time.time()
        if wait > 0:  # a retry waits on a timer, where it holds no worker
            wait = min(wait, topics.MAX_RETRY_DELAY)
            asyncio.get_running_loop().call_later(wait, self._ready.put_nowait, record)
        else:
            self._ready.put_nowait(record)

    async def _dispatch(self, tasks: asyncio.TaskGroup) -> None:
        slots = asyncio.Semaphore(self._stage.concurrency)
        while await slots.acquire():
            records = [await self._ready.get()]
            while len(records) < self._stage.batch_size and not self._ready.empty():
                records.append(self._ready.get_nowait())
            handler = tasks.create_task(self._handle(records))
            self._handlers.add(handler)
            handler.add_done_callback(self._handlers.remove)
            handler.add_done_callback(lambda _: slots.release())

    async def _handle(self, records: Sequence[Record]) -> None:
        outcomes = await self._vitals.patiently(partial(self._triage.outcomes, records))
        self._outbox += outcomes
        self._dirty.set()

    async def _write(self) -> None:
        last = False
        while not last:
            await self._dirty.wait()
            await asyncio.sleep(_LINGER)
            self._dirty.clear()
            last, outcomes, self._outbox = self._closing, self._outbox, []
            await self._checkpoint(outcomes)

    async def _close_letters(self, outcomes: Sequence[Outcome]) -> None:
        name, letters = self._stage.name, self._mill.letters
        if time.monotonic() > self._letters_due or any(o.kind == "dead" for o in outcomes):
            await letters.sync([name])
            self._letters_due = time.monotonic() + _LETTERS_FRESH
        latest = {outcome.url: outcome.kind for outcome in outcomes if outcome.url}
        succeeded = [url for url, kind in latest.items() if kind in ("ok", "skipped")]
        if obsolete := letters.open_among(name, succeeded):
            await self._mill.log.append([tombstone(topics.dlq_topic(name), u) for u in obsolete])


async def _finish_or_cancel(tasks: Sequence[asyncio.Task[None]], grace: float) -> None:
    if tasks:
        _, late = await asyncio.wait(tasks, timeout=grace)
        for task in late:
            task.cancel()
