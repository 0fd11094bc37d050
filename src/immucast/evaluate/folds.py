"""The one fold maker. Every split keeps a subject whole and spreads each class evenly."""

import numpy as np

from immucast.arrays import Ints, Texts
from immucast.errors import DataError, counted
from immucast.evaluate.cohort_folds import cohort_folds, inner_cohorts, lacking
from immucast.evaluate.settings import Settings
from immucast.families import Outcome
from immucast.notes import Note, setting
from immucast.study import Study

USUAL_FOLDS = 10
FEWEST_PER_CLASS = 3  # One to test on, one to tune on and one to train on.
FEWEST_SUBJECTS = 4
# Below this range the other folds leave too few rows to tune on; above it they are too many.
REUSABLE_FOLDS = range(5, 21)


def tally(outcome: Outcome, subjects: np.ndarray) -> tuple[Ints, Ints]:
    """Return each sample's subject number, and the subjects × strata table of sample counts."""
    stratum, needed = outcome.family.strata(outcome)
    subject = np.unique(subjects, return_inverse=True)[1]
    table = np.zeros((subject.max() + 1, max(stratum.max() + 1, len(needed))), np.int64)
    np.add.at(table, (subject, stratum), 1)
    return subject, table


def has_enough(
    outcome: Outcome,
    subjects: np.ndarray,
    in_all: int = FEWEST_SUBJECTS,
    each: int = FEWEST_PER_CLASS,
) -> bool:
    """Whether there are so many subjects in all, and in each stratum that a model needs."""
    table = tally(outcome, subjects)[1]
    holders = (table > 0).sum(axis=0)[: len(outcome.family.strata(outcome)[1])]
    return len(table) >= in_all and bool((holders >= each).all())


def deal_folds(outcome: Outcome, subjects: Texts, k: int, rng: np.random.Generator) -> Ints:
    """Deal subjects into at most k folds, numbered from 0."""
    subject, table = tally(outcome, subjects)
    k = min(k, len(table))
    holders = (table > 0).sum(axis=0)
    rarest = np.where(table > 0, holders + np.arange(len(holders)) / len(holders), np.inf).min(1)
    order = rng.permutation(len(table))
    order = order[np.argsort(rarest[order], kind="stable")]
    scarcest = np.where(table > 0, holders, np.inf).argmin(axis=1).tolist()
    held, sizes, counts = [[0] * k for _ in holders], [0] * k, table.tolist()
    fold = np.empty(len(table), np.int64)
    for one in order.tolist():
        # Fewest of the subject's rarest stratum, then fewest samples: no fold stays empty.
        fold[one] = best = min(zip(held[scarcest[one]], sizes, range(k), strict=True))[2]
        for stratum, count in zip(held, counts[one], strict=True):
            stratum[best] += count
            sizes[best] += count
    return fold[subject]


def count_folds(study: Study, wanted: int | None) -> tuple[int, list[Note]]:
    """Return the number of outer folds with any note on it, or refuse a study too small."""
    outcome = study.outcome
    _, table = tally(outcome, study.profiles.subjects)
    if len(table) < FEWEST_SUBJECTS:
        raise DataError(
            f"{outcome.name!r} is known for only {counted(len(table), 'subject')}. "
            f"Nested cross-validation needs at least {FEWEST_SUBJECTS}."
        )
    most, cause = len(table), f"there are {len(table)} subjects"
    for name, holders in zip(
        outcome.family.strata(outcome)[1], (table > 0).sum(axis=0), strict=False
    ):
        scarcity = f"{name} of {outcome.name!r} occurs in only {counted(holders, 'subject')}"
        if holders < FEWEST_PER_CLASS:
            raise DataError(
                f"{scarcity[0].upper()}{scarcity[1:]}; nested cross-validation needs at least "
                f"{FEWEST_PER_CLASS}. Add subjects, or merge or leave out the rare group."
            )
        if holders < most:
            most, cause = int(holders), scarcity
    if study.folds is not None:
        return len(np.unique(study.folds)), []
    if wanted is None:
        if most >= USUAL_FOLDS:
            return USUAL_FOLDS, []
        return most, [Note("folds", f"Using {most} folds, not {USUAL_FOLDS}, because {cause}.")]
    if wanted > most and wanted != len(table):
        one_out = f", or {setting('folds', len(table))} to leave one subject out"
        raise DataError(
            f"{wanted} folds are too many, because {cause}. Use {setting('folds', most)} or fewer"
            f"{one_out if most < len(table) else ''}."
        )
    return wanted, []


def draw_folds(study: Study, k: int, seed: int, repeat: int) -> Ints:
    """Return each sample's outer fold in one repeat: the user's own, or a fresh draw."""
    if study.folds is None:
        rng = np.random.default_rng([seed, repeat])
        return deal_folds(study.outcome, study.profiles.subjects, k, rng)
    labels, folds = np.unique(study.folds, return_inverse=True)
    check_fixed_folds(study, labels, folds)
    return folds


def outer_folds(study: Study, settings: Settings) -> tuple[Ints, list[Note]]:
    """Return the repeats × samples outer folds, with any note on their number."""
    k, notes = count_folds(study, settings.folds)
    if study.profiles.cohorts is not None:
        folds, notes = cohort_folds(study)
        return folds[None], notes
    # Fixed folds, or one fold per subject, come out the same every time.
    repeats = 1 if study.folds is not None or k == study.n_subjects else settings.repeats
    return np.array([draw_folds(study, k, settings.seed, one) for one in range(repeats)]), notes


def check_fixed_folds(study: Study, labels: Texts, folds: Ints) -> None:
    subjects = study.profiles.subjects
    if len(labels) < 2:
        raise DataError("The fold column has one value. Give at least two folds.")
    for fold, label in enumerate(labels.tolist()):
        if len(divided := np.intersect1d(subjects[folds == fold], subjects[folds != fold])):
            raise DataError(
                f"The fold column puts subject {str(divided[0])!r} in fold {label!r} and in "
                "another, so the model would be tested on a subject that it has seen. "
                "Give all of a subject's samples the same fold."
            )
        if absent := lacking(study.outcome, np.flatnonzero(folds != fold)):
            raise DataError(
                f"The fold column puts every sample with {absent[0]} in fold {label!r}, which "
                "leaves none to train on. Spread them over several folds."
            )


def inner_folds(study: Study, training: Ints, seed: int, outer: Ints | None = None) -> list[Ints]:
    """Return the sets of `training` rows to hold out in turn while tuning.

    They are whole cohorts, or the other `outer` folds, where possible. Inner fold j of outer
    fold i then trains on the same rows as inner fold i of outer fold j, and one fit serves both.
    """
    if cohorts := inner_cohorts(study, training):
        return cohorts

    def trainable(folds: Ints) -> list[Ints]:
        masks = (folds == fold for fold in np.unique(folds))
        return [
            training[held]
            for held in masks
            if not held.all() and not lacking(study.outcome, training[~held])
        ]

    if outer is not None and study.profiles.cohorts is None and outer.max() + 1 in REUSABLE_FOLDS:
        sets = trainable(outer[training])
        if len(sets) == outer.max():
            return sets
    rng = np.random.default_rng([seed, *training.tolist()])
    subjects = study.profiles.subjects[training]
    sets = trainable(deal_folds(study.outcome.take(training), subjects, USUAL_FOLDS, rng))
    if not sets:
        raise DataError(
            f"A training set of {counted(len(training), 'sample')} cannot be split again for "
            "tuning. Use more subjects or more folds."
        )
    return sets
