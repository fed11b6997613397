"""The pieces of a stream on local disk, which outlast an attempt that fails."""

import asyncio
import itertools
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from newsmill.errors import Transient
from newsmill.storage import Storage
from newsmill.topics import MAX_RETRY_DELAY
from newsmill_downloader.hls.orders import Extent

LANES = 4  # requests at once for one stream
MAX_KEPT = 8
KEPT_FOR = 2 * MAX_RETRY_DELAY  # seconds


@dataclass
class Lane:
    """A scratch file that one request at a time adds to."""

    path: Path
    end: int = 0


class Spool:
    def __init__(self, storage: Storage) -> None:
        with ExitStack() as files:
            self.lanes = [Lane(files.enter_context(storage.scratch())) for _ in range(LANES)]
            self._files = files.pop_all()
        self.extents: dict[int, Extent] = {}  # by the piece's number
        self.resumed = False

    @property
    def size(self) -> int:
        return sum(lane.end for lane in self.lanes)

    @property
    def first_missing(self) -> int:
        return next(number for number in itertools.count() if number not in self.extents)

    def close(self) -> None:
        self._files.close()


class Spools:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._kept: dict[Hashable, tuple[Spool, asyncio.TimerHandle]] = {}

    @contextmanager
    def open(self, name: Hashable) -> Iterator[Spool]:
        """A block that ends in `Transient` leaves its spool to the next one of the same name."""
        spool = self._take(name) if name in self._kept else Spool(self._storage)
        try:
            yield spool
        except Transient:
            self._keep(name, spool)
            raise
        except BaseException:
            spool.close()
            raise
        spool.close()

    def close(self) -> None:
        for name in list(self._kept):
            self._drop(name)

    def _keep(self, name: Hashable, spool: Spool) -> None:
        if not spool.extents or name in self._kept:
            spool.close()
            return
        if len(self._kept) == MAX_KEPT:
            self._drop(next(iter(self._kept)))
        spool.resumed = True
        self._kept[name] = spool, asyncio.get_running_loop().call_later(KEPT_FOR, self._drop, name)

    def _take(self, name: Hashable) -> Spool:
        spool, expiry = self._kept.pop(name)
        expiry.cancel()
        return spool

    def _drop(self, name: Hashable) -> None:
        self._take(name).close()
