"""Fetching committed records. Nothing is fetched until someone wants it."""

import asyncio
import random
import sys
import time
from collections.abc import AsyncIterator, Iterator, Mapping

from aiokafka import errors
from aiokafka.protocol.fetch import FetchRequest

from newsmill.log.base import Batch, Offsets, Partition, Record
from newsmill.log.kafka import offsets
from newsmill.log.kafka.access import Address
from newsmill.log.kafka.cluster import Cluster, check
from newsmill.log.kafka.connections import Connections
from newsmill.log.kafka.records import Entry, entries

BATCH_BYTES = 4 * 2**20  # unpacked

_FETCH_BYTES = 4 * 2**20  # from one broker, compressed; a larger record still comes, alone
_PARTITION_BYTES = 2**20
_READ_COMMITTED = 1
_READ_LIMIT = 2000

# Seconds. A dead writer's transaction times out, and the broker looks for those now and then.
_LONGEST_STALL = 30
_STALL_PAUSE = 0.01


class Cursor:
    """A place in a partition, and what has been fetched from there on."""

    def __init__(self, partition: Partition, position: int) -> None:
        self.partition, self.position = partition, position
        self.fetched: Iterator[Entry] | None = None
        self.expired = range(0)  # what retention has removed from the position on

    def take(self, limit: int, end: int = sys.maxsize) -> Batch | None:
        """The next batch before `end`, or None if the position did not move."""
        position, records, size = self.position, list[Record](), 0
        fetched, self.fetched = self.fetched, None
        for entry in fetched or ():
            if isinstance(entry, int):
                position = max(position, entry)
            elif entry.offset >= position:  # a fetch begins at the start of a batch
                position = entry.offset + 1
                if entry.offset < end:
                    records.append(entry)
                    size += len(entry.value or b"")
            if position >= end or len(records) >= limit or size >= BATCH_BYTES:
                self.fetched = fetched
                break
        start, self.position = self.position, min(position, end)
        if self.position <= start:
            return None
        expired, self.expired = self.expired, range(0)
        return Batch(self.partition, records, self.position, expired)


async def fetch(
    cluster: Cluster,
    connections: Connections,
    leader: Address,
    cursors: Mapping[Partition, Cursor],
    wait: float = 0,
) -> None:
    """Fill cursors from their leader, which waits so many seconds if it has nothing."""
    # The first partitions may use up the fetch, so each must come first at times.
    asked = {p: cursors[p].position for p in random.sample(list(cursors), len(cursors))}
    rows = cluster.nest({p: (position, _PARTITION_BYTES) for p, position in asked.items()})
    request = FetchRequest(int(wait * 1000), 1, _FETCH_BYTES, _READ_COMMITTED, rows)
    answer = await connections.send(leader, request)
    for partition, (code, _, _, _, aborted, *_, data) in cluster.unnest(answer).items():
        cursor = cursors[partition]
        if code == errors.OffsetOutOfRangeError.errno:
            start = (await offsets.starts(cluster, [partition]))[partition]
            if start > cursor.position:  # retention took the records
                cursor.fetched, cursor.expired = iter([start]), range(cursor.position, start)
            else:  # the broker has lost some, so what is new there may lie anywhere
                cursor.position = start
            continue
        check(code, partition.topic)
        if data and cursor.position == asked[partition]:
            cursor.fetched = entries(partition, data, aborted or ())


async def read(cluster: Cluster, start: Offsets, end: Offsets) -> AsyncIterator[Batch]:
    """Holds nothing but memory, so reads may nest, overlap or be dropped half-way."""

    async def fill() -> None:
        for leader, share in (await cluster.by_leader(list(behind))).items():
            await fetch(cluster, cluster.connections, leader, {p: behind[p] for p in share})

    behind = {partition: Cursor(partition, start.get(partition, 0)) for partition in end}
    moved = time.monotonic()
    while behind := {p: cursor for p, cursor in behind.items() if cursor.position < end[p]}:
        before = {partition: cursor.position for partition, cursor in behind.items()}
        await cluster.attempt(fill)
        for partition, cursor in behind.items():
            if cursor.position < before[partition]:
                raise cluster.outage(f"{partition.topic} ends before offset {before[partition]}")
            while batch := cursor.take(_READ_LIMIT, end[partition]):
                yield batch
                moved = time.monotonic()
        if all(cursor.position == before[p] for p, cursor in behind.items()):
            if (stalled := time.monotonic() - moved) > _LONGEST_STALL:
                raise cluster.outage(f"an open transaction holds back {min(behind).topic}")
            await asyncio.sleep(max(_STALL_PAUSE, stalled / 20))
