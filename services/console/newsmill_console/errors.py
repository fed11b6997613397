"""The console's own refusals, and the HTTP status of every error."""

from newsmill.errors import NewsmillError, RebuildNeeded, Unavailable, UsageError


class NotFound(UsageError):
    """There is no such source, URL, article or file."""


class TooLarge(UsageError):
    """A request is past a stated limit."""


def status_of(error: NewsmillError) -> int:
    kinds = {NotFound: 404, TooLarge: 413, Unavailable: 503, RebuildNeeded: 503}
    return next((status for kind, status in kinds.items() if isinstance(error, kind)), 400)
