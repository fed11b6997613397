"""Check the reading of robots.txt against real files.

CORPUS holds `robots/truth.jsonl` and the files that its rows name. Exits 1 on any difference, or
if no row was checked.
"""

import sys

from benchmarks.labelled import Row, corpus_folder, labels, report
from newsmill.http.robots import MAX_CRAWL_DELAY, Rules


def differences(row: Row, rules: Rules) -> list[str]:
    wrong = [
        f"  {check['path']} should be {'allowed' if check['allowed'] else 'disallowed'}"
        for check in row["checks"]
        if rules.allows(f"https://{row['host']}{check['path']}") != check["allowed"]
    ]
    if rules.crawl_delay != (delay := min(row["crawl_delay"] or 0, MAX_CRAWL_DELAY)):
        wrong.append(f"  the delay should be {delay:g} s, not {rules.crawl_delay:g} s")
    return wrong


def main() -> int:
    folder = corpus_folder("check_robots", __doc__) / "robots"
    rows = labels(folder)
    verdicts = [
        (row["host"], differences(row, Rules((folder / row["file"]).read_bytes()))) for row in rows
    ]
    paths = sum(len(row["checks"]) for row in rows)
    return report(verdicts, f"files match, on {paths} paths in all")


if __name__ == "__main__":
    sys.exit(main())
