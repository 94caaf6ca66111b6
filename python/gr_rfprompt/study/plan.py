"""Which runs a sweep holds. Light enough for `--help`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from ..errors import RFPromptError

REGIMES = ("frozen", "pft", "prompt", "full")
SPECTROGRAM_NETWORKS = ("resnet18", "efficientnet", "mobilenet", "cnn")
IQ_PRETRAININGS = ("transfer", "maml", "fomaml", "reptile")
TUNINGS = ("head", "partial", "full")
SPECTRUMFM = "spectrumfm"

_SHORTHANDS = {name: tuple(f"{name}-{tuning}" for tuning in TUNINGS) for name in IQ_PRETRAININGS}
METHODS = (*REGIMES, "classical", *SPECTROGRAM_NETWORKS, *sum(_SHORTHANDS.values(), ()), SPECTRUMFM)
PROMPT_LENGTHS = (8, 12, 16, 20, 32)
MAX_RUNS = 100_000


@dataclass(frozen=True)
class Stage:
    title: str
    unit: str
    budgets: tuple[int, ...]
    methods: tuple[str, ...] = METHODS


STAGES = {
    "a": Stage("Stage A: data scale", "windows per class", (100, 200, 400, 800, 1600)),
    "b": Stage("Stage B: few shots", "shots per class", (0, 2, 4, 8, 16, 32, 64, 128)),
    "prompt-length": Stage("Prompt length", "windows per class", (100, 1600), ("prompt",)),
}


@dataclass(frozen=True)
class Run:
    method: str
    budget: int
    seed: int
    prompt_length: int | None = None
    """Set only where the stage varies it."""

    @property
    def name(self) -> str:
        length = "" if self.prompt_length is None else f"-{self.prompt_length}"
        return f"{self.method.replace(':', '+')}{length}_budget{self.budget}_seed{self.seed}"


def is_custom(method: str) -> bool:
    module, _, function = method.partition(":")
    return all(part.isidentifier() for part in [*module.split("."), function])


def may_use_backbone(method: str) -> bool:
    return method in REGIMES or is_custom(method)


def pretraining_of(method: str) -> str | None:
    """The source-set pretraining that a method starts from, if any."""
    name = method.partition("-")[0]
    return name if name in (*IQ_PRETRAININGS, SPECTRUMFM) else None


def expand_methods(names: Sequence[str]) -> list[str]:
    methods = [method for name in names for method in {**_SHORTHANDS, "all": METHODS}.get(name, (name,))]
    for method in methods:
        if method not in METHODS and not is_custom(method):
            raise RFPromptError(f"unknown method {method!r}; use {', '.join(METHODS)}, or module:callable")
    return list(dict.fromkeys(methods))


def plan(
    stage: str,
    methods: Sequence[str] | None = None,
    budgets: Sequence[int] | None = None,
    seeds: int = 3,
    prompt_lengths: Sequence[int] | None = None,
) -> list[Run]:
    """Every run, seed by seed, so that an unfinished sweep already has whole tables."""
    chosen = expand_methods(methods or STAGES[stage].methods)
    lengths: Sequence[int | None] = [None]
    if stage == "prompt-length":
        if "prompt" not in chosen:
            raise RFPromptError("the prompt-length stage needs prompt among --methods")
        lengths = sorted(set(prompt_lengths or PROMPT_LENGTHS))
    elif prompt_lengths:
        raise RFPromptError("--prompt-lengths is for --stage prompt-length; elsewhere set prompt_length in the recipe")
    sizes = sorted(set(budgets or STAGES[stage].budgets))
    variants = [(method, length) for method in chosen for length in (lengths if method == "prompt" else [None])]
    if seeds * len(sizes) * len(variants) > MAX_RUNS:
        raise RFPromptError(f"a sweep holds {MAX_RUNS:,} runs at most; --seeds is how many seeds, not a seed")
    return [Run(method, size, seed, length) for seed, size, (method, length) in product(range(seeds), sizes, variants)]
