"""Carriers and analogue modulations of speech, music and tones."""

import math

import numpy as np
from scipy import fft

from .common import FREQUENCY, LENGTH, TIME, Rng, Waveform, cis, frequency_modulate, rms

# With weaker sidebands, AM is a bare carrier to one window.
_LEAST_SIDEBAND_SNR_DB = -6


def _wander(rng: Rng, knots: int) -> np.ndarray:
    return np.interp(TIME, np.linspace(0, LENGTH, knots), rng.numpy.standard_normal(knots))


def audio(rng: Rng, top: float, fewest_tones: int = 1) -> np.ndarray:
    """An analytic signal below the frequency `top`, whose real part has unit power."""
    relative = FREQUENCY / top
    kind = rng.numpy.random()
    if kind < 0.2:
        pitches = [rng.log_uniform(0.08, 1) for _ in range(rng.integer(fewest_tones, 5))]
        tones = [rng.amplitude(-8, 0) * cis(math.tau * top * pitch * TIME + rng.phase()) for pitch in pitches]
        signal = np.sum(tones, 0)
        return signal * (math.sqrt(2) / rms(signal))
    if kind < 0.55:  # voiced speech: a gliding pulse train through formants
        pitch = top * rng.uniform(0.025, 0.08) * (1 + 0.04 * _wander(rng, 4))
        source = fft.fft(np.diff(np.floor(np.cumsum(pitch) + rng.numpy.random()), prepend=0))
        source = source / rms(source) + rng.noise(LENGTH) * rng.amplitude(-35, -8)
        formants = ((rng.uniform(0.09, 0.25), 1), (rng.uniform(0.25, 0.65), 0.6), (rng.uniform(0.65, 0.95), 0.3))
        response = sum(gain * rng.numpy.random() / (1 + 1j * (relative - at) / 0.03) for at, gain in formants)
        response = response * (relative > 0.07)
    else:  # music, or hiss: coloured noise
        source = rng.noise(LENGTH)
        response = (abs(relative) + rng.log_uniform(0.02, 0.5)) ** -rng.pick((0, rng.uniform(0, 1.5)))
        response = response * (relative > rng.pick((0.003, 0.08)))
    signal = fft.ifft(source * response * (relative < 1))
    if rng.chance(0.5):  # syllables and near-pauses
        signal = signal * np.exp(rng.uniform(0.2, 0.9) * _wander(rng, 3 + int(top * LENGTH / 150)))
    return signal * (math.sqrt(2) / rms(signal))


def noise(rng: Rng) -> Waveform:
    """No signal at all; the bandwidth is only that of a channel filter, if the receiver has one."""
    return Waveform(np.zeros(LENGTH, np.complex64), rng.log_uniform(0.05, 0.7), gated=False)


def cw(rng: Rng) -> Waveform:
    drift = _wander(rng, 3) * rng.log_uniform(1e-6, 2e-4)
    return Waveform(frequency_modulate(drift), rng.log_uniform(0.005, 0.1), overdrivable=True, gated=False)


def am(rng: Rng) -> Waveform:
    top, depth = rng.log_uniform(0.008, 0.3), rng.uniform(0.12, 0.6)
    envelope = np.maximum(1 + depth * audio(rng, top).real, 0)
    visible_db = _LEAST_SIDEBAND_SNR_DB - 20 * math.log10(depth)
    return Waveform(envelope + 0j, 2 * top, 1 / top, index=depth, gated=False, least_snr_db=visible_db)


def dsb(rng: Rng) -> Waveform:
    top = rng.log_uniform(0.012, 0.3)
    return Waveform(audio(rng, top).real + 0j, 2 * top, 1 / top)


def ssb(rng: Rng) -> Waveform:
    top = rng.log_uniform(0.015, 0.45)
    upper = audio(rng, top, fewest_tones=3) * cis(-math.pi * top * TIME)
    return Waveform(upper if rng.chance(0.5) else upper.conj(), top, 1 / top)


def nbfm(rng: Rng) -> Waveform:
    """Two-way radio: speech to 3.4 kHz, limited to 2.5 or 5 kHz of deviation."""
    rate = rng.pick((48e3, rng.log_uniform(14e3, 100e3), rng.log_uniform(24e3, 300e3)))
    top, peak = rng.uniform(3e3, 4e3) / rate, rng.pick((2.5e3, 5e3)) / rate
    message = np.tanh(audio(rng, top).real * rng.log_uniform(0.15, 0.9))
    if rng.chance(0.3):  # a squelch tone
        message = message + 0.15 * np.sin(math.tau * rng.uniform(67, 250) / rate * TIME + rng.phase())
    samples = frequency_modulate(message * peak)
    return Waveform(samples, 2 * (peak + top), 1 / top, index=rms(message) * peak / top, overdrivable=True)


def wbfm(rng: Rng) -> Waveform:
    """Broadcast: 75 kHz of deviation, often with the stereo pilot, its subcarrier and RDS."""
    rate = rng.pick((rng.log_uniform(190e3, 500e3), rng.log_uniform(240e3, 2.6e6)))
    top, peak, stereo = 15e3 / rate, 75e3 / rate, rng.chance(0.6)
    message = np.tanh(audio(rng, top).real * rng.log_uniform(0.08 if stereo else 0.3, 0.9))
    if stereo:
        pilot = math.tau * 19e3 / rate * TIME + rng.phase()
        difference = audio(rng, top).real * rms(message) * rng.amplitude(-25, -3)
        data = _wander(rng, 2 + int(LENGTH * 2400 / rate))
        message = (
            0.85 * message + 0.09 * np.sin(pilot) + difference * np.sin(2 * pilot) + 0.03 * data * np.sin(3 * pilot)
        )
    samples = frequency_modulate(message * peak)
    return Waveform(samples, 2 * (peak + top), 1 / top, index=rms(message) * 5, overdrivable=True, gated=False)
