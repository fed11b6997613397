"""Peak memory of `newsmill export` in each format, for few articles and for many (Linux)."""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.console import SEEDS, copy_articles, seed_article
from newsmill.db import store
from newsmill.mill import open_mill
from newsmill.settings import Settings
from tools.servers import find_postgres, fresh_database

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


def measure(articles: int, admin_url: str | None) -> dict[str, tuple[float, float]]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="newsmill-exports-")))
        db_url = admin_url and stack.enter_context(fresh_database(admin_url))
        asyncio.run(fill(Settings(data_dir=folder, db_url=db_url, broker=None), articles))
        return {form: export(folder, db_url, form, articles) for form in FORMATS}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.exports", description=__doc__)
    parser.add_argument("--few", type=int, default=10_000, help="whole thousands; default: 10000")
    parser.add_argument("--many", type=int, default=100_000, help="default: 100000")
    parser.add_argument("--postgres", action="store_true", help="keep the articles in PostgreSQL")
    options = parser.parse_args()
    with ExitStack() as stack:
        admin_url = stack.enter_context(find_postgres()) if options.postgres else None
        few, many = measure(options.few, admin_url), measure(options.many, admin_url)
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
