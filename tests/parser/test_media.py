import pytest

from newsmill_parser import extract

PROSE = (
    "<p>The ferry left the north quay at dawn, with forty passengers and a piano aboard.</p>" * 3
)


def article(markup, head=""):
    html = f"<head>{head}</head><article>{PROSE}{markup}{PROSE}</article>"
    return extract(html.encode(), "http://news.test/city/ferry")


def listed(media):
    return [(each.sequence, each.source_url, each.caption) for each in media]


def test_pictures_and_videos_share_one_sequence_without_repeats():
    found = article("""
        <figure><img src="/a.jpg"><figcaption>The quay</figcaption><p>Photo: desk</p></figure>
        <figure><figcaption>Casting off</figcaption>
          <video><source src="/v.mp4"><source src="/v.webm">No video here</video></figure>
        <img src="/a.jpg"><img src="data:image/gif;base64,R0lG"><img src="/b.jpg">""")
    assert listed(found.images) == [
        (1, "http://news.test/a.jpg", "The quay"),
        (3, "http://news.test/b.jpg", None),
    ]
    assert listed(found.videos) == [(2, "http://news.test/v.mp4", "Casting off")]
    assert found.content == article("").content


@pytest.mark.parametrize(
    "markup",
    [
        '<img src="data:," data-src="/p.jpg"><noscript><img src="/p.jpg"></noscript>',
        '<img src="data:," data-src="/p.jpg"> <noscript><img src="/small.jpg"></noscript>',
        '<img src="/blank.gif"><noscript><img src="/p.jpg"></noscript>',
        '<img src="/s.jpg" srcset="/w_1,h_1/s.jpg 320w,/p.jpg 1280w, /m.jpg 640w">',
        '<img srcset="/s.jpg, /p.jpg 2x">',
        '<picture><source srcset="/p.jpg 900w"><img></picture>',
        '<img src="/t.gif" width="1" height="1"><img src="/p.jpg">',
    ],
)
def test_a_picture_is_found_once_at_its_largest(markup):
    assert listed(article(markup).images) == [(1, "http://news.test/p.jpg", None)]


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("//cdn.test/a.jpg", ["http://cdn.test/a.jpg"]),
        ("media.cdn.vn/a.jpg", ["https://media.cdn.vn/a.jpg"]),
        ("ferry.files/a b.jpg", ["http://news.test/city/ferry.files/a%20b.jpg"]),
        ("/a.jpg?s=%7e%2f&amp;w=9", ["http://news.test/a.jpg?s=%7e%2f&w=9"]),
        ("file:///a.jpg", []),
        ("http://[broken/a.jpg", []),
    ],
)
def test_addresses_are_absolute_and_keep_their_spelling(address, expected):
    assert [image.source_url for image in article(f'<img src="{address}">').images] == expected


def test_a_base_element_is_honoured():
    found = article('<img src="a.jpg">', head='<base href="https://cdn.test/x/">')
    assert found.images[0].source_url == "https://cdn.test/x/a.jpg"


def test_a_caption_outside_a_figure_is_not_text():
    found = article('<div class="wp-caption"><img src="/a.jpg"><p class="caption">Dawn</p></div>')
    assert found.images[0].caption == "Dawn"
    assert "Dawn" not in found.content
