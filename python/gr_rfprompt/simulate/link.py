"""What happens between a transmitter and a file: the channel, then a receiver as really built."""

import cmath
import math

import numpy as np
from scipy import fft

from ..constants import WINDOW
from ..dsp.channel import PASS_EDGE, STOP_EDGE
from .common import Rng, Waveform, cis, rms

MARGIN = 64
"""Samples cut from each end afterwards, since the filters here are circular."""
SPAN = WINDOW + 2 * MARGIN
_STUCK_MEAN = 0.55  # of the RMS; a spur that noise may carry is weaker
_HARSH_ECHO_SHARE = 0.3  # of the narrowband links with echoes; in a town or on HF they can close the eye
_TIME = np.arange(SPAN, dtype=np.float32)
_FREQUENCY = fft.fftfreq(SPAN).astype(np.float32)


def _tone(frequency: float, phase: float) -> np.ndarray:
    return cis(_TIME * (math.tau * frequency) + phase)


def _distance(centre: float) -> np.ndarray:
    """How far each frequency lies from `centre`, the short way round."""
    difference = _FREQUENCY - centre
    return abs(difference - np.rint(difference))


def _propagate(samples: np.ndarray, waveform: Waveform, link_rng: Rng, window_rng: Rng) -> np.ndarray:
    """Fading, phase noise and multipath. The result has unit power while the signal is on."""
    bandwidth = min(waveform.bandwidth, 1)
    if link_rng.chance(0.75 if waveform.multipath else 0.35):
        reach = link_rng.log_uniform(1.5, 40) if waveform.multipath else link_rng.log_uniform(0.2, 3)
        response = np.ones(SPAN, np.complex64)
        echo_db = (-14, 0) if waveform.multipath else (-16, -5) if link_rng.chance(_HARSH_ECHO_SHARE) else (-26, -6)
        for _ in range(link_rng.integer(1, 4)):
            gain = link_rng.amplitude(*echo_db)
            delay = min(link_rng.numpy.random() * reach / bandwidth, MARGIN)
            response += gain * cis(link_rng.phase() - _FREQUENCY * (math.tau * delay))
        samples = fft.ifft(fft.fft(samples) * response)
    if link_rng.chance(0.12):
        samples = samples * (
            1 + link_rng.uniform(0.05, 0.45) * _tone(link_rng.log_uniform(1e-4, 1.2e-3), window_rng.phase())
        )
    if link_rng.chance(0.6):
        step = link_rng.log_uniform(0.002, 0.05) * math.sqrt(max(bandwidth, 0.05))
        drift = window_rng.uniform(-1, 1) * link_rng.log_uniform(0.05, 4) * (_TIME / SPAN - 0.5) ** 2
        samples = samples * cis(np.cumsum(window_rng.numpy.standard_normal(SPAN, np.float32)) * step + drift)
    magnitude = abs(samples[MARGIN:-MARGIN])
    return samples / (magnitude.max() + 1e-12 if waveform.pulsed else rms(magnitude))


def _burst(waveform: Waveform, rng: Rng) -> tuple[float, float]:
    """The start and the end, in a span, of a burst that is shorter than the window but still shows its modulation."""
    shortest = min(max(110, 14 * waveform.period if waveform.period < 70 else 400), 900)
    length = rng.log_uniform(shortest, WINDOW)
    start = MARGIN + (WINDOW - length) * rng.pick((0, 1, 0.5, rng.numpy.random()))
    return start, start + length


def _passband(centre: float, width: float, link_rng: Rng) -> np.ndarray:
    distance = _distance(centre) * (2 / width)
    order = link_rng.log_uniform(2.5, 80)
    return (1 + np.minimum(distance ** min(order, 8), 1e3) ** max(order / 8, 1)) ** -1 + link_rng.amplitude(-85, -25)


def _extraction(bandwidth: float) -> np.ndarray:
    """A scanner's filter, which leaves a sliver of the noise floor on each side of the signal."""
    distance = abs(_FREQUENCY) / bandwidth
    return np.sin(np.clip((STOP_EDGE - distance) / (STOP_EDGE - PASS_EDGE), 0, 1) * (math.pi / 2)) ** 2


def _receiver_response(waveform: Waveform, offset: float, link_rng: Rng) -> np.ndarray | None:
    bandwidth, kind = min(waveform.bandwidth, 1), link_rng.numpy.random()
    if kind < (0.85 if waveform.channel else 0.25):
        return None
    if kind < 0.7 or bandwidth > 0.7:  # the tuner's own filter droops at the edges, where aliases set a floor
        response = _passband(0, link_rng.uniform(max(0.7, min(2 * abs(offset) + bandwidth, 0.95)), 1.15), link_rng)
        response = np.hypot(response, link_rng.pick((0, link_rng.amplitude(-14, -2))))
    else:  # a channel filter, perhaps off centre, as in a recording of receiver audio
        width = min(max(bandwidth, 0.04) * link_rng.log_uniform(1.05, 5), link_rng.uniform(0.75, 0.95))
        response = _passband(offset + link_rng.uniform(-0.4, 0.4) * max(width - bandwidth, 0), width, link_rng)
    if link_rng.chance(0.6):  # tilt, and a hump or a dip
        turn = _FREQUENCY * math.tau
        shape = link_rng.uniform(0, 0.45) * np.cos(turn + link_rng.phase()) + link_rng.uniform(-0.15, 0.15) * np.cos(
            2 * turn
        )
        response = response * np.exp(shape)
    return response


def _interference(noise_level: float, link_rng: Rng, window_rng: Rng) -> np.ndarray:
    """Noise, with the spurs and clicks that come with it."""
    noise = window_rng.noise(SPAN)
    if link_rng.chance(0.25):
        for _ in range(link_rng.integer(1, 4)):
            noise += link_rng.amplitude(-24, -9) * _tone(link_rng.uniform(-0.5, 0.5), window_rng.phase())
    if link_rng.chance(0.3):
        for _ in range(window_rng.integer(0, link_rng.pick((2, 4, 12)))):
            noise[window_rng.integer(0, SPAN - 1) :][: window_rng.integer(1, 5)] *= window_rng.amplitude(3, 13)
    if link_rng.chance(0.15):  # switching supplies make the level waver
        noise *= 1 + link_rng.uniform(0, 0.3) * _tone(link_rng.log_uniform(3e-4, 0.2), window_rng.phase()).real
    if link_rng.chance(0.22):  # and raise one hump in the spectrum, or a row of them
        count, response = link_rng.pick((1, 1, link_rng.integer(2, 8))), np.ones(SPAN, np.float32)
        for _ in range(count):
            hump = _distance(link_rng.uniform(-0.5, 0.5)) / link_rng.log_uniform(0.01, 0.15 / count)
            response += link_rng.uniform(0.1, 0.9) / (1 + hump**2)
        noise = fft.ifft(fft.fft(noise) * response)
    return noise * noise_level


def _quantise(parts: np.ndarray, step: float, rng: Rng) -> np.ndarray:
    """Unsigned bytes have no level at zero, and signed ones have."""
    return (np.floor(parts / step) + 0.5) * step if rng.chance(0.6) else np.round(parts / step) * step


def _digitise_noise(parts: np.ndarray, noise_level: float, rng: Rng) -> np.ndarray:
    """With no signal to set it by, a receiver's gain may be far too high, or so low that its converter hardly stirs."""
    kind = rng.numpy.random()
    if kind < 0.08 and noise_level > 0.7:  # a narrow band of noise would clip into FM
        limit = noise_level * rng.amplitude(-20, 3)
        return parts.clip(-limit, limit)
    if 0.1 < kind < 0.11:
        level = complex(rng.pick((1, -1, rng.uniform(-1, 1))), rng.pick((0, 1, rng.uniform(-1, 1))))
        return np.full(SPAN, level, np.complex64).view(np.float32)
    if 0.11 < kind < 0.18:
        step = noise_level * rng.log_uniform(2, 8)
        offset = np.complex64(complex(rng.uniform(-1.5, 1.5), rng.uniform(-1.5, 1.5)) * step)
        stuck = _quantise((parts.view(np.complex64) + offset).view(np.float32), step, rng)
        return stuck if stuck[2 * MARGIN : -2 * MARGIN].any() else parts
    return _quantise(parts, noise_level * rng.log_uniform(0.15, 2.2), rng) if kind > 0.6 else parts


def _digitise(
    samples: np.ndarray, waveform: Waveform, noise_level: float, link_rng: Rng, window_rng: Rng
) -> np.ndarray:
    if link_rng.chance(0.4):  # IQ imbalance
        samples = samples + samples.conj() * (link_rng.amplitude(-45, -20) * np.exp(1j * link_rng.phase()).item())
    if window_rng.chance(0.03):  # a gain step
        samples[window_rng.integer(0, SPAN) :] *= window_rng.amplitude(-3, 3)
    parts = np.ascontiguousarray(samples, np.complex64).view(np.float32)
    if not waveform.samples.any():
        return _digitise_noise(parts, noise_level, link_rng).view(np.complex64)
    if link_rng.chance(0.35 if waveform.overdrivable else 0.3 if waveform.multipath else 0.1):
        limit = link_rng.amplitude(-22, 0) if waveform.overdrivable else link_rng.amplitude(-17 * waveform.multipath, 6)
        limit = max(limit, 2 * noise_level)
        parts = parts.clip(-limit, limit)
    if link_rng.chance(0.45):  # an 8-bit converter: its noise may span only a few levels
        parts = _quantise(parts, min(noise_level * link_rng.log_uniform(0.15, 2.2), 0.3), link_rng)
    return parts.view(np.complex64)


def _draw_snr_db(waveform: Waveform, ideal: bool, rng: Rng) -> float:
    if ideal and rng.chance(0.5):
        return rng.uniform(40, 110)
    kind, least = rng.numpy.random(), waveform.least_snr_db
    if waveform.bandwidth > 0.5:  # weak and this wide, it is noise through a tuner's filter
        least = max(least, 3)
    if kind < 0.34:
        return least + rng.uniform(0, 8)
    return rng.uniform(least, 28) if kind < 0.79 else rng.uniform(22, 55)


def _noise_level(waveform: Waveform, snr_db: float) -> float:
    """The noise's amplitude over the whole band, beside a signal of unit power."""
    # Narrow signals are held above the noise of the whole band by enough to be seen in one window.
    least_band = 0.8 if waveform.pulsed and not waveform.channel else 0.15
    level = 10 ** (-snr_db / 20) / math.sqrt(min(max(waveform.bandwidth, least_band), 1))
    bare_carrier = math.isnan(waveform.period)
    return min(level, 1.2) if bare_carrier and not waveform.channel else level  # it must outdo any spur


def _dc_offset(waveform: Waveform, noise_level: float, retuned: bool, rng: Rng) -> complex:
    """Retuning makes the offset a spur, which must stay weak to be told from a carrier."""
    silent = not waveform.samples.any()
    if not retuned and rng.chance(0.14):
        level = rng.amplitude(0, 14) if silent else rng.amplitude(-20, -3) if waveform.pulsed else rng.amplitude(-10, 6)
    elif rng.chance(0.5):
        level = noise_level * rng.amplitude(-25, -5 if retuned or rng.chance(0.6) else 9)
        level = level if silent else min(level, 0.35)
    else:
        return 0
    return cmath.rect(level, rng.phase())


def receive(
    samples: np.ndarray, waveform: Waveform, neighbour: np.ndarray, link_rng: Rng, window_rng: Rng, snr_db: float | None
) -> tuple[np.ndarray, float]:
    """Turn `SPAN` clean samples into one received window. Also gives its SNR in dB within the signal's band.

    `link_rng` draws what stays put during a recording, and `window_rng` what changes from window to window.
    """
    bandwidth, silent, channel = min(waveform.bandwidth, 1), not samples.any(), waveform.channel
    ideal = link_rng.chance(0.08)  # as a flowgraph of a modulator and a noise source makes it
    snr_db = _draw_snr_db(waveform, ideal, link_rng) if snr_db is None else snr_db
    noise_level = 1 if silent else _noise_level(waveform, snr_db)
    offset = link_rng.uniform(-0.5, 0.5) * max(0.9 - bandwidth, 0.02) * link_rng.pick((0, 0.02, 0.2, 1, 1))
    retuned = bool(channel) or (not ideal and link_rng.chance(0.4))  # shifted after the converter
    burst, samples = None, samples.astype(np.complex64)
    if ideal:
        samples /= abs(samples).max() + 1e-12 if waveform.pulsed else rms(samples)
    elif not silent:
        samples = _propagate(samples, waveform, link_rng, window_rng)
    if waveform.gated and not waveform.pulsed and window_rng.chance(0.18 if channel else 0.1):
        burst = _burst(waveform, window_rng)
        samples *= np.clip(np.minimum(_TIME - burst[0], burst[1] - _TIME) / window_rng.log_uniform(1, 40), 0, 1)
    samples *= _tone(offset, window_rng.phase())

    if ideal:
        samples += window_rng.noise(SPAN) * noise_level
    else:
        if not silent and bandwidth < 0.4 and link_rng.chance(0.06):
            away = offset + link_rng.pick((-1, 1)) * link_rng.uniform(max(bandwidth, 0.1), 0.5)
            samples = samples + neighbour * _tone(away, 0) * (link_rng.amplitude(-30, -12) / rms(neighbour))
        samples = samples + _interference(noise_level, link_rng, window_rng)
        response = _receiver_response(waveform, offset, link_rng)
        if response is not None:
            samples = fft.ifft(fft.fft(samples) * response.astype(np.float32))
            noise_level *= rms(response)
        samples = samples + _dc_offset(waveform, noise_level, retuned, link_rng)
        samples = _digitise(samples, waveform, noise_level, link_rng, window_rng)

    # Shifted, a receiver that is stuck at one level would pass for a carrier.
    if silent and abs(samples.mean()) > _STUCK_MEAN * rms(samples):
        return samples[MARGIN:-MARGIN], math.nan
    if channel:
        centre = offset + channel * link_rng.uniform(-1, 1) * link_rng.pick((0.002, 0.02, 0.05, 0.12))
        width = channel * link_rng.pick((1, 1, 1, 1, link_rng.uniform(0.8, 1)))  # narrowed beside a neighbour
        samples = fft.ifft(fft.fft(samples * _tone(-centre, 0)) * _extraction(width))
    if retuned and window_rng.chance(0.1 if channel else 1):
        samples = samples * _tone(window_rng.uniform(-0.5, 0.5), 0)
    if burst and window_rng.chance(0.3):  # a burst that was cut out, and padded with zeros
        samples[int(burst[1] + window_rng.uniform(0, 100)) :] = 0
        samples[: max(int(burst[0] - window_rng.log_uniform(1, 1000)), 0)] = 0
    elif not burst and waveform.activity is None and not math.isnan(waveform.period) and window_rng.chance(0.01):
        samples[MARGIN + window_rng.integer(WINDOW // 2, WINDOW) :] = 0
    elif (silent or waveform.pulsed) and window_rng.chance(0.03):
        samples[MARGIN + window_rng.integer(WINDOW * (1 if silent else 3) // 4, WINDOW) :] = 0
    return samples[MARGIN:-MARGIN], math.nan if silent else min(snr_db, 55)
