"""Check the built-in site profiles against labelled pages.

CORPUS holds `vietnamese/truth.jsonl` and the gzipped pages that its rows name. Exits 1 on any
difference, on a page that no profile reads or that its profile misses, or if there is no row.
"""

import sys

from benchmarks.labelled import Row, Verdict, check_pages, corpus_folder
from newsmill.articles import Extracted


def differences(row: Row, article: Extracted) -> list[str]:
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


def judge(row: Row, article: Extracted) -> Verdict:
    return f"{row['id']} ({article.extracted_by})", differences(row, article)


if __name__ == "__main__":
    folder = corpus_folder("check_profiles", __doc__) / "vietnamese"
    sys.exit(check_pages(folder, judge, "pages match in every field"))
