"""The resolver stage: `parsed` to `resolved`."""

from newsmill.events import Parsed, Resolved
from newsmill.mill import Mill
from newsmill.runtime.stage import Stage


class Resolver(Stage[Parsed]):
    """Passes articles on, with each video at the address that its page gave."""

    name = "resolver"
    batch_size = 64

    def __init__(self, mill: Mill) -> None:
        pass

    async def handle(self, event: Parsed) -> list[Resolved]:
        return [Resolved(**dict(event))]
