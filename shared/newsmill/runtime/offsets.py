"""Which offsets are safe to commit while records finish out of order."""

from collections import Counter, OrderedDict, defaultdict

from newsmill.log import Batch, Partition, Record


class OffsetTracker:
    """Holds unfinished records only, so one slow record costs no memory for those behind it."""

    def __init__(self) -> None:
        self._unfinished: defaultdict[Partition, OrderedDict[int, None]] = defaultdict(OrderedDict)
        self._read_to: dict[Partition, int] = {}
        self._committed: dict[Partition, int] = {}
        self._records = Counter[str]()  # unfinished, by topic
        self._bytes = Counter[str]()

    def begin(self, batch: Batch) -> None:
        self._unfinished[batch.partition].update((record.offset, None) for record in batch.records)
        self._read_to[batch.partition] = batch.next_offset
        self._records[batch.partition.topic] += len(batch.records)
        self._bytes[batch.partition.topic] += sum(len(r.value or b"") for r in batch.records)

    def finish(self, record: Record) -> None:
        del self._unfinished[record.partition][record.offset]
        self._records[record.partition.topic] -= 1
        self._bytes[record.partition.topic] -= len(record.value or b"")

    def topics_holding(self, records: int, size: int) -> set[str]:
        """The topics with at least so many unfinished records, or bytes in them."""
        return {t for t, n in self._records.items() if n >= records or self._bytes[t] >= size}

    def committable(self) -> dict[Partition, int]:
        """Each partition's first unfinished offset, where that moved since the last commit."""
        safe = {
            partition: next(iter(self._unfinished[partition]), read_to)
            for partition, read_to in self._read_to.items()
        }
        return {p: offset for p, offset in safe.items() if offset != self._committed.get(p)}

    def committed(self, offsets: dict[Partition, int]) -> None:
        self._committed.update(offsets)
