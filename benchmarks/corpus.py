"""Saved pages, prepared so that each can stand for any number of distinct articles."""

import argparse
import gzip
import re
import struct
import zlib
from pathlib import Path

_LAYOUTS = (("bodies/pages/*.html.gz", "publishers/pages/*.html.gz"), ("**/*.html.gz", "**/*.html"))
_SELF_LINK = re.compile(
    rb"""<(?:link|meta)\b[^>]*=["']?(?:canonical|og:url)\b[^>]*>""", re.IGNORECASE
)
_RELATIVE = re.compile(rb"""(\s(?:href|content)=["']?)(?!["']|https?:|//)/?""", re.IGNORECASE)


def saved_pages(argument: str) -> list[Path]:
    """The pages under a folder that is named on the command line."""
    folder = Path(argument)
    for patterns in _LAYOUTS:
        if found := sorted(path for pattern in patterns for path in folder.glob(pattern)):
            return found
    raise argparse.ArgumentTypeError(f"there is no *.html or *.html.gz file under {folder}")


class Page:
    """A page that is compressed once, yet never has the same bytes twice."""

    def __init__(self, path: Path) -> None:
        saved = path.read_bytes()
        html = _anchor_self_links(gzip.decompress(saved) if path.suffix == ".gz" else saved)
        compressor = zlib.compressobj(wbits=31)
        self._start = compressor.compress(html) + compressor.flush(zlib.Z_SYNC_FLUSH)
        self._checksum, self._size = zlib.crc32(html), len(html)
        self.content_type = "text/html; charset=utf-8" if _is_utf8(html) else "text/html"

    def gzipped(self, copy: int) -> bytes:
        """The page and a closing comment, so that no cache keyed by content can gain."""
        comment = b"<!-- copy %d -->" % copy
        last_block = struct.pack("<BHH", 1, len(comment), len(comment) ^ 0xFFFF) + comment
        trailer = struct.pack("<II", zlib.crc32(comment, self._checksum), self._size + len(comment))
        return self._start + last_block + trailer


def _anchor_self_links(html: bytes) -> bytes:
    """Point a relative canonical link at another site, as the absolute ones do.

    Left relative, it would make one article of all the copies that a host serves. Spreading
    them is no cure, since a host serves more pages than a corpus holds.
    """
    return _SELF_LINK.sub(lambda tag: _RELATIVE.sub(rb"\1https://publisher.invalid/", tag[0]), html)


def _is_utf8(html: bytes) -> bool:
    return html.decode(errors="ignore").encode() == html
