"""A benchmark's own topics and database, on the servers that `tools.servers` finds or starts."""

import asyncio
import sys
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from aiokafka.admin import AIOKafkaAdminClient

from benchmarks.usage import listener, open_files
from tools.servers import Unavailable, find_broker, find_postgres, fresh_database


@contextmanager
def own_topics() -> Iterator[dict[str, str]]:
    """Settings for topics that are deleted afterwards."""
    prefix = f"benchmark-{uuid.uuid4().hex[:12]}."
    with _or_exit(), find_broker() as broker:
        try:
            yield {"broker": broker, "topic_prefix": prefix}
        finally:
            asyncio.run(_delete_topics(broker, prefix))


@contextmanager
def own_database() -> Iterator[str]:
    with _or_exit(), find_postgres() as admin_url, fresh_database(admin_url) as db_url:
        yield db_url


@contextmanager
def own_cluster() -> Iterator[dict[str, str]]:
    with own_topics() as settings, own_database() as db_url:
        yield settings | {"db_url": db_url}


def kafka_process(cluster: dict[str, str]) -> int | None:
    """None for a broker in a container or on another machine, as for the next."""
    return listener("java", int(cluster["broker"].rpartition(":")[2]))


def postgres_process(cluster: dict[str, str]) -> int | None:
    return listener("postgres", urlsplit(cluster["db_url"]).port or 5432)


def topic_bytes(cluster: dict[str, str]) -> Counter[str]:
    """The size of each topic's segments, all of which Kafka keeps open. Empty if it is unknown."""
    sizes, prefix, kafka = Counter[str](), cluster["topic_prefix"], kafka_process(cluster)
    for file in open_files(kafka) if kafka else ():
        if file.suffix == ".log" and file.parent.name.startswith(prefix):
            sizes[file.parent.name.removeprefix(prefix).rpartition("-")[0]] += file.stat().st_size
    return +sizes


async def _delete_topics(broker: str, prefix: str) -> None:
    admin = AIOKafkaAdminClient(bootstrap_servers=broker)
    try:
        await admin.start()
        if ours := [name for name in await admin.list_topics() if name.startswith(prefix)]:
            await admin.delete_topics(ours)
    finally:
        await admin.close()


@contextmanager
def _or_exit() -> Iterator[None]:
    try:
        yield
    except Unavailable as missing:
        sys.exit(str(missing))
