"""The `control` topic: the few facts that all processes of an installation share."""

import asyncio
import logging
from typing import ClassVar, Self, TypeVar

from pydantic import AwareDatetime, Field

from newsmill import topics
from newsmill.bus import Bus, tombstone
from newsmill.clock import now
from newsmill.errors import Permanent
from newsmill.events import Event
from newsmill.log import Offsets, Partition, Record

logger = logging.getLogger(__name__)


class Fact(Event):
    TOPIC = topics.CONTROL

    def replaces(self, earlier: Self) -> bool:
        """Whether it holds in place of an earlier fact under the same key."""
        return True


class Installation(Fact):
    """Names this log, so that an index built from another is never mistaken for its own."""

    id: str = Field(pattern=r"^[0-9a-f]{16}$")

    @property
    def key(self) -> str:
        return "installation"


class Replay(Fact):
    """A request to run a stage's input through it again."""

    stamp: int = Field(description="When it was asked for, in microseconds since 1970.")
    stage: str
    ends: list[tuple[str, int, int]] = Field(description="Topic, partition and end offset.")
    site: str | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    finished: bool = False

    @property
    def key(self) -> str:
        return f"replay/{self.stamp}"

    @property
    def group(self) -> str:
        return f"{self.stage}.replay.{self.stamp}"

    @property
    def end_offsets(self) -> Offsets:
        return {Partition(topic, number): end for topic, number, end in self.ends}


class Blockage(Fact):
    """What a stage is waiting for. It is repeated for as long as it holds."""

    REPEATS: ClassVar[int] = 10  # seconds

    stage: str
    reason: str | None = Field(description="Null once the stage works again.")
    at: AwareDatetime = Field(default_factory=now)

    @property
    def key(self) -> str:
        return f"blockage/{self.stage}"


class Rotation(Fact):
    """A claim to call the proxy's rotation URL. Of those with one number, the first wins."""

    number: int
    by: str
    at: AwareDatetime = Field(default_factory=now)
    finished: bool = False

    @property
    def key(self) -> str:
        return "rotation"

    @property
    def order(self) -> tuple[int, bool]:
        return self.number, self.finished

    def replaces(self, earlier: Self) -> bool:
        return self.order > earlier.order


class Hold(Fact):
    """A host that is to be left alone: it asked for a pause, or it is down."""

    LONGEST_PAUSE: ClassVar[int] = 30  # seconds between two probes

    host: str
    until: AwareDatetime = Field(description="The end of the pause, or the time of the next probe.")
    reason: str
    down_since: AwareDatetime | None = Field(default=None, description="Null for a mere pause.")
    witness: str | None = Field(default=None, description="The URL to probe.")
    at: AwareDatetime = Field(default_factory=now)

    @property
    def key(self) -> str:
        return f"hold/{self.host}"

    @property
    def wait(self) -> float:
        """Seconds left until `until`."""
        return max(0.0, (self.until - now()).total_seconds())

    @property
    def in_force(self) -> bool:
        return bool(self.down_since or self.wait)

    def __str__(self) -> str:
        if self.down_since:
            return f"{self.host} is down since {self.down_since:%F %T} UTC: {self.reason}"
        return f"{self.host} asks for a pause until {self.until:%F %T} UTC: {self.reason}"


F = TypeVar("F", bound=Fact)

FACTS: dict[str, type[Fact]] = {
    "installation": Installation,
    "replay": Replay,
    "blockage": Blockage,
    "rotation": Rotation,
    "hold": Hold,
}


class Control:
    """The topic's latest facts, in memory."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._facts: dict[str, Fact] = {}
        self._positions: dict[Partition, int] = {}
        self._reading = asyncio.Lock()

    async def facts(self, kind: type[F]) -> list[F]:
        async with self._reading:
            end = await self._bus.log.end_offsets([topics.CONTROL])
            async for batch in self._bus.log.read(dict(self._positions), end):
                for record in batch.records:
                    await self._learn(record)
                self._positions[batch.partition] = batch.next_offset
        return [fact for fact in self._facts.values() if isinstance(fact, kind)]

    async def publish(self, source: str, fact: Fact) -> None:
        await self._bus.publish(source, [fact])

    async def retract(self, fact: Fact) -> None:
        await self._bus.log.append([tombstone(fact.topic, fact.key)])

    async def holds(self) -> dict[str, Hold]:
        """Those in force, by host."""
        return {hold.host: hold for hold in await self.facts(Hold) if hold.in_force}

    async def replays(self, stage: str) -> list[Replay]:
        """A stage's unfinished replays, oldest first."""
        waiting = (r for r in await self.facts(Replay) if r.stage == stage and not r.finished)
        return sorted(waiting, key=lambda replay: replay.stamp)

    async def _learn(self, record: Record) -> None:
        key = (record.key or b"").decode(errors="replace")
        kind = FACTS.get(key.partition("/")[0])
        if record.value is None:
            self._facts.pop(key, None)
        elif kind:  # any other was written by a newer release
            try:
                fact = await self._bus.decode(record, kind)
                if key not in self._facts or fact.replaces(self._facts[key]):
                    self._facts[key] = fact
            except Permanent as error:
                logger.warning("ignoring %s: %s", record.address, error)
