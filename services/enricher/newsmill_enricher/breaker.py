"""Stops a fault that would fail every call from making dead letters of the whole backlog."""

import time

from newsmill.errors import Failure, Unavailable

# Failures in a row that are put down to the article. Each later one is put down to the set-up.
_TOLERATED = {
    **dict.fromkeys(["llm_401", "llm_402", "llm_403", "llm_404", "llm_protocol"], 3),
    "llm_connection": 8,
}
PROBE_SECONDS = 60


class Breaker:
    def __init__(self) -> None:
        self._run = 0
        self._outage: str | None = None
        self._probe_at = 0.0

    def check(self, *, calling: bool = False) -> None:
        """Raises `Unavailable` while it is open, except for one call now and then."""
        if self._outage and time.monotonic() < self._probe_at:
            raise Unavailable(self._outage)
        if calling:
            self._probe_at = time.monotonic() + PROBE_SECONDS

    def succeeded(self) -> None:
        self._run, self._outage = 0, None

    def failed(self, failure: Failure) -> Exception:
        """What to raise for it."""
        if failure.error_type not in _TOLERATED:
            self.succeeded()  # in reaching the model, at least
            return failure
        self._run += 1
        if self._run <= _TOLERATED[failure.error_type]:
            return failure
        self._outage = self._outage or f"every call to the model fails: {failure.message[:200]}"
        self._probe_at = time.monotonic() + PROBE_SECONDS
        return Unavailable(self._outage)
