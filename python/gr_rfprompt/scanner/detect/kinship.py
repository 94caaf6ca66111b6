"""Which tracks are parts of one transmission, and which are only by-products of a stronger one."""

import math
from enum import Enum, auto
from heapq import nlargest
from operator import attrgetter

import numpy as np

from .dependence import MODULATED, NOISE_LIKE, STEADY, BandPair, kurtosis_of, share_an_envelope
from .outline import excess_energy
from .pairs import (
    CLEAR_SNR,
    DISTINCT_SNR,
    FAINT,
    LIKE_TONES,
    LINE_BINS,
    LONG_BEFORE,
    SAME_INSTANT,
    SIMILAR_WIDTHS,
    TONE_BINS,
    WEAKER,
    TrackPair,
)
from .spectrogram import Spectrogram
from .statistics import overlap_of, width_of
from .structure import has_cyclic_prefix
from .track import Track

UNRESOLVED_BINS = 12
"""A track no wider than this shows no valleys of its own."""

_TWIN = 0.7  # the ratio of power of two lines that are equal
_ADJOINING = 2  # bins
_LONGEST_TONE = 30  # frames
_MOST_TONE_SPACING = 40  # widths of a tone
_NEIGHBOURS, _STRONGEST = 2, 2  # tracks to compare with: on each side, and anywhere in the band
_FAINTEST_SIDEBAND = 0.001  # of the carrier's power
_DOMINANT = 0.25  # of the whole band's peak power; only such a signal can overdrive the receiver
_STANDS_ON = 2.5  # times the density of a wider signal, that a narrow one within it must have
_SIGMAS = 5.0  # by which two envelopes must agree or disagree, for that to be no chance
_GUARD_BAND = 0.04  # of an OFDM signal's width: the narrowest in use between channels is 5 %
_WIDEST_NOTCH = 0.35  # of the widths of the lobes beside it
_FLANK, _SLOPING = 0.2, 0.72  # of a lobe's width, and of its density; in a notch the flank has about 0.45
_LOBE_SPREAD = 8.0  # the most by which their densities differ
_CLIPPING = [-3, 5, -7, 9, -11, 3, -5, 2, -2]  # the harmonics that it makes, the strongest first
_HARMONIC_MARGIN = 2.0  # over 1 / k^2 of the power, which the hardest clipping puts into harmonic k


class Kin(Enum):
    """What a track is to a stronger one."""

    PART = auto()
    BY_PRODUCT = auto()
    UNRELATED = auto()


def likely_relatives(track: Track, others: list[Track], bins: int) -> list[Track]:
    """The few of `others` that are worth comparing with `track`, so that time grows only with the number of tracks."""
    others = [
        other
        for other in others
        if other.parent is None
        and other is not track
        and overlap_of(other.frames, track.frames) >= -max(other.pause, track.pause)
    ]
    nearest = sorted(others, key=lambda other: -overlap_of(other.core, track.core))
    below, above = ([other for other in nearest if (other.centre < track.centre) == side] for side in (True, False))
    mirrored = [other for other in others if abs(other.centre + track.centre - bins) < width_of(other.core) / 2 + 1]
    strongest = nlargest(_STRONGEST, others, attrgetter("power"))
    chosen = {*below[:_NEIGHBOURS], *above[:_NEIGHBOURS], *strongest, *mirrored}
    # The stronger come first, so that a by-product is known as one before it can join others.
    return sorted((other for other in nearest if other in chosen), key=lambda other: -max(other.power, track.power))


def kinship(spectrogram: Spectrogram, strong: Track, weak: Track, others: list[Track]) -> Kin:
    """What `weak` is to `strong`. `others` holds the strongest tracks.

    The kinds of evidence are tried from the cheapest on, and each gives None where it does not settle the matter.
    """
    pair = TrackPair(spectrogram, strong, weak)
    return _by_place(pair) or _by_edges(pair) or _by_samples(pair, others)


def _kin_if_related(pair: TrackPair) -> Kin:
    """Which kind of relative, given evidence that both come from one transmitter."""
    if pair.is_sizeable and not pair.is_brief:
        return Kin.PART
    return Kin.BY_PRODUCT if pair.is_within else Kin.UNRELATED


def _by_place(pair: TrackPair) -> Kin | None:
    """From where the two lie in time and frequency."""
    strong, weak = pair.strong, pair.weak
    is_click = len(strong.on) <= 2 * SAME_INSTANT and width_of(strong.core) > 2 * width_of(weak.core)
    if is_click and len(weak.on) > 4 * len(strong.on):
        return Kin.UNRELATED  # it has crossed a lasting signal
    fit_a_channel = pair.narrower + pair.wider + pair.gap <= max(strong.channel_width, weak.channel_width)
    if fit_a_channel and _are_syllables(pair.spectrogram, strong, weak):
        return Kin.PART
    if overlap_of(strong.frames, weak.frames) < -SAME_INSTANT:
        goes_on_after_a_pause = -pair.gap > pair.wider / 2 and pair.power_ratio > WEAKER
        return Kin.PART if goes_on_after_a_pause else Kin.UNRELATED
    if pair.weak_was_on_before and pair.is_weaker:
        return Kin.UNRELATED  # a burst has come on over a weak, lasting signal
    if -pair.gap > pair.narrower / 2:
        is_level = FAINT < pair.power_ratio < _STANDS_ON * width_of(weak.core) / width_of(strong.core) < _STANDS_ON
        is_similar = pair.wider < SIMILAR_WIDTHS * pair.narrower
        if is_similar or pair.keyed_together or pair.is_brief or (pair.is_within and is_level):
            return _kin_if_related(pair)
    return None


def _by_edges(pair: TrackPair) -> Kin | None:
    """From when the two start and stop."""
    strong, weak = pair.strong, pair.weak
    if pair.gap < _MOST_TONE_SPACING * pair.narrower:
        if pair.narrower <= TONE_BINS and pair.power_ratio > LIKE_TONES and _hand_over(strong, weak):
            return Kin.PART
        if pair.wider <= LINE_BINS and pair.keyed_together and pair.power_ratio > _TWIN:
            return Kin.PART  # the two lines of an alternating preamble
    if pair.is_faint:
        if pair.is_within and weak.frames_on <= 2 * SAME_INSTANT and _at_edges(strong, weak):
            return Kin.BY_PRODUCT  # a key click
        stop_together = abs(strong.last - weak.last) <= SAME_INSTANT < pair.spectrogram.end - 1 - strong.last
        if pair.is_within and pair.gap <= _ADJOINING and stop_together:
            return Kin.BY_PRODUCT  # a sidelobe, whose start was taken for the burst's skirt
        if _is_dc_swing(pair.spectrogram, strong, weak):
            return Kin.BY_PRODUCT
    if len(pair.inner_frames) < 2:  # there are no samples to compare
        return _kin_if_related(pair) if pair.keyed_together and pair.is_weaker else Kin.UNRELATED
    return None


def _is_worth_sampling(pair: TrackPair) -> bool:
    if pair.is_within and pair.is_weaker:
        return True  # it may be a product, wherever it lies
    if not (pair.are_alike or pair.keyed_together or pair.gap < pair.wider or (pair.is_within and pair.are_near)):
        return False
    # Far apart they could only be tones that take turns, and neither of those is steady.
    return pair.are_near or min(pair.strong.kurtosis, pair.weak.kurtosis) >= STEADY


def _by_samples(pair: TrackPair, others: list[Track]) -> Kin:
    """From how the samples of the two bands depend on each other."""
    if not _is_worth_sampling(pair):
        return Kin.UNRELATED
    spectrogram, strong, weak = pair.spectrogram, pair.strong, pair.weak
    bands = BandPair(spectrogram, strong.core, weak.core, pair.inner_frames)
    if _may_share_a_gain(spectrogram, strong, weak, others):
        if pair.are_alike and pair.power_ratio > LIKE_TONES and bands.envelope_agreement() < -_SIGMAS:
            return Kin.PART
        return Kin.BY_PRODUCT if pair.keyed_together and pair.is_weaker else Kin.UNRELATED
    may_be_a_sideband = pair.is_sizeable or (pair.is_within and pair.power_ratio > _FAINTEST_SIDEBAND)
    if pair.are_near and may_be_a_sideband and _are_sidebands(pair):
        return Kin.BY_PRODUCT if pair.is_brief else Kin.PART
    if _is_faded_ofdm(pair, bands):
        return _kin_if_related(pair)
    if pair.gap < 0:
        return Kin.UNRELATED
    return _by_envelopes(pair, bands) or _by_notch(pair, bands)


def _is_faded_ofdm(pair: TrackPair, bands: BandPair) -> bool:
    """Whether both are lobes that a strong echo has left of one OFDM signal.

    Such lobes slope into the notch between them, where two channels would end in cliffs.
    """
    if not (pair.are_simultaneous and pair.gap < _WIDEST_NOTCH * (pair.narrower + pair.wider)):
        return False
    if min(bands.kurtosis) <= NOISE_LIKE:
        return False
    spectrogram, frames = pair.spectrogram, pair.inner_frames
    lower, upper = sorted((pair.strong.core, pair.weak.core), key=attrgetter("start"))

    def density(band: slice) -> float:
        power, noise = excess_energy(spectrogram, frames, np.ones(len(frames)), band)
        return float(np.mean(power - noise))

    levels = density(lower), density(upper)
    if max(levels) >= _LOBE_SPREAD * min(levels):
        return False
    if -pair.gap < pair.narrower / 2:  # else one outline has been drawn over the other
        below, above = (math.ceil(_FLANK * width_of(core)) for core in (lower, upper))
        flanks = slice(lower.stop - below, lower.stop), slice(upper.start, upper.start + above)
        if np.mean([density(flank) / level for flank, level in zip(flanks, levels, strict=True)]) > _SLOPING:
            return False
    response = np.zeros(spectrogram.bins)
    response[lower] = response[upper] = 1
    return has_cyclic_prefix(spectrogram, frames, response)


def _by_envelopes(pair: TrackPair, bands: BandPair) -> Kin | None:
    may_belong = pair.is_within or pair.is_sizeable
    agreement = bands.envelope_agreement() if pair.are_near or (may_belong and pair.weak.kurtosis > STEADY) else 0
    if agreement < -_SIGMAS and pair.is_sizeable and not _is_squeeze(pair, bands):
        return Kin.PART  # the tones of FSK take turns
    if pair.is_within and pair.is_weaker:
        return _as_product(pair, bands, agreement > _SIGMAS)
    rise_together = pair.are_near and may_belong and agreement > _SIGMAS and max(bands.kurtosis) > STEADY
    if rise_together and (min(bands.kurtosis) > NOISE_LIKE or bands.is_product([1, -1])):
        return Kin.PART
    return None


def _is_squeeze(pair: TrackPair, bands: BandPair) -> bool:
    """Whether one has come on over the other and overdrives the receiver, whose gain then dips at its peaks."""
    if abs(pair.strong.first - pair.weak.first) <= LONG_BEFORE:
        return False
    earlier, later = (pair.weak, pair.strong) if pair.weak_was_on_before else (pair.strong, pair.weak)
    stays_on = bands.kurtosis[earlier is pair.weak] < NOISE_LIKE  # a tone would go off altogether
    return stays_on or (later.clips and not earlier.clips)


def _as_product(pair: TrackPair, bands: BandPair, rise_together: bool) -> Kin | None:
    """Whether the weak one is an image, a clipping product or a skirt of the strong one."""
    if bands.is_product(_harmonics(pair.spectrogram, pair.strong, pair.weak, pair.keyed_together)):
        return Kin.BY_PRODUCT
    weak_kurtosis = bands.kurtosis[1]
    if rise_together and weak_kurtosis > STEADY:
        return _kin_if_related(pair) if pair.are_near else Kin.BY_PRODUCT
    # A transmitter of its own would show a modulation: an envelope steadier than noise, and some width.
    if pair.keyed_together and pair.is_faint and (weak_kurtosis > NOISE_LIKE or pair.narrower <= LINE_BINS):
        return Kin.BY_PRODUCT
    return None


def _by_notch(pair: TrackPair, bands: BandPair) -> Kin:
    """A fade may have cut a notch into OFDM or speech."""
    is_notch = pair.gap < _GUARD_BAND * (pair.narrower + pair.wider) + _ADJOINING
    if is_notch and min(bands.kurtosis) > NOISE_LIKE and pair.weak.snr > DISTINCT_SNR / 2:
        return _kin_if_related(pair)
    return Kin.UNRELATED


def _may_share_a_gain(spectrogram: Spectrogram, strong: Track, weak: Track, others: list[Track]) -> bool:
    """Whether two faint tracks that lie apart may move together only since a burst overdrives the receiver."""
    if overlap_of(strong.core, weak.core) >= -1 or weak.snr > CLEAR_SNR:
        return False
    shared = spectrogram.kept(max(strong.first, weak.first), min(strong.last, weak.last) + 1)
    return any(
        other.power > max(strong.power / WEAKER, _DOMINANT * spectrogram.total(shared).max(initial=0))
        and overlap_of(other.frames, shared) > 0
        for other in others
    )


def are_unresolved(strong: Track, weak: Track) -> bool:
    """Whether two lasting tracks of like strength lie within so few bins that neither can be followed alone."""
    gap = -overlap_of(strong.core, weak.core)
    is_close = gap <= 0 and width_of(strong.core) + width_of(weak.core) + gap <= UNRESOLVED_BINS
    return is_close and weak.power > FAINT * strong.power and overlap_of(strong.frames, weak.frames) > 8 * SAME_INSTANT


def _are_syllables(spectrogram: Spectrogram, *tracks: Track) -> bool:
    """Whether tracks could be speech, which is never as steady as a data signal is."""
    spans = (spectrogram.kept(track.first, track.last + 1) for track in tracks)
    return all(
        kurtosis_of(spectrogram, track.core, span) > MODULATED for track, span in zip(tracks, spans, strict=True)
    )


def _is_dc_swing(spectrogram: Spectrogram, strong: Track, weak: Track) -> bool:
    """Whether `weak` is the receiver's DC offset, which a strong burst moves and which then takes a while to settle."""
    at_dc = abs(weak.centre - spectrogram.bins // 2) <= width_of(weak.core) / 4 + 0.5
    follows_an_edge = min(abs(weak.first - edge) for edge in (strong.first, strong.last)) <= 2 * SAME_INSTANT
    widest = spectrogram.bins / 16 if follows_an_edge else LINE_BINS
    return at_dc and SAME_INSTANT < strong.first <= weak.first + SAME_INSTANT and width_of(weak.core) <= widest


def _hand_over(one: Track, other: Track) -> bool:
    """Whether a tone starts just as another stops, as those of slow FSK do."""
    earlier, later = sorted((one, other), key=lambda track: track.first)
    before, after = (np.arange(2, 2 + SAME_INSTANT) * side + later.first for side in (-1, 1))
    if earlier.last < later.first + SAME_INSTANT and min(len(one.frames), len(other.frames)) > _LONGEST_TONE:
        return False  # one signal has happened to start as another stopped
    takes_over = np.isin(before, earlier.on).all() and np.isin(after[:-1], later.on).all()
    return bool(takes_over and not np.isin(after[1:], earlier.on).any() and min(one.snr, other.snr) > DISTINCT_SNR)


def _at_edges(strong: Track, weak: Track) -> bool:
    """Whether `weak` is on only where `strong` keys on or off, or is itself brief."""
    breaks = np.flatnonzero(np.diff(strong.on) > 1)
    edges = np.concatenate([[strong.first, strong.last], strong.on[breaks], strong.on[breaks + 1]])
    return bool(np.abs(weak.on[:, None] - edges).min(1).max() <= SAME_INSTANT)


def _are_sidebands(pair: TrackPair) -> bool:
    """Whether the weak one, with its twin on the other side of the strong one, is the sidebands of one modulation."""
    inner, outer = pair.strong.core, pair.weak.core
    if outer.start <= inner.start and inner.stop <= outer.stop:
        choices = [[outer]]
    elif inner.start <= outer.start and outer.stop <= inner.stop:
        inner, choices = outer, [[inner]]
    elif pair.weak_was_on_before and not pair.strong.clips:
        choices = [[outer]]  # it has no twin, though the strong one's other tone may lie where that would be
    else:
        axis = inner.start + inner.stop
        choices = [[outer], [outer, slice(max(axis - outer.stop, 0), max(axis - outer.start, 0))]]
    return any(share_an_envelope(pair.spectrogram, inner, bands, pair.inner_frames) for bands in choices)


def _harmonics(spectrogram: Spectrogram, strong: Track, weak: Track, keyed_together: bool) -> list[int]:
    """Those that could land on `weak`. A recording may have been retuned since, so edges count for more than place."""
    bins = spectrogram.bins
    parent, child = strong.centre - bins // 2, weak.centre - bins // 2

    def lands(harmonic: int) -> bool:
        return abs((harmonic * parent - child + bins / 2) % bins - bins / 2) < abs(harmonic) * (
            width_of(strong.core) / 5 + 1
        )

    # Further off, a copy that is neither faint nor in its place is another carrier with the same content.
    is_copy = weak.power < FAINT * strong.power or -overlap_of(strong.core, weak.core) < width_of(strong.core)
    is_copy &= weak.first <= strong.first + 4 * SAME_INSTANT or weak.snr < DISTINCT_SNR
    # Synchronised GSM cells send a plain tone at the same moment, and any tone passes for a harmonic of another.
    possible = [k for k in _CLIPPING if strong.clips or k * k * weak.power < _HARMONIC_MARGIN * strong.power]
    return [
        *(harmonic for harmonic in (1, -1) if is_copy or lands(harmonic)),
        *(harmonic for harmonic in possible if keyed_together or lands(harmonic)),
    ]
