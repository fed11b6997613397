"""Typed events on the log: JSON values with CloudEvents headers, large ones by reference."""

import hashlib
import os
from collections.abc import Iterable
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from newsmill.errors import Permanent
from newsmill.events import Event, Tombstone
from newsmill.log import Log, Message, Record
from newsmill.storage import Storage

M = TypeVar("M", bound=BaseModel)

REFERENCE = "newsmill-ref"
REFERENCES = "events"  # the folder in file storage


class Bus:
    def __init__(self, log: Log, storage: Storage, max_event_bytes: int) -> None:
        self.log = log
        self._storage = storage
        self._max_event_bytes = max_event_bytes

    async def publish(self, source: str, events: Iterable[Event]) -> None:
        await self.log.append([await self.encode(source, event) for event in events])

    async def encode(self, source: str, event: Event) -> Message:
        if isinstance(event, Tombstone):
            return tombstone(event.topic, event.key)
        value = event.__pydantic_serializer__.to_json(event)
        headers = {
            "ce_specversion": "1.0",
            "ce_id": os.urandom(12).hex(),
            "ce_source": f"/newsmill/{source}",
            "ce_type": f"newsmill.{type(event).__name__}",
            "content-type": "application/json",
        }
        return await self.fit(Message(event.topic, event.key.encode(), value, headers))

    async def fit(self, message: Message) -> Message:
        """The message, with its value in file storage if that is too large for the log."""
        if not message.value or len(message.value) <= self._max_event_bytes:
            return message
        path = reference_to(hashlib.sha256(message.value).hexdigest())
        await self._storage.write(path, message.value)
        headers = {**message.headers, REFERENCE: path}
        return message._replace(value=to_json({"$ref": path}), headers=headers)

    async def decode(self, record: Record, kind: type[M]) -> M:
        """The event in a record. Raises `Permanent` if it holds anything else."""
        value = record.value
        if path := record.headers.get(REFERENCE):
            value = await self._storage.read(path)
            if value is None:
                raise Permanent("missing_reference", f"file storage has no {path[:200]}")
        try:
            return kind.model_validate_json(value or b"")
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            cause = ": ".join([*map(str, first["loc"][:3]), first["msg"]])
            raise Permanent("malformed", f"not a {kind.__name__} event: {cause}") from None


def reference_to(sha256: str) -> str:
    return f"{REFERENCES}/{sha256}.json"


def tombstone(topic: str, key: str) -> Message:
    return Message(topic, key.encode(), None)
