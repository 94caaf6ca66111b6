"""How two tracks lie to each other in time, frequency and power, in the terms that the rules of kinship use."""

import numpy as np

from .spectrogram import Spectrogram
from .statistics import overlap_of, width_of
from .track import Track

SAME_INSTANT = 3
"""Frames within which two edges count as one."""
LONG_BEFORE = 8 * SAME_INSTANT
"""Frames by which no part of a transmission usually leads another."""

# Ratios of a track's power to a stronger one's.
LIKE_TONES = 0.45
"""Two tones of one FSK signal are at least this alike."""
WEAKER = 0.12
"""Clipping's strongest product is 9.5 dB under its parent."""
SIZEABLE = 0.03
"""A weaker part would not change the bandwidth."""
FAINT = 0.02
"""Key clicks and sidelobes are weaker than this."""

# SNRs, as ratios.
DISTINCT_SNR = 8.0
"""More than a chance rise of the noise."""
CLEAR_SNR = 30.0
"""More than splatter."""

TONE_BINS = 7
"""No wider than this, a track may be one line of a signal's spectrum."""
LINE_BINS = 4
"""The width of a pure tone."""
SIMILAR_WIDTHS = 3
"""Two pieces of one signal differ in width by less than this factor."""

_SAME_FRAMES = 0.9  # the share of their frames in which two tracks that key together are both on


class TrackPair:
    """Widths and the gap are in bins. A negative gap is an overlap."""

    def __init__(self, spectrogram: Spectrogram, strong: Track, weak: Track) -> None:
        self.spectrogram, self.strong, self.weak = spectrogram, strong, weak
        self.power_ratio = weak.power / strong.power
        self.narrower, self.wider = sorted((width_of(strong.core), width_of(weak.core)))
        self.gap = -overlap_of(strong.core, weak.core)
        self.shared_frames = range(max(strong.first, weak.first), min(strong.last, weak.last) + 1)
        self.inner_frames = spectrogram.kept(self.shared_frames.start + 1, self.shared_frames.stop - 1)
        """The shared ones without their edges, which two transmitters may have in common too."""
        self.is_within = strong.first - SAME_INSTANT <= weak.first and weak.last <= strong.hidden_until + SAME_INSTANT
        """The weak one starts and stops during the strong one."""
        self.keyed_together = self.is_within and edges_agree(spectrogram, strong, weak)
        self.is_brief = self.is_within and weak.frames_on <= 2 * SAME_INSTANT and weak.frames_on < strong.frames_on / 10
        """The weak one is a mere moment of the strong one."""

    @property
    def is_weaker(self) -> bool:
        return self.power_ratio < WEAKER

    @property
    def is_faint(self) -> bool:
        return self.power_ratio < FAINT

    @property
    def is_sizeable(self) -> bool:
        return self.power_ratio > SIZEABLE

    @property
    def weak_was_on_before(self) -> bool:
        return self.weak.first < self.strong.first - LONG_BEFORE

    @property
    def are_simultaneous(self) -> bool:
        """Whether each is on for most of the other's time."""
        return len(self.shared_frames) > max(len(self.strong.frames), len(self.weak.frames)) / 2

    @property
    def are_alike(self) -> bool:
        """Whether they have about the same width too."""
        return self.are_simultaneous and self.wider < SIMILAR_WIDTHS * self.narrower

    @property
    def are_near(self) -> bool:
        """Whether they lie close enough to be the sidebands or the tones of one signal."""
        return self.gap < 4 * self.wider or (self.keyed_together and self.narrower <= TONE_BINS)


def edges_agree(spectrogram: Spectrogram, strong: Track, weak: Track) -> bool:
    """Whether both start together and stop together, and at least one of those edges was seen."""
    slack = SAME_INSTANT + len(strong.frames) // 20
    agree = abs(strong.first - weak.first) <= slack and abs(strong.last - weak.last) <= slack
    agree = agree or np.isin(strong.on, weak.on).sum() > _SAME_FRAMES * max(len(strong.on), len(weak.on))
    return agree and (strong.first > SAME_INSTANT or strong.last < spectrogram.end - 2 * SAME_INSTANT)
