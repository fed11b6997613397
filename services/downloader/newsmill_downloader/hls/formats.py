"""The containers that a segment may be in. FFmpeg is told which, and never left to guess."""

import re

ID3 = b"ID3"  # opens each segment of packed audio, and hides what follows

_DEMUXERS = {
    "mpegts": re.compile(rb"G.{187}(?:G|\Z)", re.DOTALL),
    "mp4": re.compile(rb".{4}(?:ftyp|styp|moov|moof|sidx|emsg|prft|free|skip|uuid)", re.DOTALL),
    "aac": re.compile(rb"\xff[\xf0\xf1\xf8\xf9]"),
    "mp3": re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]"),
    "ac3": re.compile(rb"\x0b\x77"),
}


def demuxer_for(head: bytes) -> str | None:
    return next((name for name, start in _DEMUXERS.items() if start.match(head)), None)


def is_segment(head: bytes) -> bool:
    return head.startswith(ID3) or demuxer_for(head) is not None
