"""An httpx transport on aiohttp, whose pool stays fast with hundreds of connections."""

import ssl
from collections.abc import AsyncIterator, Callable
from functools import cached_property, partial

import aiohttp
import httpx
from yarl import URL

from newsmill.errors import Failure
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
        explain = partial(network_failure, request.url.netloc.decode(), silence=self._silence)
        try:
            answer = await self._session.request(
                request.method,
                URL(str(request.url), encoded=True),
                headers=request.headers.multi_items(),
                allow_redirects=False,
                ssl=self._tls if request.url.scheme == "https" else True,
            )
        except NETWORK_ERRORS as error:
            raise explain(error) from error
        body = _Body(answer, explain)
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
    def __init__(
        self, answer: aiohttp.ClientResponse, explain: Callable[[Exception], Failure]
    ) -> None:
        self._answer, self._explain = answer, explain

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while data := await self._answer.content.readany():
                yield data
        except NETWORK_ERRORS as error:
            raise self._explain(error) from error

    async def aclose(self) -> None:
        self._answer.release()  # which closes the connection if the body is unfinished
