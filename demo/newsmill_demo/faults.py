"""Misbehaviour on request, by query parameters on any path.

status=503      answer with this status; `retry_after=3` adds that header
delay=1.5       wait this many seconds first
redirect=/path  redirect there, with 302 unless `status` names another
fault=NAME      drop, truncate, stall, drip, shell, loop or html: see the functions below
times=2         misbehave only on the first two requests for this exact URL
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable

from aiohttp import web

from newsmill_demo.pages import error_page

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
Fault = Callable[[web.Request, Handler], Awaitable[web.StreamResponse]]

_SHELL = """<!doctype html>
<html><head><meta charset="utf-8"><script defer src="/app.js"></script></head>
<body><div id="app"></div></body></html>
"""


async def misbehave(request: web.Request, behave: Handler, attempt: int) -> web.StreamResponse:
    """Answer as the query asks, or else as `behave` does. Attempts count from 1."""
    query = request.query
    try:
        times = int(query.get("times", attempt))
        delay = float(query.get("delay", 0))
        status = int(query.get("status", 0))
        fault = _FAULTS[query["fault"]] if "fault" in query else None
    except (KeyError, ValueError) as error:
        raise web.HTTPBadRequest(text=f"cannot misbehave like that: {error}\n\n{__doc__}") from None

    if attempt > times:
        return await behave(request)
    if delay:
        await asyncio.sleep(delay)
    if fault:
        return await fault(request, behave)
    if "redirect" in query:
        return web.Response(status=status or 302, headers={"Location": query["redirect"]})
    if status:
        response = _html(error_page(f"Error {status}"), status)
        if "retry_after" in query:
            response.headers["Retry-After"] = query["retry_after"]
        return response
    return await behave(request)


async def _drop(request: web.Request, _: Handler) -> web.StreamResponse:
    """Close the connection with no answer."""
    return await _hang_up(request)


async def _truncate(request: web.Request, behave: Handler) -> web.StreamResponse:
    """Promise the whole body and send half."""
    response, body = await _begin(request, behave, promise_length=True)
    await response.write(body[: len(body) // 2])
    return await _hang_up(request)


async def _stall(request: web.Request, behave: Handler) -> web.StreamResponse:
    """Send the headers, then nothing."""
    await _begin(request, behave, promise_length=True)
    return await _until_disconnected()


async def _drip(request: web.Request, behave: Handler) -> web.StreamResponse:
    """Send a byte every 100 ms for ever, which defeats a timeout on silence alone."""
    response, body = await _begin(request, behave, promise_length=False)
    for byte in itertools.cycle(body):
        await response.write(bytes([byte]))
        await asyncio.sleep(0.1)
    return response


async def _shell(request: web.Request, _: Handler) -> web.StreamResponse:
    """A page that only a script would fill."""
    return _html(_SHELL)


async def _loop(request: web.Request, _: Handler) -> web.StreamResponse:
    """Redirect to this same URL."""
    return web.Response(status=302, headers={"Location": request.raw_path})


async def _soft_error(request: web.Request, _: Handler) -> web.StreamResponse:
    """An error page with status 200, as some servers send in place of a picture."""
    return _html(error_page("This file is no longer available"))


_FAULTS: dict[str, Fault] = {
    "drop": _drop,
    "truncate": _truncate,
    "stall": _stall,
    "drip": _drip,
    "shell": _shell,
    "loop": _loop,
    "html": _soft_error,
}


async def _begin(
    request: web.Request, behave: Handler, *, promise_length: bool
) -> tuple[web.StreamResponse, bytes]:
    """Send the headers of the proper answer, and return its body unsent."""
    proper = await behave(request)
    body = getattr(proper, "body", None) or b" "
    response = web.StreamResponse(status=proper.status, headers=proper.headers)
    response.content_length = len(body) if promise_length else None
    await response.prepare(request)
    return response, body


async def _hang_up(request: web.Request) -> web.StreamResponse:
    if request.transport:
        request.transport.close()
    return await _until_disconnected()


def _until_disconnected() -> asyncio.Future[web.StreamResponse]:
    # Never resolved: the server cancels a handler when its connection closes.
    return asyncio.get_running_loop().create_future()


def _html(page: str, status: int = 200) -> web.Response:
    return web.Response(text=page, status=status, content_type="text/html")
