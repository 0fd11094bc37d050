"""Put blocks and a sample sheet together as profiles, for fitting and for prediction alike."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from immucast.arrays import Bools, Floats, Ints, Texts
from immucast.errors import DataError, a_few, counted
from immucast.io.blocks import Files
from immucast.io.matrix import Matrix
from immucast.notes import Note, setting
from immucast.prepare.assemble.covariates import Covariate, encode_covariates
from immucast.prepare.assemble.labels import labels_of
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.assemble.selection import is_baseline
from immucast.study import Profiles


@dataclass(frozen=True, slots=True, eq=False)
class Placement:
    """Columns of a file, and the features that they fill."""

    matrix: Matrix
    columns: Ints
    features: Ints


@dataclass(frozen=True, slots=True, eq=False)
class Assembly:
    """Makes the profiles of any of the sheet's samples.

    `subjects` and `baseline_samples` give each sample's subject and that subject's baseline visit.
    """

    files: Files
    features: Texts
    blocks: Texts
    placements: Sequence[Placement]
    baseline_placements: Sequence[Placement]
    subjects: pd.Series
    batch: str | None
    covariates: tuple[Covariate, ...] = ()
    baseline_samples: pd.Series | None = None
    cohort: str | None = None

    def with_baseline(self, schema: Schema) -> "Assembly":
        """Pair each sample with its subject's baseline visit, where the schema has one."""
        if schema.baseline_visit is None or schema.visits_as_blocks:
            return self
        owners = self.subjects[is_baseline(self.files, schema)]
        if owners.empty:
            raise DataError(
                f"{self.files.place}: no row has {schema.baseline_visit}, and the model needs each "
                "subject's baseline. Give those rows too."
            )
        owners = owners[owners.index.isin(measured_samples(self.placements))]
        if not self.subjects.duplicated().any():
            raise DataError(
                f"{setting('baseline')} needs several visits of each subject. "
                f"Give {setting('subject')}."
            )
        if owners.duplicated().any():
            subject = owners[owners.duplicated()].iloc[0]
            raise DataError(
                f"{self.files.place}: subject {subject!r} has several samples with "
                f"{schema.baseline_visit} ({a_few(owners.index[owners == subject])}). "
                "Keep one baseline for each subject."
            )
        paired = self.subjects.map(dict(zip(owners, owners.index, strict=True)))
        return replace(self, baseline_samples=paired)

    def baseline_rules(self) -> dict[str, Bools]:
        """Say which of the sheet's rows have a change from baseline, by the reason if not."""
        ids = self.files.sheet.index
        if self.baseline_samples is not None:
            return {
                "as the baseline of other visits": (self.baseline_samples != ids).to_numpy(),
                "without a baseline": self.baseline_samples.notna().to_numpy(),
            }
        if self.baseline_placements:
            return {"without a baseline": ids.isin(measured_samples(self.baseline_placements))}
        return {}

    def profiles(self, samples: pd.Index) -> Profiles:
        sheet = self.files.sheet.loc[samples, [c.column for c in self.covariates]]
        names, covariates = encode_covariates(sheet, self.covariates, self.files.place)
        baseline = None
        if self.baseline_samples is not None:
            baseline = self.values(self.placements, self.baseline_samples[samples])
        elif self.baseline_placements:
            baseline = self.values(self.baseline_placements, samples)
        return Profiles(
            samples=samples.to_numpy(dtype=str),
            subjects=self.subjects[samples].to_numpy(dtype=str),
            features=self.features,
            blocks=self.blocks,
            values=self.values(self.placements, samples),
            covariate_names=names,
            covariates=covariates,
            batches=complete_labels(self.files, self.batch, samples) if self.batch else None,
            baseline=baseline,
            cohorts=complete_labels(self.files, self.cohort, samples) if self.cohort else None,
        )

    def values(self, placements: Iterable[Placement], samples: Iterable[str]) -> Floats:
        samples = list(samples)
        values = np.full((len(samples), len(self.features)), np.nan)
        for placement in placements:
            found = pd.Index(placement.matrix.samples).get_indexer(samples)
            whole = len(placement.features) == len(self.features)
            filled = slice(None) if whole else placement.features
            for row in np.flatnonzero(found >= 0):  # By rows, which needs no second copy.
                values[row, filled] = placement.matrix.values[found[row]].take(placement.columns)
        return values


def place(matrix: Matrix, columns: Sequence[str]) -> Placement:
    """`columns` has, for each feature, its column's name if this file is to give it, else ""."""
    found = pd.Index(matrix.features).get_indexer(pd.Index(columns, dtype=object))
    return Placement(matrix, found[found >= 0], np.flatnonzero(found >= 0))


def measured_samples(placements: Iterable[Placement]) -> set[str]:
    """Return the samples that have a value for at least one of the placed features."""
    return {
        sample
        for placement in placements
        for sample, row in zip(
            placement.matrix.samples.tolist(), placement.matrix.values, strict=True
        )
        if any(not np.isnan(row[at]).all() for at in (placement.columns[:8], placement.columns))
    }


def lacking_notes(measured: Mapping[str, set[str]], samples: pd.Index) -> list[Note]:
    """Say which samples lack which block."""
    return [
        Note(
            "absent-block",
            f"Block {block!r} lacks {len(absent):,} of {counted(len(samples), 'sample')} "
            f"({a_few(absent, 10)}). They are kept, and their gaps get the training median.",
        )
        for block, present in measured.items()
        if len(absent := samples[~samples.isin(present)])
    ]


def complete_labels(files: Files, column: str, samples: pd.Index) -> Texts:
    labels = labels_of(files.sheet, column)[samples]
    if labels.isna().any():
        raise DataError(
            f"{files.origins[column]}: column {column!r} is empty for "
            f"{counted(int(labels.isna().sum()), 'sample')} ({a_few(samples[labels.isna()])}). "
            f"Fill it in, or leave them out with {setting('exclude', f'{column}=')}."
        )
    return labels.to_numpy(dtype=str)


def profile_notes(profiles: Profiles, schema: Schema, count_empty: bool) -> list[Note]:
    """Count the gaps, and say what the baseline and the centring cannot do."""
    notes = []
    gaps = np.isnan(profiles.values)
    if not count_empty:
        gaps &= ~gaps.all(axis=0)
    if gaps.any():
        notes.append(
            Note(
                "gaps",
                f"Gaps: {gaps.sum():,} of {counted(gaps.size, 'value')}, in "
                f"{counted(int(gaps.any(axis=1).sum()), 'sample')} and "
                f"{counted(int(gaps.any(axis=0).sum()), 'feature')}. Each gets the training "
                "median.",
            )
        )
    if profiles.baseline is not None:
        plain = profiles.features[np.isnan(profiles.baseline).all(axis=0)]
        if len(plain) == len(profiles.features):
            raise DataError("No feature has a baseline value. The baseline needs the same columns.")
        text = "Features are changes from the subject's baseline."
        if len(plain):
            text += f" No baseline exists for {counted(len(plain), 'feature')} ({a_few(plain)})."
        notes.append(Note("baseline", text))
    if schema.within_subject:
        subjects, visits = np.unique(profiles.subjects, return_counts=True)
        if visits.max() == 1:
            raise DataError(
                "Centring within subject needs several samples of a subject, but each has one. "
                "Give the column of subject ids, and all of each subject's samples."
            )
        if len(single := subjects[visits == 1]):
            notes.append(
                Note(
                    "centring",
                    "Centring leaves nothing to predict from for "
                    f"{counted(len(single), 'subject')} with one sample ({a_few(single)}).",
                )
            )
    return notes


def feature_arrays(schema: Schema) -> tuple[Texts, Texts, list[str]]:
    """Return the features' names, their blocks and their columns' names in the files."""
    names, blocks, columns = zip(*schema.features(), strict=True)
    return np.array(names), np.array(blocks), list(columns)
