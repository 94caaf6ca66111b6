"""Compare methods over label budgets, as in the paper, and write a report."""

import argparse
import sys
from collections.abc import Callable
from itertools import chain
from typing import Any

from ..errors import RFPromptError
from ..study.plan import METHODS, STAGES, plan
from ..terminal import printable
from .options import add_device, add_recording, non_negative, positive


def _listed(parse: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    """Accept `2,4` as well as `2 4`."""

    def comma_separated(text: str) -> list[Any]:
        return [parse(part.strip()) for part in text.strip(", ").split(",")]

    return comma_separated


def _say(text: str) -> None:
    print(*map(printable, text.split("\n")), sep="\n", file=sys.stderr, flush=True)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", metavar="DATA", help="labelled data, as for train")
    add("--stage", required=True, type=str.lower, choices=STAGES, help="a: data scale; b: few shots")
    add("-o", "--output", required=True, metavar="DIR", help="the sweep's folder; a sweep already there is resumed")
    add("--backbone", metavar="B", help="lwm, a folder of its weights, or a model file (default: the bundled model)")
    add(
        "--methods",
        nargs="+",
        type=_listed(str),
        metavar="M",
        help=f"any of {', '.join(METHODS)}, or your own as module:callable (default: all; for prompt-length, prompt)",
    )
    add("--budgets", nargs="+", type=_listed(non_negative), metavar="N", help="windows a class (default: the paper's)")
    add("--prompt-lengths", nargs="+", type=_listed(positive), metavar="P", help="(default: 8 12 16 20 32)")
    add("--seeds", type=positive, default=3, metavar="N", help="how many seeds (default: 3)")
    add("--protocol", choices=("default", "paper"), default="default", help="paper: its backbone, split and recipe")
    add("--recipe", metavar="TOML", help="changes to learning rates, prompts, the LWM front end and the baselines")
    add("--test", nargs="+", default=(), metavar="DATA", help="score on this, instead of on a held-out share")
    sources = "the source set of {} (default: the simulator)"
    add("--source", nargs="+", default=(), metavar="DATA", help=sources.format("transfer and meta-learning"))
    add("--spectrumfm-source", nargs="+", default=(), metavar="DATA", help=sources.format("SpectrumFM"))
    add("--scheduler", metavar="ADDRESS", help="spread the runs over this Dask cluster")
    add_recording(parser)
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    given = (args.methods, args.budgets, args.prompt_lengths)
    methods, budgets, lengths = ([*chain(*(lists or []))] for lists in given)
    runs = plan(args.stage, methods, budgets, args.seeds, lengths)

    from ..study.runner import run_sweep
    from ..study.settings import Settings
    from ..study.store import DONE, FAILED, REPORT_FILE, RESULTS_FILE
    from ..study.sweep import load_sweep
    from ..study.tables import MEASURES, captions, tabulate

    sweep = load_sweep(
        runs,
        args.stage,
        Settings.load(args.protocol, args.recipe),
        args.data,
        args.output,
        test=args.test,
        backbone=args.backbone,
        source=args.source,
        spectrumfm_source=args.spectrumfm_source,
        device=args.device,
        format=args.format,
        sample_rate=args.rate,
        center_freq=args.freq,
    )
    results = run_sweep(sweep, runs, args.scheduler, _say)
    folder, measure = sweep.store.folder, MEASURES["accuracy"]
    print(f"{measure.title}, by {STAGES[args.stage].unit}\n\n{tabulate(results, measure).markdown()}\n")
    print(*map(printable, captions(sweep.store.manifest()).values()), sep="\n")
    print(f"\nWrote {folder / RESULTS_FILE} and {folder / REPORT_FILE}")
    if failed := sum(result.status == FAILED for result in results):
        raise RFPromptError(f"{failed} of {len(results)} runs failed; the same command tries them again")
    if not any(result.status == DONE for result in results):
        raise RFPromptError("the data fills none of the budgets; choose smaller --budgets")
    return 0
