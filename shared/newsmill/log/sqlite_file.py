"""The embedded log's file: its tables and the statements on them. Nothing here is async."""

import time
import zlib
from collections.abc import Collection, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from newsmill import sqlite
from newsmill.errors import Unavailable, UsageError
from newsmill.log.base import Batch, Message, Offsets, Partition, Record
from newsmill.topics import Topic

FORMAT = 1
_BATCH_BYTES = 4 * 2**20
_ROWS_PER_INSERT = 256
_COMPACTION_STEP = 5000

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS topics (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    compacted INTEGER NOT NULL,
    end_offset INTEGER NOT NULL DEFAULT 0,
    compacted_to INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS records (
    topic INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    timestamp INTEGER NOT NULL,
    key_hash INTEGER NOT NULL,
    key BLOB,
    headers BLOB NOT NULL,
    value BLOB
);
CREATE UNIQUE INDEX IF NOT EXISTS records_by_offset ON records (topic, offset);
CREATE INDEX IF NOT EXISTS records_by_key ON records (key_hash);
CREATE TABLE IF NOT EXISTS commits (
    consumer_group TEXT, topic TEXT, offset INTEGER NOT NULL, PRIMARY KEY (consumer_group, topic)
) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_COLUMNS = "offset, timestamp, key, value, headers"
_TOPIC_ID = "(SELECT id FROM topics WHERE name = ?)"


class LogFile:
    """One connection to the file. Each topic is one partition."""

    def __init__(self, path: Path) -> None:
        self.db = sqlite.connect(path, durable=True)
        with sqlite.translated(path):
            (found,) = self.db.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                self.db.close()
                raise UsageError(f"{path} was written by a newer newsmill; upgrade to read it")
            if not found:
                self.db.executescript(_SCHEMA)

    def ends(self) -> dict[str, int]:
        return dict(self.db.execute("SELECT name, end_offset FROM topics"))

    def commits(self, group: str) -> dict[str, int]:
        query = "SELECT topic, offset FROM commits WHERE consumer_group = ?"
        return dict(self.db.execute(query, (group,)))

    def batch(self, topic: str, start: int, end: int, limit: int) -> Batch:
        partition, records, size = Partition(topic), list[Record](), 0
        query = (
            f"SELECT {_COLUMNS} FROM records"
            f" WHERE topic = {_TOPIC_ID} AND offset >= ? AND offset < ? ORDER BY offset"
        )
        with closing(self.db.execute(query, (topic, start, end))) as rows:
            for row in rows:
                records.append(record := _record(partition, row))
                size += len(record.value or b"")
                if len(records) >= limit or size >= _BATCH_BYTES:
                    return Batch(partition, records, record.offset + 1)
        return Batch(partition, records, end)

    def find(self, topic: str, key: bytes) -> list[Record]:
        query = (
            f"SELECT {_COLUMNS} FROM records INDEXED BY records_by_key"
            f" WHERE key_hash = ? AND topic = {_TOPIC_ID} AND key = ? ORDER BY offset"
        )
        rows = self.db.execute(query, (_hash(key), topic, key))
        return [_record(Partition(topic), row) for row in rows]

    def add_topics(self, topics: Sequence[Topic]) -> None:
        insert = "INSERT OR IGNORE INTO topics (name, compacted) VALUES (?, ?)"
        self.db.executemany(insert, [(topic.name, topic.compacted) for topic in topics])

    def add(self, messages: Sequence[Message]) -> None:
        """Checks every message before it writes the first."""
        timestamp, rows = time.time_ns() // 10**6, []
        # Every step of a statement gives up the GIL and must win it back, so take few steps.
        (listing,) = self.db.execute(
            "SELECT json_group_object(name, json_array(id, end_offset)) FROM topics"
        ).fetchone()
        topics, ends = from_json(listing), dict[int, int]()
        for topic, key, value, headers in messages:
            if topic not in topics:
                raise Unavailable(f"there is no topic {topic}; run `newsmill migrate`")
            number, end = topics[topic]
            offset = ends.get(number, end)
            ends[number] = offset + 1
            rows.append((number, offset, timestamp, _hash(key), key, to_json(headers), value))
        while rows:
            # Powers of two keep the number of prepared statements small.
            count = min(_ROWS_PER_INSERT, 1 << (len(rows).bit_length() - 1))
            values = ",".join(["(?,?,?,?,?,?,?)"] * count)
            self.db.execute(f"INSERT INTO records VALUES {values}", [*chain(*rows[:count])])
            del rows[:count]
        self.db.executemany("UPDATE topics SET end_offset = ?2 WHERE id = ?1", ends.items())

    def commit(self, group: str, offsets: Offsets) -> None:
        rows = [(group, partition.topic, offset) for partition, offset in offsets.items()]
        self.db.executemany("INSERT OR REPLACE INTO commits VALUES (?, ?, ?)", rows)

    def forget(self, keys: Collection[bytes]) -> None:
        self.db.executemany(
            "DELETE FROM records INDEXED BY records_by_key WHERE key_hash = ?1 AND key = ?2"
            " AND (topic, offset) NOT IN (SELECT topic, max(offset)"
            " FROM records INDEXED BY records_by_key WHERE key_hash = ?1 AND key = ?2"
            " AND topic IN (SELECT id FROM topics WHERE compacted) GROUP BY topic)",
            [(_hash(key), key) for key in keys],
        )

    def compact_some(self, before: int) -> bool:
        """Let some records written `before` replace their key's earlier ones. False when done."""
        progress = False
        topics = self.db.execute("SELECT id, compacted_to FROM topics WHERE compacted")
        for topic, start in topics.fetchall():
            (last,) = self.db.execute(
                "SELECT max(offset) FROM (SELECT offset, timestamp FROM records"
                " WHERE topic = ? AND offset >= ? ORDER BY offset LIMIT ?) WHERE timestamp <= ?",
                (topic, start, _COMPACTION_STEP, before),
            ).fetchone()
            if last is None:
                continue
            self.db.execute(
                "DELETE FROM records WHERE rowid IN (SELECT old.rowid FROM ("
                " SELECT topic, key_hash, key, max(offset) AS offset FROM records"
                " WHERE topic = ? AND offset BETWEEN ? AND ? AND key NOT NULL GROUP BY key) new"
                " CROSS JOIN records old INDEXED BY records_by_key ON old.key_hash = new.key_hash"
                " AND old.topic = new.topic AND old.key = new.key AND old.offset < new.offset)",
                (topic, start, last),
            )
            self.db.execute("UPDATE topics SET compacted_to = ? WHERE id = ?", (last + 1, topic))
            progress = True
        return progress


def _hash(key: bytes | None) -> int:
    return zlib.crc32(key or b"")


def _record(partition: Partition, row: tuple[Any, ...]) -> Record:
    offset, timestamp, key, value, headers = row
    return Record(partition, offset, timestamp, key, value, from_json(headers))
