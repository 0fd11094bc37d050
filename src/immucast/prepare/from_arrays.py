"""Make a study of the arrays or data frames that a Python user passes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.errors import DataError, counted, some
from immucast.io.numbers import LARGEST
from immucast.io.tables import to_numbers
from immucast.prepare.encoding import (
    encode_covariates,
    encode_outcome,
    has_value,
    labels_of,
    learn_covariate,
    learn_target,
)
from immucast.study import Prior, Profiles, Study

BLOCK = "features"


def study_from_arrays(
    X: Any,
    y: Any,
    priors: Any = None,
    groups: Any = None,
    family: str = "auto",
    covariates: Any = None,
    event: Any = None,
    positive: object = None,
) -> Study:
    """Return a study with its samples and features sorted by name.

    If X is a DataFrame, a Series or DataFrame beside it is aligned on the index, and priors
    in a Series or mapping on the columns. All else goes by position. An array's rows are named
    "00", "01", ... and its columns "x00", "x01", ..., so that sorting keeps their order.
    """
    values = feature_values(X)
    index = X.index if isinstance(X, pd.DataFrame) else None
    samples = _names(index, len(values), "", "row")
    features = _names(None if index is None else X.columns, values.shape[1], "x", "column")
    rows, columns = np.argsort(samples), np.argsort(features)

    def aligned(given: Any, name: str) -> pd.DataFrame:
        return _aligned(given, name, index, len(values)).set_axis(samples).iloc[rows]

    def single(given: Any, name: str) -> pd.DataFrame:
        table = aligned(given, name)
        if table.shape[1] != 1:
            raise DataError(f"{name} has {table.shape[1]} columns. Give one value per sample.")
        absent = ~has_value(table, table.columns[0], name, as_labels=True)
        if absent.any():
            raise DataError(f"{name} is missing for {some(table.index[absent])}. Drop those rows.")
        return table

    table = single(y, "y")
    column, marks = table.columns[0], None
    if event is not None:
        marks = "event" if column != "event" else "status"
        table[marks] = single(event, "event").iloc[:, 0]
    target, notes = learn_target(table, column, "y", family, positive, marks)
    known = table[[]] if covariates is None else aligned(covariates, "covariates")
    learned = [learn_covariate(known, name, "covariates") for name in sorted(known.columns)]
    notes += [note for _, said in learned for note in said]
    names, encoded = encode_covariates(known, tuple(c for c, _ in learned), "covariates")
    subjects = samples[rows]
    if groups is not None:
        grouping = single(groups, "groups")
        subjects = labels_of(grouping, grouping.columns[0]).to_numpy(dtype=str)
    scores: tuple[Prior, ...] = ()
    if priors is not None:
        matched, said = prior_scores(priors, features, named=index is not None)
        scores, notes = (Prior("priors", matched[columns]),), notes + said
    profiles = Profiles(
        samples=samples[rows],
        subjects=subjects,
        features=features[columns],
        blocks=np.full(len(features), BLOCK),
        values=values[np.ix_(rows, columns)],
        covariate_names=names,
        covariates=encoded,
    )
    return Study(profiles, encode_outcome(table, target, "y"), scores, notes=tuple(notes))


def feature_values(X: Any) -> Floats:
    """Return samples × features as floats, with NaN for gaps."""
    try:
        if isinstance(X, pd.DataFrame):
            values = X.to_numpy(dtype=float, na_value=np.nan)
        else:
            values = np.asarray(X.toarray() if hasattr(X, "toarray") else X, dtype=float)
    except (TypeError, ValueError) as error:
        if isinstance(X, pd.DataFrame) and X.columns.is_unique:
            return np.column_stack([to_numbers(X, column, "X") for column in X.columns])
        raise DataError(f"X must hold numbers only ({error}).") from error
    if values.ndim != 2 or not values.size:
        raise DataError(f"X has shape {values.shape}. Give a table of samples × features.")
    if max(np.fmax.reduce(values, axis=None), -np.fmin.reduce(values, axis=None)) > LARGEST:
        row, column = np.argwhere(np.abs(values) > LARGEST)[0]
        raise DataError(f"X is infinite or too large in row {row}, column {column}. Use NaN there.")
    return values


def prior_scores(priors: Any, features: np.ndarray, named: bool) -> tuple[Floats, list[str]]:
    """Return a score for each feature; one without a score gets the mean of the others."""
    if isinstance(priors, pd.DataFrame) and priors.shape[1] == 1:
        priors = priors.iloc[:, 0]
    keyed = isinstance(priors, Mapping | pd.Series)
    try:
        given = pd.Series(priors, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"priors must be one number for each feature ({error}).") from error
    wrong = given[(given < 0) | (given > 1)]
    if len(wrong):
        raise DataError(
            f"The prior of {some(wrong.index[:1])} is {wrong.iloc[0]:g}. Rescale priors to [0, 1]."
        )
    notes = []
    names = given.index.astype(str)
    if keyed and (given.index.dtype.kind != "i" or (named and names.isin(features).any())):
        if names.has_duplicates:
            raise DataError(f"priors names {some(names[names.duplicated()])} twice. Keep one.")
        if not names.isin(features).any():
            raise DataError(
                f"No name in priors ({some(names, 3)}) is a column of X ({some(features, 3)}). "
                "Pass X as a DataFrame with those columns, or priors as an array in X's order."
            )
        if len(unknown := names.difference(features)):
            notes.append(f"No feature matches {counted(len(unknown), 'prior')} ({some(unknown)}).")
        given = given.set_axis(names).reindex(features)
    elif len(given) != len(features):
        raise DataError(f"priors has {len(given):,} scores but X has {len(features):,} features.")
    if given.isna().all():
        raise DataError("priors holds no score for any feature of X.")
    if len(unscored := features[given.isna().to_numpy()]):
        notes.append(
            f"No prior is given for {counted(len(unscored), 'feature')} ({some(unscored)}); "
            f"each gets the mean of the others, {given.mean():.2g}."
        )
    return given.fillna(given.mean()).to_numpy(), notes


def _names(index: pd.Index | None, count: int, prefix: str, noun: str) -> np.ndarray:
    if index is None:
        return np.array([f"{prefix}{at:0{len(str(count - 1))}}" for at in range(count)])
    names = pd.Index([str(name) for name in index])
    if names.has_duplicates:
        raise DataError(
            f"X has more than one {noun} named {some(names[names.duplicated()].unique())}. "
            f"Give each {noun} its own name{', and subjects as groups' if noun == 'row' else ''}."
        )
    return names.to_numpy(dtype=str)


def _aligned(given: Any, name: str, index: pd.Index | None, count: int) -> pd.DataFrame:
    labelled = isinstance(given, pd.Series | pd.DataFrame)
    if np.ndim(given) not in (1, 2) and not isinstance(given, Mapping):
        raise DataError(f"{name} must have one value for each row of X.")
    table = pd.DataFrame(given)
    if isinstance(table.columns, pd.RangeIndex):
        width = table.shape[1]
        table.columns = [name] if width == 1 else [f"{name}{at:02}" for at in range(width)]
    table.columns = table.columns.astype(str)
    if labelled and index is not None:
        if table.index.has_duplicates:
            raise DataError(f"{name} repeats {some(table.index[table.index.duplicated()])}.")
        if len(absent := index[~index.isin(table.index)]):
            raise DataError(
                f"The index of {name} ({some(table.index, 3)}) lacks {counted(len(absent), 'row')} "
                f"of X ({some(absent, 3)}). Use X's index, or pass an array in X's order."
            )
        return table.reindex(index)
    if len(table) != count:
        raise DataError(f"{name} has {counted(len(table), 'value')} but X has {count:,} rows.")
    return table
