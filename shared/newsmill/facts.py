"""A small compacted topic, held in memory: the latest fact under each key."""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import Self, TypeVar

from newsmill.bus import Bus, tombstone
from newsmill.errors import Permanent
from newsmill.events import Event
from newsmill.log import Partition, Record

logger = logging.getLogger(__name__)


class Fact(Event):
    """Its key is `<kind>` or `<kind>/<name>`."""

    def replaces(self, earlier: Self) -> bool:
        """Whether it holds in place of an earlier fact under the same key."""
        return True


F = TypeVar("F", bound=Fact)


class Facts:
    def __init__(self, bus: Bus, topic: str, kinds: Mapping[str, type[Fact]]) -> None:
        self._bus, self._topic, self._kinds = bus, topic, kinds
        self._facts: dict[type[Fact], dict[str, Fact]] = {kind: {} for kind in kinds.values()}
        self._positions: dict[Partition, int] = {}
        self._reading = asyncio.Lock()
        self._read_at = float("-inf")

    async def sync(self, max_age: float = 0) -> None:
        """Read on, unless that was begun within so many seconds."""
        asked = time.monotonic()
        if self._read_at > asked - max_age:
            return
        async with self._reading:
            if self._read_at > asked - max_age:  # by whoever held the lock
                return
            began, end = time.monotonic(), await self._bus.log.end_offsets([self._topic])
            async for batch in self._bus.log.read(dict(self._positions), end):
                for record in batch.records:
                    await self._learn(record)
                self._positions[batch.partition] = batch.next_offset
            self._read_at = began

    def mark(self) -> int:
        """A number that rises as `sync` reads on."""
        return sum(self._positions.values())

    async def facts(self, kind: type[F]) -> list[F]:
        await self.sync()
        return self.known(kind)

    def known(self, kind: type[F]) -> list[F]:
        """As of the last `sync`, like `get`."""
        return [fact for fact in self._facts[kind].values() if isinstance(fact, kind)]

    def count(self, kind: type[Fact]) -> int:
        return len(self._facts[kind])

    def get(self, kind: type[F], key: str) -> F | None:
        return fact if isinstance(fact := self._facts[kind].get(key), kind) else None

    async def publish(self, source: str, *facts: Fact) -> None:
        await self._bus.publish(source, facts)

    async def retract(self, *facts: Fact) -> None:
        await self._bus.log.append([tombstone(fact.topic, fact.key) for fact in facts])

    async def _learn(self, record: Record) -> None:
        key = (record.key or b"").decode(errors="replace")
        kind = self._kinds.get(key.partition("/")[0])
        if not kind:  # it is someone else's, or was written by a newer release
            return
        held = self._facts[kind]
        if record.value is None:
            held.pop(key, None)
            return
        try:
            fact = await self._bus.decode(record, kind)
            if key not in held or fact.replaces(held[key]):
                held[key] = fact
        except Permanent as error:
            logger.warning("ignoring %s: %s", record.address, error)
