"""Priors from an earlier study: an output folder of `fit`, or p-values or effect sizes."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import xlogy

from immucast.arrays import Floats
from immucast.errors import DataError, a_few, counted
from immucast.io.sources import Source
from immucast.io.tables import find_column, read_table, to_numbers
from immucast.priors.opinions import feature_names
from immucast.priors.provenance import reused_samples
from immucast.study import Profiles

FIT_TABLES = ("coefficients.csv", "signature.csv")
P_VALUES = ("p value", "p-value", "p val", "p", "padj", "adj.P.Val", "p_val_adj", "p.adjust", "FDR",
            "q value", "q-value", "q val")  # fmt: skip
EFFECTS = ("standardised", "effect size", "effect", "t", "z", "statistic",
           "stat", "log2FoldChange", "log2FC", "logFC", "avg_log2FC", "correlation", "rho", "r",
           "estimate", "beta", "coefficient", "coef")  # fmt: skip
RATIOS = ("odds ratio", "hazard ratio", "fold change", "OR", "HR", "FC")
FULL_EFFECT = 0.95  # The quantile that scores 1, so that one outlier does not set the scale.


@dataclass(frozen=True, slots=True, eq=False)
class EarlierScores:
    """Scores by feature name, and a phrase that says how they were made."""

    scores: pd.Series
    rule: str


def fit_folder(path: Path) -> Path | None:
    """Return the output folder of `fit` that the path is, or whose coefficients it names."""
    if path.is_dir():
        return path
    return (
        path.parent if path.name in FIT_TABLES and (path.parent / "summary.json").exists() else None
    )


def read_fit(path: Path, profiles: Profiles) -> EarlierScores:
    """Score features by an earlier fit's coefficients, unless it saw any of these samples."""
    folder = fit_folder(path) or path
    try:
        earlier = json.loads((folder / "summary.json").read_bytes())["sample_fingerprints"]
        reused = reused_samples(earlier, profiles)
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise DataError(
            f"{folder} has no readable summary.json from `immucast fit`. Give the output folder "
            "of an earlier fit, or a table of priors."
        ) from error
    if reused:
        raise DataError(
            f"{folder} was fitted on {counted(len(reused), 'sample')} of this study "
            f"({a_few(reused)}), so its priors would leak their outcomes into the held-out score. "
            "Use a fit to another cohort, or leave these samples out."
        )
    file = folder / FIT_TABLES[0] if path == folder else path
    table = read_table(file)
    column = evidence_column(table)
    if column is None:
        raise DataError(f"{file} has no column of coefficients. Run `immucast fit` again.")
    return read_evidence(table, column, file)


def evidence_column(table: pd.DataFrame) -> str | None:
    """Return the column of p-values or effects, if the table holds results and not opinions."""
    if find_column(table.columns, "prior", "priors") and "coefficient" not in table:
        return None
    # Experts' initials can be any short word in capitals.
    columns = [c for c in table if len(c) > 2 or c.islower() or len(table.columns) == 2 or c == "P"]
    return find_column(columns, *P_VALUES, *EFFECTS) or find_column(columns, *RATIOS)


def read_evidence(table: pd.DataFrame, column: str, path: Path | Source) -> EarlierScores:
    values = to_numbers(table, column, str(path))
    if find_column([column], *P_VALUES):
        _refuse(table, column, (values < 0) | (values > 1), "a p-value outside [0, 1]", path)
        scores, rule = _from_p_values(values), f"the p-values in column {column!r}"
    else:
        if find_column([column], *RATIOS):
            _refuse(table, column, values <= 0, "a ratio that is not positive", path)
            values = np.log(values)
        scores, rule = _from_effects(values, path), f"the size of the effects in column {column!r}"
    # A gene with several probes counts by its strongest.
    named = pd.Series(scores, index=table.index).groupby(feature_names(table, [column]), sort=False)
    return EarlierScores(named.max().dropna(), rule)


def _from_p_values(p: Floats) -> Floats:
    """One minus the least Bayes factor for no effect, −e·p·ln p (Sellke et al. 2001)."""
    capped = np.minimum(p, 1 / math.e)
    return np.clip(1 + math.e * xlogy(capped, capped), 0, 1).round(12)


def _from_effects(effects: Floats, path: Path | Source) -> Floats:
    sizes = np.abs(effects)
    if not (sizes > 0).any():
        raise DataError(f"{path}: every effect is zero or missing. Leave this source out.")
    return np.minimum(sizes / np.quantile(sizes[sizes > 0], FULL_EFFECT), 1)


def _refuse(
    table: pd.DataFrame, column: str, wrong: np.ndarray, what: str, path: Path | Source
) -> None:
    if wrong.any():
        line = table.index[np.argmax(wrong)]
        raise DataError(
            f"{path}, line {line}: column {column!r} holds {table[column][line]}, {what}. "
            "If it is on a log scale, call the column 'effect'."
        )
