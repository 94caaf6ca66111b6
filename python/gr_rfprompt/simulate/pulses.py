"""Keyed carriers: remote controls and sensors, Mode S, and pulse position modulation."""

import math

import numpy as np

from ..dsp.compiled import compiled
from .common import LENGTH, Rng, Waveform, cis, steps
from .digital import linear


@compiled
def _lag(values: np.ndarray, time_constant: float) -> np.ndarray:
    """A one-pole low-pass filter."""
    lagged, level, share = np.empty(len(values)), 0.0, 1 - math.exp(-1 / time_constant)
    for t in range(len(values)):
        level += share * (values[t] - level) + 1e-30  # the floor keeps a long decay from slow subnormal numbers
        lagged[t] = level
    return lagged


def _pulse_train(rng: Rng, marks: np.ndarray, spaces: np.ndarray, length: int) -> Waveform:
    """A cheap transmitter: it starts and dies slowly, pulls in frequency as it warms, and may leak when off."""
    width = float(marks.min())
    durations = np.stack([marks, spaces], 1).ravel()
    key = steps(np.resize([1.0, 0.0], len(durations)), durations, length)
    envelope, rise = key, rng.log_uniform(0.003, 0.25) * width
    if rng.chance(0.6):
        envelope = _lag(key, rise)
    if rng.chance(0.2):
        envelope = np.maximum(envelope, _lag(key, rng.log_uniform(0.05, 0.6) * min(width, spaces.min())))
    warmth = _lag(key, rng.log_uniform(0.1, 2) * width)
    if rng.chance(0.3):
        envelope = envelope * (1 - rng.uniform(0, 0.4) * warmth)
    if rng.chance(0.15):
        envelope = envelope + rng.amplitude(-45, -18)
    pull = rng.pick((0, 0, -1, 1)) * min(rng.log_uniform(0.05, 25) / width, 0.1)
    phase = np.cumsum(key - warmth) * (math.tau * pull)
    if rng.chance(0.5):  # the oscillator restarts with each pulse
        pulse = np.searchsorted(np.cumsum(durations)[1::2] - 1, np.arange(length))
        phase += rng.numpy.uniform(0, math.tau, len(marks) + 1)[pulse]
    bandwidth, gap = 2 / width + abs(pull), float(spaces.mean() / marks.mean())
    samples, least = envelope.astype(np.float32) * cis(phase), 0 if width > 8 else 4
    return Waveform(
        samples, bandwidth, width, rise / width, gap, key, pulsed=True, overdrivable=True, least_snr_db=least
    )


def ook(rng: Rng) -> Waveform:
    if rng.chance(0.15):
        return linear("ook", rng)
    unit = rng.log_uniform(25, 350) if rng.chance(0.7) else rng.log_uniform(3, 40)
    length = LENGTH if unit < 60 else 2 * LENGTH
    count = int(length / unit / 2) + 2
    bits, ones = rng.numpy.random(count) < rng.uniform(0.3, 0.7), np.ones(count)
    ratio = rng.pick((2, 3, rng.uniform(1.5, 4)))
    code = rng.pick(("width", "width", "width and fixed gap", "distance", "distance", "manchester", "nrz"))
    if code == "width":
        marks, spaces = np.where(bits, ratio, 1), np.where(bits, 1, ratio)
    elif code == "width and fixed gap":
        marks, spaces = np.where(bits, ratio, 1), ones * rng.uniform(1, 3)
    elif code == "distance" and unit > 20:
        marks, spaces = ones, np.where(bits, ratio, 1) * rng.log_uniform(1, 5)
    elif code == "manchester":
        marks, spaces = rng.numpy.integers(1, 3, (2, count))
    else:
        marks, spaces = rng.numpy.geometric(0.5, (2, count))
    if rng.chance(0.3):  # the pause between repeats
        spaces = spaces + (rng.numpy.random(count) < 0.04) * rng.uniform(4, 30)
    stretch = rng.uniform(-0.12, 0.12)
    return _pulse_train(rng, (marks + stretch) * unit, (spaces - stretch) * unit, length)


def _mode_s(rng: Rng) -> Waveform:
    """Replies from several aircraft, each with its own level and carrier; a chip is half a microsecond."""
    chip = rng.pick((1, 1, 1.2, 1.2, rng.log_uniform(1, 6)))
    preamble = [1, 0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0]
    samples, key = np.zeros(LENGTH, np.complex64), np.zeros(LENGTH)
    start, mean_gap, level_spread = rng.integer(0, 400), rng.log_uniform(8, 1200), rng.uniform(0, 18)
    while start < LENGTH - 16:
        bits = rng.numpy.integers(2, size=rng.pick((56, 56, 112)))
        chips = np.concatenate([[0], preamble, np.stack([bits, 1 - bits], 1).ravel()])
        if rng.chance(0.15):  # a Mode A or C reply shares the channel
            chips = np.append(0, np.outer(np.concatenate([[1], bits[:13], [1]]), [1, 0, 0]))
        durations = np.append(rng.numpy.random(), np.full(len(chips) - 1, chip))
        frame = _lag(steps(chips, durations, min(int(len(chips) * chip), LENGTH - start)), rng.uniform(0.1, 0.7))
        carrier = cis(rng.phase() + np.arange(len(frame)) * rng.numpy.normal(0, 0.25 / chip))
        samples[start : start + len(frame)] = frame * carrier * rng.amplitude(-level_spread, 0)
        key[start : start + len(frame)] = frame
        start += len(frame) + 4 + int(rng.numpy.exponential(mean_gap))
    return Waveform(samples, 1.5 / chip, chip, activity=key, pulsed=True, gated=False, least_snr_db=3)


def ppm(rng: Rng) -> Waveform:
    if rng.chance(0.65):
        return _mode_s(rng)
    slots, slot = rng.pick((4, 4, 4, 8, 16)), rng.log_uniform(1.2, 14)
    fill = rng.pick((1, 1, rng.uniform(0.4, 1))) if slot > 3 else 1
    count = int(LENGTH / slots / slot) + 2
    gaps = slots + np.diff(rng.numpy.integers(slots, size=count + 1)) - fill
    return _pulse_train(rng, np.full(count, slot * fill), gaps * slot + 1e-3, LENGTH)
