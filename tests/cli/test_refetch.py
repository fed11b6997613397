import pytest
from aiohttp import web

MONDAY = "Mon, 13 Jan 2025 08:00:00 GMT"


class Page:
    def __init__(self, paper, validators):
        self.title, self.validators, self.statuses = "Bridge shut", validators, []
        self.url = paper.route("/news/2025/01/the-old-bridge-is-shut-77.html", self.answer)

    async def answer(self, request):
        asked = {request.headers.get(name) for name in ("If-None-Match", "If-Modified-Since")}
        self.statuses.append(304 if asked & set(self.validators.values()) else 200)
        text = f"<h1>{self.title}</h1><article><p>" + "The old bridge is in the news again. " * 30
        status, body = self.statuses[-1], text if self.statuses[-1] == 200 else None
        return web.Response(
            status=status, text=body, headers=self.validators, content_type="text/html"
        )


def fetched(cli, url):
    return [step["topic"] for step in cli.lines("trace", url, "--json")].count("fetched")


@pytest.mark.parametrize(
    ("first", "second", "again"),
    [
        ({"ETag": '"a"'}, {"ETag": '"b"'}, 304),
        ({"Last-Modified": MONDAY}, {"Last-Modified": MONDAY.replace("08", "09")}, 304),
        ({}, {}, 200),
    ],
    ids=["etag", "last-modified", "same bytes"],
)
def test_an_unchanged_page_causes_no_work_and_a_changed_one_does(cli, paper, first, second, again):
    page = Page(paper, first)
    for _ in range(3):
        assert cli.json("run", page.url, "--no-resume")["succeeded"] == 1
    page.title, page.validators = "Bridge reopens", second
    cli("run", page.url, "--no-resume")
    assert page.statuses == [200, again, again, 200]
    assert fetched(cli, page.url) == 2
    assert [(a["title"], a["revision"]) for a in cli.articles()] == [("Bridge reopens", 2)]


def test_a_page_stored_without_media_gets_them_when_it_is_loaded_again(cli, paper):
    cli("run", paper.url(0), "--no-media")
    cli("run", paper.url(0), "--no-resume")
    assert all(image["path"] for image in cli.articles()[0]["images"])


def test_a_last_modified_from_the_future_hides_no_change(cli, paper):
    page = Page(paper, {"Last-Modified": MONDAY.replace("2025", "2062")})
    cli("run", page.url)
    page.title = "Bridge reopens"
    cli("run", page.url, "--no-resume")
    assert [article["title"] for article in cli.articles()] == ["Bridge reopens"]
