"""Nested cross-validation of arrays and data frames."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from immucast.evaluate.search import Search, nested_search
from immucast.evaluate.settings import Preset, Settings
from immucast.parallel import start_workers
from immucast.prepare.from_arrays import row_labels, study_from_arrays
from immucast.progress import Progress, silent


def cross_validate(
    X: Any,
    y: Any,
    priors: Any = None,
    groups: Any = None,
    family: str = "auto",
    l1_ratios: Sequence[float] | None = None,
    phis: Sequence[float] | None = None,
    n_lambdas: int | None = None,
    lambda_min_ratio: float | None = None,
    folds: Any = None,
    repeats: int | None = None,
    jobs: int | None = None,
    seed: int = 0,
    *,
    covariates: Any = None,
    event: Any = None,
    positive: object = None,
    tune_by: str | None = None,
    preset: Preset = "robust",
    cluster: str | None = None,
    progress: Progress = silent,
) -> Search:
    """Run the repeated, nested cross-validation that `immucast fit` runs.

    `X` is samples × features, with NaN for gaps. `priors` are scores in [0, 1], by feature name
    or position. `groups` names each sample's subject, and no fold divides one. `folds` is their
    number (10, or fewer for a small study) or each sample's fold. `covariates` are never
    penalised. With `event`, `y` is a follow-up time. Options left at None follow `preset`.

    The result has `.predictions`, `.scores` and `.notes`.
    """
    fixed = folds if np.ndim(folds) else None
    study = study_from_arrays(X, y, priors, groups, family, covariates, event, positive, fixed)
    settings = Settings.from_preset(
        preset,
        l1_ratios=l1_ratios,
        phis=phis,
        n_lambdas=n_lambdas,
        lambda_min_ratio=lambda_min_ratio,
        tune_by=tune_by,
        folds=folds if fixed is None else None,
        repeats=repeats,
        seed=seed,
    )
    with start_workers(jobs, cluster) as workers:
        search = nested_search(study, settings, workers=workers, progress=progress)
    return replace(search, notes=study.notes + search.notes, labels=row_labels(X))
