"""A list of stories that grows by a "load more" button, whose pages can also be asked for."""

from newsmill_demo.pages import card, listing_page
from newsmill_demo.stories import story

PATH = "/latest"
STORIES = (9, 10, 11)  # one to a page

_PAGES = PATH + "/{page}.html"
_NUMBERS = {_PAGES.format(page=page): number for page, number in enumerate(STORIES, 1)}

_BUTTON = """<button class="more">Load more</button>
<script>
let page = 1;
document.querySelector(".more").addEventListener("click", async ({ target }) => {
  target.disabled = true;
  const cards = await (await fetch(`/latest/${++page}.html`)).text();
  const list = document.querySelector(".cards");
  list.insertAdjacentHTML("beforeend", cards);
  target.disabled = false;
  target.hidden = page == list.dataset.pages;
});
</script>"""


def by_button(origin: str) -> dict[str, object]:
    """The keys of a listing that a browser reads."""
    return _keys(origin) | {"button": "button.more", "wait": 1}


def by_pages(origin: str) -> dict[str, object]:
    """The keys of the same listing for plain HTTP."""
    return _keys(origin) | {"pages": origin + _PAGES, "first_page": 2}


def answer(path: str) -> str | None:
    """The HTML at this path, if it is the listing or one of its fragments."""
    if path == PATH:
        cards = f'<ul class="cards" data-pages="{len(STORIES)}">{card(story(STORIES[0]))}</ul>'
        return listing_page(cards + _BUTTON)
    return card(story(_NUMBERS[path])) if path in _NUMBERS else None


def _keys(origin: str) -> dict[str, object]:
    return {"url": origin + PATH, "links": ".card h2 a", "delay": 0}
