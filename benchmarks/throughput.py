"""Pages a second on real pages: newsmill beside Scrapy + trafilatura + SQLite, in one run."""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.contenders import RunFailed, run_newsmill, run_peer
from benchmarks.corpus import find_pages
from benchmarks.origin import HOSTS, serve_pages
from benchmarks.report import as_json, as_table

_SIDES = {
    "peer": partial(run_peer, "trafilatura"),
    "selectors": partial(run_peer, "css"),
    "newsmill": run_newsmill,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.throughput", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of *.html or *.html.gz pages")
    parser.add_argument("--pages", type=int, default=4000, help="URLs to ingest (default: 4000)")
    parser.add_argument("--only", choices=_SIDES, help="run one side alone")
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    options = parser.parse_args()
    if options.pages < 1:
        parser.error("--pages must be at least 1")
    if not (files := find_pages(options.corpus)):
        parser.error(f"there is no *.html or *.html.gz file under {options.corpus}")

    print(f"{options.pages} URLs, {len(files)} saved pages, {HOSTS} hosts", file=sys.stderr)
    results = []
    with serve_pages(files, options.pages) as urls:
        for side in [options.only] if options.only else _SIDES:
            print(f"running {side}", file=sys.stderr)
            with tempfile.TemporaryDirectory(prefix="newsmill-benchmark-") as folder:
                try:
                    results.append(_SIDES[side](urls, Path(folder)))
                except RunFailed as error:
                    sys.exit(str(error))

    print(as_json(results) if options.json else as_table(results))
    if problems := [result.problem for result in results if result.problem]:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
