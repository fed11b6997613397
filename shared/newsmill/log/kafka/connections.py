"""Open connections to brokers."""

import asyncio
from collections import defaultdict
from typing import Any

from aiokafka.conn import create_conn
from aiokafka.errors import KafkaError

from newsmill.log.kafka.access import Address, cause

REQUEST_TIMEOUT = 5.0  # seconds

_NEVER_MS = 2**31 - 1


class Unreachable(Exception):
    """A request to one broker got no answer."""

    def __init__(self, address: Address, error: Exception) -> None:
        super().__init__(cause(error))
        self.address = address


class Connections:
    """One to each broker, made on demand.

    A broker answers a connection's requests in turn, so those that wait need a set of their own.
    """

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._open: dict[Address, Any] = {}
        self._connecting = defaultdict[Address, asyncio.Lock](asyncio.Lock)

    def connected(self, address: Address) -> bool:
        return address in self._open and self._open[address].connected()

    async def send(self, address: Address, request: Any, timeout: float = REQUEST_TIMEOUT) -> Any:
        connection = None
        try:
            async with asyncio.timeout(timeout):
                connection = await self._connect(address)
                return await connection.send(request)
        # A SCRAM exchange raises ValueError, and uvloop RuntimeError for a connection just lost.
        except (OSError, KafkaError, ValueError, RuntimeError) as error:
            if connection:
                connection.close()
            raise Unreachable(address, error) from error

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    async def _connect(self, address: Address) -> Any:
        async with self._connecting[address]:
            if not self.connected(address):
                self._open[address] = await create_conn(
                    *address, request_timeout_ms=_NEVER_MS, **self._options
                )
            return self._open[address]
