"""Every saved page, served from loopback through `newsmill run`, must end stored or skipped."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.contenders import run_newsmill
from benchmarks.corpus import find_pages
from benchmarks.origin import serve_pages


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.check_pipeline", description=__doc__
    )
    parser.add_argument("corpus", type=Path, help="a folder of *.html or *.html.gz pages")
    if not (files := find_pages(parser.parse_args().corpus)):
        parser.error("the folder holds no page")
    with serve_pages(files, len(files)) as urls, tempfile.TemporaryDirectory() as folder:
        result = run_newsmill(urls, Path(folder))
    print(f"{result.pages} pages: {result.rows} stored, {result.skipped} skipped")
    sys.exit(result.problem)


if __name__ == "__main__":
    main()
