"""Which broker holds what, and asking again when that changes."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from aiokafka import errors
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.metadata import MetadataRequest

from newsmill.errors import Unavailable
from newsmill.log.base import Partition
from newsmill.log.kafka import access
from newsmill.log.kafka.access import Address
from newsmill.log.kafka.connections import Connections, Unreachable
from newsmill.settings import Settings

T = TypeVar("T")

DEADLINE = 8.0  # seconds after which a call gives up
METADATA_AGE = 30  # seconds after which added partitions are noticed

_RETRY_PAUSE = 0.1  # seconds
_OFFSET_NOT_AVAILABLE = 78  # a new leader is catching up; aiokafka has no class for it


class Layout(NamedTuple):
    leaders: list[int]  # the broker of each partition
    replication: int
    learnt: float


class Cluster:
    """Callers name topics and groups without the prefix."""

    def __init__(self, settings: Settings) -> None:
        self.seeds = access.addresses(settings.broker or "")
        self.options = access.client_options(settings)
        self.prefix = settings.topic_prefix
        self.connections = Connections(self.options)
        self.brokers: dict[int, Address] = {}
        self.controller = -1
        self._layouts: dict[str, Layout] = {}
        self._coordinators: dict[str, Address] = {}

    def outage(self, problem: str | Exception) -> Unavailable:
        where = ",".join(map(str, self.seeds))
        if isinstance(problem, Unreachable) and problem.address not in self.seeds:
            where += f" (which refers to {problem.address})"
        text = problem if isinstance(problem, str) else access.cause(problem)
        return Unavailable(f"broker {where}: {text}")

    async def attempt(self, action: Callable[[], Awaitable[T]], seconds: float = DEADLINE) -> T:
        """Repeat `action` while leaders move or brokers start up. Raises `Unavailable`."""
        problem: Exception = TimeoutError()
        try:
            async with asyncio.timeout(seconds):
                while True:
                    try:
                        return await action()
                    except (Unreachable, errors.KafkaError) as error:
                        problem = error
                    self.forget()
                    if isinstance(problem, errors.KafkaError) and not problem.retriable:
                        break
                    await asyncio.sleep(_RETRY_PAUSE)
        except TimeoutError:
            self.forget()
        raise self.outage(problem) from problem

    def forget(self) -> None:
        self._layouts.clear()
        self._coordinators.clear()

    async def describe(self, topics: Iterable[str]) -> dict[str, Layout]:
        """Ask how topics stand now. Those that do not exist are left out, and never created."""
        names = [self.prefix + topic for topic in topics]
        answer = await self._ask_any(MetadataRequest(names, allow_auto_topic_creation=False))
        self.brokers = {node: Address(host, port) for node, host, port, _ in answer.brokers}
        self.controller = answer.controller_id
        found = {}
        for code, name, _, partitions in answer.topics:
            if code != errors.UnknownTopicOrPartitionError.errno:
                check(code, name)
                rows = sorted(row[1:4] for row in partitions)  # number, leader, replicas
                layout = Layout([row[1] for row in rows], len(rows[0][2]), time.monotonic())
                found[name.removeprefix(self.prefix)] = layout
        self._layouts.update(found)
        return found

    async def partitions(self, topics: Iterable[str]) -> list[Partition]:
        layouts = await self._known(topics)
        return [Partition(t, n) for t, each in layouts.items() for n in range(len(each.leaders))]

    async def by_leader(self, partitions: list[Partition]) -> dict[Address, list[Partition]]:
        layouts = await self._known(partition.topic for partition in partitions)
        shares = defaultdict(list)
        for partition in partitions:
            leaders = layouts[partition.topic].leaders
            if partition.number >= len(leaders):
                raise errors.UnknownTopicOrPartitionError(partition.topic)
            shares[self.address(leaders[partition.number])].append(partition)
        return shares

    def address(self, node: int) -> Address:
        if node not in self.brokers:
            raise errors.LeaderNotAvailableError
        return self.brokers[node]

    def group_id(self, group: str) -> str:
        return f"{self.prefix}newsmill.{group}"

    async def coordinator(self, group: str) -> Address:
        if group not in self._coordinators:
            answer = await self._ask_any(FindCoordinatorRequest(self.group_id(group), 0))
            check(answer.error_code, self.group_id(group))
            self._coordinators[group] = Address(answer.host, answer.port)
        return self._coordinators[group]

    def nest(self, rows: Mapping[Partition, tuple[Any, ...]]) -> list[tuple[str, list[Any]]]:
        """As requests list partitions: by topic, each row after its partition's number."""
        topics = defaultdict(list)
        for (topic, number), row in rows.items():
            topics[self.prefix + topic].append((number, *row) if row else number)
        return list(topics.items())

    def unnest(self, answer: Any) -> dict[Partition, list[Any]]:
        return {
            Partition(name.removeprefix(self.prefix), number): row
            for name, rows in answer.topics
            for number, *row in rows
        }

    async def _known(self, topics: Iterable[str]) -> dict[str, Layout]:
        names, oldest = dict.fromkeys(topics), time.monotonic() - METADATA_AGE
        known = self._layouts
        if any(name not in known or known[name].learnt < oldest for name in names):
            known = await self.describe(names)
        if missing := [name for name in names if name not in known]:
            self.forget()
            problem = f"there is no topic {self.prefix}{missing[0]}; run `newsmill migrate`"
            raise self.outage(problem)
        return {name: known[name] for name in names}

    async def _ask_any(self, request: Any) -> Any:
        """If no broker at all answers, there is no point in waiting for the deadline."""
        candidates = dict.fromkeys([*self.seeds, *self.brokers.values()])
        failures = []
        for address in sorted(candidates, key=self.connections.connected, reverse=True):
            try:
                return await self.connections.send(address, request)
            except Unreachable as failure:
                failures.append(failure)
        raise self.outage(failures[0]) from failures[0]


def check(code: int, about: str) -> None:
    """Raise the error that a broker's code stands for."""
    if code == _OFFSET_NOT_AVAILABLE:
        raise errors.LeaderNotAvailableError(about)
    if code:
        raise errors.for_code(code)(about)
