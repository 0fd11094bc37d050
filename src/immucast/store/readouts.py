"""Readouts as users write them: `IgG_PT@14`, `genes:CCL3@3:fc`, or `antibodies:*@14` for many."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

import pandas as pd

from immucast.errors import DataError, a_few
from immucast.store.layout import GENE_ID, SHORT_NAMES, table_name
from immucast.store.store import Store
from immucast.store.task import Kind, Task

READOUT = re.compile(r"(?i)(log2 )?(.+?)\s*@\s*(-?\d{1,6})(:fc)?")
SHORT = {table: short for short, table in SHORT_NAMES.items()}


@dataclass(frozen=True, slots=True)
class Readout:
    """A column of a study that comes from an assay. `label` is its name without the day."""

    task: Task
    label: str
    logged: bool = False

    @property
    def name(self) -> str:
        return self.task.name


def short_name(assay: str) -> str:
    return SHORT.get(assay, assay)


def day_of(name: str) -> int | None:
    """Return the day in the name of a readout or a block."""
    return int(match[3]) if (match := READOUT.fullmatch(name)) else None


def symbols(store: Store, assay: str) -> pd.Series:
    """Return a name for each feature id: its symbol where that is its alone, or else the id."""
    table = store.features(assay)
    ids = table.index.to_series()
    if {GENE_ID, "protein_id"}.isdisjoint(store.assay(assay).feature):
        return ids
    names = table["label"].str.replace(" ", "_")
    return names.mask(names.duplicated(keep=False), ids)


def find_readouts(store: Store, text: str) -> list[Readout]:
    """Return the readout that `[ASSAY:]FEATURE@DAY[:fc]` names, or with `*` all that have values.

    Text without a day names none.
    """
    if not (match := READOUT.fullmatch(text.strip())):
        return []
    log, label, day, change = match[1] or "", match[2], int(match[3]), match[4] or ""
    kind: Kind = "fold_change" if change else "level"
    prefix, _, feature = label.partition(":")
    assays = [table_name(prefix)]
    if not feature or assays[0] not in store.assays:  # A cell type's name may hold a colon.
        assays, feature = list(store.assays), label

    def readout(assay: str, found: str, shown: str) -> Readout:
        return Readout(
            Task(f"{log}{shown}@{day}{change}", assay, found, day, kind), shown, bool(log)
        )

    if "*" in feature:
        pattern = ".*".join(map(re.escape, feature.split("*")))
        readouts = []
        for assay in assays:
            names = symbols(store, assay)
            names = names[names.str.fullmatch(pattern, case=False)]
            values = store.matrix(assay, day, features=list(names.index))
            for found, name in names[values.notna().any().to_numpy()].items():
                readouts.append(readout(assay, found, f"{short_name(assay)}:{name}"))
    else:
        features = {assay: find_feature(store, assay, feature) for assay in assays}
        readouts = [readout(assay, found, label) for assay, found in features.items() if found]
        if len(readouts) > 1:
            choices = (f"{short_name(one.task.assay)}:{one.name}" for one in readouts)
            raise DataError(f"Several assays have {feature!r}. Write one of {a_few(choices)}.")
    if not readouts:
        known = [name for assay in assays for name in symbols(store, assay)[:2000]]
        close = get_close_matches(feature, known, n=3)
        raise DataError(
            f"{store.root} has no readout {text!r}. "
            + (
                f"Close to it: {a_few(close)}."
                if close
                else f"It has, for example, {a_few(known)}."
            )
        )
    return readouts


def find_feature(store: Store, assay: str, name: str) -> str | None:
    names = symbols(store, assay)
    return next(iter(names.index[names == name]), None) or store.find(assay, name)
