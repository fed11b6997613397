"""The throughput workload on Kafka and PostgreSQL, with one process for each stage (Linux).

The clock runs from the start of `newsmill load`, with every stage ready, until each URL has ended.
CPU is counted over that time alone. A server's figures include whatever else it does meanwhile.
"""

import argparse
import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from sqlalchemy import text

from benchmarks import usage
from benchmarks.corpus import saved_pages
from benchmarks.illustrated import PICTURE_BYTES, serve_illustrated
from benchmarks.measure import children_cpu, positive, scratch_folder
from benchmarks.origin import serve_pages
from benchmarks.report import per_article, table
from benchmarks.servers import kafka_process, own_cluster, postgres_process, topic_bytes
from benchmarks.usage import MB, Memory, disk_bytes
from newsmill import topics
from newsmill.mill import Mill, open_mill
from newsmill.settings import Settings
from tools.fleet import Fleet

_SETTLE = 3  # seconds after the stages are ready, in which the parser's processes load
_LOOK_EVERY = 0.25  # seconds
_PATIENCE = 120  # seconds without a URL that ends
_STORED = """
SELECT (SELECT count(*) FROM articles),
    (SELECT count(image_path) FROM article_images) + (SELECT count(video_path) FROM article_videos),
    (SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables)
"""


@dataclass(frozen=True)
class Run:
    pages: int
    counts: dict[str, int]
    seconds: float
    cpu_seconds: dict[str, float]
    peaks: dict[str, Memory]

    def table(self) -> str:
        def row(name: str, cpu: float, peak: Sequence[int]) -> list[str]:
            megabytes = [f"{size / MB:.0f}" if size else "" for size in peak]
            return [name, f"{1000 * cpu / self.pages:.2f}", *megabytes]

        rows = [row(name, cpu, self.peaks[name]) for name, cpu in self.cpu_seconds.items()]
        peaks = [*map(sum, zip(*self.peaks.values(), strict=True))]
        total = row("Sum", sum(self.cpu_seconds.values()), peaks)
        return table(["", "CPU ms a page", "Peak RSS, MB", "Peak PSS, MB"], [*rows, total])


async def ingest(fleet: Fleet, mill: Mill, cluster: dict[str, str], urls: Sequence[str]) -> Run:
    pids = {stage: fleet.start(stage).process.pid for stage in topics.CORE}
    servers = {"Kafka": kafka_process(cluster), "PostgreSQL": postgres_process(cluster)}
    pids |= {name: pid for name, pid in servers.items() if pid}
    await fleet.ready()
    await mill.urls.sync()
    await asyncio.sleep(_SETTLE)

    def cpu() -> dict[str, float]:
        return {"`load`": children_cpu()} | {n: usage.cpu_seconds(pid) for n, pid in pids.items()}

    peaks, ended, before = defaultdict[str, Memory](Memory), 0, cpu()
    began = progressed = time.perf_counter()
    await fleet.load(urls)
    while ended < len(urls):
        await asyncio.sleep(_LOOK_EVERY)
        for name, pid in pids.items():
            peaks[name] = peaks[name].peak(usage.memory(usage.family(pid)))
        await mill.urls.sync()
        if (count := sum(map(mill.urls.count, ("done", "skipped", "failed")))) > ended:
            ended, progressed = count, time.perf_counter()
        if fleet.failures or time.perf_counter() > progressed + _PATIENCE:
            sys.exit("\n".join([f"the run stopped at {mill.urls.counts()}", *fleet.failures]))
    spent = {name: seconds - before[name] for name, seconds in cpu().items()}
    return Run(len(urls), mill.urls.counts(), progressed - began, spent, peaks)


async def measure(fleet: Fleet, cluster: dict[str, str], urls: Sequence[str], files: int) -> None:
    """`files` is how many pictures and videos must be stored."""
    await fleet.command("migrate")
    async with open_mill(Settings(data_dir=fleet.folder / "observer", **cluster)) as mill:
        run = await ingest(fleet, mill, cluster, urls)
        rows, recorded, tables = await mill.db.read(lambda c: c.execute(text(_STORED)).one())
    on_disk = sum(path.is_file() for path in fleet.storage.glob("articles/**/*"))
    if run.counts.get("failed") or not 0 < rows == run.counts.get("done"):
        sys.exit(f"{rows:,} rows were stored, and the URLs ended as {run.counts}")
    if not files == recorded == on_disk:
        sys.exit(f"of {files:,} files, {recorded:,} are in the database and {on_disk:,} on disk")

    sizes, by_topic = dict[str, int](), topic_bytes(cluster)
    if by_topic:
        sizes["Kafka, one copy"] = by_topic.total()
        sizes |= {f"of which `{topic}`": size for topic, size in by_topic.most_common()}
    sizes["PostgreSQL, tables and indexes"] = tables
    sizes["File storage"] = disk_bytes(fleet.storage)
    print(
        f"{run.pages:,} pages in {run.seconds:.1f} s: {run.pages / run.seconds:.0f} a second."
        f" {rows:,} stored, {run.pages - rows:,} skipped, {files / rows:.2f} files an article."
        " The stages' start-up is left out, and that of `load` is not.",
        run.table(),
        per_article(sizes, rows),
        sep="\n\n",
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    workload = parser.add_mutually_exclusive_group(required=True)
    workload.add_argument("corpus", type=saved_pages, nargs="?", help="a folder of saved pages")
    workload.add_argument(
        "--media",
        action="store_true",
        help=f"the invented newspaper's small pages, with pictures of {PICTURE_BYTES // 1000} KB;"
        " saved pages would lead to real hosts",
    )
    parser.add_argument("--pages", type=positive, default=4000, help="default: 4000")
    options = parser.parse_args()
    settings = {"media": options.media, "allow_private": True, "host_rate": 0, "media_rate": 0}
    with ExitStack() as stack:
        if options.media:
            urls, files = stack.enter_context(serve_illustrated(options.pages))
        else:
            urls, files = stack.enter_context(serve_pages(options.corpus, options.pages)), 0
        cluster, folder = map(stack.enter_context, (own_cluster(), scratch_folder()))
        fleet = stack.enter_context(Fleet(folder, settings | cluster))
        asyncio.run(measure(fleet, cluster, urls, files))


if __name__ == "__main__":
    main()
