"""A stream's pieces, fetched side by side into its spool."""

import asyncio
from collections import deque
from collections.abc import Sequence

from newsmill.errors import Deferred, Failure, Permanent, Transient
from newsmill.storage import disk_errors
from newsmill_downloader.body import Chunks, peek, write_at
from newsmill_downloader.hls.formats import is_cut_off, is_segment
from newsmill_downloader.hls.keys import Keys, decrypt, wrong_key
from newsmill_downloader.hls.orders import Extent
from newsmill_downloader.hls.playlist import Piece
from newsmill_downloader.hls.source import Answer, Source
from newsmill_downloader.hls.spool import Lane, Spool
from newsmill_downloader.sniff import mime_of

TRIES = 3  # one straight after the other: any waiting is left to the runtime

_MAX_GAP = 2**20  # bytes between two ranges that are still cheaper than another request


class Segments:
    def __init__(self, pieces: Sequence[Piece], source: Source, spool: Spool, limit: int) -> None:
        self._pieces, self._source, self._spool, self._limit = pieces, source, spool, limit
        self._keys = Keys(source)
        self._requests = self._plan()
        self._setback: Transient | None = None
        self._skipped = 0  # bytes read only to reach a range

    async def fetch(self) -> None:
        """After a `Transient`, the spool holds every piece that had been asked for and came."""
        check_size(sum(len(piece.span) for piece in self._pieces if piece.span), self._limit)
        try:
            async with asyncio.TaskGroup() as lanes:
                for lane in self._spool.lanes:
                    lanes.create_task(self._work(lane))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        if self._setback:
            raise self._setback

    def _plan(self) -> deque[deque[int]]:
        """Neighbouring ranges share a request, so a server that ignores Range sends a file once."""
        requests = deque[deque[int]]()
        tails: dict[str, tuple[deque[int], int]] = {}
        for number, (url, span, _) in enumerate(self._pieces):
            if number in self._spool.extents:
                continue
            if span and url in tails and 0 <= span.start - tails[url][1] <= _MAX_GAP:
                request = tails[url][0]
            else:
                requests.append(request := deque())
            request.append(number)
            if span:
                tails[url] = request, span.stop
        return requests

    async def _work(self, lane: Lane) -> None:
        while self._requests and not self._setback:
            numbers, failures = self._requests.popleft(), 0
            while numbers:
                first = numbers[0]
                try:
                    await self._request(numbers, lane)
                except Failure as failure:
                    failures = failures + 1 if numbers[0] == first else 1
                    place = f"segment {numbers[0] + 1} of {len(self._pieces)}"
                    failure.message = f"{place}: {failure.message}"
                    if not isinstance(failure, Transient):
                        raise
                    if failures == TRIES or _asks_to_wait(failure):
                        self._setback = self._setback or failure
                        return

    async def _request(self, numbers: deque[int], lane: Lane) -> None:
        """Takes each piece off `numbers` once it is in the spool."""
        pieces = [self._pieces[number] for number in numbers]
        ciphers = [piece.cipher for piece in pieces if piece.cipher]
        keys = {cipher.key_url: await self._keys.get(cipher.key_url) for cipher in ciphers}
        first, last = pieces[0].span, pieces[-1].span
        whole_span = range(first.start, last.stop) if first and last else None
        async with self._source.get(pieces[0].url, whole_span) as answer:
            cursor = _Cursor(answer)
            for _, span, cipher in pieces:
                if span:
                    self._skipped += span.start - cursor.position
                    check_size(self._spool.size + self._skipped, self._limit)
                served, body = await peek(cursor.read(span) if span else answer.body)
                head = served
                if cipher and mime_of(served) != "text/html":
                    head, body = await peek(decrypt(body, keys[cipher.key_url], cipher.iv))
                if not is_segment(head):
                    raise _no_segment(head) if head is served else wrong_key()
                self._spool.extents[numbers[0]] = await self._store(head, body, lane)
                numbers.popleft()

    async def _store(self, head: bytes, body: Chunks, lane: Lane) -> Extent:
        start = lane.end
        try:
            async for chunk in body:
                check_size(self._spool.size + self._skipped + len(chunk), self._limit)
                await write_at(lane.path, lane.end, chunk)
                lane.end += len(chunk)
            extent = Extent(str(lane.path), start, lane.end - start)
            with disk_errors():
                if await asyncio.to_thread(is_cut_off, head, extent):
                    raise Transient("truncated", f"it is cut off after {extent.size:,} bytes")
        except Transient:
            lane.end = start
            raise
        return extent


class _Cursor:
    """Cuts ranges, in rising order, out of one answer."""

    def __init__(self, answer: Answer) -> None:
        self.position = answer.start
        self._body, self._unread = answer.body, b""

    async def read(self, span: range) -> Chunks:
        while (left := span.stop - self.position) > 0:
            try:
                chunk = self._unread or await anext(self._body)
            except StopAsyncIteration:
                raise Transient("truncated", f"the file ends before byte {span.stop:,}") from None
            wanted = chunk[max(0, span.start - self.position) : left]
            self._unread = chunk[left:]
            self.position += min(left, len(chunk))
            yield wanted


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Permanent("too_large", f"the stream is larger than the limit of {limit:,} bytes")


def _asks_to_wait(failure: Transient) -> bool:
    told = isinstance(failure, Deferred) or failure.error_type == "http_429"
    return told or failure.retry_after > 0


def _no_segment(head: bytes) -> Permanent:
    if not head:
        return Permanent("empty_file", "the answer is empty")
    return Permanent("wrong_type", f"the content is {mime_of(head)}, not part of a video")
