"""What the scikit-learn estimators share: reading X, the audit, tuning and the coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from immucast.arrays import Floats, Ints, Texts
from immucast.audit.checks import audit_study, warn_of
from immucast.audit.confounding import control_notes, score_controls
from immucast.audit.drift import measure_drift
from immucast.errors import DataError
from immucast.evaluate.folds import outer_folds
from immucast.evaluate.settings import Preset, Settings
from immucast.families import Family
from immucast.io.codes import Codes
from immucast.models.ien.linear import Linear
from immucast.models.ien.search import fit_final
from immucast.models.names import IEN
from immucast.notes import Note
from immucast.parallel import start_workers
from immucast.prepare.assemble.covariates import encode_covariates
from immucast.prepare.design import block_names, covariate_places, side_by_side
from immucast.prepare.from_arrays import coded_gaps, column_names, study_from_arrays, without_codes
from immucast.prepare.pairing import in_column_order, in_row_order
from immucast.prepare.reading import reading_of
from immucast.study import Profiles, Study

GAPS_ALLOWED: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
COVARIATES = "covariates"
SETTINGS = ("l1_ratios", "phis", "n_lambdas", "lambda_min_ratio", "tune_by", "preset", "seed")


@dataclass(frozen=True, slots=True, eq=False)
class GivenTable:
    """X as one `table`, with each column's block and the places of the covariates."""

    table: Any
    blocks: Texts | None
    covariates: Ints


class IENEstimator(BaseEstimator):
    """An elastic net on columns scaled by exp(-φ (1 - prior)), which tunes α, λ and φ in `fit`.

    Gaps, outliers and scales are handled inside, from the training rows. `fit` audits the study
    and `predict` the new rows, and both warn through `warnings`. A row that cannot be predicted
    gets NaN, and `score` leaves it out. Rows and columns are paired by label where both sides have
    labels, and otherwise by position. X may also be AnnData, MuData or a dictionary of DataFrames,
    whose columns are then named `block:column`.

    Parameters
    ----------
    priors : array, Series or mapping, optional
        Scores from 0 to 1, by column name or in column order.
    covariates : list, optional
        The columns or blocks of X that are never penalised: numbers or categories.
    categorical : list, optional
        The covariates whose numbers are categories.
    blocks : mapping or sequence, optional
        Each block's columns, or each column's block. A block is prepared on its own.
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
        A column of ids or metadata, or a copy of y, is left out and has 0. So has a
        covariate of categories, whose levels are in `coefficients_`.
    coefficients_ : DataFrame
        A row per feature and covariate, with its `block`, its `coefficient` and that per standard
        deviation, `standardised`. Among several classes, each has such a pair of columns.
    standardised_coef_
        Like `coef_`, but per standard deviation, so that features can be compared.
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
        covariates: Any = None,
        categorical: Any = None,
        blocks: Any = None,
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
        self.covariates = covariates
        self.categorical = categorical
        self.blocks = blocks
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

    def _design(self, X: Any) -> GivenTable:
        X, own = side_by_side(X)
        blocks = own or None if self.blocks is None else self.blocks
        named = blocks if isinstance(blocks, dict) else {}
        places = covariate_places(X, self.covariates, named)
        return GivenTable(X, None if blocks is None else block_names(X, blocks), places)

    def _values(self, X: Any, places: Ints, **options: Any) -> tuple[Any, pd.DataFrame]:
        """Check X as scikit-learn does, but set the covariates aside: they may be text."""
        known = pd.DataFrame()
        if len(places):
            frame = pd.DataFrame(X).copy(deep=False)
            if frame.shape[1] > places.max():
                known = frame.iloc[:, places].set_axis(column_names(X)[places], axis=1)
                for place in places.tolist():
                    frame.isetitem(place, 0.0)
            X = frame if isinstance(X, pd.DataFrame) else frame.to_numpy()
        return validate_data(self, X, **options, **GAPS_ALLOWED), known

    def _fit(
        self, design: GivenTable, y: Any, groups: Any, family: Family, event: Any = None
    ) -> Study:
        X, places = design.table, design.covariates
        values, known = self._values(X, places, ensure_min_samples=3)
        labelled = isinstance(X, pd.DataFrame)
        names = pd.Index(column_names(X if labelled else values))
        table, priors = values, self.priors
        if labelled or len(places):
            # Resampling repeats row labels. They then say nothing about which row is which.
            groups = None if groups is None else np.asarray(in_row_order(groups, X, "groups"))
            index = X.index if labelled and X.index.is_unique else pd.RangeIndex(len(values))
            table = pd.DataFrame(values, index, X.columns if labelled else names, copy=False)
        if len(places):
            table, known = table.drop(columns=table.columns[places]), known.set_axis(table.index)
            if not isinstance(priors, pd.Series) and np.shape(priors) == names.shape:
                priors = np.delete(priors, places)
        study = study_from_arrays(
            table,
            y,
            priors,
            groups,
            family.name,
            known if len(places) else None,
            event,
            positive=1 if family.binary else None,
            categorical=names[covariate_places(X, self.categorical, {})].tolist(),
            missing=self.missing,
            real=self.real,
            target_transform="none",
        )
        if design.blocks is not None:
            blocks = design.blocks[names.get_indexer(study.profiles.features)]
            study = replace(study, profiles=replace(study.profiles, blocks=blocks))
        study = audit_study(study, self.independent_priors, scored=False)
        settings = Settings.from_preset(**{name: getattr(self, name) for name in SETTINGS})
        with start_workers(self.jobs) as workers:
            training, models, self._predictor = fit_final(
                study, settings, self._model, workers=workers
            )
        self._family = family
        self._no_rows = study.profiles.take(np.empty(0, np.int64))
        self._fitted_columns = X.columns if labelled else None
        self._names, self._columns = names, names.get_indexer(study.profiles.features)
        self._covariates = places, reading_of(study).schema.covariates
        self.preparation_ = training.preparation
        self.notes_ = (*_control_notes(study, settings), *study.notes, *self.preparation_.notes)
        warn_of(self.notes_)
        self._set_coefficients(models[IEN], study, names)
        return study

    def _set_coefficients(self, model: Linear, study: Study, names: pd.Index) -> None:
        profiles, natural = study.profiles, model.in_own_units(self.preparation_)
        # The study orders its classes as text, in which 10 comes before 2.
        self._order = np.argsort([float(label) for label in study.outcome.classes])
        order = self._order if self._family.per_class else [0]
        rows = pd.Index([*profiles.features, *profiles.covariate_names], name="feature")
        table = {"block": [*profiles.blocks, *[COVARIATES] * len(profiles.covariate_names)]}
        ends = [f"_{one}" for one in self.classes_] if self._family.per_class else [""]
        in_order = []
        for column, one in (("coefficient", natural), ("standardised", model)):
            weights = np.vstack([one.features, one.covariates])[:, order]
            table |= {column + end: own for end, own in zip(ends, weights.T, strict=True)}
            in_order.append(pd.DataFrame(weights, rows).reindex(names, fill_value=0.0))
        self.coef_, self.standardised_coef_ = (one.to_numpy(copy=True).T for one in in_order)
        self.intercept_ = natural.intercept[order]
        self.coefficients_ = pd.DataFrame(table, rows)

    def _flatten(self) -> None:
        """Drop the axis of classes, which a regressor lacks."""
        self.coef_, self.standardised_coef_ = self.coef_[0], self.standardised_coef_[0]
        self.intercept_ = self.intercept_[0]

    def _linear_predictor(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = in_column_order(side_by_side(X)[0], self._fitted_columns)
        (places, covariates), codes = self._covariates, Codes.of(self.missing, self.real)
        values, known = self._values(X, places, reset=False)
        labels = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(values))
        rows = np.array(labels.map(str), dtype=str)
        encoded = np.empty((len(values), 0))
        if covariates:
            known = known.set_axis(self._names[places], axis=1).set_axis(rows)
            encoded = encode_covariates(coded_gaps(known, codes, "X"), covariates, "X")[1]
        profiles: Profiles = replace(
            self._no_rows,
            samples=rows,
            subjects=rows,
            values=without_codes(values[:, self._columns], self._no_rows.features, codes),
            covariates=encoded,
        )
        drift = measure_drift(self.preparation_, profiles, self._predictor.importance)
        warn_of(drift.notes)
        linear = self._predictor(*self.preparation_.apply(profiles))
        return np.where(drift.blank[:, None], np.nan, linear)


def _control_notes(study: Study, settings: Settings) -> list[Note]:
    try:
        folds = outer_folds(study, replace(settings, repeats=1))[0]
    except DataError:  # A model can be tuned on fewer samples than a control can be scored on.
        return []
    return control_notes(study, score_controls(study, folds, settings))
