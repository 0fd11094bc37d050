"""Held-out scores in subgroups of a study, and a test of whether they differ."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from immucast.arrays import Floats, Ints, Texts
from immucast.errors import DataError, a_few
from immucast.evaluate.cohorts import can_score, resampled, rows_by_label
from immucast.evaluate.held_out import BASELINE, HeldOut
from immucast.evaluate.intervals import FEWEST_SUBJECTS, Estimate, Resamples
from immucast.evaluate.metrics import Metric, headline
from immucast.io.tables import find_column, try_numbers
from immucast.models.cohorts.transfer import score_columns
from immucast.notes import setting
from immucast.prepare.assemble.labels import labels_of
from immucast.study import Study

MOST_GROUPS = 20
MOST_CODES = 6  # More distinct numbers than these are a measurement, and are split at the median.
# Of the resampled variance, which misses the overlap of training sets and understates outliers.
VARIANCE_WIDENING = 1.5
UNKNOWN = "(empty)"


def find_groups(study: Study, columns: Sequence[str]) -> dict[str, Texts]:
    """Return each sample's group by each column, which may also be a feature."""
    profiles, groups = study.profiles, {}
    sheet = pd.DataFrame() if study.sheet is None else study.sheet
    for typed in columns:
        table = sheet
        if not (column := find_column(sheet.columns, typed)):
            if not (column := find_column(profiles.features.tolist(), typed)):
                raise DataError(
                    f"{setting('by')}: no file has a column {typed!r}. Beside the features there "
                    f"are {a_few(sheet.columns, 12)}."
                )
            values = pd.Series(profiles.values[:, profiles.features == column][:, 0])
            table = values.map("{:.10g}".format, na_action="ignore").astype("str").to_frame(column)
        if column == study.outcome.name:
            raise DataError(f"{setting('by', typed)} is the outcome itself. Name another column.")
        groups[column] = group_labels(table, column)
        if not 2 <= (count := len(set(groups[column]) - {UNKNOWN})) <= MOST_GROUPS:
            raise DataError(
                f"{setting('by', typed)} needs 2 to {MOST_GROUPS} groups, and the fitted samples "
                f"have {count:,}. Name another column."
            )
    return groups


def group_labels(table: pd.DataFrame, column: str) -> Texts:
    numbers, worded = try_numbers(table, column)
    known = np.isfinite(numbers)
    if worded.any() or len(np.unique(numbers[known])) <= MOST_CODES:
        return labels_of(table, column).fillna(UNKNOWN).to_numpy(str)
    middle = np.quantile(numbers[known], 0.5, method="lower")
    halves = np.where(numbers > middle, f"over {middle:g}", f"{middle:g} or less")
    return np.where(known, halves, UNKNOWN)


def score_groups(held_out: HeldOut, model: str, groups: Mapping[str, Texts]) -> pd.DataFrame | None:
    """Return groups.csv, or None if no groups were asked for."""
    tables = [column_table(held_out, model, *one) for one in groups.items()]
    return pd.concat(tables, ignore_index=True) if tables else None


def column_table(held_out: HeldOut, model: str, column: str, labels: Texts) -> pd.DataFrame:
    study, table, draws, sizes = held_out.study, [], [], []
    metric = headline(study.outcome.family, within_groups=True)
    for name, rows in rows_by_label(labels).items():
        own, score, baseline = among(held_out.resamples, rows), None, None
        if (ours := group_scores(held_out, model, metric, rows)) is not None:
            score = own.summarise(ours, metric.kind, own.trials(metric))
            plain = np.asarray(group_scores(held_out, BASELINE, metric, rows))
            baseline = own.summarise(plain, metric.kind, own.trials(metric))
            if held_out.is_chance(BASELINE, metric):
                baseline = Estimate(baseline.value, np.nan, np.nan, np.nan)
            if name != UNKNOWN:
                draws.append(ours)
                sizes.append(own.trials(metric) or own.n_subjects)
        about = {"column": column, "group": name, "n": len(rows), "n_subjects": own.n_subjects}
        table.append(about | {"metric": metric.name} | score_columns(score, baseline))
    p_value = difference_test(np.array(draws), np.array(sizes), metric)
    return pd.DataFrame(table).assign(p_difference=p_value)


def among(resamples: Resamples, rows: Ints) -> Resamples:
    outcome, weights = resamples.outcome.take(rows), resamples.weights[:, rows]
    return replace(resamples, outcome=outcome, weights=weights, subject=resamples.subject[rows])


def group_scores(held_out: HeldOut, model: str, metric: Metric, rows: Ints) -> Floats | None:
    """Score some rows under the study's weightings: within each cohort, if there are cohorts."""
    study, predicted = held_out.study, held_out.as_scored(model, metric)
    cohorts, subjects = study.profiles.cohorts, study.profiles.subjects
    cells = [rows] if cohorts is None else [rows[r] for r in rows_by_label(cohorts[rows]).values()]
    cells = [
        one for one in cells if can_score(study.outcome.take(one), subjects[one], FEWEST_SUBJECTS)
    ]
    if not cells:
        return None
    parts = [among(held_out.resamples, one) for one in cells]
    scores = [
        resampled(part, metric, predicted[:, one]) for part, one in zip(parts, cells, strict=True)
    ]
    return np.average(
        scores, axis=0, weights=[one.trials(metric) or one.n_subjects for one in parts]
    )


def difference_test(draws: Floats, sizes: Floats, metric: Metric) -> float:
    """Wald's test that the groups' scores are equal, from groups × weightings.

    If they are, the groups have the same variance per subject. The weightings are shared, so a
    subject who is in several groups makes their scores covary.
    """
    if (k := len(draws)) < 2:
        return np.nan
    signed = 2 * draws - 1 if metric.kind == "share" else draws
    z = np.arctanh(np.clip(signed, -0.999, 0.999)) if metric.kind == "correlation" else signed
    covariance = VARIANCE_WIDENING * np.cov(z[:, 1:])
    own = np.maximum(covariance.diagonal(), 1e-12)
    shared = np.average(own * sizes, weights=sizes) / np.maximum(sizes - 3, 1)
    covariance *= np.sqrt(np.outer(shared / own, shared / own))
    np.fill_diagonal(covariance, shared)
    contrasts = np.diff(np.eye(k), axis=0)
    gaps = contrasts @ z[:, 0]
    wald = gaps @ np.linalg.pinv(contrasts @ covariance @ contrasts.T) @ gaps
    return float(fdtrc(k - 1, max(sizes.sum() - k, 1), wald / (k - 1)))
