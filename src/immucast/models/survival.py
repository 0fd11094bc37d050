"""The immunological elastic net for times to an event, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from immucast.arrays import Floats
from immucast.errors import DataError
from immucast.evaluate.hazard import BaselineHazard
from immucast.evaluate.metrics import concordance
from immucast.families import COX, Outcome
from immucast.io.tables import find_column
from immucast.models.estimators import IENEstimator
from immucast.models.risks import Risks
from immucast.prepare.design import side_by_side
from immucast.prepare.pairing import in_row_order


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
        return float(concordance(outcome, predicted, np.ones((1, len(predicted))))[0])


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
