"""Conditional requests: a page that has not changed since it was stored causes no work."""

import httpx

from newsmill.events import Capture

_MAX_VALIDATOR = 256  # characters


def capture_of(url: str, headers: httpx.Headers, fingerprint: str) -> Capture:
    return Capture(
        url=url,
        fingerprint=fingerprint,
        etag=_usable(headers.get("etag")),
        last_modified=_usable(headers.get("last-modified")),
    )


def is_same(stored: Capture, capture: Capture) -> bool:
    return (stored.url, stored.fingerprint) == (capture.url, capture.fingerprint)


def conditions(stored: Capture | None) -> dict[str, str]:
    if not stored:
        return {}
    wanted = {"If-None-Match": stored.etag, "If-Modified-Since": stored.last_modified}
    return {name: usable for name, value in wanted.items() if (usable := _usable(value))}


def _usable(value: str | None) -> str | None:
    fit = value and len(value) <= _MAX_VALIDATOR and value.isascii() and value.isprintable()
    return value if fit else None
