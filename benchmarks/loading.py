"""Time, memory and disk of `newsmill load`, for few URLs and for many. Fetches nothing (Linux)."""

import argparse
import json
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import answer, measure, measure_peak, newsmill, positive, scratch_folder
from benchmarks.report import table
from benchmarks.servers import own_cluster, topic_bytes
from benchmarks.usage import MB, Memory, disk_bytes

HOSTS = 200
MORE = 10
_SAMPLE_EVERY = 0.1  # seconds


class Step(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak: Memory

    @property
    def figures(self) -> list[float]:
        return [self.seconds, self.cpu_seconds, *(size / MB for size in self.peak)]


class Installation:
    def __init__(self, folder: Path, cluster: dict[str, str]) -> None:
        self._folder, self._cluster, self._urls = folder, cluster, 0
        self._flags = [f"--{name.replace('_', '-')}={value}" for name, value in cluster.items()]
        if cluster:
            measure([newsmill(folder, "migrate", *self._flags)], folder)

    def load(self, count: int) -> Step:
        jobs = self._folder / "jobs.ndjson"
        with jobs.open("w") as file:
            file.writelines(json.dumps({"url": url}) + "\n" for url in _urls(self._urls, count))
        step, tally = self._run("load", str(jobs))
        self._urls += count
        if tally["loaded"] != count:
            sys.exit(f"{count:,} URLs were not all loaded: {tally}")
        return step

    def status(self) -> Step:
        step, overview = self._run("status")
        if overview["urls"]["pending"] != self._urls:
            sys.exit(f"{self._urls:,} URLs should be pending: {overview['urls']}")
        return step

    def bytes_per_url(self) -> dict[str, float]:
        data = self._folder / "data"
        on_broker = self._cluster and topic_bytes(self._cluster).total()
        log = on_broker or disk_bytes(data, "log.db*")
        sizes = {"the log": log, "index/": disk_bytes(data / "index")}
        return {name: size / self._urls for name, size in sizes.items() if size}

    def _run(self, *arguments: str) -> tuple[Step, dict]:
        command = newsmill(self._folder, *arguments, "--json", *self._flags)
        run, peak = measure_peak(command, self._folder, _SAMPLE_EVERY)
        return Step(run.wall_seconds, run.cpu_seconds, peak), answer(run.outputs[0], self._folder)


def _urls(first: int, count: int) -> Iterator[str]:
    """In no order, so that no index gains from keys that rise."""
    chance = random.Random(first)
    for number in range(first, first + count):
        host, slug = chance.randrange(HOSTS), chance.randbytes(12).hex("-", 3)
        yield f"https://www.paper{host}.test/news/{slug}-{number}.html"


@contextmanager
def _fresh(on_cluster: bool) -> Iterator[Installation]:
    with own_cluster() if on_cluster else nullcontext({}) as cluster, scratch_folder() as folder:
        yield Installation(folder, cluster)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.loading", description=__doc__)
    parser.add_argument("--few", type=positive, default=100_000, help="default: 100000")
    parser.add_argument("--many", type=positive, default=1_000_000, help="default: 1000000")
    parser.add_argument("--cluster", action="store_true", help="keep the log on Kafka")
    options = parser.parse_args()
    with _fresh(options.cluster) as small:
        few, few_bytes = small.load(options.few), small.bytes_per_url()
        small.status()
    with _fresh(options.cluster) as large:
        many, many_bytes = large.load(options.many), large.bytes_per_url()
        more, status = large.load(MORE), large.status()

    rows = {
        f"`load` {options.few:,}": few.figures,
        f"`load` {options.many:,}": many.figures,
        "Ratio": [a / b for a, b in zip(many.figures, few.figures, strict=True)],
        f"`load` {MORE} more": more.figures,
        "`status`": status.figures,
    }
    heads = ["", "Seconds", "CPU seconds", "Peak RSS, MB", "Peak PSS, MB"]
    print(table(heads, [[name, *(f"{n:.2f}" for n in row)] for name, row in rows.items()]))
    sizes = [[name, f"{few_bytes[name]:.0f}", f"{size:.0f}"] for name, size in many_bytes.items()]
    print("", table(["Bytes a URL", f"{options.few:,}", f"{options.many:,}"], sizes), sep="\n")


if __name__ == "__main__":
    main()
