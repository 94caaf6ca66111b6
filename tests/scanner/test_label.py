"""Labels of whole transmissions: the rules against a mistaken model, and `describe` from end to end."""

from dataclasses import replace

import numpy as np
import pytest
from gr_rfprompt import Classifier
from gr_rfprompt.model.file import ModelFile
from gr_rfprompt.scanner.description import describe
from gr_rfprompt.scanner.label import MIN_CONFIDENCE, Opinion, decide
from gr_rfprompt.scanner.measure import Baseband, Structure
from gr_rfprompt.scanner.names import describe_and_name
from gr_rfprompt.scanner.services import load_services
from known_transmissions import SENDERS, Sent, receive, transmit


@pytest.fixture(scope="module")
def classifier():
    return Classifier.load(device="cpu")


def verdict(transmission, probabilities):
    opinion = Opinion(list(probabilities), np.array(list(probabilities.values())), 0.0)
    return decide(opinion, Structure(Baseband(transmission)))


def with_classes(rename):
    model = ModelFile.read()
    return Classifier(replace(model, classes=[rename(name) for name in model.classes]), "cpu")


@pytest.mark.parametrize("label", sorted(set(SENDERS) - {"ssb", "16qam", "64qam"}))
def test_each_modulation_gets_its_label(classifier, label):
    sent = [transmit(label, seed, snr_db=25, symbols=1000) for seed in range(4)]
    for (_, right, _), description in zip(sent, describe([s[0] for s in sent], classifier), strict=True):
        assert description.label == description.modulation
        assert description.label in right
        assert description.confidence >= MIN_CONFIDENCE
        assert not description.only_noise


@pytest.mark.parametrize(
    ("label", "mistake"),
    [
        ("ofdm", {"noise": 0.9, "ofdm": 0.1}),
        ("8fsk", {"4fsk": 0.7, "wbfm": 0.3}),
        ("4fsk", {"2fsk": 0.6, "chirp": 0.4}),
        ("ook", {"cw": 1.0}),
        ("cw", {"am": 0.9, "cw": 0.1}),
        ("am", {"cw": 0.9, "am": 0.1}),
        ("nbfm", {"wbfm": 1.0}),
        ("wbfm", {"nbfm": 1.0}),
        ("chirp", {"cw": 0.6, "wbfm": 0.4}),
        ("qpsk", {"pi4dqpsk": 0.7, "8psk": 0.3}),
        ("pi4dqpsk", {"qpsk": 1.0}),
    ],
)
def test_structure_corrects_the_model(label, mistake):
    transmission = transmit(label, 1, snr_db=25, rough=False)[0]
    assert verdict(transmission, mistake).label == label


def test_a_call_that_is_mostly_silent_is_not_cw(classifier):
    rng = np.random.default_rng(0)
    voice = np.convolve(rng.standard_normal(120_000), np.hanning(24), "same")
    voice *= (abs(np.arange(len(voice)) - 90_000) < 8000) / voice.std()
    transmission = receive(rng, Sent(np.exp(2j * np.pi * np.cumsum(voice) * 1200 / 64e3), "", rate=64e3), 30, False)[0]
    assert describe([replace(transmission, bandwidth=5000)], classifier)[0].label == "nbfm"


def test_a_weak_carrier_keeps_its_label_when_a_burst_crosses_it(classifier):
    transmission = transmit("cw", 0, snr_db=10, rough=False)[0]
    (piece,) = transmission.pieces
    time = np.arange(len(piece) // 4)
    piece[len(time) : 2 * len(time)] += 100 * (time // 12 % 2) * np.exp(0.2j * time)
    assert describe([transmission], classifier)[0].label == "cw"


def test_a_doubtful_label_is_unknown():
    transmission = transmit("16qam", 0, snr_db=20)[0]
    assert verdict(transmission, {"16qam": 0.4, "64qam": 0.35, "16apsk": 0.25}).label == "unknown"


def test_a_scrap_of_a_weak_signal_is_not_named_on_the_model_s_word():
    transmission = transmit("16qam", 0, snr_db=6, symbols=40)[0]
    assert verdict(transmission, {"8psk": 0.95, "qpsk": 0.05}).label == "unknown"


def test_noise_is_flagged_and_never_a_label(classifier):
    pieces = np.random.default_rng(0).standard_normal((6, 40_000), np.float32).view(np.complex64)
    hump = replace(transmit("qpsk", 0, 0)[0], sample_rate=1e5, bandwidth=2.5e4, clear_bandwidth=1e5, noise_density=1e-5)
    for description in describe([replace(hump, pieces=(piece,)) for piece in pieces], classifier):
        assert description.label == "unknown"
        assert description.only_noise


def test_a_user_s_classes_keep_their_names():
    own = with_classes(lambda name: name if name == "noise" else f"my {name}")
    transmission, _, true = transmit("bpsk", 0, snr_db=25, rough=False)
    (description,) = describe_and_name([transmission], own)
    assert (description.label, description.modulation) == ("my bpsk", "bpsk")
    assert description.measurements.symbol_rate == pytest.approx(true["symbol_rate"], rel=0.01)


def test_gain_changes_nothing(classifier):
    transmission = transmit("4fsk", 0, snr_db=20, symbols=500)[0]
    scaled = [
        replace(
            transmission,
            pieces=(transmission.pieces[0] * np.complex64(gain),),
            noise_density=transmission.noise_density * gain**2,
        )
        for gain in (2.0**-60, 1.0, 2.0**38)
    ]
    assert len({(d.label, d.measurements) for d in describe(scaled, classifier)}) == 1


@pytest.mark.filterwarnings("error")
def test_any_samples_at_all_get_a_description(classifier):
    rng, services = np.random.default_rng(0), load_services()
    makers = (
        np.zeros,
        np.ones,
        lambda n: np.arange(n) == n // 2,
        lambda n: np.arange(n) // 7 % 2,
        lambda n: np.exp(1e-3j * np.arange(n) ** 2),
        lambda n: np.exp(1j * np.cumsum(np.arange(n) // 9 % 2 - 0.5)),
        lambda n: rng.standard_normal(2 * n).view(complex) ** rng.integers(1, 6),
        lambda n: np.resize(transmit(rng.choice(["qpsk", "2fsk", "ook"]), n, 20, 60)[0].pieces[0], n),
    )
    for trial in range(240):
        lengths = np.exp(rng.uniform(0, 8.5, rng.integers(1, 4))).astype(int)
        bandwidth = 1e6 * 10 ** rng.uniform(-2.5, 0)
        transmission = replace(
            transmit("bpsk", 0, 10, 20)[0],
            pieces=tuple(np.asarray(makers[trial % len(makers)](n), np.complex64) for n in lengths),
            sample_rate=1e6,
            bandwidth=bandwidth,
            clear_bandwidth=rng.choice([0.8 * bandwidth, 1e6]),
            noise_density=rng.choice([0, 1e-9, 1e-5]),
            snr_db=rng.uniform(-10, 60),
        )
        (description,) = describe([transmission], classifier, services)
        assert description.label != "noise"
        assert 0 <= description.confidence <= 1
        assert all(np.all(np.array(v) > 0) and np.isfinite(v).all() for v in description.measurements.record().values())


def test_stronger_neighbours_do_not_change_the_label(classifier):
    transmission, _, true = transmit("qpsk", 2, snr_db=20, symbols=2000, rough=False)
    (piece,), width = transmission.pieces, transmission.bandwidth
    turn = np.exp(2j * np.pi * 1.24 * width / transmission.sample_rate * np.arange(len(piece)))
    clean = transmit("qpsk", 2, snr_db=60, symbols=2000, rough=False)[0].pieces[0]
    piece = piece + 6 * np.roll(clean, 1001) * turn + 3 * np.roll(clean, 3002) / turn
    crowded = replace(transmission, pieces=(piece.astype(np.complex64),), clear_bandwidth=1.48 * width)
    (description,) = describe([crowded], classifier)
    assert description.label == "qpsk"
    assert description.measurements.symbol_rate == pytest.approx(true["symbol_rate"], rel=0.01)


def test_a_hard_clipped_chirp_is_not_fm():
    time = np.arange(100_000)
    sweep = np.exp(2j * np.pi * np.cumsum(time % 16384 / 16384 - 0.5) / 16)
    clipped = np.sign(sweep.real) + 1j * np.sign(sweep.imag)
    transmission = receive(np.random.default_rng(0), Sent(clipped, "", rate=2e6), 35, rough=False)[0]
    assert verdict(transmission, {"nbfm": 0.95, "2fsk": 0.05}).label == "chirp"


@pytest.mark.parametrize(("width", "label"), [(8e3, "am"), (800e3, "unknown")])
def test_only_am_as_narrow_as_audio_overrules_a_model_that_sees_noise(width, label):
    sent = transmit("am", 1, snr_db=25, rough=False)[0]
    scale = width / sent.bandwidth
    rates = {name: scale * getattr(sent, name) for name in ("sample_rate", "bandwidth", "clear_bandwidth")}
    scaled = replace(sent, **rates, noise_density=sent.noise_density / scale, duration=sent.duration / scale)
    assert verdict(scaled, {"noise": 0.99, "am": 0.01}).label == label
