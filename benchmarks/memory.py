"""Peak memory of `newsmill run` on a page that unpacks to 400 MB, and on videos of 1 GB (Linux)."""

import argparse
import gzip
import hashlib
import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
from aiohttp import web

from benchmarks.measure import answer, measure, measure_peak, newsmill, scratch_folder
from benchmarks.usage import MB, Memory
from newsmill_demo import Newspaper

BUDGET = 250 * MB
PAGE_BYTES, VIDEO_BYTES = 400 * MB, 1000 * MB

_FPS, _FRAME_BYTES = 25, 25_000  # 5 Mbit/s, so the video lasts 27 minutes
_FRAMES = VIDEO_BYTES // _FRAME_BYTES
_SAMPLE_EVERY = 0.02  # seconds


class Result(NamedTuple):
    outcome: str
    as_promised: bool
    seconds: float
    peak: Memory


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.memory", description=__doc__).parse_args()
    cases = {"400 MB page": packed_page, "1 GB MP4": plain_video, "1 GB HLS": hls_video}
    print(f"{'':12}{'seconds':>8}{'RSS, MB':>9}{'PSS, MB':>9}  outcome")
    missed = []
    for name, case in cases.items():
        with scratch_folder() as folder, Newspaper() as paper:
            outcome, as_promised, seconds, peak = case(paper, folder)
        figures = f"{seconds:8.1f}{peak.resident / MB:9.0f}{peak.proportional / MB:9.0f}"
        print(f"{name:12}{figures}  {outcome}", flush=True)
        if not as_promised or peak.resident >= BUDGET:
            missed.append(name)
    if missed:
        sys.exit(f"wrong outcome, or past {BUDGET // MB} MB: {', '.join(missed)}")


def packed_page(paper: Newspaper, folder: Path) -> Result:
    body = gzip.compress(b"<!doctype html><p>".ljust(PAGE_BYTES))
    url = paper.serve("/huge.html", body, headers={"Content-Encoding": "gzip"})
    seconds, peak = _run(url, folder)
    errors = [letter["error_type"] for letter in _ask(folder, "dlq", "list", "--json")]
    outcome = f"{len(body) // 1000} KB on the wire, refused as {', '.join(errors) or 'nothing'}"
    return Result(outcome, errors == ["too_large"], seconds, peak)


def plain_video(paper: Newspaper, folder: Path) -> Result:
    _film(folder / "origin/video.mp4", {})
    return _store(paper, folder, "video.mp4")


def hls_video(paper: Newspaper, folder: Path) -> Result:
    _film(folder / "origin/video.m3u8", {"hls_time": "6", "hls_playlist_type": "vod"})
    return _store(paper, folder, "video.m3u8")


def _store(paper: Newspaper, folder: Path, name: str) -> Result:
    async def send(request: web.Request) -> web.FileResponse:
        return web.FileResponse(folder / "origin" / request.path[1:])

    for file in (folder / "origin").iterdir():
        paper.route(f"/{file.name}", send)
    text = "".join(f"<p>{paragraph}</p>" for paragraph in paper.story(0).paragraphs)
    page = f'<title>Film</title><article><h1>Film</h1>{text}<video src="/{name}"></video></article>'
    seconds, peak = _run(paper.serve("/film.html", page), folder)

    [video] = next(_ask(folder, "export", "--format", "jsonl"))["videos"]
    if not video["path"]:
        letters = [letter["message"] for letter in _ask(folder, "dlq", "list", "--json")]
        return Result(f"not stored: {' '.join(letters)}", False, seconds, peak)
    with (folder / "data/storage" / video["path"]).open("rb") as file:
        intact = hashlib.file_digest(file, "sha256").hexdigest() == video["sha256"]
        file.seek(0)
        with av.open(file) as mp4:
            frames, has_sound = mp4.streams.video[0].frames, bool(mp4.streams.audio)
    outcome = f"{video['bytes'] // MB:,} MB stored, {frames:,} of {_FRAMES:,} frames"
    return Result(outcome, intact and has_sound and frames == _FRAMES, seconds, peak)


def _film(path: Path, options: dict[str, str]) -> None:
    """A second of H.264 and AAC, repeated, with filler data to make up the bit rate."""
    path.parent.mkdir()
    with av.open(str(path), "w", options=options) as film:
        video = film.add_stream("libx264", _FPS, {"bf": "0"}, width=320, height=180)
        audio = film.add_stream("aac", 48_000, layout="stereo")
        film.start_encoding()
        picture, tone = av.VideoFrame(320, 180, "yuv420p"), av.AudioFrame("s16", "stereo", 1024)
        for plane in (*picture.planes, *tone.planes):
            plane.update(random.Random(0).randbytes(plane.buffer_size))
        tone.sample_rate = 48_000
        pictures = [p for frame in [picture] * _FPS + [None] for p in video.encode(frame)]
        sound = bytes(next(p for frame in [tone] * 4 for p in audio.encode(frame)))
        filler = b"\0\0\1\x0c"
        frames = [(bytes(p) + filler).ljust(_FRAME_BYTES, b"\xff") + b"\x80" for p in pictures]

        def put(stream: av.stream.Stream, content: bytes, tick: int, key: bool) -> None:
            packet = av.Packet(content)
            packet.stream, packet.time_base = stream, stream.codec_context.time_base
            packet.pts, packet.dts, packet.is_keyframe = tick, tick, key
            film.mux(packet)

        samples = 0
        for number in range(_FRAMES):
            put(video, frames[number % _FPS], number, number % _FPS == 0)
            while samples < number * 48_000 // _FPS:
                put(audio, sound, samples, True)
                samples += 1024


def _run(url: str, folder: Path) -> tuple[float, Memory]:
    command = newsmill(folder, "run", url, "--allow-private", "--json")
    run, peak = measure_peak(command, folder, _SAMPLE_EVERY)
    answer(run.outputs[0], folder)
    return run.wall_seconds, peak


def _ask(folder: Path, *arguments: str) -> Iterator[dict]:
    [output] = measure([newsmill(folder, *arguments)], folder).outputs
    return map(json.loads, output.splitlines())


if __name__ == "__main__":
    main()
