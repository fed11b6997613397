"""Stores every saved page, then has its site change. No article may lose its id or its text."""

import argparse
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from benchmarks.corpus import Page, saved_pages
from benchmarks.measure import newsmill, scratch_folder
from newsmill_demo import Newspaper

_WALL = "<h1>Subscribe</h1><article><p>" + "Subscribe now to continue reading this story. " * 20
_OPTIONS = ("--no-media", "--allow-private", "--host-rate", "0", "--no-resume")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.check_identity", description=__doc__)
    parser.add_argument("corpus", type=saved_pages, help="a folder of *.html or *.html.gz pages")
    pages = [Page(file) for file in parser.parse_args().corpus]
    with Newspaper() as paper, scratch_folder() as folder:
        urls = [f"{paper.origins[0]}/news/story-{number}.html" for number in range(len(pages))]
        (jobs := folder / "urls.txt").write_text("\n".join(urls))
        wall = paper.serve("/subscribe", _WALL)

        def publish(copy: int) -> None:
            for url, page in zip(urls, pages, strict=True):
                packed = {
                    "content_type": page.content_type,
                    "headers": {"Content-Encoding": "gzip"},
                }
                paper.serve(url, page.gzipped(copy), **packed)

        def redirect(targets: dict[str, str]) -> None:
            for url, target in targets.items():
                paper.serve(url, "", status=301, headers={"Location": target})

        turns = {
            "each redirects to a wall": lambda: redirect(dict.fromkeys(urls, wall)),
            "each is back": lambda: publish(1),
            "every second redirects to the next": lambda: redirect(
                dict(zip(urls[::2], urls[1::2], strict=False))
            ),
            "each is back again": lambda: publish(2),
            "the parser is replayed": lambda: _command(folder, "replay", "parser"),
        }
        publish(0)
        first, _ = _ingest(folder, jobs)
        lost = 0
        for name, turn in turns.items():
            turn()
            found, availability = _ingest(folder, jobs)
            lost += len(first ^ found)
            print(
                f"{name}: {len(first & found)} of {len(first)} kept, {len(found - first)} added;",
                availability,
            )
    sys.exit(bool(lost) or not first)


def _ingest(folder: Path, jobs: Path) -> tuple[set[tuple[str, str, str]], dict[str, int]]:
    _command(folder, "run", jobs, *_OPTIONS)
    articles = [json.loads(line) for line in _command(folder, "export").splitlines()]
    stored = {(article["id"], article["url"], article["content"]) for article in articles}
    return stored, dict(Counter(article["availability"] for article in articles))


def _command(folder: Path, *arguments: str | Path) -> bytes:
    command = newsmill(folder, *arguments)
    return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout


if __name__ == "__main__":
    main()
