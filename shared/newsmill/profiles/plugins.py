"""Finds the Python functions that profiles name, for what selectors cannot do."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

GROUP = "newsmill.plugins"


@dataclass(frozen=True)
class Plugin:
    name: str
    function: Callable[..., object]

    def __reduce__(self) -> tuple[object, tuple[str]]:
        # A parser process imports it as it starts, and not in the time allowed for a page.
        return load_plugin, (self.name,)


def load_plugin(name: object) -> Plugin:
    """Import the entry point of this name. Whatever is wrong with it is a `ValueError`."""
    from importlib.metadata import entry_points  # slow to import, and seldom needed

    installed = entry_points(group=GROUP)
    entries = [entry for entry in installed if entry.name == name]
    if not entries:
        known = ", ".join(sorted(installed.names)) or "none"
        raise ValueError(f"no entry point {name!r} in the group {GROUP}; installed: {known}")
    if len(entries) > 1:
        raise ValueError(f"{name!r} is both {' and '.join(sorted(e.value for e in entries))}")
    entry = entries[0]
    try:
        function = entry.load()
    except (Exception, SystemExit) as error:
        raise ValueError(f"cannot import {entry.value}: {type(error).__name__}: {error}") from None
    if not _takes_a_page(function):
        raise ValueError(f"{entry.value} should be a plain function of (article, html)")
    return Plugin(entry.name, function)


def _takes_a_page(function: Callable[..., object]) -> bool:
    try:
        inspect.signature(function).bind("article", "html")
    except (TypeError, ValueError):
        return False
    return not inspect.iscoroutinefunction(function)
