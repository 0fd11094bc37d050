"""Finding a gene, protein, antibody or cell type by a part of its name."""

import re
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from immucast.errors import DataError
from immucast.store.layout import unversioned
from immucast.store.store import Store
from immucast.store.task import Task

PUNCTUATION = r"[\s_\-./(),:]"  # IL-6 finds IL6, and IgG-PT finds IgG_PT.
MOST_WORDS, CANDIDATES = 6, 20


class Readout(NamedTuple):
    assay: str
    feature: str
    label: str

    @property
    def address(self) -> str:
        return f"{self.assay}:{self.feature}"


def squeezed(text: str) -> str:
    return re.sub(PUNCTUATION, "", text.lower())


class Catalogue:
    """Every assay's features, those with short labels first."""

    def __init__(self, view: Store) -> None:
        self.view = view
        tables = [
            pd.DataFrame({"assay": name, "feature": labels.index, "label": labels.to_numpy()})
            for name in view.assays
            for labels in [view.features(name)["label"]]
        ]
        table = pd.concat(tables) if tables else pd.DataFrame(columns=Readout._fields)
        table = table.astype("str")
        self.sizes = table["assay"].value_counts().to_dict()
        lengths = table["label"].str.replace(PUNCTUATION, "", regex=True).str.len()
        table = table.iloc[np.argsort(lengths.to_numpy(), kind="stable")]
        self._readouts = pa.Table.from_pandas(table, preserve_index=False).combine_chunks()
        self._keys, ids = (
            pc.replace_substring_regex(pc.utf8_lower(self._readouts[name]), PUNCTUATION, "")
            for name in ("label", "feature")
        )
        self._texts = pc.binary_join_element_wise(self._keys, ids, pa.scalar(" ", ids.type))
        self._labels = {name: view.features(name)["label"] for name in view.assays}

    def search(self, text: str, assay: str = "", most: int | None = None) -> tuple[pa.Table, int]:
        """Return the first `most` readouts that hold every word, and how many there are in all.

        Whole names come first, then those that begin with the words.
        """
        words = [squeezed(unversioned(word)) for word in text.split()[:MOST_WORDS]] or [""]
        tests = [pc.match_substring(self._texts, word) for word in words]
        if assay:
            tests.append(pc.equal(self._readouts["assay"], self.view.assay(assay).name))
        places = pc.indices_nonzero(reduce(pc.and_, tests))
        # Of the names that begin so, a whole one is the shortest, and thus already first.
        begun = pc.starts_with(self._keys.take(places), "".join(words)).to_numpy()
        best = places.take(np.argsort(~begun, kind="stable")[:most])
        return self._readouts.take(best), len(places)

    def readout(self, assay: str, name: str) -> Readout:
        """Return an assay's readout by its id, or by any spelling that the store knows."""
        assay = self.view.assay(assay).name
        if (feature := self.view.find(assay, name)) is None:
            raise DataError(f"{self.view.assay(assay).title} has no readout {name!r}.")
        return Readout(assay, feature, self._labels[assay][feature])

    def of_task(self, task: Task) -> Readout | None:
        with suppress(DataError):
            return self.readout(task.assay, task.feature)
        return None

    def named(self, text: str) -> list[Readout]:
        """Return what `assay:feature` or a whole name stands for; else the best partial matches."""
        assay, _, feature = text.partition(":")
        if assay in self._labels:
            with suppress(DataError):
                return [self.readout(assay, feature)]
        found = [Readout(**row) for row in self.search(text, most=CANDIDATES)[0].to_pylist()]
        key = squeezed(text)
        return [one for one in found if key in map(squeezed, one[1:])] or found
