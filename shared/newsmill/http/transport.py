"""An httpx transport on aiohttp, whose pool stays fast with hundreds of connections."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from functools import cached_property

import aiohttp
import httpx
from yarl import URL

from newsmill.http.failures import NETWORK_ERRORS, network_failure
from newsmill.http.guard import public_socket

_MAX_HEADER_BYTES = 2**16  # security policies outgrow aiohttp's 8 KB
_KEEP_ALIVE = 5  # seconds; short, or a crawl of many hosts runs out of file descriptors


class Transport(httpx.AsyncBaseTransport):
    """One request without a body, one answer as served: no redirects, cookies or unpacking."""

    def __init__(self, *, silence: float, allow_private: bool) -> None:
        self._silence, self._allow_private = silence, allow_private
        self._session: aiohttp.ClientSession | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        self._session = self._session or self._open()
        host = request.url.netloc.decode()
        try:
            answer = await self._session.request(
                request.method,
                URL(str(request.url), encoded=True),
                headers=request.headers.multi_items(),
                allow_redirects=False,
                ssl=self._tls if request.url.scheme == "https" else True,
            )
        except NETWORK_ERRORS as error:
            raise network_failure(host, error, self._silence) from error
        body = _Body(answer, host, self._silence)
        return httpx.Response(
            answer.status, headers=answer.raw_headers, stream=body, request=request
        )

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()  # slow, so left until it is needed

    def _open(self) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(
            limit=0,  # the pacer's job
            keepalive_timeout=_KEEP_ALIVE,
            socket_factory=None if self._allow_private else public_socket,
        )
        return aiohttp.ClientSession(
            connector=connector,
            timeout=aiohttp.ClientTimeout(sock_connect=self._silence, sock_read=self._silence),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            trust_env=False,
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
        )


class _Body(httpx.AsyncByteStream):
    def __init__(self, answer: aiohttp.ClientResponse, host: str, silence: float) -> None:
        self._answer, self._host, self._silence = answer, host, silence

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while data := await self._read():
            yield data

    async def aclose(self) -> None:
        self._answer.release()  # which closes the connection if the body is unfinished

    async def _read(self) -> bytes:
        try:
            # After a garbled chunk aiohttp stops its own timer, and would leave us waiting.
            async with asyncio.timeout(self._silence):
                return await self._answer.content.readany()
        except NETWORK_ERRORS as error:
            raise network_failure(self._host, error, self._silence) from error
