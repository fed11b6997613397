"""Every saved page, served from loopback through `newsmill run`, must end stored or skipped."""

import argparse
import sys

from benchmarks.contenders import run_newsmill
from benchmarks.corpus import saved_pages
from benchmarks.measure import scratch_folder
from benchmarks.origin import serve_pages


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.check_pipeline", description=__doc__
    )
    parser.add_argument("corpus", type=saved_pages, help="a folder of *.html or *.html.gz pages")
    files = parser.parse_args().corpus
    with serve_pages(files, len(files)) as urls, scratch_folder() as folder:
        result = run_newsmill(urls, folder)
    print(f"{result.pages} pages: {result.rows} stored, {result.skipped} skipped")
    sys.exit(result.problem)


if __name__ == "__main__":
    main()
