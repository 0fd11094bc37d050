"""The CMI-PB paper's trained models: lasso on baselines or MCIA factors, and JIVE regressions."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.errors import a_few
from immucast.models.problem import Forecast, Model, Problem
from immucast.models.vaccine.jive import JIVE
from immucast.models.vaccine.mcia import MCIA
from immucast.models.vaccine.mice import MICE
from immucast.notes import Note
from immucast.solver import enet_path
from immucast.store.harmonise import harmonise
from immucast.store.layout import ANTIBODIES, CELLS, GENES, OLINK
from immucast.store.task import Task, log_scaled

N_FACTORS = 10
LOGGED = (ANTIBODIES, GENES, OLINK)  # The authors have these on a log scale.
JIVE_ASSAYS = (GENES, CELLS, OLINK)
JIVE_ITERATIONS = 100
FEWEST_SUBJECTS = 6
PENALTIES = np.geomspace(1, 0.01, 100)  # Shares of the penalty that leaves the model empty.
MOST_FOLDS = 40  # Up to this many subjects, each is left out in turn.
DAY_0, CLINICAL = "day 0", "clinical"
REGRESSIONS = {
    "linear": "LinearRegression",
    "lasso": "Lasso",
    "elastic-net": "ElasticNet",
    "lasso-cv": "LassoCV",
    "elastic-net-cv": "ElasticNetCV",
}

Regression = Callable[[Floats, Floats, Floats], Floats]
"""Takes training rows, their outcomes and new rows, and predicts the new ones."""


@dataclass(frozen=True, slots=True, eq=False)
class SharedAssays:
    """The day-0 assays that training and test cohorts share, as measured and as MICE fills them.

    `train` is the training subjects who have the widest assay, on which the authors impute.
    """

    measured: dict[str, pd.DataFrame]
    filled: pd.DataFrame
    train: pd.Index
    test: pd.Index

    @classmethod
    def of(cls, problem: Problem) -> Self:
        return problem.shared("harmonised", lambda: cls._prepare(problem))

    @classmethod
    def _prepare(cls, problem: Problem) -> Self:
        train, test = problem.subjects(*problem.train).index, problem.subjects(problem.test).index
        # The problem has already left out whatever is doubtful, unless told to keep it.
        matrices = harmonise(problem.view, problem.cohorts, keep_doubtful=True).matrices
        assays = {
            name: np.log2(table.clip(0) + 1) if name in LOGGED else table
            for name, table in matrices.items()
            if table.index.isin(train).sum() >= FEWEST_SUBJECTS and table.index.isin(test).any()
        }
        if assays:
            train = train[train.isin(max(assays.values(), key=lambda t: t.shape[1]).index)]
        starts = {(t.assay, t.feature, t.over): t for t in problem.tasks}.values()
        day_0 = pd.DataFrame({task.name: _comparable(problem, task, 0) for task in starts})
        blocks = {}
        for name, table in (assays | {DAY_0: day_0, CLINICAL: problem.clinical()}).items():
            seen = table.reindex(train).to_numpy(dtype=float)
            if len(seen) and (varies := np.fmax.reduce(seen) > np.fmin.reduce(seen)).any():
                blocks[name] = table.loc[:, varies].reindex(train.append(test))
        if not blocks:
            return cls({}, pd.DataFrame(), train, test)
        filled = MICE().fit({name: b.loc[train] for name, b in blocks.items()}).transform(blocks)
        return cls({name: assays[name] for name in assays if name in blocks}, filled, train, test)

    def blocks(self, names: list[str], subjects: pd.Index) -> dict[str, pd.DataFrame]:
        return {name: self.filled[name].loc[subjects] for name in names}

    def complete(self, names: list[str]) -> pd.Index:
        """Return the subjects who had all of these assays."""
        subjects = self.filled.index
        return subjects[np.all([subjects.isin(self.measured[n].index) for n in names], axis=0)]


def paper_models() -> list[Model]:
    lassos = {
        "baseline": ("clinical variables and the tasks' day-0 values", (_known,)),
        "mcia-basic": ("10 MCIA factors", (_mcia_factors,)),
        "mcia-plus": ("MCIA factors, clinical variables and day-0 values", (_known, _mcia_factors)),
    }
    models = [
        Model(name, f"lasso on {what}", partial(_regress, name, sources, _tuned_lasso))
        for name, (what, sources) in lassos.items()
    ]
    for short, estimator in REGRESSIONS.items():
        run = partial(_regress, f"jive-{short}", (_jive_factors,), partial(_scikit, estimator))
        models.append(Model(f"jive-{short}", f"{estimator} on JIVE factors", run))
    return models


def fitted_mcia(problem: Problem) -> MCIA | None:
    """Return the paper's MCIA of the training cohorts, if they share an assay with the test."""
    data = SharedAssays.of(problem)
    if not data.measured:
        return None
    blocks = data.blocks(list(data.measured), data.train)
    return problem.shared(MCIA, lambda: MCIA(N_FACTORS).fit(blocks))


def fitted_jive(problem: Problem) -> JIVE | None:
    """Return the paper's JIVE of the training subjects who have all of its assays, if enough do."""
    data = SharedAssays.of(problem)
    names = [name for name in JIVE_ASSAYS if name in data.measured]
    names = names if len(names) > 1 else list(data.measured)
    if (
        len(names) < 2
        or len(train := data.train.intersection(data.complete(names))) < FEWEST_SUBJECTS
    ):
        return None
    model = JIVE(N_FACTORS, N_FACTORS, max_iter=JIVE_ITERATIONS)
    return problem.shared(JIVE, lambda: model.fit(data.blocks(names, train)))


def _known(problem: Problem) -> pd.DataFrame:
    filled = SharedAssays.of(problem).filled
    return filled[[name for name in (DAY_0, CLINICAL) if name in filled]]


def _mcia_factors(problem: Problem) -> pd.DataFrame:
    model = fitted_mcia(problem)
    return pd.DataFrame() if model is None else model.transform(SharedAssays.of(problem).filled)


def _jive_factors(problem: Problem) -> pd.DataFrame:
    """Multiply each assay by its joint loadings, as the authors do."""
    if (model := fitted_jive(problem)) is None:
        return pd.DataFrame()
    data, names = SharedAssays.of(problem), list(model.loadings_)
    factors = {
        name: block @ model.loadings_[name].iloc[:, : model.rank_joint_]
        for name, block in data.blocks(names, data.complete(names)).items()
    }
    return pd.concat(factors, axis=1)


def _comparable(problem: Problem, task: Task, day: int) -> pd.Series:
    """Return a readout with each cohort at the first one's day-0 median, or its fold change."""
    parts, medians = [], []
    for cohort in problem.cohorts:
        if day and task.kind == "fold_change":
            parts.append(task.outcome(problem.view, [cohort]))
            continue
        values, start = (task.readout(problem.view, d, [cohort]) for d in (day, 0))
        if log_scaled(problem.view, task.assay, [cohort]):
            values, start = 2**values, 2**start
        if len(start):
            medians.append(start.abs().median() or start.abs().mean() or 1)
            values = values * (medians[0] / medians[-1])
        parts.append(values)
    values = pd.concat(parts).dropna()
    return np.log2(values.clip(0) + 1) if task.assay in LOGGED else values


def _regress(
    name: str,
    sources: tuple[Callable[[Problem], pd.DataFrame], ...],
    regression: Regression,
    problem: Problem,
) -> Forecast:
    data = SharedAssays.of(problem)
    tables = [problem.shared(source, partial(source, problem)) for source in sources]
    if any(table.empty or not table.index.isin(data.test).any() for table in tables):
        text = f"{name}: too few subjects of the training and test cohorts share its day-0 data."
        return Forecast(pd.DataFrame(index=data.test), (Note("not-attempted", text),))
    X = pd.concat(tables, axis=1, join="inner")
    new, scores, untrained = X[X.index.isin(data.test)], {}, []
    for task in problem.tasks:
        y = problem.shared((_comparable, task), partial(_comparable, problem, task, task.day))
        y = y[y.index.isin(X.index)]
        if len(y) < FEWEST_SUBJECTS or y.nunique() < 2:
            untrained.append(task.name)
        else:
            scores[task.name] = regression(X.loc[y.index].to_numpy(), y.to_numpy(), new.to_numpy())
    table = pd.DataFrame(scores, new.index).reindex(data.test)
    notes = []
    if untrained:
        text = f"{name}: too few training outcomes for {a_few(untrained)}: left empty."
        notes.append(Note("not-attempted", text))
    if constant := [task for task in table if table[task].nunique() == 1]:
        text = f"{name}: no predictor is kept for {a_few(constant)}, so all subjects tie."
        notes.append(Note("constant", text))
    fits = {_mcia_factors: fitted_mcia, _jive_factors: fitted_jive}
    factors = next((fit(problem) for source, fit in fits.items() if source in sources), None)
    return Forecast(table, tuple(notes), factors=factors)


def _tuned_lasso(X: Floats, y: Floats, new: Floats) -> Floats:
    """Take the penalty with the least cross-validated squared error, as glmnet's `lambda.min`."""

    def path(rows: Floats, outcomes: Floats, others: Floats, penalties: Floats) -> Floats:
        centre, spread = rows.mean(axis=0), _spread(rows)
        intercepts, coefficients = enet_path(
            (rows - centre) / spread, outcomes, l1_ratio=1.0, lambdas=penalties
        )
        return intercepts + (others - centre) / spread @ coefficients.T

    # Just above the largest useful penalty, so that rounding cannot leave a trace of a predictor.
    penalties = PENALTIES * 1.000001 * np.abs((y - y.mean()) @ X / _spread(X)).max() / len(y)
    folds = np.arange(len(y)) % MOST_FOLDS
    errors = sum(
        ((path(X[~out], y[~out], X[out], penalties) - y[out, None]) ** 2).sum(axis=0)
        for out in folds == np.unique(folds)[:, None]
    )
    return path(X, y, new, penalties)[:, np.argmin(errors)]


def _spread(X: Floats) -> Floats:
    return np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)


def _scikit(estimator: str, X: Floats, y: Floats, new: Floats) -> Floats:
    """Fit with scikit-learn's defaults, as the authors do, also where those stop short."""
    from sklearn import linear_model
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return getattr(linear_model, estimator)().fit(X, y).predict(new)
