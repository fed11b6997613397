"""Time, as events carry it."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


def now() -> datetime:
    return datetime.now(UTC)


def micros(moment: datetime | None) -> int:
    """Microseconds since 1970, exactly; 0 for no time at all."""
    return (moment - _EPOCH) // MICROSECOND if moment else 0


def from_millis(millis: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=millis)


def assume_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def from_micros(count: int) -> datetime:
    return _EPOCH + count * MICROSECOND
