"""Seeing that priors were learned from the very samples that are to be fitted."""

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.errors import DataError
from immucast.evaluate.stats import pearson, spearman
from immucast.study import Study

LEAK_FEATURES = 20
LEAK_AGREEMENT = 0.98
LEAK_NOISE_SHARE = 0.2  # Of a correlation's standard error; two cohorts differ by about all of it.


def refuse_learned_priors(study: Study) -> None:
    """Refuse a source whose ranking is this study's own association of features and outcome."""
    outcome = study.outcome.values
    for prior in study.priors:
        _, level, uses = np.unique(prior.scores, return_inverse=True, return_counts=True)
        graded = np.flatnonzero(uses[level] <= 3)[:2000]  # Tied scores say nothing of a ranking.
        if len(graded) < LEAK_FEATURES:
            continue
        scores, values = prior.scores[graded], study.profiles.values[:, graded]
        linear, ranked = (np.abs(test(values, outcome).statistic) for test in (pearson, spearman))
        spread = pd.DataFrame(values).std().to_numpy()
        slopes = np.divide(linear, spread, out=np.full_like(linear, np.nan), where=spread > 0)
        # A difference of means, or a slope, mostly ranks the features' scales: it must be exact.
        if any(_mirrors(scores, own, len(outcome)) for own in (linear, ranked)) or any(
            spearman(scores, own).statistic > 1 - 1e-5 for own in (linear * spread, slopes)
        ):
            raise DataError(
                f"The priors {prior.name!r} rank features just as this study's own outcome does, "
                "so they were learned from these samples and would inflate the held-out score. "
                "Use results from another cohort, or leave this source out."
            )


def _mirrors(scores: Floats, correlations: Floats, n_samples: int) -> bool:
    """Say whether the two rankings agree, and more closely than sampling noise would allow."""
    defined = ~np.isnan(correlations)
    scores, own = scores[defined], np.arctanh(np.minimum(correlations[defined], 0.9999))
    if len(own) < LEAK_FEATURES or not spearman(scores, own).statistic > LEAK_AGREEMENT:
        return False
    misfit = own[np.argsort(scores)] - np.sort(own)
    return bool(np.sqrt(np.mean(misfit**2) * n_samples) < LEAK_NOISE_SHARE)
