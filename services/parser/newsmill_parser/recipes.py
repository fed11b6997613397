"""Recipes."""

from collections.abc import Mapping


def has_recipe(extra: Mapping[str, object] | None) -> bool:
    return bool(extra and extra.get("ingredients"))
