"""Carrying out a sweep: what is left to do, in what order, and the files that sum it up."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict

from ..errors import RFPromptError
from ..model.device import resolve_device
from ..training import dataset
from .cluster import Execute, on_cluster
from .jobs import SweepJob, one_line, perform
from .plan import Run, pretraining_of
from .protocol import UnfilledBudget, split
from .report import write_report
from .store import DONE, FAILED, UNFILLED, RunResult
from .sweep import Sweep, describe
from .upgrades import join_sweep

Say = Callable[[str], None]


def run_sweep(sweep: Sweep, runs: Sequence[Run], scheduler: str | None = None, say: Say = print) -> list[RunResult]:
    """Do those of `runs` that the folder lacks, here or on a Dask cluster, and write results.csv and report.html."""

    def here(jobs: Sequence[SweepJob]) -> Iterator[tuple[SweepJob, str]]:
        return ((job, perform(sweep, job)) for job in jobs)

    store, manifest = sweep.store, describe(sweep, runs)
    place = scheduler or resolve_device(sweep.device)
    with on_cluster(sweep, scheduler) if scheduler else nullcontext(here) as execute:
        if incomparable := set(join_sweep(store, manifest, runs)):
            runs = [run for run in runs if run not in incomparable]
            methods = ", ".join(sorted({run.method for run in incomparable}))
            reason = (
                f"{store.folder} began with another release's bundled model or recipe, so it takes no more runs of "
                f"{methods}; name another folder with -o for those"
            )
            if not runs:
                raise RFPromptError(reason)
            say(reason)
        results = {result.run: result for result in store.results()}
        left = [run for run in runs if run not in results or results[run].status != DONE]
        say(f"{dataset.describe(sweep.data)}\n{len(left)} of {len(runs)} runs to do, on {place}")
        for count, result in enumerate(_carry_out(sweep, left, execute, say), 1):
            if result.status != DONE:
                store.record(result)
            results[result.run] = result
            store.write_csv(list(results.values()))
            outcome = f"{result.accuracy:.1%}" if result.status == DONE else f"{result.status}: {result.problem}"
            say(f"[{count}/{len(left)}] {result.run.name}  {outcome}")
    store.write_csv(list(results.values()))
    write_report(store)
    return [results[run] for run in runs]


def _shortfall(sweep: Sweep, budget: int, seed: int) -> str:
    try:
        split(sweep.data, sweep.test, sweep.settings.protocol, budget, seed)
    except UnfilledBudget as error:
        return one_line(error)
    return ""


def _carry_out(sweep: Sweep, runs: list[Run], execute: Execute, say: Say) -> Iterator[RunResult]:
    """First the unfilled budgets, then the pretrainings and the runs that need none, then the rest."""
    shortfalls = {key: _shortfall(sweep, *key) for key in {(run.budget, run.seed) for run in runs}}
    ready: list[SweepJob] = []
    waiting: dict[str, list[Run]] = {}
    for run in runs:
        if shortfall := shortfalls[run.budget, run.seed]:
            yield RunResult(**asdict(run), status=UNFILLED, problem=shortfall)
        elif (name := pretraining_of(run.method)) and not sweep.store.pretrained(name).exists():
            waiting.setdefault(name, []).append(run)
        else:
            ready.append(run)
    ready += waiting
    while ready:
        jobs, ready = ready, []
        for job, problem in execute(jobs):
            if isinstance(job, Run):
                yield RunResult(**asdict(job), status=FAILED, problem=problem) if problem else sweep.store.result(job)
            elif problem:
                for run in waiting[job]:
                    yield RunResult(**asdict(run), status=FAILED, problem=f"pretraining failed: {problem}")
            else:
                say(f"{job} is pretrained")
                ready += waiting[job]
