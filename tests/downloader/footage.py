"""Real HLS streams made with PyAV, and what the MP4 of one should decode to."""

import io
import math
import struct
import tempfile
import zlib
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import av
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.downloader.support import ID, assert_holds, persisted, root_of

FPS = 10
PATH = f"articles/{ID}/videos/001.mp4"


class Decoded(NamedTuple):
    pictures: list[int]  # a checksum of each
    picture_times: list[float]
    sounds: list[tuple[int, int]]  # sample rate and samples of each frame
    sound_times: list[float]
    loudness: float


class Film(NamedTuple):
    init: bytes
    segments: list[bytes]  # a second each

    @property
    def whole(self):
        return self.init + b"".join(self.segments)


@cache
def film(kind="mpegts", seconds=3, width=64, hertz=16_000, start=0, codec="libx264", b_frames=2):
    """No picture if `width` is 0, and no sound if `hertz` is. Its clock begins at `start`."""
    with tempfile.TemporaryDirectory() as name:
        options = {"hls_time": "1", "hls_list_size": "0", "hls_segment_type": kind}
        options |= {"hls_segment_filename": f"{name}/%03d.m4s", "output_ts_offset": str(start)}
        with av.open(f"{name}/index.m3u8", "w", format="hls", options=options) as container:
            shoot(container, seconds, width, hertz, codec, b_frames)
        init = b"".join(path.read_bytes() for path in Path(name).glob("init.mp4"))
        return Film(init, [path.read_bytes() for path in sorted(Path(name).glob("*.m4s"))])


def shoot(container, seconds, width, hertz, codec="libx264", b_frames=2, sound_codec="aac"):
    if width:
        options = {"g": str(FPS), "bf": str(b_frames), "sc_threshold": "0", "b_strategy": "0"}
        options["x265-params"] = "log-level=none:open-gop=0:scenecut=0"
        video = container.add_stream(codec, FPS, options, width=width, height=48)
    if hertz:
        audio = container.add_stream(sound_codec, hertz, layout="mono")
    for number in range(seconds * FPS):
        if width:
            frame = av.VideoFrame(width, 48, "yuv420p")
            for plane in frame.planes:
                plane.update(bytes((x + 5 * number) % 256 for x in range(plane.buffer_size)))
            frame.pts = number
            container.mux(video.encode(frame))
        if hertz:
            count = hertz // FPS
            tone = av.AudioFrame("s16", "mono", count)
            wave = (round(9000 * math.sin(math.tau * 440 * n / hertz)) for n in range(count))
            tone.planes[0].update(struct.pack(f"<{count}h", *wave))
            tone.sample_rate, tone.pts = hertz, number * count
            container.mux(audio.encode(tone))
    for stream in container.streams:
        container.mux(stream.encode())


def packed(start, demuxer="adts", codec="aac"):
    """Three seconds of bare audio, and the same as segments that each begin with an ID3 tag."""
    file = io.BytesIO()
    with av.open(file, "w", format=demuxer) as container:
        shoot(container, 3, 0, 32_000, sound_codec=codec)
    with av.open(io.BytesIO(file.getvalue())) as container:
        frames = [(bytes(p), float(p.duration * p.time_base)) for p in container.demux() if p.size]
    segments = []
    for first in range(0, len(frames), 32):
        ticks = round((start + first * frames[0][1]) * 90_000) % 2**33
        owner = b"com.apple.streaming.transportStreamTimestamp\0" + ticks.to_bytes(8)
        tag = b"PRIV" + len(owner).to_bytes(4) + bytes(2) + owner
        sound = b"".join(frame for frame, _ in frames[first : first + 32])
        segments.append(b"ID3\4\0\0" + len(tag).to_bytes(4) + tag + sound)
    return b"".join(frame for frame, _ in frames), Film(b"", segments)


def encrypt(content, key, iv):
    padding = 16 - len(content) % 16
    encryptor = Cipher(algorithms.AES(key), modes.CBC(iv.to_bytes(16))).encryptor()
    return encryptor.update(content + bytes([padding]) * padding)


def entries(paper, name, footage):
    """Serve a film under `/name/`, and return the lines that list it from the root."""
    lines = []
    if footage.init:
        paper.serve(f"/{name}/init", footage.init)
        lines.append(f'#EXT-X-MAP:URI="{name}/init"')
    for number, segment in enumerate(footage.segments):
        paper.serve(f"/{name}/{number}", segment)
        lines.append(f"#EXTINF:1,\n{name}/{number}")
    return lines


def playlist(paper, *lines, path="/play", end="#EXT-X-ENDLIST"):
    """Neither its address nor its type (text/html) tells what it is."""
    return paper.serve(path, "\n".join(["#EXTM3U", *lines, end]))


def decode(content):
    pictures, picture_times, sounds, sound_times, loudness = [], [], [], [], 0
    with av.open(io.BytesIO(content)) as container:
        for frame in container.decode():
            if isinstance(frame, av.VideoFrame):
                luma = frame.planes[0]
                rows = range(0, frame.height * luma.line_size, luma.line_size)
                pixels = b"".join(memoryview(luma)[row : row + frame.width] for row in rows)
                pictures.append(zlib.crc32(pixels))
                picture_times.append(frame.time)
            else:
                sounds.append((frame.sample_rate, frame.samples))
                sound_times.append(frame.time)
                loudness = max(loudness, *memoryview(frame.planes[0]).cast("f")[: frame.samples])
    return Decoded(pictures, picture_times, sounds, sound_times, loudness)


def boxes(content):
    offset = 0
    while offset < len(content):
        size, name = struct.unpack_from(">I4s", content, offset)
        yield name
        offset += size


async def download(downloader, mill, video):
    """What the stored file decodes to, once it is known to be the only one, and faststart."""
    [report] = await downloader.handle(persisted(videos=[video]))
    content = (root_of(mill) / PATH).read_bytes()
    assert_holds(mill, report, {PATH: content})
    assert [name for name in boxes(content) if name != b"free"] == [b"ftyp", b"moov", b"mdat"]
    return decode(content)


def assert_plays(found, *sources):
    """Every picture and all the sound of these files, one after another and without a stall."""
    expected = [decode(source) for source in sources]
    assert found.pictures == [picture for each in expected for picture in each.pictures]
    assert found.pictures
    assert 0 <= found.picture_times[0] < 0.3
    assert all(0.09 < b - a < 0.45 for a, b in pairwise(found.picture_times))
    sounds = [sound for each in expected for sound in each.sounds]
    assert length(found.sounds) == pytest.approx(length(sounds), abs=0.07 * len(sources))
    assert {rate for rate, _ in found.sounds} == {rate for rate, _ in sounds}
    assert (found.loudness > 0.05) == bool(sounds)


def length(sounds):
    return sum(samples / rate for rate, samples in sounds)


def lag(decoded):
    """How much later the sound ends than the picture."""
    return decoded.sound_times[-1] - decoded.picture_times[-1]
