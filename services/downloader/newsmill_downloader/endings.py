"""Whether a file is whole, when nothing but the end of its connection marked the end of it."""

import mmap
import re
from pathlib import Path

_BOXED = (".mp4", ".m4v", ".mov", ".3gp", ".avif", ".heic")
_MAX_BOXES = 100_000
_SVG_END = re.compile(rb"</(?:\w+:)?svg\s*>|<(?:\w+:)?svg[^<>]*/>")
_TAIL = 2**16  # bytes


def is_whole(path: Path, suffix: str) -> bool | None:
    """By the file's own format. None if that cannot tell."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        match suffix:
            case ".jpg":
                # The last scan's end marker: a thumbnail has one of its own.
                return data.rfind(b"\xff\xd9") > data.rfind(b"\xff\xda") >= 0
            case ".png":
                return data.rfind(b"IEND\xaeB`\x82") >= 0
            case ".gif":
                return data[-2:] == b"\0;" or (None if b"\0;" in data[-64:] else False)
            case ".webp":
                return len(data) >= 8 + int.from_bytes(data[4:8], "little")
            case ".svg":
                return bool(_SVG_END.search(data[-_TAIL:]))
            case _ if suffix in _BOXED:
                return _boxes_add_up(data)
        return None


def _boxes_add_up(data: mmap.mmap) -> bool | None:
    position, names = 0, set()
    for _ in range(_MAX_BOXES):
        if position >= len(data):
            break
        header = data[position : position + 16]
        size = int.from_bytes(header[:4])
        if not size:  # it runs to the end, wherever that is
            return None
        names.add(header[4:8])
        position += max(8, int.from_bytes(header[8:]) if size == 1 else size)
    if position > len(data) or names.isdisjoint((b"moov", b"meta")):
        return False
    if b"moof" in names or position < len(data):  # it may stop between two fragments
        return None
    return b"mdat" in names
