import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from gr_rfprompt import Classifier
from gr_rfprompt.recordings import open_recording
from gr_rfprompt.scanner import Scanner, scan
from gr_rfprompt.scanner.live import Chunk, LiveScanner
from scanner_signals import RATE, add, assert_are, bundled, found, noise, reports, three_signals, through_receiver
from scipy import ndimage


def records(events):
    return [event.record() for event in events]


def test_bursts_and_a_signal_from_the_first_sample_are_measured():
    iq, truths = three_signals()
    events = found(iq, center_freq=868e6, time=1e9)
    assert_are(records(events), truths, 868e6)
    assert [event.snr_db for event in events] == pytest.approx([20] * 3, abs=1.5)
    assert [event.time - 1e9 for event in events] == pytest.approx([event.start for event in events], abs=1e-5)
    assert [event.label for event in events] == ["qpsk"] * 3


def test_events_depend_neither_on_chunks_nor_on_gain():
    iq, _ = three_signals()
    scanner = Scanner(bundled(), RATE)
    cuts = np.sort(np.random.default_rng(0).integers(len(iq), size=50))
    assert [event for chunk in np.split(iq, cuts) for event in scanner.feed(chunk)] + scanner.flush() == reports(iq)
    for gain in (2.0**-20, 2.0**20):
        assert [(e.start, e.stop, e.bandwidth) for e in found(iq * gain)] == [
            (e.start, e.stop, e.bandwidth) for e in found(iq)
        ]


def test_a_lasting_signal_is_reported_while_it_lasts_and_a_burst_soon_after_its_end():
    iq, scanner, seen = three_signals()[0], Scanner(bundled(), RATE), []
    for chunk in np.split(iq, 100):
        seen += [(event, scanner.seconds) for event in scanner.feed(chunk)]
    lasting = [event for event, _ in seen if event.center_freq < 0]
    assert len(lasting) == 2 and lasting[0].id == lasting[1].id and not lasting[1].final and lasting[0].stop < 0.3
    assert [0 < now - event.stop < 0.1 for event, now in seen if event.final] == [True, True]


@pytest.mark.parametrize("passband", [None, 0.9, 0.6])
def test_noise_with_a_wandering_dc_spur_and_a_step_in_gain_gives_nothing(passband):
    iq = through_receiver(noise(2), passband) if passband else noise(2)
    iq[len(iq) // 2 :] *= 1.4
    assert found(iq + (0.1 + 0.02 * np.exp(4j * np.arange(len(iq)) / RATE)).astype(np.complex64)) == []


@pytest.mark.parametrize("span", [(0, 0.6), (0.2, 0.3), (0.2, 0.23)])
@pytest.mark.parametrize("spacing", [20e3, 200e3])
def test_the_tones_of_fsk_are_one_event(span, spacing):
    (event,) = found(add(noise(0.6), "fsk", *span, 60e3, spacing, 12))
    assert event.center_freq == pytest.approx(60e3, abs=spacing / 8)
    assert spacing < event.bandwidth < 1.5 * spacing


@pytest.mark.parametrize("span", [(0, 0.6), (0.2, 0.4)])
def test_neighbouring_channels_stay_apart_though_they_start_together(span):
    truths, iq = [(*span, offset, 20e3) for offset in (75e3, 100e3, 125e3)], noise(0.6)
    for truth, snr_db in zip(truths, (12, 30, 12), strict=True):
        add(iq, "qpsk", *truth, snr_db)
    assert_are(records(found(iq)), truths)


@pytest.mark.parametrize("snr_db", [12, 30, 50])
def test_a_pulse_train_with_its_sidelobes_is_one_event_and_a_long_pause_ends_it(snr_db):
    iq = noise(1)
    for start in (0.1, 0.22, 0.34, 0.7):
        add(iq, "ook", start, start + 0.1, -90e3, 10e3, snr_db)
    assert [(round(event.start, 2), round(event.stop, 2)) for event in found(iq)] == [(0.1, 0.44), (0.7, 0.8)]


@pytest.mark.parametrize("kind", ["qpsk", "ofdm"])
@pytest.mark.parametrize(("offset", "share"), [(0, 0.8), (100e3, 0.5)])
def test_a_signal_that_fills_most_of_the_band_is_not_taken_for_the_floor(kind, offset, share):
    truth = (0, 0.5, offset, share * RATE)
    assert_are(records(found(add(noise(0.5), kind, *truth, 15))), [truth])


def test_signals_on_the_dc_spur_and_in_a_narrow_passband():
    truths = [(0, 0.6, -120e3, 50e3), (0.2, 0.3, 0, 15e3)]
    iq = add(add(noise(0.6), "qpsk", *truths[0], 10), "qpsk", *truths[1], 10)
    assert_are(records(found(through_receiver(iq, 0.65) + np.complex64(0.2j))), truths)


@pytest.mark.parametrize("edge", [0.03, 0.04, 0.055, 0.06, 0.09])
@pytest.mark.parametrize("stopband_db", [(-60, -60), (-68, -100)], ids=["one filter", "two filters"])
def test_a_narrow_passband_of_any_width_is_no_signal(edge, stopband_db):
    frequency, truth = abs(np.fft.fftfreq(round(0.6 * RATE))), (0.25, 0.4, 4e3, 10e3)
    response_db = np.interp(frequency, [edge, edge + 0.01, 0.19, 0.29], [0, -60, *stopband_db])
    iq = np.fft.ifft(np.fft.fft(add(noise(0.6), "qpsk", *truth)) * 10 ** (response_db / 20)).astype(np.complex64)
    (event,) = found(iq)
    assert_are(records([event]), [truth])
    assert abs(event.snr_db - 20) < 2


@pytest.mark.parametrize("seed", [1, 4, 5, 6])
def test_ofdm_with_the_deep_notches_of_strong_echoes_is_one_event(seed):
    rate, rng = 36e3, np.random.default_rng(seed)
    carriers = rng.choice([1, 1j, -1, -1j], (100, 768)) * (abs(np.fft.fftfreq(768, 1 / rate) + 8.5e3) < 4.75e3)
    sent = np.fft.ifft(carriers)[:, np.r_[-192:768]].ravel()
    paths = [(0, 1), *zip(rng.integers(2, 40, 3), 0.7 * np.exp(2j * np.pi * rng.random(3)), strict=True)]
    faded = sum(gain * np.roll(sent, delay) for delay, gain in paths)
    iq = noise(len(sent) / rate, seed, rate) + (0.06 * faded / faded.std()).astype(np.complex64)
    (event,) = found(iq, rate)
    assert (event.label, event.start < 0.1, event.stop > 2.6) == ("ofdm", True, True)
    assert 8.5e3 < event.bandwidth < 10.5e3


@pytest.mark.parametrize("seed", range(3))
def test_narrow_ofdm_whose_short_prefix_takes_a_while_to_show_is_found(seed):
    rate, size = 48e3, 1152
    used = abs(np.fft.fftfreq(size, 1 / rate)) < 4.7e3
    carriers = np.random.default_rng(seed).choice([1, 1j, -1, -1j], (75, size)) * used
    sent = np.fft.ifft(carriers)[:, np.r_[-size // 9 : size]].ravel()
    (event,) = found(noise(2, seed, rate) + (0.1 * sent / sent.std()).astype(np.complex64), rate)
    assert (event.label, event.start < 0.8, event.stop > 1.9) == ("ofdm", True, True)


def test_adjacent_ofdm_channels_with_one_timing_are_two_events():
    rng, iq, size = np.random.default_rng(0), noise(0.4), 512
    truths = [(0, 0.4, -110e3, 135e3), (0, 0.4, 40e3, 135e3)]
    for _, _, offset, width in truths:
        carriers = rng.choice([1, 1j, -1, -1j], (420, size)) * (
            abs(np.fft.fftfreq(size, 1 / RATE) - offset) < width / 2
        )
        sent = np.fft.ifft(carriers)[:, np.r_[-size // 8 : size]].ravel()[: len(iq)]
        iq += (0.06 * sent / sent.std()).astype(np.complex64)
    assert_are(records(found(iq)), truths)


def test_two_gsm_cells_that_send_a_plain_tone_together_are_two_events():
    rate, count, rng = 4e6, 80_000, np.random.default_rng(0)
    offsets, iq = (-1050e3, 150e3), noise(count / rate, rate=rate)  # where one's seventh harmonic would fall
    for offset, level in zip(offsets, (0.05, 0.18), strict=True):
        bits = rng.choice([-1.0, 1.0], count // 14)[(np.arange(count) * 270_833 / rate).astype(int)]
        bits[34_000:46_000] = 1
        phase = np.cumsum(ndimage.gaussian_filter1d(bits, 6.5)) * (np.pi / 2 * 270_833 / rate)
        iq += level * np.exp(1j * (phase + 2 * np.pi * offset / rate * np.arange(count)))
    assert [event.center_freq for event in found(iq, rate)] == pytest.approx(offsets, abs=20e3)


@pytest.mark.parametrize("offset", [0, -15e3, 40e3])
def test_a_chirp_that_overdrives_the_receiver_has_the_width_of_its_sweep(offset):
    rate, width, period = 2e6, 125e3, 16384
    starts = np.random.default_rng(0).random(40) * (np.arange(40) >= 8)
    sweep = (np.arange(40 * period) / period + starts.repeat(period)) % 1 - 0.5
    iq = noise(0.8, rate=rate)
    iq[500_000:][: len(sweep)] += 20 * np.exp(2j * np.pi * np.cumsum(sweep * width) / rate)
    retuned = iq.view(np.float32).clip(-1, 1).view(np.complex64) * np.exp(
        2j * np.pi * offset / rate * np.arange(len(iq))
    )
    event = max(found(retuned.astype(np.complex64), rate), key=lambda event: event.power_db)
    assert event.label == "chirp" and 0.9 < event.bandwidth / width < 1.5


def test_a_burst_shorter_than_a_window_is_classified():
    (event,) = found(add(noise(0.3), "qpsk", 0.1, 0.104, 100e3, 20e3))
    assert event.confidence > 0 and event.sample_count * 4 * event.bandwidth / RATE < 1024


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_input_is_survived():
    assert found(np.zeros(100_000, np.complex64)) == found(noise(1)[:7]) == found(noise(0)) == []
    assert found(np.full(100_000, np.nan, np.complex64)) == found(np.ones(100_000, np.complex64)) == []
    truth = (0.1, 0.3, 100e3, 40e3)
    assert_are(records(found(add(np.zeros(240_000, np.complex64), "qpsk", *truth))), [truth])
    iq = add(noise(0.4), "qpsk", *truth)
    iq[[5, 100_000, 200_000]] = np.nan, np.inf, np.nan
    assert_are(records(found(iq)), [truth])
    reports(np.random.default_rng(0).integers(2**32, size=200_000, dtype=np.uint32).view(np.complex64))


def test_lost_samples_shift_later_times_and_end_no_signal():
    (iq, truths), scanner = three_signals(), Scanner(bundled(), RATE)
    events = scanner.feed(iq[:60_000])
    scanner.skip(60_000)
    assert_are(records(events + scanner.feed(iq[120_000:]) + scanner.flush()), truths)


def test_a_fixed_rate_model_of_windows_gets_its_rate_and_its_whole_band():
    windows = []

    class Spy(Classifier):
        def predict(self, iq):
            windows.extend(iq)
            return super().predict(iq)

    model = bundled().model
    own = replace(model, classes=[f"my {name}" for name in model.classes], sample_rate=200e3)
    assert len(found(add(noise(0.3), "qpsk", 0.1, 0.2, 100e3, 20e3), classifier=Spy(own, "cpu"))) == 1
    spectrum, frequencies = np.mean(np.abs(np.fft.fft(windows)) ** 2, 0), np.abs(np.fft.fftfreq(1024, 1 / 200e3))
    inside, outside = spectrum[frequencies < 6e3].mean(), spectrum[(frequencies > 20e3) & (frequencies < 75e3)].mean()
    assert 10 * np.log10(inside / outside) == pytest.approx(20, abs=2)


def test_memory_is_flat():
    (iq, _), scanner, used = three_signals(), Scanner(bundled(), RATE), []
    tracemalloc.start()
    for _ in range(6):
        scanner.feed(iq)
        scanner.skip(1)
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[-1] < used[1] + 200_000


def test_a_full_backlog_drops_and_counts_but_never_waits():
    live, chunk = LiveScanner(bundled(), drop=True), noise(0.1)
    chunk[:600] = 1
    for number in range(20):
        live.put(Chunk(chunk, number * len(chunk), 0, RATE))
    live.start()
    live.close()
    counts = live.counts
    assert (counts.processed, counts.dropped, counts.clipped, counts.share) == (300_000, 900_000, 3000, 0.25)


def test_the_scanner_needs_no_gnu_radio():
    code = "import sys, gr_rfprompt.scanner.live; sys.exit(any(name in sys.modules for name in ('gnuradio', 'torch')))"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "form", "rate", "offsets", "widths"),
    [
        ("devices/chuango/g001_250k.cu8", None, None, (29e3, 33e3), (3e3, 20e3)),
        ("devices/prologue/g002_250k.cu8", None, None, (85e3, 93e3), (5e3, 30e3)),
        ("devices/dsc/g002_250k.cu8", None, None, (-5e3, 5e3), (5e3, 40e3)),
        ("devices/efergy/g001_250k.cu8", None, None, (18e3, 28e3), (75e3, 110e3)),
        ("devices/efergy/g002_250k.cu8", None, None, (18e3, 28e3), (75e3, 110e3)),
        ("lucky7.cf32", None, 48e3, (-5e3, 0), (10e3, 20e3)),
        ("cc1101.complex", None, 1e6, (-15e3, 0), (35e3, 90e3)),
        ("dmr_tier3_control_48k.sigmf-meta", None, None, (-1e3, 1e3), (5e3, 12.5e3)),
    ],
)
def test_each_real_transmission_is_one_event(test_data, name, form, rate, offsets, widths):
    recording = open_recording(test_data / "recordings" / name, form, rate)
    (event,) = scan(recording, bundled())
    assert offsets[0] < event.center_freq - (recording.captures[0].center_freq or 0) < offsets[1]
    assert widths[0] < event.bandwidth < widths[1]


def test_a_real_lte_cell_is_one_event_and_hides_no_burst(test_data):
    """The receiver also let in a Bluetooth LE advertisement, which its sync word proves, and has a spur."""
    recording = open_recording(test_data / "recordings" / "f1815.3_s19.2_bw20_0.08s_hackrf-1.bin", "cs8", 19.2e6)
    cell, burst = (event for event in scan(recording, bundled()) if event.label != "cw")
    assert (cell.service, burst.service) == ("lte", "ble")
    assert abs(cell.center_freq - (recording.captures[0].center_freq or 0)) < 1e6 and 15e6 < cell.bandwidth < 19.2e6
