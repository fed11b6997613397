"""Events for the downloader, and what its folders should then hold."""

import hashlib
from uuid import UUID

from newsmill.articles import Article, Media
from newsmill.clock import now
from newsmill.events import Job, Persisted, Version
from newsmill_demo.media import landscape

ID = UUID(int=1)
URL = "https://news.test/bridge-reopens"


def persisted(*images, videos=(), **fields):
    """An event whose media, given as URLs or `Media`, are numbered in order, videos last."""
    media = [
        Media(source_url=each, sequence=number) if isinstance(each, str) else each
        for number, each in enumerate([*images, *videos], 1)
    ]
    article = {"id": ID, "revision": 1, "url": URL, "site": "news.test", "title": "Bridge"}
    article |= {"cause": "new", "captured_at": now(), "created_at": now(), "updated_at": now()}
    article |= {"images": media[: len(images)], "videos": media[len(images) :], **fields}
    job = Job(url=article["url"], requested_at=now())
    return Persisted(job=job, version=Version(fetched_at=now()), article=Article(**article))


def pictures(paper, names):
    """Serve `landscape(name)` for each name, and return the URLs."""
    return [paper.serve(f"/{name}", landscape(name), content_type="image/png") for name in names]


def numbered(names, article_id=ID):
    """What `stored` should be for an article with these pictures."""
    return {
        f"articles/{article_id}/images/{number:03}.png": landscape(name)
        for number, name in enumerate(names, 1)
    }


def root_of(mill):
    return mill.settings.data_dir / "storage"


def stored(mill):
    """Every file on disk but the inventories: staged and scratch files too."""
    root = root_of(mill)
    return {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in root.rglob("*")
        if path.is_file() and path.parent.name != "inventories"
    }


def assert_holds(mill, report, expected):
    """Storage holds exactly these files, and the report says so."""
    assert stored(mill) == expected
    assert [(file.path, file.sha256, file.bytes) for file in report.files] == [
        (path, hashlib.sha256(content).hexdigest(), len(content))
        for path, content in expected.items()
    ]
