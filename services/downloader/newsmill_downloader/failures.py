"""The failures of an article's files, as the one failure of its record."""

import re
from collections.abc import Mapping

from newsmill.errors import Busy, Deferred, Failure, Permanent, Transient
from newsmill_downloader.layout import Slot

_CREDENTIALS = re.compile(r"(?<=//)[^/?#]*@")
_URL_SHOWN = 300  # characters


def combine(failures: Mapping[Slot, Failure], total: int) -> Failure:
    """Transient while any file may yet arrive. Free of charge if they only wait their turn."""
    # A dead letter cuts a long message short, so every number comes before any detail.
    numbers = ", ".join(str(slot.sequence) for slot in failures)
    details = "; ".join(describe(slot, failure) for slot, failure in failures.items())
    message = f"{len(failures)} of {total} files failed (no. {numbers}): {details}"

    passing = [failure for failure in failures.values() if isinstance(failure, Transient)]
    if not passing:
        return Permanent(next(iter(failures.values())).error_type, message)
    at_fault = [failure for failure in passing if not isinstance(failure, Deferred)]
    waiting = Busy if all(isinstance(failure, Busy) for failure in passing) else Deferred
    kind, first = (Transient, at_fault[0]) if at_fault else (waiting, passing[0])
    return kind(first.error_type, message, max(failure.retry_after for failure in passing))


def describe(slot: Slot, failure: Failure) -> str:
    url = _CREDENTIALS.sub("", slot.source_url, count=1)
    shown = url if len(url) <= _URL_SHOWN else url[:_URL_SHOWN] + "…"
    return f"{slot.name} from {shown} ({failure.error_type}): {failure.message}"
