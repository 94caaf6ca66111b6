"""What real bands and real receivers do to a scan, each simulated with a known answer."""

import numpy as np
import pytest
from bands import AM, CARRIER, NBFM, Band, fsk, psk, remote
from gr_rfprompt.scanner import Scanner
from scanner_signals import bundled, found
from scipy import signal


def three_signals():
    return Band(1.2e6, 0.6).add(NBFM, 300e3, 25).add(psk(50e3), -400e3, 20).add(fsk(9600, 4800), 100e3, 20)


@pytest.mark.parametrize(
    ("waveform", "offset", "span"),
    [(AM, 100, (0, None)), (AM, 0, (0.3, 0.9)), (fsk(4800, 2400), 0, (0, None)), (remote(), 0, (0.2, 0.41))],
)
def test_a_signal_on_the_tuned_frequency_is_found(waveform, offset, span):
    band = Band(250e3, 1.2).add(waveform, offset, 35, *span)
    assert band.faults(band.received() + 0.3) == []


@pytest.mark.parametrize("offset", [30, 100, 200, 260])
@pytest.mark.parametrize("seed", range(2))
def test_a_carrier_close_to_the_tuned_frequency_is_not_taken_for_the_dc_offset(offset, seed):
    assert Band(2.4e6, 0.6, seed).add(AM, offset, 35).faults() == []


def test_a_carrier_at_exactly_the_tuned_frequency_is_one_event_through_its_pauses():
    band = Band(48e3, 4).add(AM, 0, 35)
    carrier, speaks = band.signals().mean(), np.arange(192_000) % 48_000 < 30_000
    (event,) = found((carrier + (band.signals() - carrier) * speaks + band.noise()) / 1000, 48e3)
    assert event.label == "am" and event.stop - event.start > 3.5


@pytest.mark.parametrize("offset", [0, 8 + 6j])
def test_a_driver_s_junk_at_the_start_hides_and_adds_nothing(offset):
    band = three_signals()
    assert band.faults(np.r_[band.noise(512) * 40, band.received()[512:] + offset], full_scale=50) == []


def test_clicks_hide_and_add_nothing():
    band = three_signals()
    iq = band.received()
    for start in band.rng.integers(len(iq) - 24, size=40):
        iq[start : start + 24] += 100 * band.noise(24) * np.exp(-np.arange(24) / 8)
    assert band.faults(iq) == []


def test_a_step_in_gain_is_no_signal_and_hides_none():
    band = Band(250e3, 1).add(fsk(5e3, 14e3), 30e3, 28, 0.56, 0.59)
    assert band.faults(band.signals() + band.noise() * np.repeat([0.4, 1.6], 125_000)) == []


def test_a_narrow_receiver_filter_is_no_signal():
    band = Band(1e6, 0.5).add(psk(25e3), 60e3, 25)
    assert band.faults(signal.lfilter(signal.firwin(101, 0.4), 1, band.received()) + band.noise() / 30) == []


def test_a_mirror_image_is_no_signal():
    band = Band(1e6, 0.5).add(NBFM, 200e3, 50)
    assert band.faults(band.received() + band.signals().conj() * 10 ** (-33 / 20)) == []


def test_a_clipped_burst_keeps_its_width_and_has_no_products():
    assert Band(1.8e6, 0.5).add(fsk(10e3, 20e3), -121e3, 64, 0.1, 0.35).faults(full_scale=64) == []


@pytest.mark.parametrize("seed", range(3))
def test_bursts_that_overdrive_the_receiver_neither_key_its_spurs_nor_raise_its_noise(seed):
    band = Band(250e3, 0.8, seed)
    for start in (0.1, 0.3, 0.5):
        band.add(remote(), 10e3, 42, start, start + 0.12)
    for offset in (-100e3, -62e3, 80e3, 111e3):
        band.add(CARRIER, offset, 14, optional=True)
    assert band.faults(full_scale=12) == []


def test_a_burst_on_a_weak_carrier_keeps_its_label():
    assert Band(250e3, 0.6).add(remote(), 20e3, 40, 0.3, 0.5).add(CARRIER, 19e3, 12, optional=True).faults() == []


def test_a_faint_wide_signal_swallows_no_burst():
    band = Band(250e3, 0.8).add(psk(100e3), 40e3, 3, optional=True)
    assert band.add(remote(), 20e3, 24, 0.3, 0.4).add(remote(), 20e3, 24, 0.55, 0.65).faults() == []


def test_weak_carriers_are_cw_or_nothing():
    band = Band(250e3, 1)
    for offset, snr_db in (-90e3, 10), (-31e3, 12), (42e3, 14), (80e3, 17):
        band.add(CARRIER, offset, snr_db, optional=True)
    assert band.faults(full_scale=40) == []


@pytest.mark.parametrize(
    ("rate", "seconds", "waveform", "count", "spacing"),
    [
        (4e3, 24, psk(31.25, "bpsk"), 2, 300),
        (2.4e6, 0.6, fsk(2400, 1050, 4), 3, 6250),
        (2.4e6, 0.4, psk(18e3), 12, 25e3),
        (20e6, 0.4, NBFM, 10, 25e3),
        (61.44e6, 0.25, fsk(4800, 2400), 3, 12.5e3),
    ],
)
def test_channels_stay_apart_at_any_sample_rate(rate, seconds, waveform, count, spacing):
    band = Band(rate, seconds)
    for number in range(count):
        band.add(waveform, (number + 1) * spacing, 20 + number % 3 * 5)
    assert band.faults() == []


def test_a_far_weaker_neighbour_that_keys_at_the_same_moments_is_no_splatter():
    band = Band(250e3, 0.8).add(fsk(2400, 2400), 20e3, 40, 0.2, 0.5)
    assert band.add(fsk(1200, 1200), 50e3, 24, 0.2, 0.5).faults() == []


def test_two_transmitters_that_key_together_are_two_events():
    band = Band(8e6, 0.05).add(fsk(1e6, 250e3), -1e6, 25, 0.02, 0.021)
    assert band.add(fsk(1e6, 250e3), 1e6, 22, 0.02, 0.021).faults() == []


def test_events_at_a_high_rate_do_not_depend_on_chunks():
    iq = Band(8e6, 0.5).add(NBFM, 1e6, 25).add(fsk(100e3, 50e3), -2e6, 20, 0.25, 0.33).received() / 1000
    reports = []
    for chunks in 1, 300:
        scanner = Scanner(bundled(), 8e6)
        reports.append([event for chunk in np.array_split(iq, chunks) for event in scanner.feed(chunk)])
        reports[-1] += scanner.flush()
    assert reports[0] == reports[1] and sum(event.final for event in reports[0]) == 2


def test_random_scenes_through_faulty_receivers(benchmark_module):
    pytest.importorskip("gnuradio")
    scenes, signals, right, wrong, others = benchmark_module("scenes"), 0, 0, 0, 0
    for seed in range(5000, 5020):
        iq, truths, rate, _ = scenes.hard_scene(seed)
        events = found(iq, rate)
        assert all(0 <= event.start < event.stop <= len(iq) / rate and event.label != "noise" for event in events)
        for truth in truths:
            if event := next((event for event in events if scenes.matches(truth, event)), None):
                events.remove(event)
                right, wrong = (
                    right + (event.label in truth.labels),
                    wrong + (event.label not in (*truth.labels, "unknown")),
                )
        signals, others = signals + len(truths), others + len(events)
    assert right >= 0.92 * signals and wrong <= 0.03 * signals and others <= 0.1 * signals


@pytest.mark.parametrize("seed", range(3))
def test_noise_with_spurs_clicks_and_gain_steps_gives_no_event(benchmark_module, seed):
    receiver, rng = benchmark_module("receiver"), np.random.default_rng(seed)
    iq = receiver.receive(receiver.noise(rng, 2_000_000), rng, ("spurs", "clicks", "gain steps", "dc"))
    assert found(iq, 1e6) == []


@pytest.mark.parametrize(
    "seed",
    [7095, 7097, 7152],
    ids=["a burst squeezes a lasting signal", "the same in a step of gain", "a neighbour mirrors one tone of FSK"],
)
def test_a_burst_is_not_joined_to_a_lasting_signal_beside_it(benchmark_module, seed):
    pytest.importorskip("gnuradio.gr")
    scenes = benchmark_module("scenes")
    iq, truths, rate, _ = scenes.hard_scene(seed)
    events = found(iq, rate)
    assert [truth for truth in truths if not any(scenes.matches(truth, event) for event in events)] == []


def test_clicks_leave_no_events_in_the_stopband_of_a_narrow_filter(benchmark_module):
    pytest.importorskip("gnuradio.gr")
    iq, truths, rate, _ = benchmark_module("scenes").hard_scene(5018)
    assert len(found(iq, rate)) == len(truths)
