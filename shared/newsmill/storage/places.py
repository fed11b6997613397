"""Where an article's files are, under the storage root."""

from uuid import UUID


def media_folder(article_id: UUID) -> str:
    return f"articles/{article_id}"


def staging_folder(article_id: UUID) -> str:
    return f"staging/{article_id}"


def inventory(article_id: UUID) -> str:
    return f"inventories/{article_id}.json"


def raw_page(article_id: UUID) -> str:
    return f"raw/{article_id}.html"
