"""What one process knows of each host: its terms, its pace, and how it has been answering."""

import asyncio
import math
import time
from collections import deque

from newsmill.errors import Failure
from newsmill.profiles.model import FetchRules

_OUTAGES = {"connection", "dns", "timeout", "tls"} | {
    # From 520 on, it is Cloudflare that cannot reach the site.
    f"http_{status}"
    for status in (429, 502, 503, 504, *range(520, 525))
}
_SUSPECT_AFTER = 3  # distinct URLs that fail in a row
_FAILURES_KEPT = 64

_SHORTEST = 0.025  # seconds; what slowing down doubles on a host that has no limit
_SLOWEST = 10  # seconds between requests, after any number of 429s
_MOST_FOR_503 = 4  # times the usual interval: a 503 may well be the page's own fault
_RECOVERY = 0.93  # of the interval is left after an answer, so ten answers undo one doubling


def is_outage(failure: Failure) -> bool:
    """Whether a host that is down would fail like this."""
    return failure.error_type in _OUTAGES


class Host:
    def __init__(self, name: str, rules: FetchRules, rate: float) -> None:
        self.name, self.rules = name, rules
        self.crawl_delay = 0.0
        self.witness: str | None = None  # the URL that tells whether the host is up
        self.probing = asyncio.Lock()
        self._by_rate = 1 / rate if rate else 0
        self._slowed, self._slowed_at = 0.0, -math.inf
        self._in_a_row: set[str] = set()
        self._failed: deque[str] = deque(maxlen=_FAILURES_KEPT)

    @property
    def interval(self) -> float:
        """Seconds between two requests."""
        return max(self._by_rate, self.crawl_delay, self._slowed)

    @property
    def suspect(self) -> bool:
        return len(self._in_a_row) >= _SUSPECT_AFTER

    def answered(self) -> None:
        self._in_a_row.clear()
        self._recover()

    def failed(self, url: str, failure: Failure, started: float) -> None:
        """Note an outage, met by a request that `started` then by the monotonic clock."""
        if not self.suspect:
            self._in_a_row.add(url)
        alone, again = len(self._in_a_row) == 1, url in self._failed
        if not again:
            self._failed.append(url)
        if started < self._slowed_at:  # it was sent at the pace that has been given up since
            return
        # A page that fails again while the others answer says nothing about the pace.
        if failure.error_type == "http_429" and not (again and alone):
            self._slow_down(_SLOWEST)
        elif failure.error_type == "http_503" and alone and not again:
            self._slow_down(_MOST_FOR_503 * max(self._by_rate, self.crawl_delay, _SHORTEST))
        else:
            self._recover()

    def _slow_down(self, slowest: float) -> None:
        self._slowed = max(self._slowed, min(2 * max(self.interval, _SHORTEST), slowest))
        self._slowed_at = time.monotonic()

    def _recover(self) -> None:
        self._slowed = self._slowed * _RECOVERY if self._slowed > _SHORTEST else 0
