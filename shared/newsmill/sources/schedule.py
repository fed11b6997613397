"""When a source is due."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from newsmill.clock import now

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = re.compile(r"(\d{1,6}(?:\.\d{1,3})?) ?([smhdw]) ?")
_SHORTEST = timedelta(seconds=1)
_LONGEST = timedelta(days=366)


def duration(text: str) -> timedelta:
    """Read `30m` or `1h30m`. Raises `ValueError`."""
    if not text or _PART.sub("", text):
        raise ValueError(f"write {text!r} as a number and s, m, h, d or w, such as 30m")
    span = timedelta(seconds=sum(float(n) * _UNITS[unit] for n, unit in _PART.findall(text)))
    if not _SHORTEST <= span <= _LONGEST:
        raise ValueError(f"{text} is not between 1s and 366d")
    return span


def check_every(text: str) -> str:
    duration(text)
    return text


def check_cron(expression: str) -> str:
    try:
        next(CronSim(expression, now()))
    except (CronSimError, StopIteration) as error:
        raise ValueError(
            f"{expression!r} is not a cron expression that comes due: {error}"
        ) from None
    return expression


def next_by_cron(expression: str, zone: str, after: datetime) -> datetime:
    return next(CronSim(expression, after.astimezone(ZoneInfo(zone)))).astimezone(after.tzinfo)


def next_by_interval(every: str, anchor: datetime, after: datetime) -> datetime:
    """The first whole number of intervals from `anchor` that ends after `after`."""
    step = duration(every)
    return anchor + step * (max(0, (after - anchor) // step) + 1)
