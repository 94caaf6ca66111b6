"""The tables of paper_tables.md, cut to about 40 minutes of one core.

Runs the named parts, or all, and prints Markdown for whatever the output folder then holds. An interrupted part
resumes. The parts named `-baselines` and `-images` do not depend on the bundled model. After that model changes,
delete the other parts' folders. The `family` parts need RFPROMPT_TEST_DATA, and the rest GNU Radio.
"""

import argparse
import os
import shutil
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from gr_rfprompt.errors import RFPromptError
from gr_rfprompt.files import atomic_write
from gr_rfprompt.study.plan import IQ_PRETRAININGS, REGIMES, STAGES, plan
from gr_rfprompt.study.runner import run_sweep
from gr_rfprompt.study.settings import Settings
from gr_rfprompt.study.store import DONE, RunResult, Store
from gr_rfprompt.study.sweep import Sweep, describe, load_sweep
from gr_rfprompt.study.tables import MEASURES, captions, row_name, tabulate

RECIPES = Path(__file__).with_name("recipes")


@dataclass(frozen=True)
class Grid:
    methods: tuple[str, ...]
    seeds: int
    budgets: tuple[int, ...] = ()
    """Empty: all of the stage's."""


@dataclass(frozen=True)
class Part:
    stage: str
    grids: list[Grid]
    recipe: str | None = None


PARTS = {
    "family-regimes": Part("b", [Grid(REGIMES, 3)]),
    "family-baselines": Part(
        "b",
        [Grid(("classical",), 3), Grid(("cnn", *IQ_PRETRAININGS, "spectrumfm"), 2, (0, 2, 4, 8, 16, 32))],
        "few_shot_baselines.toml",
    ),
    "family-images": Part(
        "b", [Grid(("resnet18", "efficientnet", "mobilenet"), 1, (0, 2, 8, 16))], "image_networks.toml"
    ),
    "scale-regimes": Part("a", [Grid(REGIMES, 2)]),
    "scale-baselines": Part(
        "a",
        [Grid(("classical",), 2), Grid(("transfer-full", "maml-full", "fomaml-full", "spectrumfm"), 1, (100, 400))],
        "data_scale_baselines.toml",
    ),
    "prompt-length": Part("prompt-length", [Grid(("prompt",), 2, (100,)), Grid(("prompt",), 1, (1600,))]),
}
TITLES = {
    "b": "Stage B on real captures (`family`)",
    "a": "Stage A on the simulated seven-class set",
    "prompt-length": "Prompt length on the simulated seven-class set",
}


def simulated_set(folder: Path, trial: bool) -> Path:
    path = folder / "simulated_seven_classes.npz"
    if not path.exists():
        from seven_classes import seven_classes

        with atomic_write(path) as scratch:
            np.savez(scratch, **seven_classes(*((3, 4) if trial else (20, 105))))
    return path


def reuse_pretraining(sweep: Sweep, folder: Path) -> None:
    """Copy from any part that pretrained with the same settings, instead of doing it again."""
    wanted = {key: value for key, value in sweep.settings.flat().items() if key.startswith(("source.", "spectrumfm."))}
    for weights in list(folder.glob("*/pretrained/[!.]*.safetensors")):
        target = sweep.store.pretrained(weights.stem)
        if not target.exists() and wanted.items() <= Store(weights.parents[1]).manifest().identity.items():
            target.parent.mkdir(exist_ok=True)
            with atomic_write(target) as scratch:
                shutil.copyfile(weights, scratch)


def run_part(name: str, folder: Path, least_seeds: int, trial: bool) -> None:
    part = PARTS[name]
    if part.stage != "b":
        data, test = [simulated_set(folder, trial)], []
    elif shared := os.environ.get("RFPROMPT_TEST_DATA"):
        data, test = ([Path(shared, "eval", f"family_{role}.npz")] for role in ("train", "test"))
    else:
        raise RFPromptError(f"{name} needs RFPROMPT_TEST_DATA")
    runs = []
    for grid in part.grids:
        budgets, seeds = ((2,), 1) if trial else (grid.budgets, max(grid.seeds, least_seeds))
        runs += [run for run in plan(part.stage, grid.methods, budgets, seeds) if run not in runs]
    recipe = "trial.toml" if trial else part.recipe
    settings = Settings.load(recipe=recipe and RECIPES / recipe)
    sweep = load_sweep(runs, part.stage, settings, data, folder / name, test=test)
    if sweep.sources:
        sweep.store.claim(describe(sweep, runs))
        reuse_pretraining(sweep, folder)
    run_sweep(sweep, runs)


def cuts(results: list[RunResult], recipe: str) -> str:
    """What was in fact run: the methods that had each number of seeds, and at which budgets."""
    seeds: dict[tuple[str, int], set[int]] = {}
    for result in results:
        seeds.setdefault((result.method, result.budget), set()).add(result.seed)
    efforts: dict[str, list[str]] = {}
    for method in dict.fromkeys(result.method for result in results):
        counts = {budget: len(used) for (name, budget), used in seeds.items() if name == method}
        text = " and ".join(
            f"{count} seed{'s' * (count > 1)} at {', '.join(str(b) for b in counts if counts[b] == count)}"
            for count in dict.fromkeys(counts.values())
        )
        efforts.setdefault(text, []).append(f"`{method}`")
    return "; ".join(f"{', '.join(methods)}: {text}" for text, methods in efforts.items()) + f". {recipe}"


def print_stage(stage: str, folder: Path) -> None:
    stores = [Store(folder / name) for name, part in PARTS.items() if part.stage == stage]
    stores = [store for store in stores if store.results()]
    results = [result for store in stores for result in store.results()]
    if not results:
        return
    print(f"### {TITLES[stage]}\n")
    extra = {"prompt-length": ["macro_f1"], "a": ["trainable_parameters"]}
    for column in ("accuracy", *extra.get(stage, [])):
        print(
            f"{MEASURES[column].title}, by {STAGES[stage].unit}:\n\n{tabulate(results, MEASURES[column]).markdown()}\n"
        )
    manifest = stores[0].manifest()
    for store in stores:
        manifest.notes.update(store.manifest().notes)
    manifest.notes.pop("recipe", None)
    print(" ".join(captions(manifest).values()), "\n")
    for store in stores:
        print("-", cuts(store.results(), store.manifest().notes.get("recipe", "The default recipe.")))
    unfinished = (result for result in results if result.status != DONE)
    for problem in dict.fromkeys(
        f"{r.status}: {row_name(r) + ': ' if r.status == 'failed' else ''}{r.problem}" for r in unfinished
    ):
        print(f"- {problem}.")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/paper_tables"))
    parser.add_argument("--seeds", type=int, default=1, help="at least this many seeds everywhere")
    parser.add_argument("--print-only", action="store_true", help="run nothing")
    parser.add_argument("--trial", action="store_true", help="tiny sizes, only to see that the script works")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no part is called {min(unknown)}")
    folder = args.output / "trial" if args.trial else args.output
    folder.mkdir(parents=True, exist_ok=True)
    with redirect_stdout(sys.stderr):
        for name in [] if args.print_only else args.parts or PARTS:
            run_part(name, folder, args.seeds, args.trial)
    for stage in TITLES:
        print_stage(stage, folder)


if __name__ == "__main__":
    try:
        main()
    except RFPromptError as error:
        sys.exit(str(error))
