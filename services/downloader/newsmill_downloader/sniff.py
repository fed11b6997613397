"""What a file is, told from its first bytes. Addresses and headers are too often wrong."""

import re
from typing import NamedTuple

import filetype

from newsmill.errors import Permanent
from newsmill_downloader.layout import Kind

HEAD_BYTES = 8192

_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_SVG = re.compile(
    rb"(?:\s+|<\?.*?\?>|<!--.*?-->|<!DOCTYPE\s+svg[^>\[]*(?:\[.*?\]\s*)?>)*+<(?:\w+:)?svg[\s>]",
    re.DOTALL,
)
_DASH = re.compile(rb"<(?:\w+:)?MPD[\s>]")
_HTML = re.compile(rb"<(?:!doctype html|html|head|body|script|title|h1)\b", re.IGNORECASE)


class _Type(NamedTuple):
    mime: str
    extension: str


def suffix_of(head: bytes, kind: Kind) -> str:
    """The suffix for a file that begins like this. Raises `Permanent` if it is not of this kind."""
    if not head:
        raise Permanent("empty_file", "the answer is empty")
    found = _type_of(head)
    if found.mime.startswith(f"{kind}/"):
        return f".{found.extension}"
    if kind == "video" and found.extension == "mpd":
        raise Permanent("dash_stream", "the answer is a DASH manifest; only HLS streams are stored")
    expected = "a picture" if kind == "image" else "a video"
    raise Permanent("wrong_type", f"the content is {found.mime}, not {expected}")


def mime_of(content: bytes) -> str:
    return _type_of(content[:HEAD_BYTES]).mime


def is_playlist(content: bytes) -> bool:
    return _text(content).startswith(b"#EXTM3U")


def _type_of(head: bytes) -> _Type:
    # Some signatures are plain letters, and "GIF not found" is no picture.
    return _binary_type(head) if _BINARY.search(head) else _text_type(head)


def _text(content: bytes) -> bytes:
    return content.removeprefix(b"\xef\xbb\xbf").lstrip()


def _text_type(head: bytes) -> _Type:
    text = _text(head)
    if is_playlist(text):
        return _Type("application/vnd.apple.mpegurl", "m3u8")
    if _DASH.search(text):
        return _Type("application/dash+xml", "mpd")
    if _SVG.match(text):
        return _Type("image/svg+xml", "svg")
    return _Type("text/html", "html") if _HTML.search(text) else _Type("text/plain", "txt")


def _binary_type(head: bytes) -> _Type:
    # `filetype` knows few of the brands that these containers carry.
    brands = head[8 : int.from_bytes(head[:4])] if head[4:8] == b"ftyp" else b""
    if b"avif" in brands or b"avis" in brands:
        return _Type("image/avif", "avif")
    if found := filetype.image_match(head) or filetype.video_match(head) or filetype.guess(head):
        return _Type(found.mime, "png" if found.extension == "apng" else found.extension)
    return _Type("video/mp4", "mp4") if brands else _Type("application/octet-stream", "bin")
