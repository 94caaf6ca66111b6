"""What strong bursts do to the weak tracks around them, by their skirts or by overdriving the receiver."""

from collections.abc import Iterable

import numpy as np

from .dependence import MODULATED, kurtosis_of
from .pairs import CLEAR_SNR, FAINT, SAME_INSTANT, SIZEABLE, WEAKER, edges_agree
from .spectrogram import Spectrogram
from .statistics import overlap_of, width_of
from .track import Track

_SIDELOBE_WIDTH = 0.7  # the widest that a sidelobe shows, as a share of its main lobe; in theory it is half
_SIDELOBE_POWER = 0.06  # of a signal's, one width off and falling as the square; hard keying gives a quarter of that
_SKIRT_WIDTHS = 4  # how many of its own widths the skirts of a burst reach
_SHADOWED = 0.8  # of a track's frames
_TELLING_VALUES = 60  # the fewest from which a kurtosis says anything
_STRONGER = 4.0  # times a track's power, from which a burst's skirts may be all of it
_OVERDRIVING = 30.0  # times a track's power, from which a burst that clips keys the track's level
_SPLATTER_WIDTH = 2.0  # times the burst's, at least
_FEWEST_FREE_FRAMES = 8
_LEFT_OVER = 1 / 4  # of its power beside the bursts; a signal of its own keeps more between them


def overdriven_spans(track: Track, others: Iterable[Track]) -> list[range]:
    """The frames in which a far stronger signal clips, and so squeezes this one."""
    return [
        other.frames
        for other in others
        if other.clips and other.power > _OVERDRIVING * track.power and overlap_of(other.frames, track.frames) > 0
    ]


def splatter_source(spectrogram: Spectrogram, track: Track, others: list[Track]) -> Track | None:
    """A far stronger signal whose splatter `track` is: it is on only with such signals, and within their reach.

    A transmitter of its own would show itself by a steady envelope, or by being strong and keyed at other times.
    """
    sources = [other for other in others if _reaches(other, track)]
    if not sources or _during(track.on, sources).mean() < _SHADOWED:
        return None
    source = max(sources, key=lambda source: len(np.intersect1d(source.on, track.on)))
    keyed_together = edges_agree(spectrogram, source, track)
    if source.clips or (keyed_together and width_of(track.core) < _SIDELOBE_WIDTH * width_of(source.core)):
        return source
    is_apart = overlap_of(source.core, track.core) < -1 and not keyed_together
    is_clear = track.snr > CLEAR_SNR and track.frames_on > max(len(track.frames) / 2, 2 * SAME_INSTANT)
    kurtosis = kurtosis_of(spectrogram, track.core, spectrogram.kept(track.first + 1, track.last), _TELLING_VALUES)
    return None if kurtosis < MODULATED or (is_apart and is_clear) else source


def _reaches(source: Track, track: Track) -> bool:
    gap = -overlap_of(source.core, track.core)
    if track.power > source.power * (WEAKER if gap <= 1 else SIZEABLE if gap < width_of(source.core) else FAINT):
        return False
    widths_apart = abs(track.centre - source.centre) / width_of(source.core)
    is_lobe = width_of(track.core) < width_of(source.core)
    if is_lobe and not source.clips and track.power * widths_apart**2 > _SIDELOBE_POWER * source.power:
        return False
    # The edges of a burst splatter further than its spectrum shows.
    margin = _SKIRT_WIDTHS * width_of(source.core) if source.first > SAME_INSTANT else 2 * width_of(track.core)
    return source.clips or source.reach.start - margin <= track.centre < source.reach.stop + margin


def _during(frames: range | np.ndarray, sources: list[Track]) -> np.ndarray:
    """For each frame, whether one of `sources` is on in it or beside it."""
    on = np.concatenate([np.zeros(0, int), *(source.on for source in sources)])
    return np.isin(frames, on[:, None] + (-1, 0, 1))


def is_shadow(spectrogram: Spectrogram, track: Track, others: Iterable[Track]) -> bool:
    """Whether a track has its power only while stronger bursts nearby are on, though it belongs to no one of them."""
    frames = spectrogram.kept(track.first, track.last + 1)
    sources = [other for other in others if _may_cast_a_shadow(other, track)]
    if not (sources and frames):
        return False
    noise = spectrogram.gain(frames) * spectrogram.floor[track.core].sum()
    excess = np.maximum(spectrogram.power(frames, track.core).sum(1) - noise, 0)
    is_on, is_free = np.isin(frames, track.on), ~_during(frames, sources)
    if _FEWEST_FREE_FRAMES <= np.count_nonzero(is_free) < len(frames):
        own = excess[is_free & is_on]
        is_absent = len(own) <= _LEFT_OVER * np.count_nonzero(is_on) * is_free.mean()
        if is_absent or own.mean() < _LEFT_OVER * track.power:
            return True
    # A sidelobe is narrower than its burst, and splatter far wider. A neighbour that keys with it is neither.
    bursts = [
        source
        for source in sources
        if not _SIDELOBE_WIDTH < width_of(track.core) / width_of(source.core) < _SPLATTER_WIDTH
        and _is_off_around(spectrogram, source, track)
    ]
    is_covered = excess[is_on & _during(frames, bursts)].sum() > (1 - _LEFT_OVER) * excess[is_on].sum()
    return bool(is_covered and kurtosis_of(spectrogram, track.core, frames) > MODULATED)


def _may_cast_a_shadow(source: Track, track: Track) -> bool:
    is_near = source.clips or -overlap_of(source.core, track.core) < _SKIRT_WIDTHS * width_of(source.core)
    return is_near and source.power > _STRONGER * track.power and overlap_of(source.frames, track.frames) > 0


def _is_off_around(spectrogram: Spectrogram, source: Track, track: Track) -> bool:
    """Whether `source` is off just before and just after `track`, of which one at least has been seen."""
    around = track.first - SAME_INSTANT, track.last + SAME_INSTANT
    seen = [frame for frame in around if spectrogram.begin <= frame < spectrogram.end]
    return bool(seen) and not np.isin(seen, source.on).any()
