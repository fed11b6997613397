"""Articles as other programs read them."""

from pydantic_core import to_json

from newsmill.articles import Article

_BOOKKEEPING = {"cause", "replay", "files_stamp", "merged_ids"}


def json_line(article: Article) -> bytes:
    return to_json(article, exclude=_BOOKKEEPING) + b"\n"
