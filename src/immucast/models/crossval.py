"""Nested cross-validation of arrays and data frames."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from immucast.audit.checks import audit_study, warn_of
from immucast.evaluate.settings import Preset, Settings
from immucast.models.ien.search import Search, nested_search
from immucast.models.verdict import weigh_trust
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
    model: str = "ien",
    covariates: Any = None,
    event: Any = None,
    positive: object = None,
    categorical: Any = (),
    missing: Any = (),
    real: Any = (),
    target_transform: str = "auto",
    levels: Any = (),
    independent_priors: bool = False,
    tune_by: str | None = None,
    preset: Preset = "robust",
    cluster: str | None = None,
    progress: Progress = silent,
) -> Search:
    """Run the repeated, nested cross-validation that `immucast fit` runs.

    Parameters
    ----------
    X : array or DataFrame, samples × features
        With NaN for gaps.
    y : array or Series
        The outcome.
    priors : array, Series or mapping, optional
        Scores from 0 to 1, by feature name or position.
    groups : array or Series, optional
        Each sample's subject. No fold divides one. Without it, the audit looks for subjects.
    family : str
        "auto", or a family's name such as "poisson".
    l1_ratios, phis : sequence of float, optional
        The values of α and φ to search.
    n_lambdas, lambda_min_ratio : optional
        The number of values of λ, and the smallest over the largest.
    tune_by : str, optional
        "deviance", "squared-error", "auroc", "wilcoxon", "pearson" or "spearman".
    folds : int or array, optional
        Their number (10, or fewer for a small study), or each sample's fold.
    repeats, seed : int, optional
    model : {"ien", "blend"}
        With "blend", the blend runs too, and the predictions and the verdict are its own.
    covariates : array or DataFrame, optional
        Columns that are never penalised.
    event : array or Series, optional
        1 where `y` is the time of an event, and 0 where it is censored.
    positive : optional
        The class to predict, of two.
    categorical : list of str
        The columns of `covariates` whose numbers are categories.
    missing, real : list of numbers or str
        Values such as -999 that are gaps, and those that were measured.
    target_transform : {"auto", "none", "log"}
        The scale on which a numeric outcome is fitted and judged. "auto" takes the logarithm of
        a positive, very skewed one, except in the paper's preset.
    levels : list, optional
        An ordinal outcome's levels from the lowest up, where numbers or words do not tell.
    independent_priors : bool
        Declares that the priors were not learned from these samples.
    preset : {"robust", "paper"}
        Decides the options that are left at None.
    jobs : int, optional
        Cores to use. By default, all.
    cluster : str, optional
        The address of a Dask scheduler to work on.
    progress : callable, optional
        Called with a stage's name, the steps done and the steps in all.

    Returns
    -------
    Search
        With `.scores`, `.predictions`, `.verdict` and `.notes`.

    Examples
    --------
    >>> import immucast
    >>> study = immucast.simulate_study(immucast.Simulation(40, strong=2, moderate=0, null=20))
    >>> result = immucast.cross_validate(study.profiles.values, study.outcome.values, repeats=1)
    >>> bool(result.scores.loc["ien", "r2"] > 0.5)
    True
    """
    fixed = folds if np.ndim(folds) else None
    study = study_from_arrays(
        X,
        y,
        priors,
        groups,
        family,
        covariates,
        event,
        positive,
        fixed,
        categorical=categorical,
        missing=missing,
        real=real,
        target_transform="none"
        if (preset, target_transform) == ("paper", "auto")
        else target_transform,
        levels=levels,
    )
    study = audit_study(study, independent_priors)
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
        search = nested_search(study, settings, model=model, workers=workers, progress=progress)
        trust = weigh_trust(search, workers, progress)
    notes = trust.notes + study.notes + search.notes
    warn_of(notes)
    return replace(search, notes=notes, verdict=trust.verdict, labels=row_labels(X))
