"""Support vector machines with a radial kernel.

Probabilities come from a logistic fit to held-out margins (Platt scaling). libsvm would draw its
own folds for that, and they would split subjects.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, SVR, NuSVC, NuSVR

from immucast.arrays import Floats
from immucast.errors import DataError
from immucast.evaluate.learner import Predict, Training
from immucast.models.comparators.common import least_error
from immucast.models.comparators.neighbours import squared_distances
from immucast.study import Profiles

Candidate = tuple[float | None, float]
"""The cost C, or None for a ν-machine, and the kernel's γ times the number of columns."""

CANDIDATES = tuple((cost, gamma) for cost in (0.1, 1, 10, 100) for gamma in (0.1, 1, 10))


def new_machine(training: Training, cost: float | None) -> Any:
    if not training.outcome.family.categorical:
        return NuSVR(kernel="precomputed") if cost is None else SVR(kernel="precomputed", C=cost)
    if cost is not None:
        return SVC(kernel="precomputed", C=cost)
    counts = np.bincount(training.outcome.values.astype(int))
    # ν = 0.5 has no solution once the smaller class is under a quarter of a pair.
    feasible = 2 * counts.min() / (counts.min() + counts.max())
    return NuSVC(kernel="precomputed", nu=min(0.5, 0.9 * feasible))


def margins(training: Training, candidates: Sequence[Candidate]) -> Predict:
    """Predict candidates × samples: values, or for classes the signed margins."""
    X, y, classes = training.X, training.outcome.values, training.outcome.family.categorical
    centre, spread = (0.0, 1.0) if classes else (y.mean(), y.std() or 1.0)
    columns = int(X.any(axis=0).sum()) or 1
    among = squared_distances(X, X) / columns
    machines = [
        new_machine(training, cost).fit(np.exp(-gamma * among), (y - centre) / spread)
        for cost, gamma in candidates
    ]

    def predict(profiles: Profiles) -> Floats:
        apart = squared_distances(training.matrix(profiles), X) / columns
        scores = [
            (machine.decision_function if classes else machine.predict)(np.exp(-gamma * apart))
            for machine, (_, gamma) in zip(machines, candidates, strict=True)
        ]
        return centre + spread * np.array(scores)

    return predict


def platt(scores: Floats, targets: Floats, binary: bool) -> Callable[[Floats], Floats]:
    """Learn to turn margins into probabilities. A wider margin never lowers one."""
    if (np.ptp(targets, axis=0) == 0).any():
        raise DataError("A class has too few subjects to hold any out for calibration.")
    centre, spread = scores.mean(axis=0), scores.std() or 1.0

    def columns(values: Floats) -> Floats:
        return ((values - centre) / spread).reshape(len(values), -1)

    model = LogisticRegression().fit(columns(scores), targets if binary else targets.argmax(axis=1))
    if not binary:
        return lambda values: model.predict_proba(columns(values))
    # Pooled folds give a useless machine a negative slope, which would win the tuning.
    model.coef_ = np.maximum(model.coef_, 1e-3)
    return lambda values: model.predict_proba(columns(values))[:, 1]


def fit_svm(training: Training, candidates: Sequence[Candidate] = CANDIDATES) -> Predict:
    best, link, family = 0, np.asarray, training.outcome.family
    if family.categorical or len(candidates) > 1:
        held_out, targets = training.cross_predict(partial(margins, candidates=candidates))
        links: list[Any] = [
            platt(scores, targets, family.binary) if family.categorical else np.asarray
            for scores in held_out
        ]
        linked = [link(scores) for link, scores in zip(links, held_out, strict=True)]
        best = least_error(np.array(linked), targets)
        link = links[best]
    predict = margins(training, [candidates[best]])
    return lambda profiles: link(predict(profiles)[0])
