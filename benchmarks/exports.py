"""Peak memory of `newsmill export` in each format, for few articles and for many (Linux)."""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from benchmarks.console import SEEDS, copy_articles, seed_article
from benchmarks.measure import scratch_folder
from benchmarks.servers import own_database
from newsmill.db import store
from newsmill.mill import open_mill
from newsmill.settings import Settings

FORMATS = ("jsonl", "tsv", "csv", "parquet")
MOST_GROWTH = 1.25

# The command, and then its own peak. `ru_maxrss` would start from that of this process.
_MEASURED = """
import atexit, pathlib
from newsmill_cli.main import main
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text()))
main()
"""


async def fill(settings: Settings, articles: int) -> None:
    async with open_mill(settings) as mill:
        await mill.db.migrate()
        seeds = [*map(seed_article, range(SEEDS))]
        await mill.db.transact(partial(store.save, batch=seeds, stored={}))
        await mill.db.transact(partial(copy_articles, articles // SEEDS))


def export(folder: Path, db_url: str | None, form: str, articles: int) -> tuple[float, float]:
    """Peak resident megabytes, and seconds."""
    where = ["--data-dir", folder, *(["--db-url", db_url] if db_url else [])]
    command = [sys.executable, "-c", _MEASURED, "export", *where, "--format", form, "-o", "out"]
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env={}, capture_output=True, text=True)
    seconds = time.perf_counter() - began
    if done.returncode or json.loads(done.stderr.splitlines()[-1])["count"] != articles:
        sys.exit(f"{form} did not export {articles:,} articles:\n{done.stderr[-2000:]}")
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", done.stdout)
    return int(kibibytes) * 1024 / 10**6, seconds


def measure(articles: int, postgres: bool) -> dict[str, tuple[float, float]]:
    with scratch_folder() as folder, own_database() if postgres else nullcontext() as db_url:
        asyncio.run(fill(Settings(data_dir=folder, db_url=db_url, broker=None), articles))
        return {form: export(folder, db_url, form, articles) for form in FORMATS}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.exports", description=__doc__)
    parser.add_argument("--few", type=int, default=10_000, help="whole thousands; default: 10000")
    parser.add_argument("--many", type=int, default=100_000, help="default: 100000")
    parser.add_argument("--postgres", action="store_true", help="keep the articles in PostgreSQL")
    options = parser.parse_args()
    few, many = (measure(articles, options.postgres) for articles in (options.few, options.many))
    growth = {form: many[form][0] / few[form][0] for form in FORMATS}
    print(f"| Format | MB for {options.few:,} | MB for {options.many:,} | Ratio | Articles/s |")
    print("|---|--:|--:|--:|--:|")
    for form, (peak, seconds) in many.items():
        figures = f"{few[form][0]:.0f} | {peak:.0f} | {growth[form]:.2f}"
        print(f"| {form} | {figures} | {options.many / seconds:,.0f} |")
    if grown := [form for form in FORMATS if growth[form] > MOST_GROWTH]:
        sys.exit(f"memory grew more than {MOST_GROWTH} times: {', '.join(grown)}")


if __name__ == "__main__":
    main()
