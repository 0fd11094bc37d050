"""Comparisons, robustness and simulation

Commands run on the LTP study (54 × 960) or on simulated ones, on all cores, with their reports.
The kernels run on one core beside scikit-learn and SciPy; the forests have 100 trees, with the
same features per split and the same least node.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from threadpoolctl import threadpool_limits

from benchmarks.harness import DATA, IMMUCAST, Row, time_call, time_command
from immucast.evaluate.learner import Training
from immucast.evaluate.settings import Settings
from immucast.models.comparators.forest import Forest, Ranked
from immucast.simulate.profiles import Simulation, simulate_study

LTP = [DATA / "ltp/features.csv", "--outcome", DATA / "ltp/outcome.csv"]
LTP += ["--target", "gestational_age", "--priors", DATA / "ltp/priors.csv"]
COMMANDS = (
    ("`compare`, defaults", ["compare", *LTP]),
    ("`compare`, all ten methods, 1 repeat", ["compare", *LTP, "--methods=all", "--repeats=1"]),
    ("`robustness`, defaults", ["robustness", *LTP]),
    (
        "`robustness`, 11 × 10 priors: a tenth of the paper's",
        ["robustness", *LTP, "--analyses=decay", "--draws=10"],
    ),
    ("`simulate`, the paper's study", ["simulate"]),
    ("`simulate --experiment`, defaults", ["simulate", "--experiment"]),
)


def forest(subjects: int, features: int, family: str) -> Row:
    plan = Simulation(subjects=subjects, null=features - 250, family=family)
    training = Training(simulate_study(plan), Settings())
    X, y = training.X, training.outcome.values
    peer = RandomForestRegressor(100, max_features=1 / 3, min_samples_split=6)
    if family == "binomial":
        peer = RandomForestClassifier(100)
    Forest.grow(Ranked.of(training), training.rng(), 1)  # Compiling is not timed.
    return Row(
        f"Random forest, {family}, {subjects} × {features:,}",
        time_call(lambda: Forest.grow(Ranked.of(training), training.rng(), 100)),
        "scikit-learn",
        time_call(lambda: peer.fit(X, y), budget=2),
    )


def command(work: str, words: list[object]) -> Row:
    with TemporaryDirectory() as scratch:
        run = time_command([*IMMUCAST, *words, "--out", Path(scratch, "out")])
    return Row(work, run.seconds, peak_mb=run.peak_mb)


def kernels() -> list[Row]:
    sizes = [(50, 1000, "gaussian"), (200, 5000, "gaussian"), (100, 2000, "binomial")]
    with threadpool_limits(1):
        return [forest(*size) for size in sizes]


def measure() -> list[Row]:
    return [*kernels(), *(command(*one) for one in COMMANDS)]
