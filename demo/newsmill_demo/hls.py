"""A real HLS stream: three seconds of sunrise in H.264 with AAC sound, in two renditions."""

from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath

from aiohttp import web

FOLDER = "/media/hls/"
MASTER = f"{FOLDER}master.m3u8"

# Of the better rendition.
WIDTH, HEIGHT, FRAMES = 320, 180, 36

_TYPES = {".m3u8": "application/vnd.apple.mpegurl", ".ts": "video/mp2t"}


def answer(path: str) -> web.Response | None:
    """The playlist or segment at this path, if there is one."""
    if body := _files().get(path):
        return web.Response(body=body, content_type=_TYPES[PurePosixPath(path).suffix])
    return None


@cache
def _files() -> dict[str, bytes]:
    folder = files(__package__) / "hls_clip"
    return {FOLDER + file.name: file.read_bytes() for file in folder.iterdir()}
