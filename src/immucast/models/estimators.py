"""The immunological elastic net as scikit-learn estimators, tuned inside `fit`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from immucast.arrays import Floats
from immucast.audit.checks import audit_study, warn_of
from immucast.audit.confounding import control_notes, score_controls
from immucast.audit.drift import measure_drift
from immucast.errors import DataError, a_few
from immucast.evaluate.folds import outer_folds
from immucast.evaluate.settings import Preset, Settings
from immucast.families import GAUSSIAN, Family, evident_family
from immucast.io.codes import Codes
from immucast.models.ien.search import fit_final
from immucast.models.ien.space import IEN
from immucast.notes import Note
from immucast.parallel import start_workers
from immucast.prepare.from_arrays import column_names, study_from_arrays, without_codes
from immucast.prepare.pairing import in_column_order, in_row_order
from immucast.study import Profiles, Study

GAPS_ALLOWED: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
NOT_SETTINGS = ("priors", "independent_priors", "missing", "real", "jobs")


class IENEstimator(BaseEstimator):
    """An elastic net on columns scaled by exp(-φ (1 - prior)), which tunes α, λ and φ in `fit`.

    Gaps, outliers and scales are handled inside, from the training rows. `fit` audits the study
    and `predict` the new rows, and both warn through `warnings`. Rows and columns are paired by
    label where both sides have labels, and otherwise by position.

    Parameters
    ----------
    priors : array, Series or mapping, optional
        Scores from 0 to 1, by column name or in column order.
    l1_ratios, phis : sequence of float, optional
        The values of α and φ to search.
    n_lambdas, lambda_min_ratio : optional
        The number of values of λ, and the smallest over the largest.
    tune_by : str, optional
        "deviance", "squared-error", "auroc", "wilcoxon", "pearson" or "spearman".
    preset : {"robust", "paper"}
        Decides the options that are left at None.
    independent_priors : bool
        Declares that the priors were not learned from these samples.
    missing, real : list of numbers or str, optional
        Values such as -999 that are gaps, and those that were measured.
    seed : int
    jobs : int, optional
        Cores to use. By default, all.

    Attributes
    ----------
    coef_, intercept_
        In X's column order, for values as `preparation_` transforms, clips and fills them.
        A column of ids or metadata, or a copy of y, is left out and has 0.
    notes_ : tuple of Note

    Examples
    --------
    >>> import immucast
    >>> study = immucast.simulate_study(immucast.Simulation(40, strong=2, moderate=0, null=20))
    >>> X, y = study.profiles.values, study.outcome.values
    >>> immucast.IENRegressor().fit(X, y).coef_.shape
    (22,)
    >>> immucast.IENClassifier().fit(X, y > 0).predict_proba(X[:3]).shape
    (3, 2)
    """

    _model = IEN

    def __init__(
        self,
        priors: Any = None,
        *,
        l1_ratios: Sequence[float] | None = None,
        phis: Sequence[float] | None = None,
        n_lambdas: int | None = None,
        lambda_min_ratio: float | None = None,
        tune_by: str | None = None,
        preset: Preset = "robust",
        independent_priors: bool = False,
        missing: Any = None,
        real: Any = None,
        seed: int = 0,
        jobs: int | None = None,
    ) -> None:
        self.priors = priors
        self.l1_ratios = l1_ratios
        self.phis = phis
        self.n_lambdas = n_lambdas
        self.lambda_min_ratio = lambda_min_ratio
        self.tune_by = tune_by
        self.preset = preset
        self.independent_priors = independent_priors
        self.missing = missing
        self.real = real
        self.seed = seed
        self.jobs = jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, X: Any, values: Floats, y: Any, groups: Any, family: Family) -> None:
        table = values
        if isinstance(X, pd.DataFrame):
            # Resampling repeats row labels. They then say nothing about which row is which.
            groups, index = (
                in_row_order(groups, X, "groups"),
                X.index if X.index.is_unique else None,
            )
            groups = None if groups is None else np.asarray(groups)
            table = pd.DataFrame(values, index, X.columns, copy=False)
        positive = 1 if family.binary else None
        study = study_from_arrays(
            table,
            y,
            self.priors,
            groups,
            family.name,
            positive=positive,
            missing=self.missing,
            real=self.real,
            target_transform="none",
        )
        study = audit_study(study, self.independent_priors)
        options = {k: v for k, v in self.get_params().items() if k not in NOT_SETTINGS}
        settings = Settings.from_preset(**options)
        with start_workers(self.jobs) as workers:
            training, models, self._predictor = fit_final(
                study, settings, self._model, workers=workers
            )
        preparation = training.preparation
        self._family = family
        self._labels = study.outcome.classes
        self._no_rows = study.profiles.take(np.empty(0, np.int64))
        self._fitted_columns = None if table is values else X.columns
        self._columns = pd.Index(column_names(table)).get_indexer(study.profiles.features)
        self.preparation_ = preparation
        self.notes_ = (*_control_notes(study, settings), *study.notes, *preparation.notes)
        warn_of(self.notes_)
        natural = models[IEN].in_own_units(preparation)
        self.coef_ = np.zeros((natural.features.shape[1], values.shape[1]))
        self.coef_[:, self._columns] = natural.features.T
        self.intercept_ = natural.intercept

    def _linear_predictor(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = in_column_order(X, self._fitted_columns)
        values = validate_data(self, X, reset=False, **GAPS_ALLOWED)[:, self._columns]
        labels = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(values))
        values = without_codes(values, self._no_rows.features, Codes.of(self.missing, self.real))
        rows = np.array(labels.map(str), dtype=str)
        profiles: Profiles = replace(
            self._no_rows,
            samples=rows,
            subjects=rows,
            values=values,
            covariates=np.empty((len(values), 0)),
        )
        warn_of(measure_drift(self.preparation_, profiles, self._predictor.importance).notes)
        return self._predictor(*self.preparation_.apply(profiles))


def _control_notes(study: Study, settings: Settings) -> list[Note]:
    try:
        folds = outer_folds(study, replace(settings, repeats=1))[0]
    except DataError:  # A model can be tuned on fewer samples than a control can be scored on.
        return []
    return control_notes(study, score_controls(study, folds, settings))


class PairedScore:
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² or accuracy, with the rows of X and y paired as `fit` pairs them."""
        weights = in_row_order(sample_weight, X, "sample_weight")
        return super().score(X, in_row_order(y, X), weights)  # type: ignore[misc]


class IENRegressor(PairedScore, RegressorMixin, IENEstimator):
    __doc__ = IENEstimator.__doc__

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Tune and fit. `groups` names each row's subject, so that tuning keeps them whole."""
        values, y = validate_data(
            self, X, in_row_order(y, X), ensure_min_samples=3, y_numeric=True, **GAPS_ALLOWED
        )
        self._fit(X, values, y, groups, GAUSSIAN)
        self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]
        return self

    def predict(self, X: Any) -> Floats:
        return self._linear_predictor(X)[:, 0]


class IENClassifier(PairedScore, ClassifierMixin, IENEstimator):
    __doc__ = IENEstimator.__doc__

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Tune and fit. `groups` names each row's subject, so that tuning keeps them whole."""
        values, y = validate_data(self, X, in_row_order(y, X), ensure_min_samples=3, **GAPS_ALLOWED)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError(f"y has one class, {a_few(self.classes_)}. Give at least two.")
        self._fit(X, values, codes, groups, evident_family(len(self.classes_), False, False))
        # The study orders its classes as text, in which 10 comes before 2.
        self._order = np.argsort([float(label) for label in self._labels])
        if self._family.per_class:
            self.coef_, self.intercept_ = self.coef_[self._order], self.intercept_[self._order]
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
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
