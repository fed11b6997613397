"""One unbroken timeline for tracks whose clocks restart, with picture and sound kept in step."""

from collections.abc import Iterator, Sequence

from newsmill_downloader.hls.demux import MPEG_CLOCK, Sample
from newsmill_downloader.hls.orders import Reel

# All in seconds.
_WRAP = 2**33 / MPEG_CLOCK
_BACK, _AHEAD = 0.25, 60  # a longer step is a break, even if the playlist marks none
_TOGETHER = 0.5  # breaks of two tracks that are this close are one break
_MAX_SKEW = 10  # tracks that start further apart do not share a clock


class Track:
    def __init__(self, samples: Iterator[Sample], first: Sample) -> None:
        self.head = first
        self.at_break = True
        self.offset = 0.0  # from the clock of `head` to the timeline
        self.end = 0.0  # of what it has put on the timeline
        self._samples = samples

    def advance(self) -> bool:
        """Move past `head`. False if that was the last sample."""
        last = self.head
        self.end = max(self.end, last.pts + last.duration + self.offset)
        if not (head := next(self._samples, None)):
            return False
        self.head = head
        self.at_break = head.restart is not None or not -_BACK < head.dts - last.dts < _AHEAD
        return True


def in_step(audio: list[Reel], video: list[Reel]) -> list[Reel]:
    """Playlists with as many discontinuities mean the same ones, whatever their durations say."""
    restarts = [reel.restart for reel in video if reel.restart is not None]
    if len(restarts) != sum(reel.restart is not None for reel in audio):
        return audio
    times = iter(restarts)
    return [reel if reel.restart is None else reel._replace(restart=next(times)) for reel in audio]


def interleave(tracks: Sequence[Track]) -> Iterator[Track]:
    """Each time, the track whose `head` comes next. Its `offset` then places that sample."""
    unfinished = list(tracks)
    slip = 0.0  # how far the timeline is ahead of the playlist's durations

    def due(track: Track) -> float:
        if not track.at_break:
            return track.head.dts + track.offset
        # The playlist knows of stretches that a track sits out, such as a silent advert.
        return (
            track.end if track.head.restart is None else max(track.end, track.head.restart + slip)
        )

    while unfinished:
        # A track at a break gives the other time to reach the same one.
        first = min(unfinished, key=lambda track: due(track) + _TOGETHER * track.at_break)
        if first.at_break:
            waiting = [track for track in unfinished if track.at_break]
            together = [track for track in waiting if due(track) - due(first) < _TOGETHER]
            point = max(track.end for track in waiting) if waiting == unfinished else due(first)
            if first.head.restart is not None:
                slip = point - first.head.restart
            _splice(together, point)
        else:
            yield first
            if not first.advance():
                unfinished.remove(first)


def _splice(tracks: Sequence[Track], point: float) -> None:
    """Start the earliest of the tracks at this point, and keep the other's distance from it."""
    skews = [_skew(track.head.pts - tracks[0].head.pts) for track in tracks]
    for track, skew in zip(tracks, skews, strict=True):
        track.offset = point + skew - min(skews) - track.head.pts
        track.at_break = False


def _skew(difference: float) -> float:
    nearest = (difference + _WRAP / 2) % _WRAP - _WRAP / 2
    return nearest if abs(nearest) < _MAX_SKEW else 0
