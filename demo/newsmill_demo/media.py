"""Pictures and video: real files, different for each name, and cheap enough to make on demand."""

import colorsys
import math
import random
import struct
import zlib
from functools import cache, lru_cache
from importlib.resources import files

WIDTH, HEIGHT = 640, 360

# A few scenes are drawn once, in indexed colour; each picture then only needs its own palette.
_SCENES = 12
_SKY_BANDS, _RIDGES = 60, 4
_SUN = _SKY_BANDS
_FIRST_RIDGE = _SUN + 1
_ROW = 1 + WIDTH  # each row begins with its filter type


@lru_cache(maxsize=1024)
def landscape(name: str) -> bytes:
    """A PNG of hills under a low sun."""
    chance = random.Random(name)
    return b"".join(
        [
            b"\x89PNG\r\n\x1a\n",
            _chunk(b"IHDR", struct.pack(">IIBBBBB", WIDTH, HEIGHT, 8, 3, 0, 0, 0)),
            _chunk(b"PLTE", _palette(hue=chance.uniform(0.45, 0.95))),
            # Palettes can coincide, and checksums must not.
            _chunk(b"tEXt", b"Title\0" + name.encode()),
            _chunk(b"IDAT", _scene(chance.randrange(_SCENES))),
            _chunk(b"IEND", b""),
        ]
    )


def clip(name: str) -> bytes:
    """Two seconds of H.264 in an MP4, made distinct by a box that players skip."""
    label = name.encode()
    return _footage() + struct.pack(">I4s", 8 + len(label), b"free") + label


@cache
def _footage() -> bytes:
    return (files(__package__) / "clip.mp4").read_bytes()


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def _palette(hue: float) -> bytes:
    zenith, horizon = colorsys.hls_to_rgb(hue, 0.62, 0.5), (1.0, 0.86, 0.68)
    sky = [
        [high + (low - high) * band / _SKY_BANDS for high, low in zip(zenith, horizon, strict=True)]
        for band in range(_SKY_BANDS)
    ]
    sun = (1.0, 0.98, 0.9)
    ridges = [colorsys.hls_to_rgb(hue, 0.6 - 0.14 * ridge, 0.28) for ridge in range(_RIDGES)]
    return bytes(round(255 * channel) for colour in (*sky, sun, *ridges) for channel in colour)


@cache
def _scene(seed: int) -> bytes:
    chance = random.Random(seed)
    pixels = bytearray().join(
        b"\0" + bytes([min(y // 3, _SKY_BANDS - 1)]) * WIDTH for y in range(HEIGHT)
    )

    def paint(x: int, top: int, bottom: int, colour: int) -> None:
        pixels[top * _ROW + 1 + x : bottom * _ROW : _ROW] = bytes([colour]) * (bottom - top)

    sun_x, sun_y, radius = chance.randrange(80, WIDTH - 80), chance.randrange(80, 150), 34
    for offset in range(1 - radius, radius):
        reach = math.isqrt(radius**2 - offset**2)
        paint(sun_x + offset, sun_y - reach, sun_y + reach, _SUN)
    for ridge in range(_RIDGES):
        phase, span = chance.uniform(0, math.tau), chance.uniform(60, 130)
        for x in range(WIDTH):
            rise = 22 * math.sin(x / span + phase) + 7 * math.sin(2.7 * x / span - phase)
            paint(x, round(185 + 42 * ridge - rise), HEIGHT, _FIRST_RIDGE + ridge)
    return zlib.compress(pixels)
