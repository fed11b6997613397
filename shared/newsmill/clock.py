"""Time, as events carry it."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
SKEW = timedelta(minutes=1)  # by which two sound clocks may differ


def now() -> datetime:
    return datetime.now(UTC)


def is_future(moment: datetime | None) -> bool:
    """Whether a time that should have passed has not: it is a typo, or its clock was ahead."""
    return moment is not None and moment > now() + SKEW


def now_or_after(moment: datetime | None) -> datetime:
    """A time for a stamp that must sort after another, whichever clock made that."""
    return max(now(), from_micros(micros(moment) + 1))


def micros(moment: datetime | None) -> int:
    """Microseconds since 1970, exactly; 0 for no time at all."""
    return (moment - _EPOCH) // MICROSECOND if moment else 0


def from_millis(millis: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=millis)


def assume_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def from_micros(count: int) -> datetime:
    return _EPOCH + count * MICROSECOND
