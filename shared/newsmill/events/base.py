"""What every event has: a topic, a key and the version of its schema."""

from abc import abstractmethod
from typing import ClassVar

from newsmill.articles import Model


class Event(Model):
    TOPIC: ClassVar[str]

    schema_version: int = 1

    @property
    def topic(self) -> str:
        return self.TOPIC

    @property
    @abstractmethod
    def key(self) -> str: ...
