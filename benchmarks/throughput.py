"""Pages a second on real pages: newsmill beside Scrapy + trafilatura + SQLite, in one run.

A machine's speed drifts, so the sides take turns. The figures are medians of the rounds.
"""

import argparse
import sys
from functools import partial

from benchmarks.contenders import run_newsmill, run_peer
from benchmarks.corpus import saved_pages
from benchmarks.measure import positive, scratch_folder
from benchmarks.origin import HOSTS, serve_pages
from benchmarks.report import Result, as_json, as_table

_SIDES = {
    "peer": partial(run_peer, "trafilatura"),
    "selectors": partial(run_peer, "css"),
    "newsmill": run_newsmill,
}


def _take_turn(side: str, urls: list[str]) -> Result:
    with scratch_folder() as folder:
        result = _SIDES[side](urls, folder)
    print(f"{side}: {result.pages_per_second:.1f} pages a second", file=sys.stderr)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.throughput", description=__doc__)
    parser.add_argument("corpus", type=saved_pages, help="a folder of *.html or *.html.gz pages")
    parser.add_argument(
        "--pages", type=positive, default=4000, help="URLs to ingest (default: 4000)"
    )
    parser.add_argument("--rounds", type=positive, default=3, help="turns for each (default: 3)")
    parser.add_argument("--only", choices=_SIDES, help="run one side alone")
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    options = parser.parse_args()
    files, sides = options.corpus, [options.only] if options.only else _SIDES

    print(f"{options.pages} URLs, {len(files)} saved pages, {HOSTS} hosts", file=sys.stderr)
    with serve_pages(files, options.pages) as urls:
        rounds = [[_take_turn(side, urls) for side in sides] for _ in range(options.rounds)]

    print(as_json(rounds) if options.json else as_table(rounds))
    if problems := [result.problem for results in rounds for result in results if result.problem]:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
