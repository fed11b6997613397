"""What the downloader and its remuxing process tell each other."""

from typing import NamedTuple


class Extent(NamedTuple):
    """Where a piece lies in the spool."""

    path: str
    offset: int
    size: int


class Reel(NamedTuple):
    """A run of the playlist, once it is on disk."""

    extents: list[Extent]
    restart: float | None


class Order(NamedTuple):
    video: list[Reel]
    audio: list[Reel]  # empty if any sound is among the video
    target: str
    seconds: float  # that the work may take


class Verdict(NamedTuple):
    """Why there is no MP4. Sent as JSON: nothing that has read a stream may send a pickle."""

    error_type: str
    message: str


DISK_FAULT = "disk"  # the `error_type` that blames our disk and not the stream
