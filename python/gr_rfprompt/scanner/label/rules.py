"""Correcting the model by a transmission's structure. The model sees dozens of symbols, and these rules thousands.

Each rule looks for one kind of structure, unless the model is sure of something that excludes it. The first rule that
finds its structure gives the label.
"""

from ...constants import NOISE, UNKNOWN
from ..measure import Runs, Structure
from ..measure.fsk import Tones
from ..measure.runs import common_lengths
from ..measure.series import block_means, quantiles
from .fallback import by_model
from .opinion import FM, FSK, KEYED, LINEAR, Opinion
from .verdict import AM_CARRIER, MAX_FLUCTUATION, NARROWEST_VOICE, Verdict, fm_label, proved

_SURE = 0.85  # a probability at which the model's word spares the search for other structure

_CARRIERS = *KEYED, "cw", "am", "4ask"
_MIN_PULSES, _MANY_PULSES = 3, 8
_CLEAR_KEYING = 3.0  # separation of the envelope's levels; AM by a loud tone and PSK's dips stay below it
_PLAIN_PULSE = 40.0  # a pulse's length times the signal's width, below which it has no room for a packet
_SHORTEST_GAP = 0.8  # the same product; PSK's envelope dips for less
_SHORTEST_VOICE, _ONE_LETTER = 300, 30  # `Structure.extent`
_CLEAR_AM_DB = 15.0  # a narrow carrier that is weaker may be a spur whose level follows the receiver's gain
_WIDEST_AUDIO_AM = 50e3  # Hz
_RULED_OUT = 0.05  # a probability
_SLOW_KEYING = 300  # Hz
_KEYED_ENVELOPE = 0.7  # `Structure.fluctuation`; a carrier that is on for half of the time has 1
_BARE_CARRIER = 0.8  # of the power
_CLEAR_TONES = 0.5, 0.6  # `Tones.fit`: enough where the model sees no FSK, and to overrule its count of tones
_MSK_INDEX = 0.44, 0.56
_NARROWEST_GMSK = 0.74  # bit rates; with the usual Gaussian filter of BT 0.3 it is 0.84
_DWELLING = 1.5  # the fourth power's central line over the square's pair; GMSK's are about equal
_STEADY_ENVELOPE = 0.55  # `Structure.fluctuation`: FSK at 5 dB of SNR is below it, and OFDM and noise are near 1
_UNSTEADY_ENVELOPE = 0.35  # single-carrier FDMA, as LTE's uplink sends it, has 0.5
_FOUR_PHASES = 0.15  # `PowerLines.strength`; a preamble in 8PSK makes weaker lines
_SPEECH_WIDTHS = 800, 5000  # Hz
_SYLLABLE = 0.05  # seconds
_SPEECH_RANGE = 4.0  # the power of loud syllables over that between them


def decide(opinion: Opinion, structure: Structure) -> Verdict:
    """The modulation of a transmission. It is never `noise`."""
    for rule in _keyed, _chirp, _frequency_keyed, _carrier, _ofdm, _speech, _linear:
        if verdict := rule(opinion, structure):
            return verdict
    return by_model(opinion, structure)


def _keyed(opinion: Opinion, structure: Structure) -> Verdict | None:
    """An envelope of two levels, whose pulses are a plain carrier and not packets."""
    pulses = structure.pulses
    if not pulses or min(len(pulses.highs), len(pulses.lows) + 1) < _MIN_PULSES:
        return None
    if opinion.of(*KEYED, "cw") < opinion.against(*KEYED, "cw") and not _are_plain(pulses, opinion, structure):
        return None
    if pulses.separation < _CLEAR_KEYING and opinion.of("ook") < 0.5 and _has_voice_carrier(structure):
        return None
    return proved("ppm" if opinion.of("ppm") > max(opinion.of("ook"), 0.3) else "ook", opinion.of(*KEYED, "cw"))


def _could_be_voice(structure: Structure) -> bool:
    return structure.width > NARROWEST_VOICE and structure.extent > _SHORTEST_VOICE


def _has_voice_carrier(structure: Structure) -> bool:
    """Deep AM by a tone looks keyed in a window, but keeps more of its power in the carrier."""
    return _could_be_voice(structure) and bool(structure.carrier and structure.carrier.share > AM_CARRIER)


def _are_plain(pulses: Runs, opinion: Opinion, structure: Structure) -> bool:
    """Whether pulses are those of a keyed carrier, although the model does not think so."""
    pulse, gap = (quantiles(durations, 0.5)[0] * structure.width for durations in (pulses.highs, pulses.lows))
    if pulses.separation < _CLEAR_KEYING or gap < _SHORTEST_GAP:
        return False
    if len(pulses.highs) < _MANY_PULSES:
        return opinion.of(*_CARRIERS) > 0.5 and pulse < _PLAIN_PULSE
    if opinion.of(*_CARRIERS) > 0.5 or (pulse < _PLAIN_PULSE and opinion.of("ofdm") < 0.5):
        return True
    carrier = structure.carrier
    has_carrier = carrier and carrier.share > _BARE_CARRIER
    if opinion.of(*FSK, *LINEAR, "ofdm") > 0.4:
        return bool(carrier and has_carrier and not carrier.in_phase)  # clipping makes a carrier's phase step
    # A cheap transmitter's pulses sweep in frequency, but unlike a radar's they spell something.
    is_coded = any(len(common_lengths(part[:512], pulses.resolution)) > 1 for part in (pulses.highs, pulses.lows))
    return bool(has_carrier or (is_coded and len(pulses.highs) >= 3 * _MANY_PULSES))


def _chirp(opinion: Opinion, structure: Structure) -> Verdict | None:
    if opinion.against("chirp", "cw", NOISE, "ofdm", *FM) > _SURE or not structure.sweep:
        return None
    return proved("chirp", opinion.of("chirp")) if structure.sweep.rate else None


def _frequency_keyed(opinion: Opinion, structure: Structure) -> Verdict | None:
    """A steady envelope, and symbols that fall on evenly spaced tones."""
    if opinion.of(*KEYED, *LINEAR, "am", "dsb") - opinion.of("oqpsk") > 0.7:
        return None
    prior = opinion.of(*FSK)
    if prior < 0.5 and structure.fluctuation > _STEADY_ENVELOPE:
        return None
    if opinion.of(*LINEAR) - opinion.of("oqpsk") > max(prior, 0.3) and structure.excess_fluctuation > 0.1:
        return None  # the steps of PSK's phase fall on "tones" too
    tones = structure.tones
    if tones and tones.count and _are_clear(tones, opinion) and (tones.carries_data or prior > 0.5):
        if tones.count > 8:
            return Verdict(UNKNOWN, 0.0)
        if tones.count > 2:
            return proved(f"{tones.count}fsk", prior)
        if _is_offset_qpsk(opinion, structure, tones.symbol_rate):
            return None
        if not (tones.symbol_rate and tones.deviation):
            return proved("2fsk", prior)
        index = 2 * tones.deviation / tones.symbol_rate
        is_msk = _MSK_INDEX[0] < index < _MSK_INDEX[1]
        return proved("gmsk" if is_msk else "2fsk", prior + opinion.of("oqpsk"))
    if opinion.of("gmsk", "oqpsk") > 0.3 and structure.squared and structure.squared.pair_spacing:
        is_offset = _is_offset_qpsk(opinion, structure, structure.squared.pair_spacing)
        return proved("oqpsk" if is_offset else "gmsk", opinion.of("gmsk", "oqpsk") / 2)
    return None


def _are_clear(tones: Tones, opinion: Opinion) -> bool:
    """Less will do to confirm the model's count of tones than to overrule it."""
    prior, alike = opinion.of(*FSK), ("2fsk", "gmsk") if tones.count == 2 else (f"{tones.count}fsk",)
    if tones.carries_data and opinion.of(*alike) > 0.4:
        return True
    if prior < 0.5 and tones.count and tones.count > 4:  # chance does not fit so many, and the model calls them FM
        return True
    return tones.fit >= _CLEAR_TONES[prior > 0.5]


def _is_offset_qpsk(opinion: Opinion, structure: Structure, bit_rate: float | None) -> bool:
    """MSK is offset QPSK with half-sine pulses. Others are narrower, or dwell on the four points."""
    if opinion.of("oqpsk") < 0.3:
        return False
    if bit_rate and structure.width < _NARROWEST_GMSK * bit_rate and structure.excess_fluctuation > 0.04:
        return True
    squared, fourth = structure.squared, structure.fourth_power
    return bool(
        fourth and not fourth.pair_spacing and fourth.strength > _DWELLING * (squared.strength if squared else 0)
    )


def _carrier(opinion: Opinion, structure: Structure) -> Verdict | None:
    """A carrier is `cw` only if nothing modulates it at any time."""
    if opinion.of(*FSK, *LINEAR, "ofdm") > _SURE or not (carrier := structure.carrier):
        return None
    if carrier.share < AM_CARRIER and opinion.of("ssb", *FM) > 0.5 and carrier.has_sidebands:
        return None  # a held note, or a pause in a call
    if carrier.in_amplitude:
        return _varying_carrier(opinion, structure, carrier.share)
    if opinion.of(*FSK, *LINEAR) > 0.5 and (carrier.in_phase or _could_be_voice(structure)):
        return None
    if carrier.in_phase and _could_be_voice(structure):
        return proved(fm_label(structure), opinion.of(*FM, "cw"))
    if carrier.in_phase and carrier.share < _BARE_CARRIER:
        return Verdict(UNKNOWN, 0.0)
    # What little shakes the phase of a narrow carrier is its oscillator's hum and jitter.
    return None if carrier.has_sidebands and not carrier.in_phase else proved("cw", opinion.of("cw"))


def _varying_carrier(opinion: Opinion, structure: Structure, share: float) -> Verdict | None:
    if opinion.of("ook", "4ask") > 0.5 or (opinion.of(*KEYED) > 0.5 and not _has_voice_carrier(structure)):
        return None
    if structure.width > _WIDEST_AUDIO_AM and opinion.of("am", "cw") < _RULED_OUT:
        return None  # so fast an envelope shows in a window, and may be pulses that noise has blurred
    narrowest = 2 * _SLOW_KEYING if structure.snr_db > _CLEAR_AM_DB else NARROWEST_VOICE
    if share > AM_CARRIER and structure.width > narrowest and structure.extent > _SHORTEST_VOICE:
        return proved("am", opinion.of("am", "cw"))
    if structure.width < _SLOW_KEYING and structure.fluctuation > _KEYED_ENVELOPE and structure.extent > _ONE_LETTER:
        return proved("ook", opinion.of(*KEYED))  # Morse that fades too fast to be sliced
    return None


def _ofdm(opinion: Opinion, structure: Structure) -> Verdict | None:
    is_voice = opinion.of("ssb") > 1.5 * opinion.against("ssb")  # whose pitch repeats as a prefix does
    if is_voice or opinion.against("ofdm", NOISE) > _SURE:
        return None
    if not _UNSTEADY_ENVELOPE < structure.fluctuation < MAX_FLUCTUATION["ofdm"] or not structure.prefix:
        return None
    return proved("ofdm", opinion.of("ofdm", NOISE))


def _speech(opinion: Opinion, structure: Structure) -> Verdict | None:
    """Within a window, the hiss of a consonant is much like OFDM or noise. Over many, speech rises and falls."""
    prior = opinion.of("ssb", "ofdm", NOISE)
    if prior < 0.7 or opinion.of("ssb") < 0.1 or not _SPEECH_WIDTHS[0] < structure.width < _SPEECH_WIDTHS[1]:
        return None
    baseband = structure.baseband
    levels = block_means(baseband.power, round(_SYLLABLE * baseband.sample_rate))
    soft, loud = quantiles(levels, 0.15, 0.9)
    return Verdict("ssb", min(prior, 0.9)) if len(levels) >= 8 and loud > _SPEECH_RANGE * soft else None


def _linear(opinion: Opinion, structure: Structure) -> Verdict | None:
    """Within a window, a frequency offset turns QPSK into pi/4-DQPSK. The lines of the fourth power tell them apart."""
    prior = opinion.of("qpsk", "pi4dqpsk", "oqpsk", "8psk")
    if prior < 0.5 or not (lines := structure.fourth_power) or lines.strength < _FOUR_PHASES:
        return None
    if structure.squared and structure.squared.pair_spacing and opinion.of("oqpsk") > 0.1:
        return proved("oqpsk", prior)
    if structure.squared or not (rate := structure.envelope_clock):
        return None  # a preamble of two phases, or BPSK: the model decides
    if lines.pair_spacing and abs(lines.pair_spacing / rate - 1) < 0.01:
        return proved("pi4dqpsk", prior)
    return proved("qpsk", prior) if lines.is_central else None
