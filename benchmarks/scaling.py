"""Pages a second with 1, 2 and 4 fetchers on a real broker, and each service's peak memory."""

import argparse
import asyncio
import sys
import time

from benchmarks.measure import scratch_folder
from benchmarks.servers import own_cluster
from benchmarks.usage import MB, family, high_water
from newsmill import topics
from newsmill_demo import Newspaper
from tools.fleet import Fleet

LATENCY = 0.2  # seconds
REPLICAS = (1, 2, 4)
PARTITIONS = 4  # the same share for each replica, at every step
HOSTS = 20  # one host gets half of a replica's workers at most
LEAST_EFFICIENCY = 0.85
MOST_MEGABYTES = 200
_SPARE_SECONDS = 10  # of URLs at each step, for the time that replicas take to join


async def measure_rates(
    fleet: Fleet, paper: Newspaper, workers: int, seconds: float
) -> list[float]:
    """Counted at the origin, once every replica is at work. Later stages are not running yet."""
    count = round(sum(REPLICAS) * workers / LATENCY * (seconds + _SPARE_SECONDS))
    await fleet.load([paper.url(number) for number in range(count)])
    await fleet.ready(fleet.start("jobloader"))
    rates = []
    for replicas in REPLICAS:
        while len(fleet.of("fetcher")) < replicas:
            fleet.start("fetcher", max_workers=workers)
        await fleet.ready()
        async with asyncio.timeout(60):
            for fetcher in fleet.of("fetcher")[::-1]:
                before = await fetcher.records()
                while await fetcher.records() == before:
                    await asyncio.sleep(0.25)
        await asyncio.sleep(1)
        began, before = time.monotonic(), len(paper.requests)
        await asyncio.sleep(seconds)
        rates.append((len(paper.requests) - before) / (time.monotonic() - began))
    if len(paper.requests) >= count:
        sys.exit("the URLs ran out: replicas took too long to join")
    return rates


async def measure_memory(fleet: Fleet, seconds: float) -> dict[str, float]:
    """Megabytes for each stage, while the later ones work on all that has been fetched."""
    for stage in topics.CORE:
        if not fleet.of(stage):
            fleet.start(stage)
    await fleet.ready()
    async with asyncio.timeout(60):
        while not await fleet.of("downloader")[0].records():
            await asyncio.sleep(0.5)
    await asyncio.sleep(seconds)
    if fleet.failures:
        sys.exit("\n".join(fleet.failures))
    return {s: max(_peak_megabytes(r.process.pid) for r in fleet.of(s)) for s in topics.CORE}


def _peak_megabytes(pid: int) -> float:
    """With all its descendants. Pages that they share count in each, so this errs high."""
    return sum(map(high_water, family(pid))) / MB


async def measure(
    fleet: Fleet, paper: Newspaper, workers: int, seconds: float
) -> tuple[list[float], dict[str, float]]:
    await fleet.command("migrate")
    rates = await measure_rates(fleet, paper, workers, seconds)
    return rates, await measure_memory(fleet, 2 * seconds)


def report(rates: list[float], memory: dict[str, float]) -> bool:
    """Print both tables. True if every figure is within its limit."""
    shares = [rate / (n * rates[0]) for n, rate in zip(REPLICAS, rates, strict=True)]
    print(f"| Fetchers | Pages/s | Of linear (at least {LEAST_EFFICIENCY:.0%}) |\n|--:|--:|--:|")
    for replicas, rate, share in zip(REPLICAS, rates, shares, strict=True):
        print(f"| {replicas} | {rate:.1f} | {share:.0%} |")
    print(f"\n| Service | Peak MB (under {MOST_MEGABYTES}) |\n|---|--:|")
    for stage, megabytes in memory.items():
        print(f"| {stage} | {megabytes:.0f} |")
    return min(shares) >= LEAST_EFFICIENCY and max(memory.values()) < MOST_MEGABYTES


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--workers", type=int, default=8, help="for each fetcher (default: 8)")
    parser.add_argument("--seconds", type=float, default=8, help="for each step (default: 8)")
    options = parser.parse_args()
    if options.workers < 1 or options.seconds < 1:
        parser.error("--workers and --seconds must be at least 1")
    if sys.platform != "linux":
        parser.error("peak memory is read from Linux's /proc")

    settings = {
        "partitions": PARTITIONS,
        "allow_private": True,
        "host_rate": 0,
        "media_rate": 0,
        "bulk_lead": 0,  # or the jobloader would wait for the stages that start later
    }
    with (
        own_cluster() as cluster,
        scratch_folder() as folder,
        Newspaper(hosts=HOSTS, latency=LATENCY) as paper,
        Fleet(folder, settings | cluster) as fleet,
    ):
        rates, memory = asyncio.run(measure(fleet, paper, options.workers, options.seconds))
    if not report(rates, memory):
        sys.exit("a figure is outside its limit")


if __name__ == "__main__":
    main()
