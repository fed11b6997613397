"""The URLs of a campaign, and what must come of them by the newspaper's own word."""

import hashlib
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from newsmill_demo import Newspaper

_FLAKY = ("status=503&times=2", "fault=drop&times=1", "fault=truncate&times=1")


class Expected(NamedTuple):
    title: str
    content: str
    files: dict[str, str]  # SHA-256 by path within the article's folder


@dataclass
class Workload:
    urls: list[str] = field(default_factory=list)
    missing: set[str] = field(default_factory=set)  # the planted 404s
    leads_to: dict[str, str] = field(default_factory=dict)  # every other URL, to its article's
    articles: dict[str, Expected] = field(default_factory=dict)


def make_workload(paper: Newspaper, size: int) -> Workload:
    """Of every 50 URLs one is missing, one fails at first, and one redirects to the one before."""
    work, numbers = Workload(), count()
    for place in range(size):
        if place % 50 == 10:
            url = f"{paper.origins[0]}/news/withdrawn-{place}.html"
            work.missing.add(url)
        elif place % 50 == 20:  # two replicas may meet on this article
            target = work.urls[-1]
            url = f"{paper.origins[0]}/short/{place}?redirect={target}"
            work.leads_to[url] = target
        else:
            number = next(numbers)
            url = article = paper.url(number)
            if place % 50 == 30:
                url += f"?{_FLAKY[place // 50 % len(_FLAKY)]}"
            work.leads_to[url] = article
            work.articles[article] = _expected(paper, number)
        work.urls.append(url)
    return work


def _expected(paper: Newspaper, number: int) -> Expected:
    story, files = paper.story(number), {}
    for place, asset in enumerate(story.assets, 1):
        path = f"videos/{place:03}.mp4" if asset is story.video else f"images/{place:03}.png"
        files[path] = hashlib.sha256(asset.bytes).hexdigest()
    return Expected(story.title, story.content, files)
