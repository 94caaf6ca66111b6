"""The steps of detection, run on a stream."""

import math
from dataclasses import replace
from heapq import nlargest
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from .activity import Activity
from .conditioning import condition
from .floor import NoiseFloor
from .gate import SWAMPING
from .kinship import Kin, are_unresolved, kinship, likely_relatives
from .offset import DcOffset
from .outline import Outline, draw_outline
from .pairs import SAME_INSTANT
from .shadows import splatter_source
from .spectrogram import Spectrogram
from .statistics import overlap_of, width_of
from .track import LOUD, Track

STEP_SECONDS = 0.04
"""The step of detection, and the longest pause inside a transmission."""

SETTLING_STEPS = 5
"""The floor is first learnt from this many steps, and a signal that lasts is first reported at this age."""

_BIN_HZ = 500  # parts channels 6.25 kHz apart, in frames short enough for a burst of 1 ms
_FEWEST_BINS = 512  # so that signals leave some of the band free, whatever the rate
_FINE_HZ = 40.0  # bins this narrow part Morse and PSK31 signals
_FEWEST_STEP_FRAMES = 8
_SHORT_FRAMES, _SHORT_BINS = 128, 64  # a very short recording gets this many frames, of at least these bins
_STEPS_KEPT, _LEAST_SAMPLES_KEPT = SETTLING_STEPS + 3, 1 << 20
_PAUSE_CYCLES, _LONGEST_PAUSE = 40, 1.5  # in 1/bandwidth, and in seconds
_SLOW_STEPS = 3
_FLOOR_STEPS = 12  # between estimates of the floor
_YOUNG_STEPS = 32  # until then the floor is judged on the whole stream, as far as it is kept
_QUICK_FLOOR_BINS = 8192  # with more, the estimates cost more and are made less often
_FAINTEST_WING = 0.005  # of a signal's power; more may be sidebands that have just come up
_COVERING = 4.0  # times the power of a faint track, at which a signal within it spoils it with its skirts
_MOSTLY_KNOWN = 0.3  # of an outline's power
_CLIPPING, _OVERDRIVING = 0.002, 0.4  # the share of samples at full scale, and the power of a signal that causes it
_LOUDEST_KEPT = 24
_MOST_TRACKS, _MOST_OUTLINES = 2048, 1024  # the second for each step


def bins_for(sample_rate: float, samples: float = math.inf) -> int:
    """The size of the spectrogram's frames, for a stream of so many samples."""
    bins = max(2 ** round(math.log2(sample_rate / _BIN_HZ)), _FEWEST_BINS)
    while bins > _SHORT_BINS and samples < _SHORT_FRAMES * bins / 2 and samples < first_step_samples(sample_rate):
        bins //= 2
    return bins


def _step_frames(sample_rate: float, bins: int) -> int:
    return max(round(STEP_SECONDS * sample_rate / (bins // 2)), _FEWEST_STEP_FRAMES)


def first_step_samples(sample_rate: float) -> int:
    bins = bins_for(sample_rate)
    return SETTLING_STEPS * _step_frames(sample_rate, bins) * bins // 2


class Prepared(NamedTuple):
    """What is left to say of samples whose frames have been computed."""

    size: int
    surveys: list[tuple[int, np.ndarray, np.ndarray]]
    """What `condition` gave for each step's worth."""
    rest: np.ndarray
    """The samples after the last whole frame."""


class Detector:
    """Finds signals as tracks. Its first step takes `first_step_samples`, or all there are, and later ones `step`."""

    def __init__(self, sample_rate: float, bins: int) -> None:
        self.step_frames = _step_frames(sample_rate, bins)
        self.step = self.step_frames * bins // 2
        # At rates so low that a step is slow anyway, signals are slow too, and take longer to show their width.
        self._lookahead = self.step_frames * (_SLOW_STEPS if self.step > 3 * STEP_SECONDS * sample_rate else 1)
        self._longest_pause = _LONGEST_PAUSE * sample_rate / (bins // 2)
        kept = max(_STEPS_KEPT * self.step_frames, 2 * _LEAST_SAMPLES_KEPT // bins)
        self.spectrogram = Spectrogram(bins, kept, self.step_frames)
        self.floor = NoiseFloor(self.spectrogram, SETTLING_STEPS * self.step_frames, sample_rate)
        self.tracks: list[Track] = []
        """The signals that are on, or may only be pausing."""
        self.ended: list[Track] = []
        """Those that have ended in the last few steps."""
        self._loudest: list[Track] = []  # of those that have ended, as far back as the spectrogram goes
        self.clipped = 0
        self.is_coarse = sample_rate / bins > _FINE_HZ
        """Whether a narrow track may be several signals, which only a closer look can part."""
        self._activity = Activity(self.spectrogram, _STEPS_KEPT * self.step_frames + self._lookahead)
        self._offset, self._rate = DcOffset(), sample_rate
        self._searched = self._floor_age = 0
        self._clipped_until = -1
        self._filling: list[range] = []  # frames in which a signal was found to fill the band

    def prepare(self, iq: np.ndarray) -> Prepared:
        """Clean and transform complex64 samples, which it changes. This may run beside the `push` of the last ones.

        Their number is a multiple of `spectrogram.hop`, unless they are the stream's last.
        """
        hop, parts = self.spectrogram.hop, np.array_split(iq, max(len(iq) // self.step, 1)) if len(iq) else []
        surveys = [condition(part) for part in parts]
        self.spectrogram.transform(iq[: len(iq) // hop * hop])
        return Prepared(len(iq), surveys, iq[len(iq) // hop * hop :].copy())

    def push(self, prepared: Prepared, last: bool = False, hurry: bool = False) -> list[Track]:
        """Take the next prepared samples, and give the tracks that have ended.

        With `hurry` it waits for no more samples before it settles what it has seen.
        """
        spectrogram = self.spectrogram
        frames = self._add_frames(prepared, last)
        if len(frames):
            self._follow_noise(frames)
            self._activity.add(frames, self.floor.usual_gain)
            self._follow_tracks(frames)
        # A signal is outlined once a pause's length has followed its start, so that a burst is seen whole.
        horizon = spectrogram.end - (0 if last or hurry else self._lookahead)
        if horizon > self._searched:
            self._search(range(self._searched, horizon))
            self._searched = horizon
        for track in self.tracks:
            track.clips |= track.first < self._clipped_until and track.gate.level > _OVERDRIVING
        self._settle(last or hurry)
        ended = [track for track in self.tracks if last or self._has_ended(track)]
        self.tracks = [track for track in self.tracks if track not in ended]
        self.ended = [track for track in self.ended if track.last >= spectrogram.end - 3 * self.step_frames] + ended
        recent = (track for track in {*self._loudest, *ended} if not track.silent and track.last >= spectrogram.begin)
        self._loudest = nlargest(_LOUDEST_KEPT, recent, lambda track: (track.power, track.first, track.centre))
        return ended

    def strong_tracks(self) -> list[Track]:
        """The strongest signals that are on, or were lately."""
        on = nlargest(_LOUDEST_KEPT, (track for track in self.tracks if not track.silent), lambda track: track.power)
        return on + self._loudest

    def _add_frames(self, prepared: Prepared, last: bool) -> range:
        spectrogram, first = self.spectrogram, self.spectrogram.end
        whole = first + prepared.size // spectrogram.hop
        if prepared.size:
            spectrogram.add(self._follow_receiver(prepared))
        if last and (prepared.size or first):
            offset, rest = self._offset.value or 0, prepared.rest
            padding = np.full(-len(rest) % spectrogram.hop + spectrogram.hop, offset, np.complex64)
            spectrogram.transform(np.concatenate([rest, padding]))
            spectrogram.add(np.full((len(rest) + len(padding)) // spectrogram.hop, offset))
        if whole > 1:
            spectrogram.copy_power(whole - 1, range(whole, spectrogram.end))
            spectrogram.copy_power(1, range(first, 1))
        return range(first, spectrogram.end)

    def _follow_receiver(self, prepared: Prepared) -> np.ndarray:
        """Note any clipping in new samples, and give the DC offset in each of their frames."""
        counts, means, powers = zip(*prepared.surveys, strict=True)
        self.clipped += sum(counts)
        frames = prepared.size // self.spectrogram.hop
        if max(counts) > _CLIPPING * min(self.step, prepared.size):
            self._clipped_until = self.spectrogram.end + frames + 1
        # A carrier that has come on at exactly the tuned frequency must not pass for the offset.
        is_held = any(
            track.first > SAME_INSTANT and not track.silent and track.has_carrier_at_dc for track in self.tracks
        )
        seconds = 0 if is_held else prepared.size / self._rate
        return self._offset.follow(np.concatenate(means), np.concatenate(powers), seconds, frames)

    def _follow_noise(self, frames: range) -> None:
        spectrogram, floor = self.spectrogram, self.floor
        recent = spectrogram.kept(frames.stop - SETTLING_STEPS * self.step_frames, frames.stop)
        held = np.zeros(spectrogram.bins, bool)
        for track in self.tracks:
            held[track.core] |= not track.silent
        self._floor_age += len(frames)
        if not floor.is_known:
            floor.start(frames)
            self._floor_age = 0
        elif self._floor_age >= _FLOOR_STEPS * self.step_frames * max(spectrogram.bins // _QUICK_FLOOR_BINS, 1):
            is_young = frames.stop < _YOUNG_STEPS * self.step_frames
            floor.update(spectrogram.kept(0, frames.stop) if is_young else recent, held)
            self._floor_age = 0
        if loudest := floor.follow_gain(frames, held):
            self._filling.append(loudest)
        if floor.is_known:
            floor.remember(frames)

    def _follow_tracks(self, frames: range) -> None:
        clear = [track for track in self.tracks if not track.is_faint]
        for track in clear:
            track.follow(frames, [])
        for track in (track for track in self.tracks if track.is_faint):
            over = (other for other in clear if overlap_of(other.core, track.core) > 0 and not other.silent)
            track.follow(frames, [other for other in over if other.power > _COVERING * track.power])

    def _search(self, frames: range) -> None:
        """Outline whatever is new in `frames`."""
        spectrogram = self.spectrogram
        filling = [(box, slice(0, spectrogram.bins)) for box in self._filling if box.start < frames.stop]
        self._filling = self._filling[len(filling) :]
        window = spectrogram.kept(frames.start - 2 * self.step_frames, spectrogram.end)
        for seed in islice(chain(filling, self._activity.seeds(frames)), _MOST_OUTLINES):
            seed = range(max(seed[0].start, window.start), seed[0].stop), seed[1]
            beside = self._on_during(seed[0])
            masked, is_loud = np.zeros(spectrogram.bins, bool), spectrogram.peak_snr(*seed).max() > LOUD
            for track in beside:
                masked[track.core] |= not (track.is_faint and is_loud)
            outline = draw_outline(spectrogram, self._activity, seed, window, masked, self.step_frames)
            if outline:
                self._add(outline, masked, [track for track in beside if overlap_of(track.reach, outline.extent) >= 0])
            self._activity.claim(np.array(seed[0]), seed[1])

    def _on_during(self, frames: range) -> list[Track]:
        """The tracks that are on in `frames`, and not swamped there by another signal."""

        def is_swamped(track: Track) -> bool:
            return bool(self.spectrogram.power(frames, track.core).sum(1).max() > SWAMPING * track.gate.level)

        spanning = [
            t for t in self.tracks + self.ended if t.first - 1 < frames.stop and t.hidden_until + 1 >= frames.start
        ]
        return [track for track in spanning if not is_swamped(track)]

    def _add(self, outline: Outline, masked: np.ndarray, touched: list[Track]) -> None:
        """Follow an outline, or just account for its power if it is a faint skirt of one of the `touched` tracks."""
        # An outline drawn from the skirts of known bursts takes in the bursts too.
        new_share = self._activity.unclaimed_energy(outline.on, outline.extent) / (outline.energy.sum() or 1)
        if new_share < _MOSTLY_KNOWN:
            is_unbroken = 2 * len(outline.on) > outline.on[-1] - outline.on[0]
            energy = outline.energy * max(new_share, _FAINTEST_WING)
            outline = replace(outline, energy=energy, stands_out=bool(outline.stands_out and is_unbroken))
        parent = max(touched, key=lambda track: track.power, default=None)
        is_wing = parent and outline.energy.sum() / len(outline.on) > _FAINTEST_WING * parent.power
        if (
            (outline.stands_out or is_wing)
            and not self._is_crackle(outline, masked)
            and len(self.tracks) < _MOST_TRACKS
        ):
            track = Track(self.spectrogram, self._activity, outline, masked)
            track.pause = self.pause_for(width_of(track.core))
            for other in self.tracks if outline.stands_out else ():
                other.make_room(track)
            self.tracks.append(track)
        elif parent and not (len(outline.on) <= 2 * SAME_INSTANT and len(parent.on) > 8 * len(outline.on)):
            parent.claim_skirt(outline)  # but not a click's, which would blind the band around it for good
        else:
            self._activity.claim(outline.on, outline.extent)

    def _is_crackle(self, outline: Outline, masked: np.ndarray) -> bool:
        """Whether an outline is only a few scattered frames on both sides of a known signal, as clicks are."""
        is_scattered = 1 < len(outline.on) <= 2 * SAME_INSTANT and outline.on[-1] - outline.on[0] > 3 * len(outline.on)
        return bool(
            is_scattered and width_of(outline.extent) < self.spectrogram.bins / 2 and masked[outline.extent].any()
        )

    def resume(self, track: Track) -> bool:
        """Go on following a track that has just ended, if it has since been given a longer pause."""
        if self._has_ended(track):
            return False
        self.ended.remove(track)
        self.tracks.append(track)
        return True

    def pause_for(self, width: float) -> int:
        """The frames of silence that end a signal so many bins wide. A narrow signal is a slow one."""
        return max(round(min(2 * _PAUSE_CYCLES / width, self._longest_pause)), self.step_frames)

    def _has_ended(self, track: Track) -> bool:
        if track.parent and track.parent not in self.tracks:
            return True
        return self.spectrogram.end - 1 - track.hidden_until >= track.pause

    def _settle(self, everything: bool) -> None:
        """Compare each track that is about to be reported with the others, the strongest first."""
        ripe = self.spectrogram.end - SETTLING_STEPS * self.step_frames - self._lookahead + self.step_frames

        def is_due(track: Track) -> bool:
            return self._has_ended(track) or (not track.settled and (everything or track.first <= ripe))

        for track in sorted(filter(is_due, self.tracks), key=lambda track: -track.power):
            if track in self.tracks and track.parent is None:
                track.refit()
                self._compare(track)
            track.settled |= is_due(track)

    def _compare(self, track: Track) -> None:
        """Join a track with the other parts of its transmission, and mark by-products. No two settled tracks meet."""
        compared: set[Track] = set()
        vetted = track.settled
        while True:
            if not compared:  # at first, and after each join
                pool = (
                    [other for other in self.tracks if not other.settled] if track.settled else self.tracks + self.ended
                )
                relatives = likely_relatives(track, pool, self.spectrogram.bins)
            other = next((other for other in relatives if other not in compared), None)
            if not (vetted or (other and other.power > track.power)):
                vetted = True
                if source := splatter_source(self.spectrogram, track, pool):
                    track.belong_to(source)
                    return
            if other is None:
                return
            compared.add(other)
            strong, weak = (other, track) if other.power >= track.power else (track, other)
            kin = kinship(self.spectrogram, strong, weak, relatives)
            if kin is Kin.UNRELATED and self.is_coarse and are_unresolved(strong, weak):
                kin = Kin.PART
            if kin is Kin.UNRELATED:
                continue
            wraps = abs(other.centre - track.centre) > 0.75 * self.spectrogram.bins  # across the band's edge
            if kin is Kin.PART and other in self.tracks and not wraps:
                kept, gone = (other, track) if other.settled else (track, other)
                self._join(kept, gone)
                if gone is track:
                    return
                compared.clear()
            elif not weak.settled and (kin is Kin.BY_PRODUCT or weak.last <= strong.last + SAME_INSTANT):
                weak.belong_to(strong)
                if weak is track:
                    return

    def _join(self, kept: Track, gone: Track) -> None:
        kept.join(gone)
        self.tracks.remove(gone)
        for track in self.tracks:
            if track.parent is gone:
                track.parent = kept
            if not track.silent and track.power > kept.power:
                kept.make_room(track)
        kept.refit()
