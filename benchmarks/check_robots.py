"""Check the reading of robots.txt against real files.

CORPUS holds `robots/truth.jsonl` and the files that its rows name. Exits 1 on any difference, or
if no row was checked.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from newsmill.http.robots import MAX_CRAWL_DELAY, Rules


def differences(row: dict[str, Any], rules: Rules) -> list[str]:
    wrong = [
        f"  {check['path']} should be {'allowed' if check['allowed'] else 'disallowed'}"
        for check in row["checks"]
        if rules.allows(f"https://{row['host']}{check['path']}") != check["allowed"]
    ]
    if rules.crawl_delay != (delay := min(row["crawl_delay"] or 0, MAX_CRAWL_DELAY)):
        wrong.append(f"  the delay should be {delay:g} s, not {rules.crawl_delay:g} s")
    return wrong


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.check_robots", description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    folder = parser.parse_args().corpus / "robots"
    try:
        lines = (folder / "truth.jsonl").read_bytes().splitlines()
    except OSError as error:
        print(f"no row was checked: {error}", file=sys.stderr)
        return 1

    rows, matching = [json.loads(line) for line in lines if line], 0
    for row in rows:
        wrong = differences(row, Rules((folder / row["file"]).read_bytes()))
        matching += not wrong
        print(f"{'DIFFERS' if wrong else 'ok':8}{row['host']}", *wrong, sep="\n")
    paths = sum(len(row["checks"]) for row in rows)
    print(f"{matching} of {len(rows)} files match, on {paths} paths in all")
    return 0 if rows and matching == len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
