"""A collection of labelled pages, named on the command line, with what `extract` finds in each."""

import argparse
import gzip
import json
import sys
from pathlib import Path
from typing import Any

from newsmill.articles import Extracted
from newsmill_parser import extract


def extracted_rows(collection: str, usage: str) -> list[tuple[dict[str, Any], Extracted]]:
    """Exits with 1 if the collection's labels cannot be read."""
    parser = argparse.ArgumentParser(
        description=usage, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    folder = parser.parse_args().corpus / collection
    try:
        lines = (folder / "truth.jsonl").read_bytes().splitlines()
    except OSError as error:
        sys.exit(f"no row was checked: {error}")
    return [
        (row, extract(gzip.decompress((folder / row["file"]).read_bytes()), row["url"]))
        for row in map(json.loads, filter(None, lines))
    ]
