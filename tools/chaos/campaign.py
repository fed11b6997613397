"""Runs a cluster through rounds of faults.

Each round loads its share of the URLs, and each fault waits until its target is in the middle of
them. So faults meet work in flight, however fast or slow the machine is.
"""

import asyncio
import logging
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from newsmill import topics
from newsmill.errors import Unavailable
from newsmill.mill import Mill, open_mill
from newsmill.ops.status import settled
from newsmill.settings import Settings
from newsmill_demo import Newspaper
from tools.chaos import faults
from tools.chaos.checker import check
from tools.chaos.evidence import Evidence, gather
from tools.chaos.faults import Fault
from tools.chaos.workload import Workload, make_workload
from tools.fleet import PROGRAM, Fleet
from tools.servers.base import Server

logger = logging.getLogger(__name__)

CARELESS = (sys.executable, str(Path(__file__).with_name("careless.py")))
_HOSTS = 4
_ROUND_SECONDS = 6  # over which the hosts' rate spreads a round's URLs
_STALL_SECONDS = 90
# The topic that grows while a target is at work.
_OUTPUT = {
    "jobloader": topics.JOBS,
    "fetcher": topics.FETCHED,
    "parser": topics.PARSED,
    "resolver": topics.RESOLVED,
    "persister": topics.PERSISTED,
    "downloader": topics.ASSETS_DONE,
    "broker": topics.RESOLVED,
    "postgres": topics.PERSISTED,
}


@dataclass
class Result:
    workload: Workload
    evidence: Evidence
    written: dict[str, int]  # records on each stage topic; more than the URLs where work repeated
    problems: list[str]


class Halted(Exception):
    """The campaign cannot go on. What there is so far is still checked."""


async def run_campaign(
    folder: Path,
    cluster: Mapping[str, Any],
    size: int,
    plan: Sequence[Sequence[Fault]],
    *,
    servers: Mapping[str, Server],
    replicas: int = 2,
    program: Sequence[str] = PROGRAM,
) -> Result:
    """`cluster` holds `broker`, `topic_prefix` and `db_url`; `servers`, those that `plan` names."""
    settings = {
        **cluster,
        "partitions": 3,
        "group_timeout": faults.GROUP_TIMEOUT,
        "allow_private": True,
        "parser_processes": 1,
        "host_rate": size / len(plan) / _ROUND_SECONDS / _HOSTS,
        "media_rate": 0,
        "retry_backoff": 0.2,
    }
    problems = []
    with Newspaper(hosts=_HOSTS, latency=0.05) as paper, Fleet(folder, settings, program) as fleet:
        work = make_workload(paper, size)
        await fleet.command("migrate")
        for stage in topics.CORE * replicas:
            fleet.start(stage)
        async with open_mill(Settings(**cluster, data_dir=folder / "observer")) as mill:
            campaign = _Campaign(fleet, mill, servers)
            try:
                for turn, blows in enumerate(plan):
                    logger.info("round %d of %d", turn + 1, len(plan))
                    first, last = (size * n // len(plan) for n in (turn, turn + 1))
                    await campaign.play(work.urls[first:last], blows)
                await campaign.finish()
            except Halted as reason:
                problems.append(str(reason))
        where = (cluster[name] for name in ("broker", "topic_prefix", "db_url"))
        evidence = await gather(*where, fleet.storage)
        problems += [*fleet.failures, *check(work, evidence)]
    return Result(work, evidence, campaign.written, problems)


class _Campaign:
    def __init__(self, fleet: Fleet, mill: Mill, servers: Mapping[str, Server]) -> None:
        self._fleet, self._mill, self._servers = fleet, mill, servers
        self.written = dict.fromkeys(_OUTPUT.values(), 0)
        self._looked = self._moved = time.monotonic()

    async def play(self, urls: Sequence[str], blows: Sequence[Fault]) -> None:
        await self._fleet.ready()
        await self._until(self._look)
        before = dict(self.written)
        done = {replica: await replica.records() for replica in self._fleet.of(topics.JOBLOADER)}

        async def strike(fault: Fault) -> None:
            topic = _OUTPUT[fault.target]

            async def due() -> bool:
                return self.written[topic] - before[topic] >= fault.after * len(urls)

            await self._until(due)
            if server := self._servers.get(fault.target):
                logger.info("  %s %s", fault.kind, fault.target)
                await faults.interrupt(server, fault)
                return
            victim = self._fleet.of(fault.target)[0]
            if fault.target == topics.JOBLOADER:  # not one that stands by
                lately = {replica: await replica.records() - n for replica, n in done.items()}
                victim = max(lately, key=lately.__getitem__)
            logger.info("  %s %s", fault.kind, victim.name)
            await faults.TO_REPLICAS[fault.kind](self._fleet, victim, fault.pause)

        await self._fleet.load(urls)
        # Each fault runs to its end, so that a halt leaves no server down.
        for error in await asyncio.gather(*map(strike, blows), return_exceptions=True):
            if error:
                raise error

    async def finish(self) -> None:
        await self._fleet.ready()
        await self._until(lambda: settled(self._mill), every=1)
        await self._look()
        await asyncio.gather(*map(self._fleet.stop, [*self._fleet.replicas]))

    async def _until(self, condition: Callable[[], Awaitable[bool]], every: float = 0.05) -> None:
        self._moved = time.monotonic()
        while True:
            with suppress(Unavailable):
                if time.monotonic() > self._looked + 0.2:
                    await self._look()
                if await condition():
                    return
            if self._fleet.failures:
                raise Halted("a replica failed")
            if time.monotonic() > self._moved + _STALL_SECONDS:
                raise Halted(f"nothing moved for {_STALL_SECONDS} s, at {self.written}")
            await asyncio.sleep(every)

    async def _look(self) -> bool:
        self._looked = time.monotonic()
        ends = await self._mill.log.end_offsets([*self.written])
        written = {t: sum(n for p, n in ends.items() if p.topic == t) for t in self.written}
        if written != self.written:
            self.written, self._moved = written, time.monotonic()
        return True
