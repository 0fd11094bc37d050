"""How a model that was fitted across cohorts fares in each, and what to expect in the next."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.evaluate.cohorts import CohortScores, rows_by_label
from immucast.evaluate.held_out import BASELINE, HeldOut
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.learner import Training
from immucast.evaluate.pooling import Pooled
from immucast.evaluate.settings import Settings
from immucast.models.cohorts.learner import MEASURED, WITHIN
from immucast.models.ien.search import Search, nested_search
from immucast.models.ien.signature import Signature
from immucast.parallel import Workers
from immucast.progress import Progress


@dataclass(frozen=True, slots=True, eq=False)
class Transfer:
    """`table` is cohorts.csv, and `new_range` holds 95% of new cohorts' true scores.

    `mixed` is the score of random folds, over all cohorts at once. `ways` has the iEN's score
    when it is held to each way of preparing features. `correlations` is the signature's features
    × the scored cohorts, signed so that above 0 agrees with the model.
    """

    table: pd.DataFrame
    pooled: Pooled
    new_range: tuple[float, float] | None
    mixed: Estimate
    ways: dict[str, Estimate]
    correlations: pd.DataFrame

    @property
    def agreement(self) -> dict[str, np.ndarray]:
        """The columns that signature.csv gains."""
        return {
            "cohorts_agreeing": (self.correlations > 0).sum(axis=1).to_numpy(),
            "cohorts_measured": self.correlations.count(axis=1).to_numpy(),
        }

    @property
    def facts(self) -> dict[str, Any]:
        return {
            "n_cohorts": len(self.table),
            "n_scored": len(self.pooled.weights),
            "tau": self.pooled.tau,
            "i2": self.pooled.i2,
            "p_heterogeneity": self.pooled.p_value,
            "new_cohort_range": self.new_range,
            "random_folds": asdict(self.mixed),
            "preparations": {way: one.value for way, one in self.ways.items()},
        }


def weigh_transfer(
    search: Search,
    asked: Settings,
    training: Training,
    signature: Signature,
    workers: Workers,
    progress: Progress,
) -> Transfer | None:
    """Return None for a study without cohorts. `asked` are the settings before any choice."""
    held_out, study = search.held_out, search.study
    if (cohorts := held_out.cohorts) is None:
        return None
    metric, predicted = held_out.metric, search.predicted[search.model]
    pooled = cohorts.pooled(metric, cohorts.scores(metric, predicted))
    mixed = nested_search(
        replace(study, profiles=replace(study.profiles, cohorts=None)),
        replace(asked, repeats=1),
        model=search.model,
        workers=workers,
        progress=lambda _, done, total: progress("Comparing with random folds", done, total),
    )
    return Transfer(
        table=cohort_table(held_out, search.model, cohorts, pooled),
        pooled=pooled,
        new_range=cohorts.new_cohort_range(metric, predicted),
        mixed=mixed.held_out.estimate(search.model, metric),
        ways={way: held_out.estimate(way) for way in (MEASURED, WITHIN) if way in search.predicted},
        correlations=correlations(training, signature, cohorts),
    )


def score_columns(score: Estimate | None, baseline: Estimate | None) -> dict[str, float]:
    """Return a cohort's or a subgroup's scores as their tables name them."""
    return {
        name: getattr(one, part, np.nan)
        for one, names in (
            (score, ("score", "low", "high")),
            (baseline, ("baseline", "baseline_low", "baseline_high")),
        )
        for name, part in zip(names, ("value", "low", "high"), strict=True)
    }


def cohort_table(
    held_out: HeldOut, model: str, cohorts: CohortScores, pooled: Pooled
) -> pd.DataFrame:
    profiles, metric = held_out.study.profiles, held_out.metric
    ours, plain = (cohorts.each(metric, held_out.predicted[one]) for one in (model, BASELINE))
    if held_out.is_chance(BASELINE, metric):
        plain = {name: replace(one, low=np.nan, high=np.nan) for name, one in plain.items()}
    weights = dict(zip(cohorts.rows, pooled.weights, strict=True))
    return pd.DataFrame(
        {
            "cohort": name,
            "n": len(rows),
            "n_subjects": len(np.unique(profiles.subjects[rows])),
            "metric": metric.name,
            **score_columns(ours.get(name), plain.get(name)),
            "weight": weights.get(name, 0.0),
        }
        for name, rows in rows_by_label(np.asarray(profiles.cohorts)).items()
    )


def correlations(training: Training, signature: Signature, cohorts: CohortScores) -> pd.DataFrame:
    """Correlate each feature with the outcome in each cohort, both freed of the covariates."""
    (X, covariates), outcome = training.prepared, training.outcome
    columns = signature.columns
    weights = signature.model.features[columns]
    strongest = np.abs(weights).argmax(axis=1)
    signs = np.sign(weights[np.arange(len(columns)), strongest])
    found: dict[str, Floats] = {}
    for name, rows in cohorts.rows.items():
        targets = outcome.take(rows).targets
        if outcome.family.per_class:
            targets = targets[:, strongest]
        else:
            targets = (targets if targets.ndim == 1 else outcome.values[rows])[:, None]
        known = np.column_stack([np.ones(len(rows)), covariates[rows]])
        x, y = (
            one - known @ np.linalg.lstsq(known, one)[0] for one in (X[rows][:, columns], targets)
        )
        norms = np.linalg.norm(x, axis=0) * np.linalg.norm(y, axis=0)
        found[name] = signs * (x * y).sum(axis=0) / np.where(norms > 1e-9, norms, np.nan)
    return pd.DataFrame(found, training.study.labels[columns])
