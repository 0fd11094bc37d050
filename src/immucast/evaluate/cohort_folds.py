"""Folds that leave whole cohorts out."""

import numpy as np

from immucast.arrays import Ints
from immucast.errors import DataError, a_few, counted
from immucast.evaluate.cohorts import FEWEST_SCORED, can_score, rows_by_label
from immucast.families import Outcome
from immucast.notes import Note, setting
from immucast.study import Study

MOST_INNER_COHORTS = 20  # More are dealt into half as many inner folds.
LEAST_KEPT = 0.25  # A model from fewer of the training rows says little of one from them all.


def apart_from(study: Study, rows: Ints, held: Ints) -> Ints:
    """Return those of `rows` that may train for `held`: none of the same subject."""
    subjects = study.profiles.subject_numbers
    taken = np.zeros(len(subjects), dtype=bool)
    taken[subjects[held]] = True
    return rows[~taken[subjects[rows]]]


def lacking(outcome: Outcome, rows: Ints) -> list[str]:
    """Name the strata that a model needs and that these rows do not hold."""
    stratum, needed = outcome.family.strata(outcome)
    counts = np.bincount(stratum[rows], minlength=len(needed))
    return [name for name, count in zip(needed, counts, strict=False) if count == 0]


def cohort_folds(study: Study) -> tuple[Ints, list[Note]]:
    """Return a fold for each cohort, or refuse cohorts that cannot be left out or scored."""
    subjects, labels = study.profiles.subjects, np.asarray(study.profiles.cohorts)
    cohorts, shared, unscored = rows_by_label(labels), set(), []
    for name, held in cohorts.items():
        others = np.flatnonzero(labels != name)
        kept = apart_from(study, others, held)
        shared |= set(np.intersect1d(subjects[others], subjects[held]).tolist())
        n, absent = len(np.unique(subjects[kept])), lacking(study.outcome, kept)
        if n < FEWEST_SCORED or absent:
            left = f"only {counted(n, 'other subject')}"
            remedy = f"Add cohorts, or leave out {setting('cohort')} and test on one of them."
            if len(kept) < len(others) / 2:
                remedy = "Subjects recur between the cohorts. Give different people different ids."
            raise DataError(
                f"Without cohort {name!r} there is nothing to train on: "
                f"{left if n < FEWEST_SCORED else f'no sample with {absent[0]}'}. {remedy}"
            )
        if not can_score(study.outcome.take(held), subjects[held]):
            unscored.append(name)
    needs = f"A cohort needs {FEWEST_SCORED} subjects, and more than one outcome, to be scored"
    if len(unscored) == len(cohorts):
        raise DataError(
            f"{needs}, and none of the {len(cohorts):,} has that. If each cohort has one outcome, "
            "the two cannot be told apart. If they are small, merge them."
        )
    notes = []
    if unscored:
        text = f"{needs}. Trained on and predicted, but not scored: {a_few(unscored, 10)}."
        notes.append(Note("cohorts", text))
    if shared:
        text = (
            f"In more than one cohort: {counted(len(shared), 'subject')} ({a_few(sorted(shared))})."
            " While a cohort is left out, none of its subjects' other samples is trained on."
        )
        notes.append(Note("cohorts", text))
    return np.unique(labels, return_inverse=True)[1], notes


def inner_cohorts(study: Study, training: Ints) -> list[Ints]:
    """Return the cohorts among `training` to hold out while tuning: none if there are too few."""
    if study.profiles.cohorts is None:
        return []
    cohorts = [training[own] for own in rows_by_label(study.profiles.cohorts[training]).values()]
    if len(cohorts) > MOST_INNER_COHORTS:
        k, by_size = MOST_INNER_COHORTS // 2, sorted(cohorts, key=len)
        cohorts = [np.sort(np.concatenate(by_size[at::k])) for at in range(k)]
    least = max(LEAST_KEPT * len(training), FEWEST_SCORED)
    sets = [
        held
        for held in cohorts
        if len(kept := apart_from(study, training, held)) >= least
        and not lacking(study.outcome, kept)
    ]
    return sets if sum(map(len, sets)) >= LEAST_KEPT * len(training) else []
