"""Keep together whatever may be one subject.

Joining two strangers costs little, and splitting one person costs the truth. So folds go by the
union of every sign: columns, parts of ids, identical rows and near-twin profiles.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from immucast.arrays import Bools, Floats, Ints
from immucast.audit.controls import found_controls
from immucast.audit.twins import Likeness, identical_rows, varies_within
from immucast.errors import DataError, a_few, counted
from immucast.evaluate.folds import has_enough
from immucast.evaluate.stats import spearman
from immucast.notes import Note, setting, warning
from immucast.prepare.assemble.owners import linked
from immucast.prepare.assemble.subjects import MOST_VISITS, Sign, column_signs, id_signs
from immucast.prepare.steps.step import block_columns
from immucast.study import Study

ALIKE = 0.25  # A subject's other samples rank 0.03 to 0.22 in 13 tables, and strangers 0.5.
LARGEST_GROUP = 1 / 3  # Of the samples.
TWINS = "near-twin profiles"
SUBJECTS_FILE = "subjects.csv"
GROUPED = "subjects"  # The kind of note which says that the audit has grouped samples.


@dataclass(eq=False)
class Groups:
    """The samples' groups so far, and what has joined them."""

    study: Study
    numbers: Ints
    any_outcome: bool
    origins: list[str] = field(default_factory=list)

    def join(self, labels: np.ndarray, origin: str) -> bool:
        joined = linked(self.numbers, labels)
        if grew := joined.max() < self.numbers.max():
            self.numbers = joined
            self.origins.append(origin)
        return grew

    def can_fold(self, numbers: Ints) -> bool:
        return has_enough(self.study.outcome, numbers)

    def can_take(self, labels: np.ndarray) -> bool:
        """Whether a doubtful sign leaves many small groups, as a list of subjects would."""
        joined = linked(self.numbers, labels)
        return np.bincount(joined).max() <= LARGEST_GROUP * len(joined) and self.can_fold(joined)

    def supported(self, sign: Sign, likeness: Likeness | None) -> bool:
        """Whether the pairs that a sign would add are more alike than their outcome explains."""
        apart, same = self.numbers[:, None] != self.numbers, sign.labels[:, None] == sign.labels
        if not (pairs := same & apart).any():
            return False
        y = self.study.outcome.values
        numbers = pd.Series(sign.labels).str.extract(r"(-?\d+\.?\d*)")[0].to_numpy(float)
        if restates(numbers, y):
            return likeness is not None and self.ties_stand_out(numbers, likeness)
        equal, joined = (
            y[:, None] == y,
            self.numbers.max() - linked(self.numbers, sign.labels).max(),
        )
        one_outcome = bool(equal[pairs].all() and equal.mean() ** joined < 1e-4)
        like_visits = pairs.sum(axis=1).max() < MOST_VISITS
        if likeness is None:
            return one_outcome and like_visits
        strangers = equal & apart & ~same
        usual = min(0.5, likeness.nearness(strangers)) if one_outcome and strangers.any() else 0.5
        rank = nearness(pairs, likeness, usual)
        return rank < 1 if one_outcome else like_visits and rank < ALIKE

    def ties_stand_out(self, values: Floats, likeness: Likeness) -> bool:
        """Whether samples with the very same value are far more alike than those with the next."""
        level = np.unique(values, return_inverse=True)[1]
        steps = np.where(self.numbers[:, None] != self.numbers, np.abs(level[:, None] - level), -1)
        if not (steps == 0).any() or not (steps == 1).any():
            return False
        return nearness(steps == 0, likeness) < min(ALIKE, likeness.nearness(steps == 1) / 2)

    def within_folds(self, labels: np.ndarray) -> np.ndarray:
        """Cut a doubtful sign at the user's own folds or cohorts, which it must not overrule."""
        folds = self.study.profiles.cohorts if self.study.folds is None else self.study.folds
        return labels if folds is None else np.char.add(labels.astype(str), np.char.add("|", folds))


def restates(numbers: Floats, y: Floats) -> bool:
    """Whether the outcome follows from these numbers, as a responder does from a titre."""
    if np.isnan(numbers).mean() > 0.5:
        return False
    known = ~np.isnan(numbers)
    steps = np.diff(y[known][np.argsort(numbers[known])])
    return bool(
        (steps >= 0).all() or (steps <= 0).all() or abs(spearman(numbers, y).statistic) > 0.95
    )


def nearness(pairs: Bools, likeness: Likeness, usual: float = 0.5) -> float:
    """Return the pairs' mean rank among neighbours, or 1 unless it is clearly below the `usual`."""
    rank = likeness.nearness(pairs)
    # By chance each pair's rank is uniform, with variance 1/12, and every pair counts twice.
    return rank if rank < usual - 4 / np.sqrt(6 * pairs.sum()) else 1.0


def group_subjects(study: Study, any_outcome: bool = False) -> Study:
    """Return the study with the groups that folds must keep whole as its subjects."""
    profiles, notes = study.profiles, []
    given = profiles.subjects if study.subjects_known else profiles.samples
    groups = Groups(study, pd.factorize(given)[0], any_outcome)
    could_fold = groups.can_fold(groups.numbers)
    for block, at in sorted(block_columns(profiles.blocks)):
        whole = len(at) == len(profiles.blocks)
        rows = identical_rows(profiles.values if whole else profiles.values[:, at])
        before = groups.numbers
        if groups.join(rows, f"identical rows in {block!r}"):
            notes.append(duplicates_note(study, block, rows, before))
    if not study.subjects_known:
        notes += join_by_signs(groups)
    if not groups.origins:
        return replace(study, subjects_known=True, notes=(*study.notes, *notes))
    found = f"{' and '.join(groups.origins)}, the {len(given):,} samples form"
    found = f"By {found} {counted(groups.numbers.max() + 1, 'group')} that may each be one subject"
    remedy = "Remove the rows that were entered twice."
    if not study.subjects_known:
        remedy = (
            f"{setting('subject')} names the true subjects, and {setting('independent_samples')} "
            "turns the guessing off."
        )
    if could_fold and not groups.can_fold(groups.numbers):
        raise DataError(f"{found}, which is too few to cross-validate. {remedy}")
    text = f"{found}, so folds keep each together." + f" {remedy}" * (not study.subjects_known)
    notes.append(Note(GROUPED, text, "warning" if TWINS in groups.origins else "note"))
    subjects = pd.Series(profiles.subjects).groupby(groups.numbers).transform("min").to_numpy(str)
    if len(np.unique(subjects)) <= groups.numbers.max():
        subjects = pd.Series(given).groupby(groups.numbers).transform("min").to_numpy(str)
    return replace(
        study,
        profiles=replace(profiles, subjects=subjects),
        subjects_known=True,
        notes=(*study.notes, *notes),
    )


def join_by_signs(groups: Groups) -> list[Note]:
    study = groups.study
    signs = id_signs(study.profiles.samples.tolist())
    if study.sheet is not None:
        taken = [study.outcome.name, *study.profiles.covariate_names]
        signs = column_signs(study.sheet.drop(columns=taken, errors="ignore")) + signs
    for sign in (one for one in signs if one.strength == "evident"):
        groups.join(sign.labels, sign.origin)
    groups.join(study.profiles.subjects, "the subjects of its rows")
    likeness = Likeness.of(study.profiles, batches(study))
    doubtful = [one for one in reversed(signs) if one.strength != "evident"]
    # Where two signs cross, as subject and visit do, the one that the outcome belongs to must win.
    doubtful.sort(key=lambda sign: varies_within(sign.labels, study.outcome.values).any())
    for sign in doubtful:
        labels = groups.within_folds(sign.labels)
        if groups.can_take(labels) and groups.supported(sign, likeness):
            groups.join(labels, sign.origin)
    notes = join_by_profiles(groups, likeness) if likeness else []
    for sign in (one for one in doubtful if one.strength == "coded"):
        labels = groups.within_folds(sign.labels)
        if not groups.origins and groups.can_take(labels):
            groups.join(labels, sign.origin)
    return notes


def join_by_profiles(groups: Groups, likeness: Likeness) -> list[Note]:
    study, notes = groups.study, []
    values = groups.within_folds(study.outcome.values)
    measured = not study.outcome.family.categorical and groups.can_take(values)
    if measured and groups.ties_stand_out(study.outcome.values, likeness):
        groups.join(values, "alike profiles with the very same outcome")
    twins = likeness.twins(groups.numbers, study.outcome.values, groups.any_outcome)
    labels = groups.within_folds(twins)
    divided = len(np.unique(labels)) - len(np.unique(twins))
    if study.folds is not None and divided > len(twins) / 5:
        text = (
            "The given folds divide many samples whose profiles are near twins, as one "
            "subject's visits are, so the scores may be too good. Check the folds, or say by "
            f"{setting('subject')} who is who."
        )
        notes.append(warning("twins-across-folds", text))
    if groups.can_take(labels):
        groups.join(labels, TWINS)
    elif not groups.origins:
        text = (
            "The samples of a class have near-twin profiles, as one subject's visits do. If "
            "they are a few subjects' visits, the scores are too good: say by "
            f"{setting('subject')} who is who."
        )
        notes.append(warning("twins-across-folds", text))
    return notes


def batches(study: Study) -> Floats:
    """Return the controls of few values. Samples that share a plate are alike, but no twins."""
    n, controls = len(study.profiles.samples), found_controls(study)
    few = [one.columns for one in controls if not one.clinical and one.columns.shape[1] <= n / 5]
    return np.hstack([np.empty((n, 0)), *few])


def duplicates_note(study: Study, block: str, rows: Ints, before: Ints) -> Note:
    samples = study.profiles.samples
    copies = np.flatnonzero(before != before[rows])
    pairs = [f"{samples[rows[at]]} = {samples[at]}" for at in copies]
    return warning(
        "identical-rows",
        f"{counted(len(copies), 'sample')} in {block!r} "
        f"{'repeats' if len(copies) == 1 else 'repeat'} the values of another ({a_few(pairs, 3)}). "
        "Identical rows share a fold. Check whether they were entered twice.",
    )


def groups_table(study: Study) -> pd.DataFrame:
    """Return the groups as a sheet that can be corrected and given back as an outcome file."""
    return pd.DataFrame(
        {"sample": study.profiles.samples, "subject_group": study.profiles.subjects}
    )
