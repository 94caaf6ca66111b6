"""A sweep's folder: what it is a sweep of, and each run's result."""

import csv
import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from operator import attrgetter
from pathlib import Path
from typing import Any

from ..errors import RFPromptError
from ..files import atomic_write
from .plan import METHODS, Run

DONE, FAILED, UNFILLED = "done", "failed", "unfilled"
RESULTS_FILE, REPORT_FILE, PREDICTIONS_FILE = "results.csv", "report.html", "predictions.npz"
CODE_OF = "code of "
_MANIFEST_FILE, _RESULT_FILE = "sweep.json", "result.json"


@dataclass(frozen=True)
class RunResult:
    """A row of results.csv."""

    method: str
    budget: int
    seed: int
    prompt_length: int | None = None
    status: str = DONE
    accuracy: float | None = None
    macro_f1: float | None = None
    mean_recall: float | None = None
    trainable_parameters: int | None = None
    seconds_per_epoch: float | None = None
    epochs: int | None = None
    seconds: float | None = None
    train_windows: int | None = None
    validation_windows: int | None = None
    test_windows: int | None = None
    backbone: str = ""
    device: str = ""
    problem: str = ""

    @property
    def run(self) -> Run:
        return Run(self.method, self.budget, self.seed, self.prompt_length)

    @property
    def order(self) -> tuple[int, str, int, int, int]:
        rank = METHODS.index(self.method) if self.method in METHODS else len(METHODS)
        return rank, self.method, self.prompt_length or 0, self.budget, self.seed


@dataclass(frozen=True)
class Manifest:
    identity: dict[str, Any]
    """Settings and digests. Runs share a folder only if they agree on all of these that both have."""
    classes: list[str]
    notes: dict[str, str]
    """What a reader of any table must know, by topic."""


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser().resolve()

    def run_folder(self, run: Run) -> Path:
        return self.folder / "runs" / run.name

    def pretrained(self, name: str) -> Path:
        return self.folder / "pretrained" / f"{name}.safetensors"

    def manifest(self) -> Manifest:
        try:
            return Manifest(**json.loads((self.folder / _MANIFEST_FILE).read_text("utf-8")))
        except (ValueError, TypeError) as error:
            raise RFPromptError(f"{self.folder / _MANIFEST_FILE} is damaged; sweep into another folder") from error

    @property
    def has_sweep(self) -> bool:
        return (self.folder / _MANIFEST_FILE).exists()

    def claim(self, manifest: Manifest, may_differ: Collection[str] = ()) -> None:
        """Start a sweep here, or join the one that is here if it has the same data and settings."""
        if self.has_sweep:
            earlier = self.manifest()
            # A researcher's method may be edited until one of its runs has finished.
            proven = {f"{CODE_OF}{result.method}" for result in self.results() if result.status == DONE}
            shared = [
                key for key in manifest.identity if key in (proven if key.startswith(CODE_OF) else earlier.identity)
            ]
            differing = (key for key in shared if earlier.identity[key] != manifest.identity[key])
            if changed := [key for key in differing if key not in may_differ]:
                raise RFPromptError(
                    f"cannot resume the sweep in {self.folder}: {', '.join(changed[:5])} changed; "
                    "restore that, or name another folder with -o"
                )
            manifest = Manifest(earlier.identity | manifest.identity, manifest.classes, earlier.notes | manifest.notes)
        elif taken := [n for n in (RESULTS_FILE, REPORT_FILE, "runs", "pretrained") if (self.folder / n).exists()]:
            raise RFPromptError(f"{self.folder} holds {taken[0]} but no sweep to resume; name another folder with -o")
        _write_json(self.folder / _MANIFEST_FILE, asdict(manifest))

    def record(self, result: RunResult) -> None:
        _write_json(self.run_folder(result.run) / _RESULT_FILE, asdict(result))

    def result(self, run: Run) -> RunResult:
        return _read_result(self.run_folder(run) / _RESULT_FILE)

    def results(self) -> list[RunResult]:
        """Of every run that has ended here, in this command or an earlier one."""
        return sorted(map(_read_result, self.folder.glob(f"runs/*/{_RESULT_FILE}")), key=attrgetter("order"))

    def write_csv(self, results: list[RunResult]) -> None:
        with (
            atomic_write(self.folder / RESULTS_FILE) as scratch,
            scratch.open("w", newline="", encoding="utf-8") as file,
        ):
            writer = csv.writer(file)
            writer.writerow(field.name for field in fields(RunResult))
            for result in sorted(results, key=attrgetter("order")):
                writer.writerow(map(_as_text, vars(result).values()))


def _read_result(path: Path) -> RunResult:
    try:
        return RunResult(**json.loads(path.read_text("utf-8")))
    except (ValueError, TypeError) as error:
        raise RFPromptError(f"{path} is damaged; delete it to repeat that run") from error


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from taking a name for a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def _write_json(path: Path, content: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1), "utf-8")
