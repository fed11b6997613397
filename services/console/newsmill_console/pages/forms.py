"""A form as it was filled in, so that a refused one can be shown again."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

from fastapi import Request
from pydantic import ValidationError

from newsmill.errors import NewsmillError
from newsmill_console.errors import invalid, status_of


@dataclass
class Form:
    name: str
    values: Mapping[str, object] = field(default_factory=dict)
    error: str | None = None
    status: int = 200

    @classmethod
    async def posted(cls, name: str, request: Request) -> Self:
        async with request.form() as sent:
            return cls(name, {key: text for key, text in sent.items() if isinstance(text, str)})

    def get(self, name: str) -> str:
        # Browsers send each line break as CRLF.
        return str(self.values.get(name) or "").replace("\r\n", "\n").strip()

    def filled(self, *names: str) -> dict[str, str]:
        return {name: self.get(name) for name in names if self.get(name)}

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A refusal ends the block, and is kept to be shown beside the form."""
        try:
            yield
        except ValidationError as error:
            self.error, self.status = str(invalid(error)), 400
        except NewsmillError as error:
            self.error, self.status = str(error), status_of(error)
