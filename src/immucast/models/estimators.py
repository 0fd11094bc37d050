"""The iEN and the blend as scikit-learn estimators, tuned inside `fit`."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, validate_data

from immucast.arrays import Floats, Ints
from immucast.errors import DataError, a_few
from immucast.evaluate.hazard import BaselineHazard
from immucast.evaluate.metrics import concordance
from immucast.families import COX, GAUSSIAN, Outcome, evident_family
from immucast.io.tables import find_column
from immucast.models.base_estimator import IENEstimator
from immucast.models.names import BLEND
from immucast.models.risks import Risks
from immucast.prepare.design import side_by_side
from immucast.prepare.pairing import in_row_order


class IENRegressor(RegressorMixin, IENEstimator):
    __doc__ = IENEstimator.__doc__

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Tune and fit. `groups` names each row's subject, so that tuning keeps them whole."""
        design = self._design(X)
        y = validate_data(self, y=in_row_order(y, design.table), y_numeric=True)
        self._fit(design, y, groups, GAUSSIAN)
        self._flatten()
        return self

    def predict(self, X: Any) -> Floats:
        return self._linear_predictor(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², with the rows of X and y paired as `fit` pairs them."""
        predicted = self.predict(X)
        rows, y, weights = _scored(predicted, X, y, sample_weight)
        return r2_score(y, predicted[rows], sample_weight=weights)


class IENClassifier(ClassifierMixin, IENEstimator):
    __doc__ = IENEstimator.__doc__

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Tune and fit. `groups` names each row's subject, so that tuning keeps them whole."""
        design = self._design(X)
        y = validate_data(self, y=in_row_order(y, design.table))
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError(f"y has one class, {a_few(self.classes_)}. Give at least two.")
        self._fit(design, codes, groups, evident_family(len(self.classes_), False, False))
        return self

    def decision_function(self, X: Any) -> Floats:
        linear = self._linear_predictor(X)
        return linear[:, 0] if self._family.binary else linear[:, self._order]

    def predict_proba(self, X: Any) -> Floats:
        linear = self._linear_predictor(X)
        chances = self._family.respond(linear)
        if self._family.binary:
            return np.column_stack([1 - chances, chances])
        return chances[:, self._order]

    def predict(self, X: Any) -> Any:
        """Return the likeliest class."""
        chances = self.predict_proba(X)
        labels, blank = self.classes_[chances.argmax(axis=1)], np.isnan(chances[:, 0])
        return pd.Series(labels).mask(blank).to_numpy() if blank.any() else labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, with the rows of X and y paired as `fit` pairs them."""
        chances = self.predict_proba(X)
        rows, y, weights = _scored(chances[:, 0], X, y, sample_weight)
        return accuracy_score(y, self.classes_[chances[rows].argmax(axis=1)], sample_weight=weights)


class BlendRegressor(IENRegressor):
    """The iEN stacked with curves and kernels, for a numeric outcome.

    A fitted blend holds its training samples' profiles. Its `coef_` and `intercept_` are those of
    the iEN alone, and do not give its predictions.

    Parameters
    ----------
    priors, l1_ratios, phis, n_lambdas, lambda_min_ratio, tune_by, preset : optional
        The iEN's search, as in `IENRegressor`.
    covariates, categorical, blocks, independent_priors, missing, real, seed, jobs : optional
        As in `IENRegressor`.

    Examples
    --------
    >>> import immucast, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(120, 5))
    >>> y = X[:, 0] ** 2
    >>> bool(immucast.BlendRegressor().fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.5)
    True
    """

    _model = BLEND


class BlendClassifier(IENClassifier):
    """The iEN stacked with curves and kernels, for two or more classes.

    A fitted blend holds its training samples' profiles. Its `coef_` and `intercept_` are those of
    the iEN alone, and do not give its predictions.

    Parameters
    ----------
    priors, l1_ratios, phis, n_lambdas, lambda_min_ratio, tune_by, preset : optional
        The iEN's search, as in `IENClassifier`.
    covariates, categorical, blocks, independent_priors, missing, real, seed, jobs : optional
        As in `IENClassifier`.

    Examples
    --------
    >>> import immucast, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(120, 5))
    >>> y = abs(X[:, 0]) > 0.7
    >>> bool(immucast.BlendClassifier().fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.8)
    True
    """

    _model = BLEND


class IENSurvival(IENEstimator):
    """A Cox model with the iEN's penalty, which tunes α, λ and φ in `fit`.

    `y` has two columns, a time and an event (1, or 0 where censored): a DataFrame, an array in
    that order, or scikit-survival's structured array. `score` is Harrell's C.

    Parameters
    ----------
    priors, covariates, blocks, categorical : optional
        As in `IENRegressor`, whose attributes it also has.
    l1_ratios, phis, n_lambdas, lambda_min_ratio, tune_by, preset : optional
        Likewise.
    independent_priors, missing, real, seed, jobs : optional
        Likewise.

    Examples
    --------
    >>> import immucast
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(80, 10))
    >>> y = pd.DataFrame({"time": rng.exponential(np.exp(-2 * X[:, 0])), "event": X[:, 1] < 1})
    >>> model = immucast.IENSurvival().fit(X[:60], y[:60])
    >>> bool(model.score(X[60:], y[60:]) > 0.7), model.predict_risk(X[60:], horizon=1).shape
    (True, (20,))
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Tune and fit. `groups` names each row's subject, so that tuning keeps them whole."""
        design = self._design(X)
        outcome = _outcome(y, design.table)
        study = self._fit(design, outcome.values, groups, COX, outcome.event)
        self._flatten()
        fitted = self._predictor(*self.preparation_.apply(study.profiles))[:, 0]
        self._hazard = BaselineHazard.breslow(study.outcome, fitted)
        return self

    def predict(self, X: Any) -> Floats:
        """Return the log relative hazard: the higher, the earlier the event."""
        return self._linear_predictor(X)[:, 0]

    def predict_risk(self, X: Any, horizon: float) -> Floats:
        """Return the probability of the event by the time `horizon`, by Breslow's baseline."""
        log_hazards = self.predict(X)
        Risks(self._hazard).check_horizon(COX, horizon)
        return self._hazard.risk(log_hazards, horizon)

    def score(self, X: Any, y: Any) -> float:
        """Return Harrell's C."""
        predicted, outcome = self.predict(X), _outcome(y, side_by_side(X)[0])
        rows = _predictable(predicted)
        return float(concordance(outcome.take(rows), predicted[rows], np.ones((1, len(rows))))[0])


def _predictable(predicted: Floats) -> Ints:
    if np.isnan(predicted).all():
        raise DataError("No row of X can be predicted, so there is no score. The warnings say why.")
    return np.flatnonzero(~np.isnan(predicted))


def _scored(predicted: Floats, X: Any, y: Any, weights: Any) -> tuple[Ints, Any, Any]:
    """Return the rows that have a prediction, with their outcomes and weights."""
    X, rows = side_by_side(X)[0], _predictable(predicted)
    y, weights = in_row_order(y, X), in_row_order(weights, X, "sample_weight")
    check_consistent_length(predicted, y, weights)
    return rows, np.asarray(y)[rows], None if weights is None else np.asarray(weights)[rows]


def _outcome(y: Any, X: Any) -> Outcome:
    table = pd.DataFrame(in_row_order(y, X)).rename(columns=str)
    if table.shape == (np.shape(X)[0], 2):
        marks = table.columns[table.isin([0, 1]).all()]
        if len(marks):
            event = find_column(marks, "event", "status") or marks[-1]
            time = pd.to_numeric(table.drop(columns=event).iloc[:, 0], errors="coerce")
            if np.isfinite(times := time.to_numpy(float, na_value=np.nan)).all():
                return Outcome("y", COX, times, event=table[event].to_numpy(float))
    raise DataError(
        "y needs two columns without gaps and a row for each of X: the time, and 1 for an event "
        "or 0 where follow-up was censored. Give sheet[['time', 'event']]."
    )
