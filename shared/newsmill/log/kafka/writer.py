"""Confirmed writes, with or without a transaction."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, ProducerClosed

from newsmill.log.base import Message
from newsmill.log.kafka.cluster import DEADLINE, METADATA_AGE, Cluster
from newsmill.log.kafka.connections import REQUEST_TIMEOUT

_BATCH_BYTES = 256 * 2**10
_RECORD_BYTES = 2**30  # aiokafka measures before compression, so leave the limit to the broker
_TRANSACTION_TIMEOUT = 10  # seconds for which a dead writer may hold readers back
_PARTING = 0.5  # seconds

# A producer that has failed in the background meets its next call with an assertion, and uvloop
# meets a write to a connection just lost with RuntimeError.
_FAILURES = (KafkaError, OSError, AssertionError, RuntimeError)


class Writer:
    """An idempotent producer, made on demand and thrown away after any failure."""

    def __init__(self, cluster: Cluster, transactional_id: str | None = None) -> None:
        self._cluster, self._transactional_id = cluster, transactional_id
        self._producer: Any = None
        self._starting = asyncio.Lock()
        self._turn = asyncio.Lock()

    async def append(self, messages: Sequence[Message]) -> None:
        async with self._producing(messages) as producer:
            await self._send(producer, messages)

    async def transact(self, messages: Sequence[Message]) -> None:
        async with self._producing(messages) as producer, self._turn:
            await producer.begin_transaction()
            try:
                await self._send(producer, messages)
            except KafkaError:
                with suppress(*_FAILURES):
                    await asyncio.wait_for(producer.abort_transaction(), 2 * _PARTING)
                raise
            await producer.commit_transaction()

    async def close(self) -> None:
        await self._discard(self._producer)

    @asynccontextmanager
    async def _producing(self, messages: Sequence[Message]) -> AsyncIterator[Any]:
        cluster, producer = self._cluster, None
        topics = {message.topic for message in messages}
        deadline = asyncio.get_running_loop().time() + DEADLINE
        # The producer would create a missing topic, and does not tell why it cannot connect.
        await cluster.attempt(partial(cluster.partitions, topics))
        try:
            async with asyncio.timeout_at(deadline):
                producer = await self._started()
                for topic in topics:
                    producer.client.add_topic(cluster.prefix + topic)
                yield producer
        except _FAILURES as error:
            cluster.forget()
            await self._discard(producer)
            raise cluster.outage(error) from error

    async def _started(self) -> Any:
        async with self._starting:
            if not self._producer:
                producer = AIOKafkaProducer(
                    bootstrap_servers=[str(seed) for seed in self._cluster.seeds],
                    acks="all",
                    enable_idempotence=True,
                    transactional_id=self._transactional_id,
                    transaction_timeout_ms=_TRANSACTION_TIMEOUT * 1000,
                    compression_type="zstd",
                    max_batch_size=_BATCH_BYTES,
                    max_request_size=_RECORD_BYTES,
                    request_timeout_ms=int(REQUEST_TIMEOUT * 1000),
                    metadata_max_age_ms=METADATA_AGE * 1000,
                    retry_backoff_ms=50,
                    **self._cluster.options,
                )
                try:
                    await producer.start()
                except BaseException:
                    await _halt(producer)
                    raise
                self._producer = producer
            return self._producer

    async def _send(self, producer: Any, messages: Sequence[Message]) -> None:
        receipts = []
        try:
            for topic, key, value, headers in messages:
                pairs = [(name, text.encode()) for name, text in headers.items()]
                name = self._cluster.prefix + topic
                receipts.append(await producer.send(name, value, key, headers=pairs))
            for receipt in receipts:
                await receipt
        finally:
            for receipt in receipts:
                receipt.cancel()  # one error is enough: asyncio would log all the others

    async def _discard(self, producer: Any) -> None:
        if producer and producer is self._producer:
            self._producer = None
            await _halt(producer)


async def _halt(producer: Any) -> None:
    """Stop a producer now. Its own `stop` first delivers all it holds, however long that takes.

    aiokafka has no public way to do this, which is one reason why its version is pinned.
    """
    producer._closed = True
    for task in asyncio.all_tasks():
        frame = getattr(task.get_coro(), "cr_frame", None)
        if frame and frame.f_locals.get("self") is producer._sender:
            task.cancel()
    queue = producer._message_accumulator
    queued = [batch for batches in queue._batches.values() for batch in batches]
    queue.fail_all(ProducerClosed())
    queue._pending_batches.update(queued)  # one that was to be sent again expects to be there
    unread = [batch._drain_waiter for batch in queued]
    for future in filter(None, [*unread, producer._txn_manager._transaction_waiter]):
        if future.done():
            future.cancel()  # or asyncio logs its error
    with suppress(TimeoutError):
        await asyncio.wait_for(producer.client.close(), _PARTING)
