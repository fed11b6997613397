"""From records to outcomes: call the stage, and sort whatever goes wrong."""

import logging
import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from newsmill import topics
from newsmill.bus import Bus
from newsmill.errors import Deferred, Failure, Permanent, Skip, Transient, Unavailable, UsageError
from newsmill.events import Event, UrlEvent
from newsmill.log import Message, Record
from newsmill.runtime import envelope
from newsmill.runtime.stage import Result, Stage
from newsmill.settings import Settings

logger = logging.getLogger(__name__)

Kind = Literal["ok", "skipped", "retried", "dead"]

_MESSAGE_LIMIT = 2000


class Outcome(NamedTuple):
    """What must be on the log before a record counts as finished."""

    record: Record
    url: str | None
    kind: Kind
    messages: list[Message]


class Triage:
    def __init__(self, stage: Stage[Any], bus: Bus, settings: Settings) -> None:
        self._stage, self._bus, self._settings = stage, bus, settings

    async def outcomes(self, records: Sequence[Record]) -> list[Outcome]:
        """Raises only when no record is at fault: `Unavailable`, or a `UsageError`."""
        outcomes, readable = [], []
        for record in records:
            try:
                event = await envelope.open_record(self._bus, self._stage.name, record)
            except Exception as error:
                outcomes.append(await self._dead(record, None, _failure(error)))
            else:
                readable.append((record, event))
        results = await self._call([event for _, event in readable]) if readable else []
        for (record, event), result in zip(readable, results, strict=True):
            try:
                outcomes.append(await self._outcome(record, event, result))
            except Exception as error:  # the stage's own events cannot be written
                outcomes.append(await self._dead(record, event, _failure(error)))
        return outcomes

    async def _call(self, events: Sequence[UrlEvent]) -> Sequence[Result]:
        try:
            return await self._stage.handle_batch(events)
        except (Unavailable, UsageError):
            raise
        except Exception as error:
            if len(events) == 1:
                return [error]
        # One bad event must not cost its neighbours anything.
        return [result for event in events for result in await self._call([event])]

    async def _outcome(self, record: Record, event: UrlEvent, result: Result) -> Outcome:
        if not isinstance(result, Exception):
            return Outcome(record, event.key, "ok", await self._encode(result))
        if isinstance(result, Skip):
            self._log(logging.INFO, "skipped", event, reason=str(result))
            state = event.state("skipped", self._stage.name, reason=str(result))
            return Outcome(record, event.key, "skipped", await self._encode([state]))
        failure = _failure(result)
        attempts = envelope.number(record, envelope.ATTEMPTS) + (not isinstance(failure, Deferred))
        if isinstance(failure, Deferred):
            return self._retry(record, event, attempts, failure.retry_after)
        if isinstance(failure, Transient) and attempts < self._settings.max_attempts:
            backoff = self._settings.retry_backoff * 2 ** min(attempts - 1, 30)
            self._log(logging.INFO, "will retry", event, reason=failure.message, attempts=attempts)
            return self._retry(record, event, attempts, max(backoff, failure.retry_after))
        return await self._dead(record, event, failure)

    def _retry(self, record: Record, event: UrlEvent, attempts: int, delay: float) -> Outcome:
        origin, delay = envelope.origin_of(record), min(delay, topics.MAX_RETRY_DELAY)
        message = envelope.retry(self._stage.name, event.key, origin, attempts, time.time(), delay)
        return Outcome(record, event.key, "retried", [message])

    async def _dead(self, record: Record, event: UrlEvent | None, failure: Failure) -> Outcome:
        # A message may quote a page or a server, so make it short and encodable.
        failure.message = failure.message[:_MESSAGE_LIMIT].encode(errors="replace").decode()
        letter = envelope.dead_letter(self._stage.name, record, event, failure)
        self._log(
            logging.WARNING,
            "dead letter",
            event,
            error_type=letter.error_type,
            reason=letter.message,
        )
        last_words = self._stage.give_up(event, failure) if event else []
        return Outcome(record, letter.url, "dead", await self._encode([*last_words, letter]))

    async def _encode(self, events: Sequence[Event]) -> list[Message]:
        return [await self._bus.encode(self._stage.name, event) for event in events]

    def _log(self, level: int, message: str, event: UrlEvent | None, **fields: object) -> None:
        url = event.key if event else None
        logger.log(level, message, extra={"stage": self._stage.name, "url": url, **fields})


def _failure(error: Exception) -> Failure:
    if isinstance(error, Unavailable | UsageError):
        raise error
    if isinstance(error, Failure):
        return error
    logger.error("a bug in a stage", exc_info=error)
    return Permanent("bug", f"{type(error).__name__}: {error}")
