"""Check the built-in site profiles against labelled pages.

    python -m benchmarks.check_profiles CORPUS

CORPUS holds `vietnamese/truth.jsonl` and the gzipped pages that its rows name. Exits 1 on any
difference, on a page that no profile reads or that its profile misses, or if there is no row.
"""

import sys
from typing import Any

from benchmarks.labelled import extracted_rows
from newsmill.articles import Extracted


def differences(row: dict[str, Any], article: Extracted) -> list[str]:
    found = {
        "url": article.url,
        "title": article.title,
        "description": article.description,
        "publish_date": article.publish_date and article.publish_date.isoformat(),
        "authors": article.authors,
        "category_name": article.category_name,
        "tags": article.tags,
        "content": article.content,
        "images": [image.source_url for image in article.images],
        "videos": [video.source_url for video in article.videos],
        "profiled": article.extracted_by != "generic",
        "misses": article.misses,
    }
    row = row | {"profiled": True, "misses": []}
    return [
        f"  {field}\n    expected {row[field]!r}\n    found    {value!r}"
        for field, value in found.items()
        if row.get(field) is not None and row[field] != value  # null means not labelled
    ]


def main() -> int:
    rows = extracted_rows("vietnamese", __doc__)
    matching = 0
    for row, article in rows:
        wrong = differences(row, article)
        matching += not wrong
        print(
            f"{'DIFFERS' if wrong else 'ok':8}{row['id']} ({article.extracted_by})",
            *wrong,
            sep="\n",
        )
    print(f"{matching} of {len(rows)} pages match in every field")
    return 0 if rows and matching == len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
