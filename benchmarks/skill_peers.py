"""Other packages' methods, on the matrices that immucast prepares for each training set.

A peer takes the folds of one task, and returns each fold's predictions and its CPU seconds.
Whatever it tunes, it tunes on inner folds that keep subjects whole.
"""

import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn import ensemble, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, PredefinedSplit

from immucast.arrays import Floats, Ints
from immucast.families import Outcome

COSTS = [0.25, 1, 4, 16, 64]
MOST_COMPONENTS = 8


@dataclass(frozen=True)
class Fold:
    """Prepared training and test rows, and the training rows' ten inner folds."""

    X: Floats
    outcome: Outcome
    inner: Ints
    new: Floats

    @property
    def five(self) -> PredefinedSplit:
        """Five inner folds, as is scikit-learn's default."""
        return PredefinedSplit(self.inner % 5)


Peer = Callable[[list[Fold]], tuple[list[Floats], float]]


def glmnet(folds: list[Fold], alpha: float) -> tuple[list[Floats], float]:
    family = folds[0].outcome.family
    with TemporaryDirectory() as scratch:
        for at, fold in enumerate(folds):
            fold.X.T.tofile(f"{scratch}/{at}.x")
            fold.new.T.tofile(f"{scratch}/{at}.new")
            rows = {"y": fold.outcome.values, "event": fold.outcome.event, "inner": fold.inner + 1}
            pd.DataFrame(rows).to_csv(f"{scratch}/{at}.csv")
        script = Path(__file__).with_name("skill_glmnet.R")
        command = ["Rscript", script, scratch, family.name, str(alpha), str(len(folds))]
        seconds = float(subprocess.run(command, capture_output=True, check=True).stdout)
        parts = [np.fromfile(f"{scratch}/{at}.predicted") for at in range(len(folds))]
    if family.per_class:
        parts = [one.reshape(len(folds[0].outcome.classes), -1).T for one in parts]
    return parts, seconds


def timed(predict: Callable[[Fold], Floats]) -> Peer:
    def peer(folds: list[Fold]) -> tuple[list[Floats], float]:
        start = time.process_time()
        return [predict(fold) for fold in folds], time.process_time() - start

    return peer


def predictions(model, outcome: Outcome, new: Floats) -> Floats:
    if not outcome.family.categorical:
        return model.predict(new)
    return model.predict_proba(new)[:, 1 if outcome.family.binary else slice(None)]


def forest(fold: Fold) -> Floats:
    """The default 100 trees, on √p features for classes; p / 3 and nodes of over 5 for numbers."""
    if fold.outcome.family.categorical:
        model = ensemble.RandomForestClassifier(random_state=0)
    else:
        shape = {"max_features": 1 / 3, "min_samples_split": 6}
        model = ensemble.RandomForestRegressor(random_state=0, **shape)
    return predictions(model.fit(fold.X, fold.outcome.values), fold.outcome, fold.new)


def boosting(fold: Fold) -> Floats:
    """Slow, subsampled boosting, since the package's defaults overfit studies this small."""
    classes, p = fold.outcome.family.categorical, fold.X.shape[1]
    kind = ensemble.GradientBoostingClassifier if classes else ensemble.GradientBoostingRegressor
    model = kind(
        learning_rate=0.05,
        subsample=0.5,
        min_samples_leaf=3,
        max_features=int(max(p / 10, p**0.5)),
        random_state=0,
    )
    return predictions(model.fit(fold.X, fold.outcome.values), fold.outcome, fold.new)


def support_vectors(fold: Fold) -> Floats:
    """A radial kernel of the default width, a tuned cost, and Platt's probabilities."""
    y, gamma = fold.outcome.values, 1 / (fold.X.shape[1] * fold.X.var())
    kernel, new = rbf_kernel(fold.X, gamma=gamma), rbf_kernel(fold.new, fold.X, gamma=gamma)
    if fold.outcome.family.categorical:
        model = CalibratedClassifierCV(svm.SVC(kernel="precomputed"), cv=fold.five, ensemble=False)
        tuned = GridSearchCV(svm.SVC(kernel="precomputed"), {"C": COSTS}, cv=fold.five)
        tuned.set_params(scoring="roc_auc" if fold.outcome.family.binary else "accuracy")
        model.set_params(estimator__C=tuned.fit(kernel, y).best_params_["C"])
        return predictions(model.fit(kernel, y), fold.outcome, new)
    tuned = GridSearchCV(svm.SVR(kernel="precomputed"), {"C": COSTS}, cv=fold.five)
    tuned.set_params(scoring="neg_mean_squared_error").fit(kernel, (y - y.mean()) / y.std())
    return y.mean() + y.std() * tuned.predict(new)


def least_squares(fold: Fold) -> Floats:
    """PLS with a tuned number of components; for classes, PLS-DA cut to probabilities."""
    targets, family = fold.outcome.targets.reshape(len(fold.X), -1), fold.outcome.family

    def by_components(rows: Ints, new: Floats) -> Floats:
        model = PLSRegression(MOST_COMPONENTS, scale=False).fit(fold.X[rows], targets[rows])
        parts = model.transform(new).T[:, :, None] * model.y_loadings_.T[:, None]
        predicted = targets[rows].mean(axis=0) + parts.cumsum(axis=0)
        return predicted.clip(0, 1) if family.categorical else predicted

    errors = sum(
        ((by_components(kept, fold.X[held]) - targets[held]) ** 2).sum(axis=(1, 2))
        for kept, held in fold.five.split()
    )
    best = by_components(np.arange(len(targets)), fold.new)[np.argmin(errors)]
    return best / best.sum(axis=1, keepdims=True) if family.per_class else best[:, 0]


def survival_forest(fold: Fold) -> Floats:
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.util import Surv

    y = Surv.from_arrays(fold.outcome.event == 1, fold.outcome.values)
    model = RandomSurvivalForest(random_state=0, low_memory=True).fit(fold.X, y)
    # Its risks count events, so each training set has a scale of its own.
    return np.log(model.predict(fold.new) / model.predict(fold.X).mean())


GLMNET: dict[str, Peer] = {
    "Lasso (cv.glmnet)": partial(glmnet, alpha=1),
    "Elastic net (cv.glmnet)": partial(glmnet, alpha=0.5),
}
PEERS = GLMNET | {
    "Random forest": timed(forest),
    "SVM": timed(support_vectors),
    "Gradient boosting": timed(boosting),
    "PLS": timed(least_squares),
}
SURVIVAL_PEERS = GLMNET | {"Survival forest": timed(survival_forest)}
