"""The units of work: one pretraining, or one run. Each leaves its outcome in the sweep's folder."""

import random
import time
import traceback
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import accuracy_score, f1_score, recall_score
from torch import nn

from ..classifier import Prediction
from ..errors import RFPromptError
from ..files import atomic_write
from ..model.device import resolve_device
from ..simulate import simulate
from ..training.windows import LabelledWindows
from .methods import raw_iq, spectrumfm
from .methods.classical import classical
from .methods.custom import custom
from .methods.regimes import regime
from .methods.supervised import spectrogram
from .plan import REGIMES, SPECTROGRAM_NETWORKS, SPECTRUMFM, Run, is_custom, may_use_backbone, pretraining_of
from .protocol import split
from .store import PREDICTIONS_FILE, RunResult
from .sweep import Sweep, source_table
from .task import CHECKPOINT_FILE, Fitted, Task, save_weights

SweepJob = Run | str
"""A run, or the name of a pretraining."""

# Enough for a t-SNE plot, which takes longer than a few-shot run if it has many more.
_EMBEDDED_WINDOWS = 400


def perform(sweep: Sweep, job: SweepJob) -> str:
    """Do a job. Gives what went wrong, in one line, or nothing."""
    folder = sweep.store.run_folder(job) if isinstance(job, Run) else sweep.store.pretrained(job).parent
    folder.mkdir(parents=True, exist_ok=True)
    trace = folder / "error.txt"
    trace.unlink(missing_ok=True)
    seed = job.seed if isinstance(job, Run) else 0
    for set_seed in (random.seed, np.random.seed, torch.manual_seed):
        set_seed(seed)
    try:
        if isinstance(job, Run):
            sweep.store.record(_train_and_score(sweep, job, folder))
        else:
            _pretrain(sweep, job, folder)
    except (Exception, SystemExit) as error:
        trace.write_text(traceback.format_exc(), "utf-8")
        return one_line(error)
    return ""


def one_line(error: BaseException) -> str:
    text = str(error) if isinstance(error, RFPromptError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())[:300]


def _pretrain(sweep: Sweep, name: str, folder: Path) -> None:
    table, device, checkpoint = source_table(name), resolve_device(sweep.device), folder / f"{name}.{CHECKPOINT_FILE}"
    source = sweep.sources[table]
    if source is None:
        source = LabelledWindows.of(*simulate(getattr(sweep.settings, table).windows_per_class, 0))
    if name == SPECTRUMFM:
        encoder: nn.Module = spectrumfm.pretrain(source, sweep.settings.spectrumfm, device, checkpoint).encoder
    else:
        encoder = raw_iq.pretrain(name, source, sweep.settings.source, device, checkpoint)
    save_weights(sweep.store.pretrained(name), encoder.state_dict(), source.classes)
    checkpoint.unlink(missing_ok=True)


def _fit(sweep: Sweep, method: str, task: Task) -> Fitted:
    if method in REGIMES:
        return regime(task, method)
    if method in SPECTROGRAM_NETWORKS:
        return spectrogram(task, method)
    if method == SPECTRUMFM:
        return spectrumfm.fine_tune(task)
    if pretraining_of(method):
        return raw_iq.fine_tune(task, method.partition("-")[2])
    return custom(task, method, sweep.module_folder) if is_custom(method) else classical(task)


def _train_and_score(sweep: Sweep, run: Run, folder: Path) -> RunResult:
    started, settings, data = time.perf_counter(), sweep.settings, sweep.data
    rows = split(data, sweep.test, settings.protocol, run.budget, run.seed)
    _save_arrays(folder / "split.npz", asdict(rows))
    if run.prompt_length is not None:
        # Pretrained prompts have one length, and would give that length a head start.
        training = replace(settings.training, prompt_length=run.prompt_length, fresh_prompts=True)
        settings = replace(settings, training=training)
    pretraining, has_backbone = pretraining_of(run.method), may_use_backbone(run.method)
    task = Task(
        train=data[rows.train],
        validation=data[rows.validation] if len(rows.validation) and run.budget else None,
        classes=data.classes,
        seed=run.seed,
        device=resolve_device(sweep.device),
        folder=folder,
        settings=settings,
        backbone=deepcopy(sweep.backbone) if has_backbone else None,
        pretrained=sweep.store.pretrained(pretraining) if pretraining else None,
    )
    fitted = _fit(sweep, run.method, task)

    test = (sweep.test or data)[rows.test]
    predictions = _predict(fitted, test, data.classes, embed=run.seed == 0)
    predictions["experts"] = np.array(task.backbone.network.architecture.experts if task.backbone else 0)
    _save_arrays(folder / PREDICTIONS_FILE, predictions)
    (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
    truth, guess = predictions["truth"], predictions["predicted"]
    over_classes = {"labels": np.unique(truth), "average": "macro", "zero_division": 0}
    return RunResult(
        **asdict(run),
        accuracy=float(accuracy_score(truth, guess)),
        macro_f1=float(f1_score(truth, guess, **over_classes)),
        mean_recall=float(recall_score(truth, guess, **over_classes)),
        trainable_parameters=None if fitted.trainable_parameters is None else int(fitted.trainable_parameters),
        seconds_per_epoch=float(fitted.seconds_per_epoch) if fitted.seconds_per_epoch else None,
        epochs=None if fitted.epochs is None else int(fitted.epochs),
        seconds=round(time.perf_counter() - started, 3),
        train_windows=len(task.train),
        validation_windows=len(task.validation or ()),
        test_windows=len(test),
        backbone=sweep.names.get("backbone", "") if has_backbone else "",
        device=str(task.device),
    )


def _predict(fitted: Fitted, test: LabelledWindows, classes: list[str], embed: bool) -> dict[str, np.ndarray]:
    output = fitted.predict(test.iq)
    arrays = {"expert": output.expert} if isinstance(output, Prediction) else {}
    scores = np.asarray(output.probabilities if isinstance(output, Prediction) else output, float)
    if scores.shape != (len(test), len(classes)):
        raise RFPromptError(f"the method gave scores of shape {scores.shape}, not {(len(test), len(classes))}")
    if np.isnan(scores).any():
        raise RFPromptError("the method gave scores that are not numbers; if it diverged, lower its learning rate")
    if embed and fitted.embed:
        rows = np.sort(np.random.default_rng(0).permutation(len(test))[:_EMBEDDED_WINDOWS])
        arrays |= {"embedded_rows": rows, "embedding": np.asarray(fitted.embed(test.iq[rows]), np.float32)}
    truth = np.searchsorted(classes, test.labels)
    return arrays | {"classes": np.array(classes), "truth": truth, "predicted": scores.argmax(1), "scores": scores}


def _save_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    with atomic_write(path) as scratch:
        np.savez_compressed(scratch, **arrays)  # type: ignore[arg-type]
