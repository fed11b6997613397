"""A collection of labelled files, named on the command line, and how many of them match."""

import argparse
import gzip
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from newsmill.articles import Extracted
from newsmill_parser import extract

Row = dict[str, Any]
Verdict = tuple[str, list[str]]  # the row's name, and its differences


def corpus_folder(module: str, usage: str) -> Path:
    parser = argparse.ArgumentParser(
        f"python -m benchmarks.{module}",
        description=usage,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    return parser.parse_args().corpus


def labels(folder: Path) -> list[Row]:
    """Exits with 1 if they cannot be read."""
    try:
        lines = (folder / "truth.jsonl").read_bytes().splitlines()
    except OSError as error:
        sys.exit(f"no row was checked: {error}")
    return [json.loads(line) for line in lines if line]


def report(verdicts: list[Verdict], summary: str) -> int:
    """Print each verdict and a count. Returns the exit status."""
    for name, wrong in verdicts:
        print(f"{'DIFFERS' if wrong else 'ok':8}{name}", *wrong, sep="\n")
    matching = sum(not wrong for _, wrong in verdicts)
    print(f"{matching} of {len(verdicts)} {summary}")
    return 0 if 0 < matching == len(verdicts) else 1


def check_pages(folder: Path, judge: Callable[[Row, Extracted], Verdict], summary: str) -> int:
    """Judge what `extract` finds in each gzipped page."""
    pages = ((row, gzip.decompress((folder / row["file"]).read_bytes())) for row in labels(folder))
    return report([judge(row, extract(html, row["url"])) for row, html in pages], summary)
