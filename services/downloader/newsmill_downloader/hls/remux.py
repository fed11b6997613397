"""The remuxing process: reads an order, and writes an MP4 without re-encoding or says why not."""

import errno
import json
import math
import pickle
import resource
import signal
import sys
from contextlib import suppress
from fractions import Fraction

import av
from av.container import OutputContainer
from av.packet import PacketSideData, packet_sidedata_type_from_literal

from newsmill.errors import Permanent
from newsmill_downloader.hls.demux import MPEG_CLOCK, Sample, codec_of, filter_for, samples
from newsmill_downloader.hls.orders import DISK_FAULT, Order, Verdict
from newsmill_downloader.hls.timeline import Track, in_step, interleave

_MAX_MEMORY = 2**30
# FFmpeg gives others for bad content.
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EMFILE, errno.ENFILE)


def remux(order: Order) -> None:
    video = samples(order.video, "video")
    audio = samples(in_step(order.audio, order.video) or order.video, "audio")
    if not (picture := next(video, None)):
        raise Permanent("wrong_type", "the stream has no picture")
    tracks = [Track(video, picture)]
    if sound := next(audio, None):
        tracks.append(Track(audio, sound))
    elif order.audio:
        raise Permanent("bad_stream", "the audio playlist leads to no sound")
    with av.open(order.target, "w", format="mp4", options={"movflags": "+faststart"}) as mp4:
        writers = {track: _Writer(mp4, track.head) for track in tracks}
        for track in interleave(tracks):
            writers[track].write(track.head, track.offset)


class _Writer:
    """One track of the MP4."""

    def __init__(self, mp4: OutputContainer, first: Sample) -> None:
        self._mp4, self._source, self._codec = mp4, first.stream, codec_of(first.stream)
        try:
            self._stream = mp4.add_stream_from_template(first.stream, opaque=True)
        except ValueError:
            raise Permanent("bad_stream", f"an MP4 cannot hold {self._codec}") from None
        filter_for(first.stream, self._stream)
        self._stream.codec_context.codec_tag = "\0" * 4  # the filter copied that of the source
        self._rate = getattr(first.stream, "sample_rate", 0) or MPEG_CLOCK
        self._stream.time_base = self._tick = Fraction(1, self._rate)
        self._last_dts = -sys.maxsize

    def write(self, sample: Sample, offset: float) -> None:
        packet = sample.packet
        if sample.stream is not self._source:
            self._change_source(sample)
        # Where reels meet, one may decode further ahead than the other. MP4 allows no step back.
        self._last_dts = max(round((sample.dts + offset) * self._rate), self._last_dts + 1)
        packet.stream, packet.time_base = self._stream, self._tick
        packet.dts = self._last_dts
        packet.pts = max(round((sample.pts + offset) * self._rate), self._last_dts)
        packet.duration = round(sample.duration * self._rate)
        self._mp4.mux_one(packet)

    def _change_source(self, sample: Sample) -> None:
        self._source = source = sample.stream
        if (codec := codec_of(source)) != self._codec:
            raise Permanent("bad_stream", f"the stream changes from {self._codec} to {codec}")
        if source.type == "audio" and (setup := source.codec_context.extradata):
            # The sample rate may be another. For ADTS, the filter has said so already.
            kind = packet_sidedata_type_from_literal("new_extradata")
            change = PacketSideData(kind, len(setup))  # type: ignore[call-arg]
            change.update(setup)
            sample.packet.set_sidedata(change)


def main() -> None:
    order: Order = pickle.load(sys.stdin.buffer)
    signal.alarm(math.ceil(order.seconds) + 1)  # ends a hang even if the downloader is killed
    for limit, size in (resource.RLIMIT_DATA, _MAX_MEMORY), (resource.RLIMIT_CORE, 0):
        with suppress(ValueError, OSError):  # it is lower already, or this system has none
            resource.setrlimit(limit, (size, size))
    if verdict := _attempt(order):
        print(json.dumps(verdict))


def _attempt(order: Order) -> Verdict | None:
    try:
        remux(order)
    except Permanent as refusal:
        return Verdict(refusal.error_type, refusal.message)
    except av.FFmpegError as error:
        if error.errno in _DISK_ERRORS:
            return Verdict(DISK_FAULT, str(error.strerror))
        return Verdict("bad_stream", f"FFmpeg cannot remux the stream: {error.strerror}")
    except MemoryError:  # at this process's own limit, which no waiting raises
        return Verdict("bad_stream", f"remuxing takes more than {_MAX_MEMORY:,} bytes of memory")
    return None


if __name__ == "__main__":
    main()
