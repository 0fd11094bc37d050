"""The nested search.

One repeat of `cross_validate` with 10 folds, on one core unless stated, with its preprocessing,
folds, scoring and outer fits. The full grid is 10 α (0 to 1) × 10 φ × 100 λ; the default grid is
that of `immucast fit`. λ goes down to 0.01 of its largest. Simulated features correlate at 0.6 in
blocks of 20; the breast cancer studies get random priors.

glmnet is charged for the `glmnet` and `predict` calls of the 90 inner training sets and nothing
else, on features prepared in the same way, at its default tolerance and with its own lambdas and
early stopping. immucast fits 55 training sets: the 45 distinct inner ones and the 10 outer ones.
Where a note says so, glmnet's time is extrapolated from a sample of its paths, spread evenly over α
and φ. The error is the largest optimality residual along one path, at a middling α and φ = 0: for
immucast that of a final model, since the folds take [shortcuts](method.md#the-search).
"""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import immucast
from benchmarks.harness import DATA, ONE_THREAD, ROOT, Row, time_call, time_command
from benchmarks.solver_examples import (
    Example,
    benchmark_study,
    breast_subtypes,
    breast_survival,
    ltp,
    simulate,
)
from benchmarks.solver_glmnet import GlmnetPath, run_glmnet
from immucast.evaluate.settings import Settings
from immucast.prepare.from_arrays import study_from_arrays
from immucast.prepare.pipeline import Recipe
from immucast.solver import Grid, Problem, solve_grid

FIGURE = "glmnet"
FOLDS = 10
GRIDS = {
    "full": Settings(tuple(np.linspace(0, 1, 10)), tuple(np.geomspace(1, 100, 9)), n_lambdas=100),
    "default": Settings(),
}


@dataclass(frozen=True)
class Case:
    """A search. glmnet runs `sample` of its paths, or all of them."""

    name: str
    load: Callable[[], Example]
    grid: str
    sample: int | None


def simulated(n: int, p: int, family: str = "gaussian") -> Callable[[], Example]:
    return partial(simulate, 4, n, p, family)


REAL = {
    "ltp": Case("LTP", partial(ltp, "gaussian"), "full", None),
    "ltp-binomial": Case("LTP", partial(ltp, "binomial"), "full", 500),
    "ltp-default": Case("LTP", partial(ltp, "gaussian"), "default", 300),
    "subtypes": Case("Breast subtypes", breast_subtypes, "default", 60),
    "survival": Case("Breast survival", breast_survival, "default", 30),
}
SIMULATED = {
    "counts": Case("Simulated", simulated(130, 2300, "poisson"), "default", 60),
    "square": Case("Simulated", simulated(1000, 700), "default", 60),
    "square-binomial": Case("Simulated", simulated(1000, 700, "binomial"), "default", 30),
    "oblong": Case("Simulated", simulated(1000, 5000), "default", 30),
    "wide": Case("Simulated", simulated(100, 60_000), "default", 30),
    "tall": Case("Simulated", simulated(5000, 2000), "default", 30),
}
LISTED = DATA / "benchmark" / "studies.csv"
STUDIES = {
    name: Case(
        name, partial(benchmark_study, name, family), "default", 50 if family == "cox" else None
    )
    for name, family in (
        pd.read_csv(LISTED, index_col=0)["family"] if LISTED.exists() else {}
    ).items()
}
CASES = REAL | SIMULATED | STUDIES
CASES["narrow"] = Case("Simulated", simulated(100, 6000), "default", None)


def search(key: str, jobs: int, repeats: int) -> float:
    """Time a search in this process, once its modules and kernels are loaded."""
    example, grid = CASES[key].load(), GRIDS[CASES[key].grid]
    warm = simulate(0, 40, 8, example.family)
    immucast.cross_validate(
        warm.X, warm.y, family=warm.family, event=warm.event, folds=2, repeats=1
    )
    priors = example.priors if np.ptp(example.priors) else None
    call = partial(
        immucast.cross_validate,
        *(example.X, example.y, priors, example.subjects, example.family),
        *(grid.l1_ratios, grid.phis, grid.n_lambdas, 0.01, FOLDS, repeats, jobs),
        event=example.event,
    )
    return time_call(call, budget=3)


def timed(work: str, key: str, jobs: int = 1, repeats: int = 1) -> Row:
    command = [sys.executable, "-m", __spec__.name, key, jobs, repeats]
    run = time_command(command, cwd=ROOT, env=ONE_THREAD)
    return Row(work, float(run.output), peak_mb=run.peak_mb)


def prepared(example: Example) -> Example:
    """Clip and scale the features as the search does in each fold, so that glmnet sees the same."""
    named = "{:06}".format  # A study sorts by name, and these names keep the order.
    table = pd.DataFrame(example.X).rename(index=named, columns=named)
    profiles = study_from_arrays(table, np.arange(len(table)) / 2).profiles
    return replace(example, X=Recipe().learn(profiles).apply(profiles)[0]).standardised()


def own_error(example: Example, ratio: float, n_lambdas: int) -> float:
    example = example.standardised()
    grid = Grid(
        np.ones((1, example.X.shape[1])), np.array([ratio]), np.geomspace(1, 0.01, n_lambdas)
    )
    problem = Problem(example.X, example.y, example.family, event=example.event)
    fit = solve_grid(problem, grid, example.X[:0], mixes=np.eye(n_lambdas)[:, None, None])
    return example.path_violation(fit.intercepts, fit.coefficients, fit.lambdas[0, 0], ratio)


def beside_glmnet(key: str) -> Row:
    case = CASES[key]
    example, grid = prepared(case.load()), GRIDS[case.grid]
    folds = (
        np.random.default_rng(0).permutation(example.subjects.max() + 1)[example.subjects] % FOLDS
    )
    phis = grid.phis if np.ptp(example.priors) else (0.0,)
    points = list(product(range(len(phis)), grid.l1_ratios))
    pairs = list(permutations(range(FOLDS), 2))
    sampled = pairs if case.sample is None else pairs[:: FOLDS + 1][: case.sample // len(points)]
    paths = [GlmnetPath(*pair, *point, grid.n_lambdas) for pair in sampled for point in points]
    checked = GlmnetPath(0, 1, 0, grid.l1_ratios[len(grid.l1_ratios) // 2], grid.n_lambdas)
    scales = np.exp(-np.outer(phis, 1 - example.priors))
    seconds, error = run_glmnet(example, folds, scales, [*paths, checked])

    (n, p), total = example.X.shape, len(pairs) * len(points)
    return replace(
        timed(f"{case.name} {n:,} × {p:,}, {example.family}, {case.grid} grid", key),
        peer="glmnet",
        peer_seconds=seconds[:-1].mean() * total,
        error=own_error(example.take(np.flatnonzero(folds > 1)), checked.ratio, grid.n_lambdas),
        peer_error=error,
        note=f"extrapolated from {len(paths)} of {total:,} paths" if case.sample else "",
    )


def first_run() -> Row:
    """Import a read-only copy of the package that has never been compiled, and fit one path."""
    with TemporaryDirectory() as folder:
        package = Path(folder, "immucast")
        skip = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(immucast.__file__).parent, package, ignore=skip)
        # A file in the cache's place stops even root from writing there.
        (package / "solver" / "kernels" / "__pycache__").touch()
        code = "import immucast; immucast.enet_path([[0.0], [1.0]], [0.0, 1.0])"
        env = {"PYTHONPATH": folder, "XDG_CACHE_HOME": f"{folder}/cache", "NUMBA_CACHE_DIR": ""}
        run = time_command([sys.executable, "-c", code], env=env)
    work = "The first fit after install, compiling for all families"
    return Row(work, run.seconds, peak_mb=run.peak_mb, note="unwritable package")


def measure() -> list[Row]:
    rows = {key: beside_glmnet(key) for key in (REAL if DATA.is_dir() else {}) | SIMULATED}
    limits = []
    for key in [key for key in ("ltp", "square") if key in rows]:
        two = timed(f"{rows[key].work}, two cores", key, jobs=2)
        limits.append(replace(two, peer="one core", peer_seconds=rows[key].seconds))
    if "ltp" in rows:
        limits.append(timed(f"{rows['ltp'].work}, 5 repeats", "ltp", repeats=5))
    narrow = timed("", "narrow").seconds
    tenfold = f"ten times the features of 100 × 6,000, which takes {narrow:.2g} s"
    limits.append(Row(rows["wide"].work, rows["wide"].seconds, note=tenfold))
    return [*rows.values(), *limits, first_run()]


if __name__ == "__main__":
    print(search(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
