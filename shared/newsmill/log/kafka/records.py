"""From fetched bytes to committed records, whichever client wrote them."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any

from aiokafka import codec
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import DefaultRecordBatch
from aiokafka.record.util import decode_varint

from newsmill.log.base import Partition, Record

_FRAME = struct.Struct(">qi")  # a batch's first offset, and the length of what follows
_HEADER_BYTES = 61
_CODECS = (bytes, codec.gzip_decode, codec.snappy_decode, codec.lz4_decode, codec.zstd_decode)
_ABORT = b"\0\0\0\0"  # the key of the marker that ends an aborted transaction
_LOG_APPEND_TIME = 1

# A record, or the offset that follows a batch: markers and compaction leave gaps to step over.
Entry = Record | int


def entries(
    partition: Partition, data: bytes, aborted: Iterable[tuple[int, int]]
) -> Iterator[Entry]:
    """Checks all batches now, and unpacks each when its turn comes.

    `aborted` has the producer and first offset of each aborted transaction among them.
    """
    return _committed(partition, list(_batches(data)), aborted)


def _committed(
    partition: Partition, batches: list[tuple[Any, memoryview]], aborted: Iterable[tuple[int, int]]
) -> Iterator[Entry]:
    ahead = sorted(aborted, key=lambda transaction: transaction[1], reverse=True)
    aborting = set()
    for batch, body in batches:
        while ahead and ahead[-1][1] < batch.next_offset:
            aborting.add(ahead.pop()[0])
        if batch.is_control_batch:
            if any(marker.key == _ABORT for marker in _unpack(partition, batch, body)):
                aborting.discard(batch.producer_id)
        elif not (batch.is_transactional and batch.producer_id in aborting):
            yield from _unpack(partition, batch, body)
        yield batch.next_offset


def _batches(data: bytes) -> Iterator[tuple[Any, memoryview]]:
    view, start = memoryview(data), 0
    while start + _HEADER_BYTES <= len(data):
        end = start + _FRAME.size + _FRAME.unpack_from(data, start)[1]
        if end > len(data):  # a fetch cuts its last batch short
            return
        batch = DefaultRecordBatch(view[start:end])
        if not batch.validate_crc():
            raise CorruptRecordException(f"bad checksum at offset {batch.base_offset}")
        yield batch, view[start + _HEADER_BYTES : end]
        start = end


def _unpack(partition: Partition, batch: Any, body: memoryview) -> list[Record]:
    try:
        plain = _CODECS[batch.compression_type](bytes(body)) if body else b""
        return list(_records(partition, batch, _Fields(plain)))
    except Exception:  # each codec has errors of its own
        # Not every broker looks inside a batch. Passed on whole, it becomes one dead letter.
        return [Record(partition, batch.base_offset, batch.max_timestamp, None, bytes(body), {})]


def _records(partition: Partition, batch: Any, fields: "_Fields") -> Iterator[Record]:
    while fields.remain():
        fields.number(), fields.number()  # the record's length, and attributes that are all 0
        timestamp = batch.first_timestamp + fields.number()
        if batch.timestamp_type == _LOG_APPEND_TIME:
            timestamp = batch.max_timestamp
        offset, key, value = batch.base_offset + fields.number(), fields.blob(), fields.blob()
        headers = {fields.text(): fields.text() for _ in range(fields.number())}
        yield Record(partition, offset, timestamp, key, value, headers)


class _Fields:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def remain(self) -> bool:
        return self._at < len(self._data)

    def number(self) -> int:
        if not self.remain():  # the compiled decoder checks no bounds
            raise EOFError
        value: int
        value, self._at = decode_varint(self._data, self._at)
        return value

    def blob(self) -> bytes | None:
        if (size := self.number()) < 0:
            return None
        self._at += size
        return self._data[self._at - size : self._at]

    def text(self) -> str:
        return (self.blob() or b"").decode(errors="replace")
