"""Long runs that keep each finished step, so that the same command resumes after a stop."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from immucast.arrays import Floats, Ints
from immucast.errors import counted
from immucast.evaluate.nested import Nested
from immucast.io.atomic import atomic_file
from immucast.notes import Note
from immucast.parallel import Workers, serial, start_workers
from immucast.progress import Progress, silent
from immucast.solver import compiled, enet_path

SUFFIX = ".step.npy"


@dataclass(frozen=True, slots=True)
class Runner:
    """Runs steps on `workers`, and saves their results in `folder` if there is one.

    A step's file is named by a hash of all that went into it, so that changed data, options or
    versions never meet an old result.
    """

    workers: Workers = serial
    progress: Progress = silent
    folder: Path | None = None
    resumed: list[Path] = field(default_factory=list)

    def run(
        self, stage: str, function: Callable[[Any, Any], Floats], shared: Any, tasks: Sequence[Any]
    ) -> list[Floats]:
        """Return `function(shared, task)` for each task."""
        paths = self._paths(function, shared, tasks)
        results = {}
        for step, path in enumerate(paths):
            with suppress(FileNotFoundError, EOFError, ValueError):  # A damaged step is redone.
                results[step] = np.load(path)
                self.resumed.append(path)
        waiting = [step for step in range(len(tasks)) if step not in results]
        self.progress(stage, len(results), len(tasks))
        computed = self.workers(function, shared, [tasks[step] for step in waiting])
        for step, result in zip(waiting, computed, strict=True):
            if paths:
                with atomic_file(paths[step]) as temporary:
                    np.save(temporary, result)
            results[step] = result
            self.progress(stage, len(results), len(tasks))
        return [results[step] for step in range(len(tasks))]

    def cross_validate(self, stage: str, nested: Nested, folds: Ints) -> dict[str, Floats]:
        """Return each model's held-out predictions. A repeat is a step, and its folds share out."""

        def run_repeat(nested: Nested, task: tuple[int, Ints]) -> Floats:
            def advance(share: float) -> None:
                self.progress(stage, round(1000 * (task[0] + share)), 1000 * len(folds))

            predicted = nested.repeat(task[1], task[0], self.workers, advance).predicted
            fields = [(name, float, one.shape) for name, one in predicted.items()]
            return np.array(tuple(predicted.values()), fields)

        steps = replace(self, workers=serial, progress=silent)
        records: Any = np.array(steps.run(stage, run_repeat, nested, list(enumerate(folds))))
        return {name: records[name] for name in records.dtype.names or ()}

    @property
    def notes(self) -> list[Note]:
        steps = counted(len(self.resumed), "finished step")
        text = f"Resumed an interrupted run, reusing {steps}."
        return [Note("resumed", text)] if self.resumed else []

    def _paths(self, function: Callable, shared: Any, tasks: Sequence[Any]) -> list[Path]:
        if self.folder is None:
            return []
        common = joblib.hash((version("immucast"), function.__qualname__, shared))
        return [self.folder / f"{joblib.hash((common, task))}{SUFFIX}" for task in tasks]


@contextmanager
def long_run(
    out: Path | str | None, jobs: int | None, cluster: str | None, progress: Progress
) -> Iterator[Runner]:
    """Give a runner whose steps wait in a hidden folder until the block has written `out`."""
    folder = None if out is None else steps_folder(Path(out))
    with start_workers(jobs, cluster) as workers:
        announce_compiling(progress)
        yield Runner(workers, progress, folder)
    if folder is not None:
        for step in folder.glob(f"*{SUFFIX}"):
            step.unlink()
        with suppress(OSError):
            folder.rmdir()


def steps_folder(out: Path) -> Path:
    """Inside `out` if it exists, since its parent may be read-only; else beside it."""
    out = out.resolve()
    beside = out.with_name(f".{out.name}.resume") if out.name else out
    return out / ".resume" if out.is_dir() and not beside.is_dir() else beside


def announce_compiling(progress: Progress) -> None:
    """Compile the solver now if need be, so that the user learns why a first run waits."""
    if not compiled():
        stage = "Compiling the solver for this processor (first run only)"
        progress(stage, 0, 1)
        enet_path(np.eye(2), np.arange(2.0), n_lambdas=2)
        progress(stage, 1, 1)
