"""Which class does each stage's work, and how a process runs some of them."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pkgutil import resolve_name

from newsmill import topics
from newsmill.mill import Mill
from newsmill.runtime.service import Service, StageService
from newsmill.runtime.tasks import plain_errors

logger = logging.getLogger(__name__)

# By name, so that a process imports only the stages that it runs.
_CLASSES = {
    "jobloader": "newsmill_jobloader.service:Jobloader",
    "fetcher": "newsmill_fetcher.stage:Fetcher",
    "parser": "newsmill_parser.stage:Parser",
    "resolver": "newsmill_resolver.stage:Resolver",
    "persister": "newsmill_persister.stage:Persister",
    "downloader": "newsmill_downloader.stage:Downloader",
    "enricher": "newsmill_enricher.stage:Enricher",
}


def make_service(name: str, mill: Mill) -> Service:
    made = resolve_name(_CLASSES[name])(mill)
    return made if isinstance(made, Service) else StageService(made, mill)


def make_services(mill: Mill, names: Sequence[str]) -> list[Service]:
    return [make_service(name, mill) for name in topics.STAGES if name in names]


class Stop(asyncio.Event):
    """Set by the first SIGINT or SIGTERM. A second one ends the process, which is safe too."""

    def __init__(self) -> None:
        super().__init__()
        self.signal: int | None = None
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal, number)

    def _on_signal(self, number: int) -> None:
        if self.signal:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        logger.warning("stopping; unfinished work is kept for the next start")
        self.signal = number
        self.set()


@asynccontextmanager
async def running(services: Sequence[Service], stop: asyncio.Event) -> AsyncIterator[None]:
    """Run services while the block lasts. If one fails, all stop and its error is raised."""
    with plain_errors():
        async with asyncio.TaskGroup() as tasks:
            for service in services:
                tasks.create_task(service.run(stop))
            yield
            stop.set()
