"""One run: load, work until nothing is left, and count what happened."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from newsmill.http.proxy import Proxy
from newsmill.mill import Mill
from newsmill.ops.letters import write_fetch_failures
from newsmill.ops.status import settled
from newsmill.runtime.service import Service
from newsmill.runtime.tasks import rest, unless
from newsmill.runtime.vitals import Vitals
from newsmill_cli.output import counted
from newsmill_cli.progress import show_progress
from newsmill_cli.wiring import Stop, make_services, running
from newsmill_jobloader.intake import Tally, load

_CHECK_EVERY = 0.1  # seconds


@dataclass
class Report:
    tally: Tally
    counts: dict[str, int]  # by status, the URLs that changed
    unfinished: int
    seconds: float
    signal: int | None

    @property
    def outcomes(self) -> dict[str, int]:
        count = self.counts.get
        return {
            "succeeded": count("done", 0) + count("normalized", 0),
            "skipped": count("skipped", 0),
            "failed": count("failed", 0),
        }

    @property
    def exit_status(self) -> int:
        return 128 + self.signal if self.signal else int(self.outcomes["failed"] > 0)

    def as_dict(self) -> dict[str, float]:
        rest = {"unfinished": self.unfinished, "seconds": round(self.seconds, 2)}
        return {**asdict(self.tally), **self.outcomes, **rest}

    def __str__(self) -> str:
        outcomes = ", ".join(f"{count:,} {name}" for name, count in self.outcomes.items())
        lines = [describe(self.tally), f"{outcomes}, in {self.seconds:.1f} s."]
        if self.outcomes["failed"]:
            lines.append("`newsmill dlq list` says why.")
        if self.unfinished:
            lines.append(f"{counted(self.unfinished, 'URL')} unfinished; `newsmill run` goes on.")
        return "\n".join(lines)


def describe(tally: Tally) -> str:
    left_out = {
        "already known": tally.skipped_existing,
        "repeated": tally.skipped_duplicate,
        "invalid": tally.skipped_invalid,
    }
    reasons = ", ".join(f"{count:,} {why}" for why, count in left_out.items() if count)
    return f"Loaded {counted(tally.loaded, 'URL')}" + (f"; left out {reasons}." if reasons else ".")


async def run_to_the_end(mill: Mill, inputs: Sequence[str], **choices: Any) -> Report:
    started = time.monotonic()
    # A wrong address is an error now, and not an outage to wait out.
    await mill.db.ready()
    if mill.settings.proxy:
        await Proxy(mill.settings.proxy.get_secret_value()).check()
    await mill.urls.sync()
    mark = mill.urls.mark()
    tally = await load(mill, inputs, **choices)
    stop = await work(mill, make_services(mill), until_settled=True)
    await mill.urls.sync()
    await write_fetch_failures(mill)
    unfinished = sum(mill.urls.count(status) for status in ("pending", "queued", "persisted"))
    return Report(
        tally, mill.urls.counts(mark), unfinished, time.monotonic() - started, stop.signal
    )


async def work(mill: Mill, services: Sequence[Service], *, until_settled: bool) -> Stop:
    """Run services with their progress on show, until a signal comes or all is settled."""
    stop, patiently = Stop(), Vitals("run").patiently
    progress = asyncio.create_task(show_progress(mill, services))
    try:
        async with running(services, stop):
            while await rest(stop, _CHECK_EVERY):
                started = all(service.vitals.started for service in services)
                if (
                    until_settled
                    and started
                    and await unless(stop, patiently(partial(settled, mill)))
                ):
                    break
    finally:
        progress.cancel()
        await asyncio.wait([progress])
    return stop
