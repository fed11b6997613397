"""Asks the consoles what an operator would."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

import httpx

from tools.chaos.evidence import Row
from tools.fleet import Fleet, Replica
from tools.servers.processes import HOST

_VISITED = ("/api/status", "/api/articles", "/api/dead-letters")


class View(NamedTuple):
    status: Row
    articles: list[Row]
    letters: list[Row]


async def visit(fleet: Fleet, errors: list[str]) -> None:
    """Until cancelled, so that faults meet consoles at work. 503 is the answer in an outage."""
    async with _client(timeout=5) as client:
        while True:
            for console in fleet.of("console"):
                for path in _VISITED:
                    with suppress(httpx.TransportError):
                        answer = await client.get(_url(console, path))
                        if answer.status_code not in (200, 503):
                            errors.append(f"{console.name} answered {answer.status_code} at {path}")
            await asyncio.sleep(2)


async def view(console: Replica) -> View | None:
    """All that it lists, or None if it does not answer."""

    async def get(path: str, **query: object) -> Row:
        return (await client.get(_url(console, path), params=query)).raise_for_status().json()

    async def listed(path: str) -> list[Row]:
        pages = [await get(path, limit=200)]
        while cursor := pages[-1]["next"]:
            pages.append(await get(path, limit=200, cursor=cursor))
        return [item for page in pages for item in page["items"]]

    async with _client(timeout=60) as client:
        with suppress(httpx.HTTPError):
            status = await get("/api/status")
            return View(status, await listed("/api/articles"), await listed("/api/dead-letters"))
    return None


def _client(timeout: float) -> httpx.AsyncClient:
    return httpx.AsyncClient(trust_env=False, timeout=timeout)


def _url(console: Replica, path: str) -> str:
    return f"http://{HOST}:{console.console_port}{path}"
