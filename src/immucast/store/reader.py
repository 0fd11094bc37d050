"""Reading a store's assays as blocks and columns, each in one unit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from immucast.io.blocks import Files
from immucast.io.matrix import Matrix
from immucast.io.sources import Source
from immucast.notes import Note, warning
from immucast.store.harmonise import by_kind, over_baseline
from immucast.store.layout import GENES
from immucast.store.readouts import Readout, short_name
from immucast.store.store import Store
from immucast.store.units import NPX, comparable, medians


@dataclass(slots=True, eq=False)
class StoreReader:
    """Reads each assay from those of `cohorts` that pass its check and share one unit.

    Unless `units` has an assay's, it is that of the most subjects in the `chosen` cohorts.
    """

    store: Store
    cohorts: list[str]
    keep_doubtful: bool | None = False  # None where the user has no such setting.
    units: dict[str, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    chosen: Collection[str] = ()

    def having(self, assay: str, day: int) -> pd.Series:
        """Count each cohort's subjects who had an assay on a day, but for doubtful cohorts."""
        visits = self.store.visits(assay, self.cohorts)
        counts = visits[visits["planned_day"] == day].groupby("cohort")["subject_id"].nunique()
        doubts = {cohort: self.store.doubt(assay, cohort) for cohort in counts.index}
        if self.keep_doubtful is False:
            self.notes += self.store.trusted(counts.index, [assay])[1]
        else:
            self.notes += filter(None, doubts.values())
        return counts.drop([c for c, doubt in doubts.items() if doubt and not self.keep_doubtful])

    def usable(self, assay: str, day: int) -> list[str]:
        if (counts := self.having(assay, day)).empty:
            return []
        units = {cohort: self.store.unit(assay, cohort) for cohort in counts.index}
        votes = counts[counts.index.isin(self.chosen)]
        unit = self.units.setdefault(
            assay, (votes if len(votes) else counts).groupby(units).sum().idxmax()
        )
        if others := {c: own for c, own in units.items() if not comparable(own, unit)}:
            text = (
                f"{short_name(assay)} is used in one unit ({unit}), so the values of other cohorts "
                f"are left out ({by_kind(others)})."
            )
            self.notes.append(warning("cohort-scales", text))
        return [cohort for cohort in units if cohort not in others]

    def matrix(self, assay: str, day: int, features: Sequence[str]) -> pd.DataFrame:
        return self.store.matrix(assay, day, self.usable(assay, day), features)

    def values(self, readout: Readout) -> pd.Series:
        task = readout.task
        if task.kind == "level":
            values = self.matrix(task.assay, task.day, [task.feature]).iloc[:, 0].dropna()
        else:
            values = task.outcome(self.store, self.usable(task.assay, task.day))
        return np.log2(values[values > 0]) if readout.logged else values

    def shared_features(self, assay: str, day: int) -> list[str]:
        """Return what all usable cohorts measured; of genes, those in the study's own list."""
        measured = [self.store.matrix(assay, day, [c]).columns for c in self.usable(assay, day)]
        known = self.store.features(assay).index
        kept = (
            known[np.all([known.isin(own) for own in measured], axis=0)] if measured else known[:0]
        )
        rule = "that every cohort measured"
        if assay == GENES and (listed := self.store.genes().query("in_authors_gene_list")).size:
            kept, rule = kept[kept.isin(listed.index)], f"{rule} and the study's gene list has"
        if 0 < len(kept) < max(map(len, measured), default=0):
            text = f"{block_name(assay, day)} has the {len(kept):,} features {rule}."
            self.notes.append(Note("features", text))
        return list(kept)

    def files(self, blocks: Mapping[str, pd.DataFrame], columns: Mapping[str, pd.Series]) -> Files:
        subjects = subject_facts(self.store)
        subjects = subjects[subjects["cohort"].isin(self.cohorts)].dropna(axis=1, how="all")
        sheet = pd.DataFrame({"subject": subjects.index, **subjects, **columns}, subjects.index)
        sheet = sheet.astype("str").rename_axis(None).sort_index()
        place = str(self.store.root)
        matrices = {
            name: as_matrix(Source(self.store.root, name), table, table[[]])
            for name, table in sorted(blocks.items())
        }
        notes = list(dict.fromkeys(self.notes))
        return Files(matrices, sheet, dict.fromkeys(sheet, place), place, notes, sheet["subject"])


class RescalingReader(StoreReader):
    """Brings a cohort that has another unit to the day-0 medians of the `chosen` cohorts.

    That uses its subjects together, as only a challenge's forecast may.
    """

    def matrix(self, assay: str, day: int, features: Sequence[str]) -> pd.DataFrame:
        store, unit = self.store, self.units[assay]
        alike = [c for c in store.cohorts if comparable(store.unit(assay, c), unit)]
        usual = medians(store.matrix(assay, 0, [c for c in self.chosen if c in alike], features))
        (cohort,) = self.cohorts
        if cohort in alike or usual.isna().all():
            return super().matrix(assay, day, features)
        own = store.unit(assay, cohort)
        values, day_0 = (store.matrix(assay, d, [cohort], features) for d in (day, 0))
        if values.size:
            text = (
                f"Cohort {cohort}'s {short_name(assay)} ({own}) is brought to the day-0 medians of "
                f"the model's cohorts ({unit})."
            )
            self.notes.append(Note("cohort-scales", text))
        multiples = over_baseline(values, day_0, own == NPX)
        return usual + np.log2(multiples[multiples > 0]) if unit == NPX else usual * multiples


def as_matrix(source: Source, values: pd.DataFrame, labels: pd.DataFrame) -> Matrix:
    return Matrix(
        source,
        samples=values.index.to_numpy(dtype=str),
        features=values.columns.to_numpy(dtype=str),
        values=values.to_numpy(dtype=float, copy=True),
        labels=labels.reset_index(drop=True),
        key="subject",
        lines=np.zeros(len(values), dtype=np.int64),
    )


def subject_facts(store: Store) -> pd.DataFrame:
    subjects = store.subjects().drop(columns=["dataset", "year_of_birth"], errors="ignore")
    return subjects.assign(sex=subjects.get("sex", subjects.get("biological_sex")))


def block_name(assay: str, day: int) -> str:
    return f"{short_name(assay)}@{day}"
