import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

import newsmill_parser
from newsmill.articles import Extracted
from newsmill_parser import extract
from newsmill_parser.extraction import extract_page

URL = "https://www.news.test/city/ferry"
STORY = [
    f"On day {day} of the trial the ferry crossed the estuary twice, and was late only once."
    for day in range(1, 7)
]
PROSE = "".join(f"<p>{text}</p>" for text in STORY)


def read(html):
    return extract(html.encode(), URL)


def json_ld(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


def test_extract_is_the_whole_public_surface():
    assert newsmill_parser.__all__ == ["extract"]


def test_reads_open_graph_and_meta():
    found = read(f"""<html lang="en-GB"><title>Ferry trial ends | The Courier</title>
        <meta property="og:site_name" content="The Courier">
        <meta property="og:description" content="Six days &amp;amp; one delay.">
        <meta property="og:image" content="/ferry.jpg">
        <meta property="article:published_time" content="2025-03-22T10:00:00+01:00">
        <meta property="article:section" content="City">
        <meta name="author" content="By Ada Quill and Ben Reed">
        <meta name="keywords" content="ferry, Estuary, Ferry,">
        <h1>The Courier</h1><article><h1>Ferry trial ends</h1>{PROSE}</article>""")
    assert found == Extracted(
        url=URL,
        site="news.test",
        title="Ferry trial ends",
        description="Six days & one delay.",
        content="\n\n".join(STORY),
        authors=["Ada Quill", "Ben Reed"],
        publish_date="2025-03-22T09:00:00Z",
        language="en",
        category_name="City",
        tags=["ferry", "Estuary"],
        thumbnail="https://www.news.test/ferry.jpg",
    )


def test_reads_a_json_ld_graph_after_a_broken_block():
    story = {
        "@type": ["NewsArticle"],
        "headline": "Ferry trial ends",
        "author": [{"@id": "#ada"}, {"name": "The Courier"}],
        "publisher": {"name": "The Courier"},
        "datePublished": "2025-03-22T10:00:00Z",
    }
    graph = {"@graph": [{"@id": "#ada", "@type": "Person", "name": "Ada Quill"}, story]}
    found = read('<script type="application/ld+json">{"a":</script>' + json_ld(graph))
    assert (found.title, found.authors) == ("Ferry trial ends", ["Ada Quill"])
    assert found.publish_date.isoformat() == "2025-03-22T10:00:00+00:00"


def test_keeps_only_the_article():
    chatter = "<p>I have taken that ferry for years, and it was never once on time for me.</p>" * 20
    found = read(f"""<nav><a href="/">Home</a></nav>
        <div id="cookie-notice"><p>We and our many partners would like to count you.</p></div>
        <div class="has-sidebar"><div class="story">{PROSE}
          <div class="shareBar">Share this</div><script>track()</script>
          <p><a href="/tram">Tram line to close for the summer</a></p>
          <h2>More stories</h2><ul class="related"><li>Buses</li></ul></div></div>
        <section class="comments"><div>{chatter}</div></section>""")
    assert found.content.split("\n\n") == STORY


def test_keeps_subheadings_lists_and_tables():
    found = read(f"""<article>{PROSE}<h2>Fares</h2><ul><li>Child<b>ren</b> go free</li></ul>
        <figure><table><tr><td>Adult</td><td>£2</td></tr></table></figure></article>""")
    assert found.content.split("\n\n") == [*STORY, "Fares", "Children go free", "Adult £2"]


@pytest.mark.parametrize(
    "body",
    [
        "<br><br>".join(STORY),
        "".join(f"<div>{text}</div>" for text in STORY),
        f'<div><div class="text"><p>{"</p><p>".join(STORY[:4])}</p></div></div><p class=ad>Buy</p>'
        f'<div><div class="text"><p>{"</p><p>".join(STORY[4:])}</p></div></div>',
    ],
    ids=["line-breaks", "divs", "split-by-advert"],
)
def test_finds_a_body_however_it_is_laid_out(body):
    assert read(f"<div>Today</div><div>{body}</div>").content.split("\n\n") == STORY


def test_text_is_composed_and_storable():
    name = unicodedata.normalize("NFD", "Hà Nội")
    found = read(
        json_ld({"@type": "Article", "headline": f"{name}\0\ud800"}) + f"<p>\ufeff{name}\0."
    )
    assert (found.title, found.content) == ("Hà Nội", "Hà Nội.")


def test_the_header_gives_the_encoding():
    html, header = "<h1>Мост</h1>".encode("koi8-r"), "text/html; charset=koi8-r"
    assert extract_page(html, URL, profile=None, content_type=header).title == "Мост"


@pytest.mark.parametrize("html", ["", '<div id="app"></div><script>go()</script>', "<frameset>"])
def test_a_shell_gives_an_empty_article(html):
    assert read(html) == Extracted(url=URL, site="news.test", title="")


def test_depth_is_no_obstacle():
    deep_json = f'<script type="application/ld+json">{"[" * 100_000}</script>'
    found = read(f"{deep_json}{'<div>' * 3000}{PROSE}{'<span>' * 50_000}End")
    assert found.content.split("\n\n") == [*STORY, "End"]


FRAGMENTS = st.sampled_from([
    "<p>", "</p>", "<div>", "</div>", "<br>", "<h1>", "<figure>", "<figcaption>", "<table>",
    "<noscript>", "<template>", "<nav>", "<video src=", "<img src=", "<img srcset=", "<img width=",
    "<base href=", "<link rel=canonical href=", "<meta name=date content=", "<meta charset=", ">",
    "<div data-role=content>", "<div type=VideoStream data-vid=", "<a class>", "//", STORY[0],
    "<svg>", "<title>", "<script>", "<picture>",
])  # fmt: skip
JSON = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["@id", "name", "url"]), inner),
    max_leaves=5,
)


@given(
    st.lists(FRAGMENTS.map(str.encode) | st.binary(max_size=8), max_size=40),
    st.sampled_from([URL, "https://thanhnien.vn/a.htm"]),
)
def test_any_bytes_give_an_article_that_serialises(pieces, url):
    found = extract(b"".join(pieces), url)
    assert Extracted.model_validate_json(found.model_dump_json()) == found


@given(JSON)
def test_json_ld_of_any_shape_is_survived(value):
    keys = ("@id", "@graph", "headline", "author", "image", "datePublished", "keywords")
    found = read(json_ld({"@type": "Article"} | dict.fromkeys(keys, value)) + PROSE)
    assert found.content.split("\n\n") == STORY
