"""Tells by their addresses alone which stream is which video's."""

import re
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

_COMMON = re.compile(r".{0,3}|video|clip|movie|media|index|master|playlist|stream|source|\d+p")


def match_by_name(videos: Sequence[str], streams: Sequence[str]) -> dict[str, str]:
    """A stream belongs to a video if it spells out that video's name, and no longer one."""
    matches: dict[str, str] = {}
    for stream in streams:
        spelt = {video: _spelt(video, unquote(stream).lower()) for video in videos}
        longest = max(spelt.values(), default=0)
        best = [video for video in videos if longest and spelt[video] == longest]
        if len(best) == 1:
            matches.setdefault(best[0], stream)
    return matches


def _spelt(video: str, stream: str) -> int:
    """The length of the longest end of the video's path, less its extension, that is in there."""
    path = re.sub(r"\.\w{2,4}$", "", unquote(urlsplit(video).path).lower())
    parts = path.strip("/").split("/")
    for start in range(len(parts)):
        name = "/".join(parts[start:])
        if not _COMMON.fullmatch(name) and re.search(
            rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", stream
        ):
            return len(name)
    return 0
