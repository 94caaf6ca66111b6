"""A sweep's inputs: loaded, checked and described."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from .. import simulate
from ..errors import RFPromptError
from ..model.model import Model
from ..training.backbone import load_backbone
from ..training.dataset import ModelRate, load_dataset
from ..training.windows import LabelledWindows
from .exposure import LWM_MODULATIONS, exposure_note
from .methods.custom import code_digest
from .plan import REGIMES, SPECTRUMFM, Run, is_custom, pretraining_of
from .protocol import TEST_SHARE
from .settings import Settings
from .store import CODE_OF, Manifest, Store

Paths = Sequence[str | Path]

# The default protocol keeps this many windows a class, or enough to leave the largest budget after the test split.
_WINDOWS_PER_CLASS = 4000
_WINDOWS_PER_BUDGET = 2.5
_SOURCE_USERS = {"source": "the raw-IQ network", SPECTRUMFM: "SpectrumFM"}
BUNDLED_NOTE = "Backbone: bundled, "
"""How the note on the backbone begins, unless the user named one."""
# Sweep folders store a digest of these, in this order.
_DIGESTED_FIELDS = (
    *("backbone", "views", "width", "layers", "heads", "feed_forward"),
    *("experts", "top_k", "prompt_length", "prompt_depth", "head_width"),
)


@dataclass(frozen=True)
class Sweep:
    """All that a run needs, on whichever machine it happens."""

    store: Store
    stage: str
    settings: Settings
    data: LabelledWindows
    test: LabelledWindows | None = None
    backbone: Model | None = None
    sources: dict[str, LabelledWindows | None] = field(default_factory=dict)
    """The source sets in use, by their table in the recipe. None is the simulator."""
    names: dict[str, str] = field(default_factory=dict)
    """What the user called `data`, `test`, `backbone` and each source."""
    device: str = "auto"
    module_folder: Path = field(default_factory=Path.cwd)
    """Searched last for a researcher's own methods."""


def source_table(pretraining: str) -> str:
    return SPECTRUMFM if pretraining == SPECTRUMFM else "source"


def load_sweep(
    runs: Sequence[Run],
    stage: str,
    settings: Settings,
    data: Paths,
    output: str | Path,
    *,
    test: Paths = (),
    backbone: str | None = None,
    source: Paths = (),
    spectrumfm_source: Paths = (),
    device: str = "auto",
    format: str | None = None,
    sample_rate: float | None = None,
    center_freq: float | None = None,
) -> Sweep:
    """Read what `runs` need, and nothing else."""
    paper, store = settings.protocol == "paper", Store(output)
    paths = {"data": data, "test": test, "source": source, SPECTRUMFM: spectrumfm_source}
    if paper and test:
        raise RFPromptError("--protocol paper makes its own 70/15/15 split, so it takes no --test")
    for path in (path for given in paths.values() for path in given):
        if store.folder.is_relative_to(Path(path).resolve()):
            raise RFPromptError(f"{output} is inside {path}, where it would be read as data; name a folder outside it")
    names = {key: ", ".join(Path(path).resolve().name for path in given) for key, given in paths.items() if given}

    model = None
    if any(run.method in REGIMES or (is_custom(run.method) and backbone) for run in runs):
        backbone = backbone or ("lwm" if paper else None)
        model = load_backbone(backbone, lwm_view=settings.lwm.view)
        names["backbone"] = _backbone_name(backbone, model)
        _check_sizes(model, settings, max(run.prompt_length or 0 for run in runs))

    def load(given: Paths, per_class: int | None, model_rate: ModelRate) -> LabelledWindows:
        return load_dataset(
            given,
            format=format,
            sample_rate=sample_rate,
            center_freq=center_freq,
            model_rate=model_rate,
            per_class=per_class,
            add_background=not paper,
            resample=not paper,
            overlap=False,
        )

    cap = max(_WINDOWS_PER_CLASS, int(_WINDOWS_PER_BUDGET * max(run.budget for run in runs)))
    windows = load(data, None if paper else cap, "auto")
    if len(windows.classes) < 2:
        raise RFPromptError(f"{names['data']} holds one class; a sweep needs two or more")
    held = load(test, _WINDOWS_PER_CLASS, windows.sample_rate) if test else None
    if held is not None:
        held = held[np.isin(held.labels, windows.classes) | ~held.background]
        if strangers := sorted(set(held.classes) - set(windows.classes)):
            raise RFPromptError(f"{names['test']} has classes that {names['data']} lacks: {', '.join(strangers)}")
        _refuse_overlap(windows, held, names["data"], names["test"])

    sources: dict[str, LabelledWindows | None] = {}
    for table in sorted({source_table(name) for run in runs if (name := pretraining_of(run.method))}):
        sources[table] = None
        if paths[table]:
            per_class = getattr(settings, table).windows_per_class
            sources[table] = loaded = load_dataset(paths[table], format=format, per_class=per_class)
            _refuse_overlap(loaded, held or windows, names[table], names["test" if held else "data"])
    return Sweep(store, stage, settings, windows, held, model, sources, names, device)


def _backbone_name(given: str | None, model: Model) -> str:
    if given in (None, "lwm"):
        return given or "bundled"
    return f"{Path(str(given)).resolve().name} ({model.network.architecture.backbone} architecture)"


def _check_sizes(backbone: Model, settings: Settings, longest_prompt: int) -> None:
    """Now, rather than in every run."""
    sizes = {key: getattr(settings.training, key) for key in ("prompt_depth", "top_k")}
    sizes["prompt_length"] = longest_prompt or settings.training.prompt_length
    try:
        replace(backbone.network.architecture, **{key: size for key, size in sizes.items() if size is not None})
    except ValueError as error:
        raise RFPromptError(f"with this backbone, {error}") from error


def _refuse_overlap(learnt: LabelledWindows, scored: LabelledWindows, learnt_name: str, scored_name: str) -> None:
    known = {hash(window.tobytes()) for window in learnt.iq if window.any()}
    if shared := sum(hash(window.tobytes()) in known for window in scored.iq):
        raise RFPromptError(f"{shared} windows of {scored_name} are also in {learnt_name}; a test must be unseen")


def _digest(arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:16]


def _data_digest(data: LabelledWindows | None) -> str | None:
    if data is None:
        return None
    return _digest([data.iq, data.labels, data.groups, data.background, np.array(data.sample_rate or 0.0)])


def _backbone_digest(model: Model) -> str:
    sizes = ", ".join(f"{name}={getattr(model.network.architecture, name)!r}" for name in _DIGESTED_FIELDS)
    # LWM-Spectro comes with no head, so that is random at every load.
    weights = (tensor.numpy() for name, tensor in model.network.state_dict().items() if not name.startswith("head."))
    return _digest([np.array(f"Architecture({sizes})"), *weights])


def _split_note(sweep: Sweep) -> str:
    if sweep.settings.protocol == "paper":
        return "The paper's protocol: stratified 70/15/15, blind to recordings, with validation beyond the budget."
    if sweep.test is not None:
        held = f"Scored on {sweep.names['test']}"
    elif len(np.unique(sweep.data.groups)) == len(sweep.data):
        held = f"Scored on {TEST_SHARE:.0%} of the windows (the data names no recordings, so neighbours may be split)"
    else:
        held = f"Scored on about {TEST_SHARE:.0%} held out by recording (by time, for a class with one)"
    return f"{held}; validation labels count in the budget."


def describe(sweep: Sweep, runs: Sequence[Run]) -> Manifest:
    settings, classes = sweep.settings, sweep.data.classes
    identity = {
        "stage": sweep.stage,
        "protocol": settings.protocol,
        "data": _data_digest(sweep.data),
        "test data": _data_digest(sweep.test),
        **settings.flat(),
    }
    notes = {
        "data": f"Data: {sweep.names['data']}, {len(classes)} classes, {len(sweep.data):,} windows.",
        "split": _split_note(sweep),
    }
    if model := sweep.backbone:
        architecture = model.network.architecture
        identity["backbone"] = _backbone_digest(model)
        seen = [*(LWM_MODULATIONS if architecture.backbone == "lwm" else simulate.CLASSES), *model.classes]
        size = sum(parameter.numel() for parameter in model.network.parameters())
        notes["backbone"] = (
            f"Backbone: {sweep.names['backbone']}, {size:,} parameters. {exposure_note('the backbone', classes, seen)}"
        )
    for table, source in sweep.sources.items():
        identity[f"source set of {_SOURCE_USERS[table]}"] = _data_digest(source)
        subject = f"{_SOURCE_USERS[table]} (on {sweep.names.get(table, 'the simulator')})"
        notes[table] = exposure_note(subject, classes, simulate.CLASSES if source is None else source.classes)
    if SPECTRUMFM in sweep.sources:
        size_note = f"depth {settings.spectrumfm.blocks} and width {settings.spectrumfm.width}"
        notes[SPECTRUMFM] = f"SpectrumFM is a re-implementation, here with {size_note}. {notes[SPECTRUMFM]}"
    for method in {run.method for run in runs if is_custom(run.method)}:
        identity[CODE_OF + method] = code_digest(method, sweep.module_folder)
    if changes := settings.changes():
        listed = ", ".join(f"{key} = {str(value).lower()}" for key, value in changes.items())
        notes["recipe"] = f"Changed from the {settings.protocol} recipe: {listed}."
    return Manifest(identity, classes, notes)
