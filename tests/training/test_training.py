import filecmp
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gr_rfprompt
import numpy as np
import pytest
import torch
from gr_rfprompt import Classifier, RFPromptError, cli
from gr_rfprompt.model.model import Model
from gr_rfprompt.simulate import simulate
from gr_rfprompt.training.adamw import AdamW
from gr_rfprompt.training.extend import extend
from gr_rfprompt.training.fit import fit, method_for
from gr_rfprompt.training.recipe import PRESETS, Recipe
from gr_rfprompt.training.windows import LabelledWindows

QUICK = Recipe(steps=12)
RATE = 250_000
# Samples a pulse at 250 kS/s, and a frequency deviation in radians a sample.
DEVICES = {"bell": (40, 0), "gate": (130, 0), "meter": (25, 0.5), "tyre": (90, 0.15)}


def transmission(name, samples, seed, oversampling=1):
    pulse, deviation = DEVICES[name]
    rng = np.random.default_rng([seed, pulse])
    bits = rng.integers(2, size=samples // pulse + 1)
    key = np.stack([bits, 1 - bits], 1).ravel().repeat(pulse * oversampling)[: samples * oversampling]
    return np.exp(1j * deviation / oversampling * np.cumsum(2 * key - 1)) if deviation else key + 0j


def noise(shape, level, seed):
    return level * np.random.default_rng(seed).normal(size=(*shape, 2)).view(complex)[..., 0]


def windows_of(names, count, seed):
    iq = np.concatenate([transmission(name, count * 1024, seed).reshape(count, 1024) for name in names])
    return LabelledWindows.of(iq + noise(iq.shape, 0.05, seed), np.repeat(names, count))


def write_capture(path, name, seed, oversampling=1):
    """Two bursts in a longer silence, with the same noise density at any rate."""
    gap, burst = np.zeros(20 * 1024 * oversampling), transmission(name, 10 * 1024, seed, oversampling)
    samples = np.concatenate([gap, burst, gap, burst[::-1], gap])
    path.parent.mkdir(parents=True, exist_ok=True)
    (samples + noise(samples.shape, 0.04 * oversampling**0.5, seed)).astype(np.complex64).tofile(path)


def accuracy(model, data):
    return np.mean(Classifier(model, "cpu").predict(data.iq).labels == data.labels)


@pytest.fixture(scope="module")
def backbone():
    return Model.load()


@pytest.fixture(scope="module")
def shots():
    return windows_of(["bell", "gate", "meter"], 8, seed=0)


@pytest.mark.parametrize(
    ("method", "may_change"),
    [("frozen", ()), ("prompt", (".prompts",)), ("pft", ("layers.1.", "layers.2.")), ("full", ("tokens.", "experts."))],
)
def test_each_regime_learns_and_leaves_the_rest_bit_identical(backbone, shots, method, may_change, device):
    before = {name: weights.clone() for name, weights in backbone.network.state_dict().items()}
    model = fit(backbone, shots, method=method, recipe=QUICK, device=device)
    assert accuracy(model, windows_of(shots.classes, 20, seed=1)) > 0.9
    changed = {name for name, weights in model.network.state_dict().items() if not torch.equal(weights, before[name])}
    parts = ("router.", "head.", *may_change)
    assert all(any(part in name for part in parts) for name in changed)
    assert all(any(part in name for name in changed) for part in parts)
    torch.testing.assert_close(backbone.network.state_dict(), before, rtol=0, atol=0)


@pytest.mark.usefixtures("checkpoint_each_epoch")
def test_training_every_weight_shifts_windows_anew_and_still_resumes_exactly(backbone, tmp_path):
    data = windows_of(["bell", "gate"], 200, seed=0)  # too many for augmented copies
    settings = {"method": "full", "recipe": Recipe(epochs=2, batch_size=100), "device": "cpu"}
    whole = fit(backbone, data, **settings).network.state_dict()
    plain = fit(backbone, data, **settings | {"recipe": replace(settings["recipe"], augment=False)})
    assert not torch.equal(plain.network.state_dict()["tokens.position"], whole["tokens.position"])

    def interrupt(done, *_):
        if done == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(backbone, data, **settings, checkpoint=tmp_path / "checkpoint", progress=interrupt)
    resumed = fit(backbone, data, **settings, checkpoint=tmp_path / "checkpoint")
    torch.testing.assert_close(resumed.network.state_dict(), whole, rtol=0, atol=0)


def test_adamw_goes_on_from_pytorchs_state_as_pytorch_does():
    ours, theirs = ([torch.nn.Parameter(torch.arange(3.0) + n) for n in range(3)] for _ in range(2))
    reference = torch.optim.AdamW([{"params": theirs[:2], "lr": 0.1}, {"params": theirs[2:], "lr": 0.3}])
    optimiser = AdamW([ours[:2], ours[2:]], weight_decay=0.01)
    for step in range(4):
        for weights in (*ours[1:], *theirs[1:]):  # the first never has a gradient
            weights.grad = weights.detach().sin()
        reference.step()
        if step:
            optimiser.step([0.1, 0.3])
        else:
            optimiser.load_state_dict(reference.state_dict())
            for own, other in zip(ours, theirs, strict=True):
                own.data.copy_(other)
    torch.testing.assert_close(ours, theirs)


@pytest.mark.usefixtures("checkpoint_each_epoch")
def test_the_papers_recipe_stops_early_and_resumes_exactly(backbone, shots, tmp_path):
    # Validation labels that contradict the training ones make every later epoch worse.
    validation = replace(shots, labels=np.roll(shots.labels, 8))
    settings = {"recipe": replace(PRESETS["paper"], patience=4, top_k=2), "validation": validation, "device": "cpu"}
    whole = fit(backbone, shots, **settings)
    assert whole.provenance["epochs"] == 5

    def interrupt(done, *_):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(backbone, shots, **settings, checkpoint=tmp_path / "checkpoint", progress=interrupt)
    resumed = fit(backbone, shots, **settings, checkpoint=tmp_path / "checkpoint", progress=interrupt)
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict(), rtol=0, atol=0)


def test_the_papers_recipe_learns_from_a_random_head(backbone, shots):
    model = fit(backbone, shots, recipe=replace(PRESETS["paper"], epochs=25, prompt_length=8, prompt_depth=2))
    assert model.network.experts[0].prompts.shape[:2] == (2, 8)
    assert accuracy(model, shots) > 0.9


@pytest.mark.parametrize("count", [1, 2])
def test_one_or_two_shots_are_enough(backbone, count):
    model = fit(backbone, windows_of(["bell", "meter"], count, seed=0), recipe=QUICK)
    assert accuracy(model, windows_of(["bell", "meter"], 20, seed=1)) > 0.9


def test_other_signals_are_unknown(backbone, shots):
    classifier = Classifier(fit(backbone, shots, recipe=QUICK))
    strangers = simulate(10, seed=0, classes=["noise", "qpsk", "ofdm", "chirp", "ssb"], snr_db=20)[0]
    assert np.mean(classifier.predict(strangers).labels == "unknown") > 0.8


def test_extending_adds_a_class_and_keeps_the_old_ones(backbone, shots):
    old = LabelledWindows.of(*simulate(25, seed=77))
    once = extend(Classifier(backbone), windows_of(["bell"], 8, seed=0))
    assert Classifier(once).classes == [*backbone.classes, "bell"]
    assert accuracy(once, windows_of(["bell"], 20, seed=1)) > 0.9
    assert accuracy(once, old) >= accuracy(backbone, old) - 0.02

    mine = fit(backbone, shots, recipe=QUICK)
    wider, again = extend(Classifier(mine), windows_of(["tyre"], 8, seed=0)), windows_of(shots.classes, 20, seed=1)
    assert accuracy(wider, windows_of(["tyre"], 20, seed=1)) > 0.9
    assert accuracy(wider, again) >= accuracy(mine, again) - 0.02


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    root = tmp_path_factory.mktemp("captures")
    for name in ("bell", "gate", "meter"):
        write_capture(root / "train" / name / "g001_433.92M_250k.cf32", name, seed=0)
        write_capture(root / "faster" / name / "g002_433.92M_1000k.cf32", name, seed=1, oversampling=4)
    return root


def test_train_then_evaluate_at_another_rate(captures, capsys):
    model, plot = captures / "mine.safetensors", captures / "confusion.png"
    assert cli.main(["train", str(captures / "train"), "-o", str(model), "--epochs", "2"]) == 0
    output = capsys.readouterr()
    assert "250 kS/s" in output.out
    assert "epoch 2/2" in output.err
    classifier = Classifier.load(model)
    assert (classifier.classes, classifier.sample_rate) == (["bell", "gate", "meter", "noise"], RATE)

    assert cli.main(["evaluate", str(captures / "faster"), "--model", str(model), "--json", "--plot", str(plot)]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert min(figures["accuracy"], figures["macro_f1"], *figures["recall"].values()) > 0.9
    assert figures["unknown"] < 0.1
    assert figures["trained_on"] == 0
    assert plot.read_bytes().startswith(b"\x89PNG")

    assert cli.main(["evaluate", str(captures / "train"), "--model", str(model)]) == 0
    assert "the model was trained on" in capsys.readouterr().out


def test_evaluate_scores_by_snr_and_sets_other_classes_apart(tmp_path):
    (low, labels), (high, _) = (simulate(20, 0, ["bpsk", "16qam", "256qam"], snr_db=snr) for snr in (0, 30))
    np.savez(tmp_path / "set.npz", iq=np.vstack([low, high]), label=np.tile(labels, 2), snr_db=np.repeat([0, 30], 60))
    result, classifier = gr_rfprompt.evaluate(tmp_path / "set.npz"), Classifier.load()
    right = [
        np.array(classifier.classes)[classifier.predict(iq[:40]).probabilities.argmax(1)] == labels[:40]
        for iq in (low, high)
    ]
    assert result.accuracy_by_snr == {0: right[0].mean(), 30: right[1].mean()}
    assert (result.windows, result.accuracy, list(result.other_classes)) == (80, np.mean(right), ["256qam"])


def test_the_same_seed_gives_the_same_file_and_shots_are_a_total(captures, tmp_path):
    options = ["--shots", "3", "--epochs", "2", "--seed", "5", "--device", "cpu"]
    app = Path(__file__).parents[2] / "apps" / "train_prompts.py"
    for name, command in (("a", [app]), ("b", ["-m", "gr_rfprompt", "train"])):
        output = tmp_path / f"{name}.safetensors"
        subprocess.run([sys.executable, *command, captures / "train", "-o", output, *options], check=True)
    assert filecmp.cmp(tmp_path / "a.safetensors", tmp_path / "b.safetensors", shallow=False)
    assert Model.load(tmp_path / "a.safetensors").memory["targets"].bincount()[:3].tolist() == [3, 3, 3]


def test_an_interrupted_run_leaves_the_old_model(captures, tmp_path, monkeypatch):
    path = tmp_path / "mine.safetensors"
    path.write_bytes(b"the old model")

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("os.fsync", interrupt)
    assert cli.main(["train", str(captures / "train"), "-o", str(path), "--shots", "2", "--epochs", "1"]) == 130
    assert path.read_bytes() == b"the old model"
    assert list(tmp_path.iterdir()) == [path]


def test_mistakes_are_refused_with_the_cure(captures, tmp_path):
    capture = tmp_path / "lone" / "bell" / "g001_250k.cf32"
    write_capture(capture, "bell", seed=0)
    for data, settings, message in (
        (tmp_path / "lone", {}, "only the class 'bell'; add another"),
        (captures / "train", {"output": capture}, "not a model file"),
        (captures / "train", {"output": tmp_path / "missing" / "m.safetensors"}, "an existing folder"),
        (captures / "train", {"extend": "bundled", "method": "pft"}, "drop --backbone"),
    ):
        with pytest.raises(RFPromptError, match=message):
            gr_rfprompt.train(data, **settings)
    with pytest.raises(RFPromptError, match="none of the data's labels"):
        gr_rfprompt.evaluate(captures / "train")


@pytest.mark.parametrize(
    ("recordings", "recipe", "method"), [(20, "default", "full"), (2, "default", "prompt"), (20, "paper", "prompt")]
)
def test_every_weight_learns_by_default_only_from_many_recordings(backbone, recordings, recipe, method):
    data = LabelledWindows.of(np.ones((400, 1024), np.complex64), np.repeat(["a", "b"], 200))
    data = replace(data, groups=np.arange(400) * recordings // 200)
    assert method_for(backbone, data, PRESETS[recipe]) == method
