"""Where each server comes from: the environment, else a container, else a local process."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from tools.servers import containers
from tools.servers.base import Server
from tools.servers.kafka import Kafka
from tools.servers.postgres import Postgres
from tools.servers.seaweed import Seaweed

Address = AbstractContextManager[str]


def find_broker() -> Address:
    """`host:port` of a broker."""
    return _find("TEST_BROKER", containers.redpanda, Kafka)


def find_postgres() -> Address:
    """The URL of a user who may create databases."""
    return _find("TEST_DB_URL", containers.postgres, Postgres)


def find_s3() -> Address:
    """The endpoint of an S3 server that has the bucket."""
    return _find("TEST_S3_ENDPOINT", None, Seaweed)


@contextmanager
def _find(
    variable: str, container: Callable[[], Address] | None, local: Callable[[], Server]
) -> Iterator[str]:
    if given := os.environ.get(variable):
        yield given
    elif container and containers.docker_answers():
        with container() as address:
            yield address
    else:
        with local() as server:
            yield server.address
