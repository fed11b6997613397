"""The valve: moves pending URLs to `jobs`, a few seconds' worth for each host at a time.

The backlog stays in `url.state`. So `jobs` is always short: a slow host cannot fill it, and a
live URL never waits there behind a backfill.
"""

import math
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import chain, islice, takewhile

from newsmill import topics
from newsmill.events import Job, Priority
from newsmill.mill import Mill
from newsmill.runtime.backlog import span

_SECONDS_AHEAD = 4
_FEWEST = 4  # URLs that a host may have in `jobs`, however many hosts share the window
_RATES_KEPT = 10_000
_UNSTORED = ("parser", "resolver", "persister")


class Valve:
    def __init__(self, mill: Mill) -> None:
        self._mill = mill
        self._last_host: dict[Priority, str] = {"live": "", "bulk": ""}
        self._rate = lru_cache(_RATES_KEPT)(self._rate_of)
        self._held: Collection[str] = ()

    async def release(self) -> int:
        """Queue what there is room for, by the index as it stands. Returns how many URLs."""
        if not self._mill.urls.longest_pending():
            return 0
        self._held = await self._mill.control.holds()
        jobs = list(self._due("live"))
        if (bulk := list(self._due("bulk"))) and not await backed_up(self._mill):
            jobs += bulk
        events = [event for job in jobs for event in (job.state("queued", topics.JOBLOADER), job)]
        if events:
            # One transaction: a `queued` without its job would be a lost URL.
            messages = [await self._mill.bus.encode(topics.JOBLOADER, event) for event in events]
            await self._mill.log.transact(topics.JOBLOADER, messages)
        return len(jobs)

    def _due(self, priority: Priority) -> Iterator[Job]:
        urls, window = self._mill.urls, self._mill.settings.release_window
        queued = urls.queued(topics.JOBLOADER, priority)
        hosts = list(islice(self._in_turn(priority), len(queued) + window // _FEWEST + 1))
        # A host that arrives late gets its share at once, while the others drain down to theirs.
        # A held one does not drain, so its jobs are not counted against the others.
        room = 2 * window - sum(count for host, count in queued.items() if host not in self._held)
        share, lanes = max(_FEWEST, window // max(2, len(hosts))), len(urls.lanes())
        for host in hosts:
            allowance = share
            if rate := self._rate(host):
                allowance = min(share, max(_FEWEST, lanes, math.ceil(rate * _SECONDS_AHEAD)))
            if (count := min(room, allowance - queued.get(host, 0))) > 0:
                jobs = urls.pending_jobs(priority, host, count)
                room -= len(jobs)
                self._last_host[priority] = host
                yield from jobs

    def _rate_of(self, host: str) -> float:
        settings = self._mill.settings
        own = self._mill.profiles.fetch_rules(host, settings.site).host_rate
        return settings.host_rate if own is None else own

    def _in_turn(self, priority: Priority) -> Iterator[str]:
        """Hosts with pending URLs, starting after the one that was served last."""
        last, hosts = self._last_host[priority], self._mill.urls.pending_hosts
        return chain(hosts(priority, last), takewhile(lambda host: host <= last, hosts(priority)))


async def backed_up(mill: Mill) -> bool:
    """Whether so many pages wait for later stages that more would delay breaking news."""
    if not (lead := mill.settings.bulk_lead):
        return False
    spans = [await span(mill.log, stage, topics.INPUTS[stage][:1]) for stage in _UNSTORED]
    return sum(each.size for each in spans) >= lead
