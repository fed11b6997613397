"""Tells someone of alerts, in order, without ever holding the monitor up."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Literal

import aiohttp
from pydantic import SecretStr

from newsmill.health import Alert, SiteHealth

logger = logging.getLogger(__name__)

_PAUSES = (0, 1, 5, 25)  # seconds before each try
_TIMEOUT = 10  # seconds
_LAST_CALLS = 2  # seconds that waiting notices get when the monitor stops
_MOST_WAITING = 1000


class Webhook:
    def __init__(self, url: SecretStr | None) -> None:
        self._url = url
        self._waiting = asyncio.Queue[dict[str, Any]](_MOST_WAITING)

    def tell(self, event: Literal["raised", "cleared"], alert: Alert, health: SiteHealth) -> None:
        text = f"{health.site}: {alert.cause}: {alert.message if event == 'raised' else event}"
        logger.warning("alert %s", event, extra={"site": health.site, "reason": text})
        if not self._url:
            return
        notice = {"event": event, "site": health.site, "text": text}
        notice |= alert.model_dump(mode="json")
        try:
            self._waiting.put_nowait({**notice, "health": health.model_dump(mode="json")})
        except asyncio.QueueFull:
            logger.error("the webhook is %d notices behind; this one is dropped", _MOST_WAITING)

    @asynccontextmanager
    async def sending(self) -> AsyncIterator[None]:
        sender = asyncio.create_task(self._send_all())
        try:
            yield
            with suppress(TimeoutError):
                await asyncio.wait_for(self._waiting.join(), _LAST_CALLS)
        finally:
            sender.cancel()
            await asyncio.wait([sender])

    async def _send_all(self) -> None:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_TIMEOUT)) as session:
            while self._url:
                notice = await self._waiting.get()
                for pause in _PAUSES:
                    await asyncio.sleep(pause)
                    if not (problem := await _post(session, self._url, notice)):
                        break
                else:
                    details = {"site": notice["site"], "reason": problem}
                    logger.error("the webhook did not take a notice", extra=details)
                self._waiting.task_done()


async def _post(session: aiohttp.ClientSession, url: SecretStr, notice: object) -> str | None:
    """What went wrong, if anything."""
    try:
        async with session.post(url.get_secret_value(), json=notice, allow_redirects=False) as got:
            return None if got.status < 300 else f"it answered {got.status}"
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return type(error).__name__  # its message may hold the URL, which is a secret
