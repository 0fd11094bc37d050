"""Cross-validate every target on shared folds, and test which the features say something of."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from immucast.arrays import Floats, Ints
from immucast.audit.controls import Control, find_controls, indicators
from immucast.errors import DataError
from immucast.evaluate.cohort_folds import cohort_folds
from immucast.evaluate.cohorts import FEWEST_SCORED, resampled, rows_by_label
from immucast.evaluate.folds import count_folds, outer_folds
from immucast.evaluate.held_out import BASELINE, HeldOut
from immucast.evaluate.metrics import headline
from immucast.evaluate.nested import Nested
from immucast.evaluate.settings import Settings
from immucast.evaluate.stats import p_adjust
from immucast.families import GAUSSIAN, Outcome
from immucast.models.blend.learner import guide_of
from immucast.models.cohorts.learner import WITHIN, has_drifted, prepared_as
from immucast.models.ien.learner import IENLearner
from immucast.models.ien.space import Space
from immucast.models.ien.tuning import Criterion
from immucast.models.names import BLEND, IEN
from immucast.models.screen.learner import SCREENED, ManyTargets, ScreenedOutcome
from immucast.notes import Note
from immucast.parallel import Workers
from immucast.progress import Progress
from immucast.study import Study

COLUMNS = ("target", "verdict", "family", "transform", "n", "folds", "metric", "score", "low",
           "high", "baseline", "p_value", "q_value", "note")  # fmt: skip
CLEAR = 0.05
EXPLAINED = 1 / 3  # The share of an association that a control must take away to be blamed.


@dataclass(frozen=True, slots=True, eq=False)
class Screened:
    """`table` has a row per target, the clearest first. Its verdicts hold the rate `fdr`."""

    table: pd.DataFrame
    fdr: float
    notes: tuple[Note, ...]
    files: tuple[str, ...]


def screen_targets(
    study: Study,
    targets: Sequence[ScreenedOutcome],
    refused: dict[str, str],
    settings: Settings,
    fdr: float,
    workers: Workers,
    progress: Progress,
    model: str = IEN,
) -> Screened:
    """`refused` says for each target that could not be read why not."""
    rows: list[dict[str, Any]] = [{"target": name, "note": why} for name, why in refused.items()]
    bare, notes = study.select(np.arange(0)), list(study.notes)
    designs: dict[str, list[ScreenedOutcome]] = {"cohorts": [], "random": []}
    for target in targets:
        try:
            designs[design_of(of_target(bare, target))].append(target)
        except DataError as error:
            rows.append({"target": target.outcome.name, "note": str(error)})
    if not any(designs.values()):
        raise DataError(f"No target can be fitted. {rows[0]['target']}: {rows[0]['note']}")
    for design, chosen in designs.items():
        if not chosen:
            continue
        own, chosen = narrowed(study, chosen, design)
        asked = prepared_as(settings, WITHIN) if any_drift(own) else settings
        if asked is not settings:
            text = "An assay drifts between the cohorts, so features are scored within each cohort."
            notes.append(Note("within-cohort", text))
        judged = list(cross_validate(own, chosen, asked, model, workers, progress))
        controls = [one for one in find_controls(own, asked.recipe) if not one.clinical]
        for target, held_out in zip(chosen, judged, strict=True):
            rows.append({"folds": design} | row_of(target, held_out, controls))
    table = pd.DataFrame(rows).reindex(columns=[*COLUMNS, "control"])
    table["q_value"] = p_adjust(table["p_value"])
    found, doubted = table["q_value"] <= fdr, table.pop("control")
    blamed = found & doubted.notna()
    table["verdict"] = np.select(
        [table["p_value"].isna(), blamed, found], ["not fitted", "confounded", "better"], "unclear"
    )
    table["note"] = table["note"].astype(object).mask(blamed, doubted).fillna("")
    table = table.astype({"n": "Int64"}).sort_values(["p_value", "target"], ignore_index=True)
    return Screened(table, fdr, tuple(notes), study.files)


def of_target(study: Study, target: ScreenedOutcome) -> Study:
    own = study.take(target.rows)
    names = (*own.profiles.covariate_names, *map(str, range(target.covariates.shape[1])))
    covariates = np.hstack([own.profiles.covariates, target.covariates])
    profiles = replace(own.profiles, covariate_names=names, covariates=covariates)
    return replace(own, profiles=profiles, outcome=target.outcome)


def design_of(study: Study) -> str:
    """Leave cohorts out where a target has enough of them. Refuse a target that is too scarce."""
    count_folds(study, None)
    if study.n_subjects < FEWEST_SCORED:
        raise DataError(
            f"Only {study.n_subjects} subjects have it, and a screen needs {FEWEST_SCORED}."
        )
    if study.profiles.cohorts is None:
        return "random"
    try:
        cohort_folds(study)
    except DataError:
        return "random"
    return "cohorts"


def narrowed(
    study: Study, targets: list[ScreenedOutcome], design: str
) -> tuple[Study, list[ScreenedOutcome]]:
    """Keep the rows that any of these targets has, and number them as the outcome."""
    rows = np.unique(np.concatenate([one.rows for one in targets]))
    own = study.take(rows)
    own = replace(own, outcome=Outcome("row", GAUSSIAN, np.arange(len(rows), dtype=float)))
    if design == "random":
        own = replace(own, profiles=replace(own.profiles, cohorts=None))
    return own, [replace(one, rows=np.searchsorted(rows, one.rows)) for one in targets]


def any_drift(study: Study) -> bool:
    profiles = study.profiles
    return profiles.cohorts is not None and any(
        has_drifted(values[rows], np.delete(values, rows, axis=0))
        for values in (profiles.values[:, own] for own in rows_by_label(profiles.blocks).values())
        for rows in rows_by_label(profiles.cohorts).values()
        if len(rows) >= FEWEST_SCORED
    )


def cross_validate(
    study: Study,
    targets: list[ScreenedOutcome],
    settings: Settings,
    model: str,
    workers: Workers,
    progress: Progress,
) -> Iterator[HeldOut]:
    space, profiles, prior = Space.of(study, settings), study.profiles, study.consensus_prior
    learner = ManyTargets(
        targets,
        [
            IENLearner(space, Criterion.named(settings.tune_by, one.outcome.family), settings.rule)
            for one in targets
        ],
        {name: row for row, name in enumerate(profiles.samples.tolist())},
        list(rows_by_label(profiles.blocks).values()),
        np.ones(len(profiles.features)) if prior is None else 1 + prior,
        guide_of(study, space) if model == BLEND else None,
    )
    folds, _ = outer_folds(study, settings)
    stage = "Cross-validating" if profiles.cohorts is None else "Leaving cohorts out"
    repeats = Nested(study, settings, learner).repeats(folds, workers, progress, stage)
    bare = study.select(np.arange(0))
    for at, target in enumerate(targets):
        predicted = {
            name: np.array([one.predicted[f"{at} {name}"][target.rows] for one in repeats])
            for name in (SCREENED, BASELINE)
        }
        yield HeldOut(of_target(bare, target), folds[:, target.rows], predicted, settings.seed)


def row_of(
    target: ScreenedOutcome, held_out: HeldOut, controls: Sequence[Control]
) -> dict[str, Any]:
    outcome = target.outcome
    row = {"target": outcome.name, "family": outcome.family.name, "n": len(target.rows)}
    row["transform"] = outcome.family.transform
    if np.isnan(held_out.predicted[SCREENED]).any():
        return row | {"note": "A training set has too few of its values. Fit it alone."}
    metric = headline(outcome.family, within_groups=True)
    score, plain = held_out.estimate(SCREENED, metric), held_out.as_scored(BASELINE, metric)
    baseline = held_out.estimate(BASELINE, metric).value
    if held_out.is_chance(BASELINE, metric):
        baseline = resampled(held_out.resamples, metric, plain)[0]
    size, p_value = added_information(held_out)
    row |= {"metric": metric.name, "score": score.value, "low": score.low, "high": score.high}
    for control in controls:
        left, given = added_information(held_out, control.columns[target.rows])
        if given > CLEAR and left < (1 - EXPLAINED) * size:
            row["control"] = f"The features add nothing clear to {control.name}."
    return row | {"baseline": baseline, "p_value": p_value}


def added_information(held_out: HeldOut, given: Floats | None = None) -> tuple[float, float]:
    """Test whether what the features add to the baseline's predictions goes with the outcome.

    Both are first freed of the covariates, the folds' levels and anything else that is `given`.
    Return their covariance and its one-sided p-value, with subjects as the units. The variance is
    doubled, since luck in two folds counts once in each fold's predictions.
    """
    study = held_out.study
    n, known = len(study.outcome.values), study.profiles.covariates
    known = np.where(np.isnan(known), np.nanmedian(known, axis=0), known)
    known = (known - known.mean(axis=0)) / np.maximum(known.std(axis=0), 1e-300)
    lifts = held_out.predicted[SCREENED] - held_out.predicted[BASELINE]
    subject = np.unique(study.profiles.subjects, return_inverse=True)[1]
    products, free = np.zeros(n), 0
    for folds, lift in zip(held_out.folds, lifts, strict=True):
        fixed = np.column_stack(
            [np.ones(n), known, fold_levels(folds), *([] if given is None else [given])]
        )
        both = np.hstack([lift.reshape(n, -1), study.outcome.targets.reshape(n, -1)])
        fitted, _, rank, _ = np.linalg.lstsq(fixed, both)
        free = int(rank)
        added, observed = np.split(both - fixed @ fitted, 2, axis=1)
        if np.abs(added).max() > 1e-9 * np.abs(held_out.predicted[SCREENED]).max():
            products += (added * observed).sum(axis=1) / len(lifts)
    sums = np.bincount(subject, products)
    if free >= n - 1 or not sums.any():
        return 0.0, 1.0
    error = np.sqrt(2 * sums.var(ddof=1) / len(sums) * n / (n - free))
    return float(sums.mean()), float(stdtr(len(sums) - 1, -sums.mean() / error))


def fold_levels(folds: Ints) -> Floats:
    """Return a column for each fold, unless the folds are too small to have a level."""
    columns = indicators(folds.astype(str))
    return columns if 3 * columns.shape[1] <= len(folds) else columns[:, :0]
