"""Make a study of the arrays or data frames that a Python user passes."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Texts
from immucast.errors import DataError, a_few, counted
from immucast.io.codes import Codes
from immucast.io.metadata import find_metadata, metadata_notes
from immucast.io.numbers import LARGEST
from immucast.io.sheets import cell_text
from immucast.io.tables import require_column, to_numbers
from immucast.notes import setting
from immucast.prepare.assemble.covariates import encode_covariates, learn_covariate
from immucast.prepare.assemble.encoding import encode_outcome, learn_target
from immucast.prepare.assemble.gaps import coded_cells, refuse_coded_cells
from immucast.prepare.assemble.labels import has_value, labels_of
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.pairing import in_row_order
from immucast.prepare.reading import Reading
from immucast.priors.align import align_priors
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
    folds: Any = None,
    *,
    categorical: Any = (),
    missing: Any = (),
    real: Any = (),
    target_transform: str = "auto",
    levels: Any = (),
) -> Study:
    """Make a study of arrays or data frames.

    If X is a DataFrame, a Series or DataFrame beside it is aligned on the index, and priors
    in a Series or mapping on the columns. All else goes by position.

    Parameters
    ----------
    X : DataFrame or array of shape (samples, features)
        NaN is a gap. An array's rows are named by number, and its columns "x00", "x01", ...
    y : array-like of shape (samples,)
        The outcome: numbers or labels. With `event`, a follow-up time.
    priors : mapping or array-like of shape (features,), optional
        Scores in [0, 1], where 1 means known biology.
    groups : array-like of shape (samples,), optional
        Each sample's subject.
    family : str, default "auto"
        The kind of outcome, such as "gaussian", "binomial" or "cox".
    covariates : DataFrame or array of shape (samples, covariates), optional
        Numbers or categories that enter the model unpenalised.
    event : array-like of shape (samples,), optional
        1 for an event, and 0 for censored follow-up.
    positive : label, optional
        The class to predict, or the value of `event` that marks an event.
    folds : array-like of shape (samples,), optional
        Each sample's fold, in place of random ones.
    categorical : list of str, optional
        The columns of `covariates` whose numbers are categories.
    missing, real : list of numbers or str, optional
        Values such as -999 that are gaps, and those that were measured. "COLUMN=CODE" holds for
        one column. An evident code that is neither is refused.
    target_transform, levels : optional
        As in `StudyInputs`. On the log scale, the study's outcome holds the logarithms.

    Returns
    -------
    Study
        Its samples and features are sorted by name. A DataFrame's ids, row numbers and other
        metadata are no features; they are in its `sheet`.

    Examples
    --------
    >>> X = pd.DataFrame({"IL6": [4.1, 0.3, 5.2, 0.9], "CRP": [9, 2, 1, 3]}, list("abcd"))
    >>> study = study_from_arrays(X, ["case", "control", "case", "control"])
    >>> study.profiles.features.tolist(), study.outcome.classes
    (['CRP', 'IL6'], ('control', 'case'))
    """
    values = feature_values(X)
    index = X.index if isinstance(X, pd.DataFrame) else None
    samples = _names(row_labels(X), "row")
    features = column_names(values if index is None else X)
    metadata = {} if index is None else find_metadata(features, values)
    if len(metadata) == len(features):
        raise DataError(f"X holds only ids and metadata ({a_few(metadata)}). Give measurements.")
    rows, columns = np.argsort(samples), np.argsort(features)
    columns = columns[~np.isin(features[columns], list(metadata))]
    cells = None
    if metadata:
        sheet = pd.DataFrame(values, samples, features)[list(metadata)].iloc[rows]
        cells = sheet.map(cell_text, na_action="ignore").astype("str")
    codes = Codes.of(missing, real)
    values = without_codes(values[rows].take(columns, axis=1), features[columns], codes)

    def aligned(given: Any, name: str) -> pd.DataFrame:
        table = _aligned(given, name, X, len(values)).set_axis(samples).iloc[rows]
        return coded_gaps(table, codes, name) if name in ("y", "event", "covariates") else table

    def single(given: Any, name: str) -> pd.DataFrame:
        table = aligned(given, name)
        if table.shape[1] != 1:
            raise DataError(f"{name} has {table.shape[1]} columns. Give one value per sample.")
        absent = ~has_value(table, table.columns[0], name, as_labels=True)
        if absent.any():
            raise DataError(f"{name} is missing for {a_few(table.index[absent])}. Drop those rows.")
        return table

    def labels(given: Any, name: str) -> Texts:
        table = single(given, name)
        return labels_of(table, table.columns[0]).to_numpy(dtype=str)

    table = single(y, "y")
    column, marks = table.columns[0], None
    if event is not None:
        marks = "event" if column != "event" else "status"
        table[marks] = single(event, "event").iloc[:, 0]
    order = [cell_text(level) for level in levels]
    target, notes = learn_target(
        table, column, "y", family, positive, marks, target_transform, order
    )
    known = (
        pd.DataFrame(index=table.index) if covariates is None else aligned(covariates, "covariates")
    )
    named = [categorical] if isinstance(categorical, str) else categorical
    coded_levels = {
        require_column(known.columns, name, "covariates", setting("categorical")) for name in named
    }
    learned = [
        learn_covariate(known, name, "covariates", name in coded_levels) for name in sorted(known)
    ]
    notes += metadata_notes(metadata, "X")
    notes += [note for _, said in learned for note in said]
    codings = tuple(covariate for covariate, _ in learned)
    names, encoded = encode_covariates(known, codings, "covariates")
    subject = None if groups is None else "subject"
    schema = Schema({}, target, codings, subject, missing=codes.missing, real=codes.real)
    scores: tuple[Prior, ...] = ()
    if priors is not None:
        matched = align_priors(priors, None if index is None else features.tolist(), len(features))
        scores = (Prior("priors", matched[columns]),)
    profiles = Profiles(
        samples=samples[rows],
        subjects=samples[rows] if groups is None else labels(groups, "groups"),
        features=features[columns],
        blocks=np.full(len(columns), BLOCK),
        values=values,
        covariate_names=names,
        covariates=encoded,
    )
    fixed = None if folds is None else labels(folds, "folds")
    return Study(
        profiles,
        encode_outcome(table, target, "y"),
        scores,
        fixed,
        tuple(notes),
        cells,
        subjects_known=groups is not None,
        reading=Reading(schema),
    )


def coded_gaps(table: pd.DataFrame, codes: Codes, place: str) -> pd.DataFrame:
    """Do as `without_codes` for outcomes and covariates, which may be text."""
    for column in table.columns:
        if (coded := coded_cells(table, column, codes)).any():
            table[column] = table[column].mask(coded)
        refuse_coded_cells(table, column, codes, place)
    return table


def without_codes(values: Floats, features: Texts, codes: Codes) -> Floats:
    """Make gaps of the codes that are declared missing, and refuse any other."""
    if codes.missing:
        values = np.where(codes.gaps(values, features), np.nan, values)
    codes.refuse_others(values, features, "X")
    return values


def column_names(X: pd.DataFrame | Floats) -> Texts:
    if isinstance(X, pd.DataFrame):
        return _names(X.columns, "column")
    form = f"x%0{len(str(X.shape[1] - 1))}d"
    return np.array([form % at for at in range(X.shape[1])])


def row_labels(X: Any) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(np.shape(X)[0])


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


def _names(index: pd.Index, noun: str) -> Texts:
    names = list(map(str, index.tolist()))
    if len(set(names)) < len(names):
        twice = [name for name, uses in Counter(names).items() if uses > 1]
        raise DataError(
            f"X has more than one {noun} named {a_few(twice)}. "
            f"Give each {noun} its own name{', and subjects as groups' if noun == 'row' else ''}."
        )
    return np.array(names)


def _aligned(given: Any, name: str, X: Any, count: int) -> pd.DataFrame:
    labelled = isinstance(given, pd.Series | pd.DataFrame)
    if np.ndim(given) not in (1, 2) and not isinstance(given, Mapping):
        raise DataError(f"{name} must have one value for each row of X.")
    table = pd.DataFrame(given)
    if isinstance(table.columns, pd.RangeIndex):
        width = table.shape[1]
        table.columns = [name] if width == 1 else [f"{name}{at:02}" for at in range(width)]
    table.columns = table.columns.astype(str)
    if labelled:
        table = in_row_order(table, X, name)
    if len(table) != count:
        raise DataError(f"{name} has {counted(len(table), 'value')} but X has {count:,} rows.")
    return table
