"""The noise under a spectrum's signals. A hump in the spectrum is a signal, or else the receiver's own passband."""

import numpy as np
from scipy import ndimage

from .spectrogram import Spectrogram
from .statistics import moving_mean, runs_of, walk_down, width_of
from .structure import has_cyclic_prefix, is_modulated

STANDS_OUT = 2.2
"""A hump must be this high, 3.4 dB, to be more than the ripple of a receiver's filters."""
NARROWEST_PASSBAND = 0.04
"""As a share of the band: a 1 kHz filter in 24 kS/s."""

_SKIRT = 1.25  # where a hump is taken to end
_ROLL_OFF = 4.5  # a wide hump no higher than this is the tuner's response, or else too weak to report
_LEVEL = 2.2  # a shelf varies by less than this over an eighth of its hump; a signal's skirt varies more
_SAME_SHELF = 5.0  # 7 dB, over which a passband may tilt or drift
_WIDE, _FILTER_DEPTH = 0.2, 30.0  # a narrower passband is a filter's, which stands 15 dB over its stopband
# A radio's filters lie around the tuned frequency. Only at the rates of sound cards may a passband lie anywhere.
_AUDIO_RATE, _OFF_CENTRE = 200e3, 0.08  # in Hz, and as a share of the band
_UNCHANGED = 1.5
_ONLY_THE_TOP = 0.9  # of the widest that is being levelled; a hump as wide has been cut off above its foot
_NEARLY_ALL = 0.95  # of a hump's power


def under_signals(
    spectrogram: Spectrogram, steady: np.ndarray, known: np.ndarray, held: np.ndarray, frames: range, rate: float
) -> np.ndarray:
    """Level ever wider humps of the `steady` spectrum, but for those whose top is a shelf of noise.

    `known` is the floor so far, or zero, and `held` marks the bins of known signals.
    The samples in `frames` tell what a shelf is.
    """
    bins = len(steady)
    floor = ndimage.median_filter(steady, 7, mode="wrap")
    shelf_bins = round(NARROWEST_PASSBAND * bins / 2) + 1
    smooth = moving_mean(floor, shelf_bins / 4)
    passband, modulated = np.zeros((2, bins), bool)

    def is_passband(hump: slice, height: np.ndarray, width: int) -> bool:
        was_passband = width > 2 * shelf_bins and np.median(known[hump] / floor[hump]) > 1 / _SAME_SHELF
        if was_passband and held[hump].any():
            return True
        if floor[hump][passband[hump]].sum() > _NEARLY_ALL * floor[hump].sum():
            return True  # the rest is the stopband of a filter, which a second filter has made a shelf of
        if width_of(hump) > _ONLY_THE_TOP * width >= shelf_bins and _is_flat(steady[hump]):  # its skirts go on down
            height = (floor / ndimage.grey_opening(floor, 2 * width + 1, mode="wrap"))[hump]
        typical_height = np.quantile(height, 0.8)
        if width_of(hump) < shelf_bins or (width_of(hump) < _WIDE * bins and typical_height < _FILTER_DEPTH):
            return False
        crown = floor[hump] > np.quantile(floor[hump], 0.8) / _SAME_SHELF
        low, high = (hump.start + np.flatnonzero(crown)[[0, -1]]) / bins - 0.5
        is_one_sided = max(abs(low), abs(high - 0.5)) < _OFF_CENTRE / 2  # as real samples are, once made complex
        if rate > _AUDIO_RATE and typical_height > _ROLL_OFF and abs(low + high) / 2 > _OFF_CENTRE and not is_one_sided:
            return False
        shelf = np.zeros(bins, bool)
        shelf[hump] = (
            crown & ~held[hump] & (steady[hump] < STANDS_OUT * floor[hump]) & _is_level(smooth[hump], shelf_bins)
        )
        shelf &= ~modulated  # the top of a signal, once levelled, would pass for a shelf of the next wider hump
        if np.count_nonzero(shelf) < max(shelf_bins, np.count_nonzero(crown) / 4):
            return bool(was_passband)
        is_roll_off = width >= bins / 2 and typical_height < _ROLL_OFF
        if is_roll_off or passband[hump].mean() > 0.5:
            return True
        is_noise = _is_noise(spectrogram, steady, hump, shelf, frames, was_passband)
        modulated[hump] |= not is_noise
        return is_noise

    for width in 2 ** np.arange(3, bins.bit_length()):
        opened = ndimage.grey_opening(floor, width + 1, mode="wrap")
        height = floor / opened
        for hump in runs_of(height > _SKIRT, height > STANDS_OUT):
            if is_passband(hump, height[hump], width):
                passband[hump] = True
            else:
                floor[hump] = np.minimum(opened[hump] * _SKIRT, floor[hump])
    return np.minimum(moving_mean(floor, 7), floor * _SKIRT)


def _is_flat(spectrum: np.ndarray) -> bool:
    """Whether its middle half, by level, varies no more than a shelf does. The sidebands of speech slope more."""
    low, high = np.quantile(spectrum, [0.25, 0.75])
    return bool(high < _LEVEL * low)


def _is_level(spectrum: np.ndarray, least_bins: int) -> np.ndarray:
    bins = max(least_bins, len(spectrum) // 8)
    return ndimage.maximum_filter1d(spectrum, bins) < _LEVEL * ndimage.minimum_filter1d(spectrum, bins)


def _is_noise(
    spectrogram: Spectrogram, steady: np.ndarray, hump: slice, shelf: np.ndarray, frames: range, was_passband: bool
) -> bool:
    """Whether a hump's shelf is noise. In doubt it is, since all that stands on it would be lost with it."""
    mean = moving_mean(spectrogram.power(frames).mean(0), 5)
    top = float(np.median(mean[shelf]))
    if was_passband and top > _UNCHANGED * np.median(steady[shelf]) * np.median(
        spectrogram.gain(frames[: len(frames) // 2])
    ):
        return True  # a burst is passing
    if top > 0 and np.maximum(mean[hump] - STANDS_OUT * top, 0).sum() < mean[hump].sum() / 4:
        # Little stands on it, so it is judged whole, skirts and all: a slice out of any signal looks like noise.
        middle = np.flatnonzero(shelf)[np.count_nonzero(shelf) // 2]
        low, _, high = walk_down(moving_mean(mean, np.count_nonzero(shelf) / 8), middle, top / 300)
        response = np.zeros(spectrogram.bins)
        response[low : high + 1] = mean[low : high + 1] < _SAME_SHELF * top
        if response.any() and is_modulated(spectrogram, frames, response):
            return False
    # It may still be OFDM that fades unevenly, or that carries a pilot.
    rise = mean / moving_mean(steady, 5)
    quiet = shelf & ~ndimage.maximum_filter1d(rise > STANDS_OUT * np.median(rise[shelf]), 5)
    # A short prefix may not have shown in the stream's first frames, so it is sought again while those are at hand.
    return (was_passband and frames.start > 0) or not (
        top > 0 and quiet.any() and has_cyclic_prefix(spectrogram, frames, quiet / np.sqrt(mean + top / 10))
    )
