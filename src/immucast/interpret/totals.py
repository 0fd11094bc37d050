"""The model's weight, totalled by cell type, marker, gene set and the like, with a test of each."""

from collections import Counter

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.audit.confounding import given_controls
from immucast.audit.controls import indicators
from immucast.evaluate.stats import p_adjust, ranks
from immucast.interpret.group_test import group_tests
from immucast.interpret.groups import feature_groups
from immucast.interpret.univariate import TESTS, adjusted_tests
from immucast.models.names import IEN
from immucast.models.result import FitResult
from immucast.study import GENE_SET


def tested_values(result: FitResult) -> Floats:
    """The features as adjusted but not yet clipped or filled, with NaN for an unusable one."""
    preparation = result.training.preparation
    return np.where(preparation.usable, preparation.adjust(result.study.profiles), np.nan)


def adjusters(result: FitResult) -> Floats:
    """Return what tests allow for: the covariates, the cohorts, and any control that predicts.

    They are ranked as the features are, or a skewed covariate would be only partly removed.
    """
    study = result.study
    if suspects := [one.control for one in result.trust.suspects]:
        study = given_controls(study, suspects)
    covariates, cohorts = study.profiles.covariates, study.profiles.cohorts
    ranked = ranks(np.where(np.isnan(covariates), pd.DataFrame(covariates).median(), covariates))
    ranked = ranked[:, np.ptp(ranked, axis=0) > 0]
    return ranked if cohorts is None else np.hstack([ranked, indicators(cohorts)])


def total_weights(result: FitResult) -> pd.DataFrame | None:
    """Return a row per group, the weightiest first. A confounded fit has none."""
    if result.trust.verdict == "confounded":
        return None
    study, usable = result.study, result.training.preparation.usable
    groups = {key: [at for at in own if usable[at]] for key, own in feature_groups(study).items()}
    # One feature is no group, unless it is the score of a gene set.
    groups = {key: own for key, own in groups.items() if len(own) > (key[0] != GENE_SET)}
    sizes = Counter(kind for kind, _ in groups)
    given = study.annotations.groups
    groups = {key: own for key, own in groups.items() if sizes[key[0]] > 1 or key[0] in given}
    if not groups:
        return None

    profiles, outcome = study.profiles, study.outcome
    values, known, members = tested_values(result), adjusters(result), list(groups.values())
    scores = TESTS[outcome.family.test].scores(outcome)
    statistic, p_value = group_tests(
        values, scores, members, profiles.subjects, known, profiles.cohorts, result.settings.seed
    )
    importance = result.models[IEN].importance
    shares, labels = importance / (importance.sum() or 1), study.labels
    table = pd.DataFrame(list(groups), columns=["kind", "group"]).assign(
        n_features=[len(own) for own in members],
        share_of_features=[len(own) / usable.sum() for own in members],
        share_of_weight=[shares[own].sum() for own in members],
        statistic=statistic.astype(float),
        p_value=p_value,
        fdr=p_adjust(p_value),
        weightiest=[
            "; ".join(
                labels[at] for at in sorted(own, key=lambda at: -shares[at])[:3] if shares[at]
            )
            for own in members
        ],
    )
    if scores.shape[1] == 1:
        effect = adjusted_tests(values, outcome, profiles.subjects, known).effect
        table.insert(5, "mean_correlation", [pd.Series(effect[own]).mean() for own in members])
    order = ["share_of_weight", "statistic"]
    return table.sort_values(order, ascending=False, kind="stable", ignore_index=True)
