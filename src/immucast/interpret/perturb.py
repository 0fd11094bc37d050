"""Spoil a study's priors, or break its link between features and outcome."""

from dataclasses import replace

import numpy as np

from immucast.arrays import Bools, Ints, Texts
from immucast.audit.twins import varies_within
from immucast.evaluate.cohorts import rows_by_label
from immucast.families import Outcome
from immucast.priors.align import NEUTRAL
from immucast.study import Prior, Study


def decay_priors(study: Study, noise: float, rng: np.random.Generator) -> Study:
    """Move every score the share `noise` of the way to a uniform random one."""
    priors = tuple(
        Prior(one.name, (1 - noise) * one.scores + noise * rng.uniform(size=len(one.scores)))
        for one in study.priors
    )
    return replace(study, priors=priors)


def shuffle_priors(study: Study, rng: np.random.Generator) -> Study:
    """Deal the same scores to other features of the same block."""
    order = shuffle_within(study.profiles.blocks, rng)
    return replace(study, priors=tuple(prior.select(order) for prior in study.priors))


def spoil_expert(study: Study, share: float, wrong: bool, rng: np.random.Generator) -> Study:
    """Reverse a `share` of one expert's scores if `wrong`, or else withhold them.

    A panel's consensus is its median. A source without a panel counts as one expert, and a
    feature that nobody scores is neutral.
    """
    source = rng.integers(len(study.priors))
    prior = study.priors[source]
    opinions = np.array([prior.scores] if prior.opinions is None else prior.opinions)
    expert = opinions[rng.integers(len(opinions))]
    spoiled = rng.permutation(len(expert))[: round(share * len(expert))]
    expert[spoiled] = 1 - expert[spoiled] if wrong else np.nan
    scores = prior.scores.copy()
    scores[spoiled] = np.ma.median(np.ma.masked_invalid(opinions[:, spoiled]), axis=0).filled(
        NEUTRAL
    )
    priors = (*study.priors[:source], Prior(prior.name, scores), *study.priors[source + 1 :])
    return replace(study, priors=priors)


def prior_distance(first: Study, second: Study) -> float:
    """The root mean squared difference between two studies' scores."""
    a, b = (np.array([prior.scores for prior in one.priors]) for one in (first, second))
    return float(np.sqrt(np.mean((a - b) ** 2)))


def permute_outcome(study: Study, rng: np.random.Generator) -> Study:
    """Give each sample another's outcome, with that sample's covariates.

    Where a subject's outcome varies, its samples trade among themselves. The other subjects
    trade within their cohort, whole, and take their fixed fold along so that no fold loses a class.
    """
    profiles = study.profiles
    donor = shuffle_within(profiles.subjects, rng)
    steady = np.flatnonzero(~varies_within_subject(study.outcome, profiles.subjects))
    visits = [steady[rows] for rows in rows_by_label(profiles.subjects[steady]).values()]
    cohorts = np.zeros(len(donor), str) if profiles.cohorts is None else profiles.cohorts
    givers = shuffle_within(cohorts[[rows[0] for rows in visits]], rng)
    for taker, giver in zip(visits, givers, strict=True):
        donor[taker] = np.resize(visits[giver], len(taker))
    given = study.take(donor)
    return replace(given, profiles=replace(profiles, covariates=given.profiles.covariates))


def varies_within_subject(outcome: Outcome, subjects: Texts) -> Bools:
    """Mark the samples whose subject has more than one outcome."""
    columns = outcome.family.observed_columns(outcome).values()
    return np.any([varies_within(subjects, np.asarray(one)) for one in columns], axis=0)


def shuffle_within(groups: Texts, rng: np.random.Generator) -> Ints:
    order = np.arange(len(groups))
    for rows in rows_by_label(groups).values():
        order[rows] = rng.permutation(rows)
    return order
