"""Finding a gene, protein, antibody or cell type by a part of its name."""

import re
from contextlib import suppress
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from immucast.errors import DataError
from immucast.store.layout import unversioned
from immucast.store.store import Store

PUNCTUATION = r"[\s_\-./(),:]"  # IL-6 finds IL6, and IgG-PT finds IgG_PT.
MOST_WORDS = 6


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
        table = table.sort_values("label", key=lambda labels: labels.str.len(), kind="stable")
        self._readouts = pa.Table.from_pandas(table, preserve_index=False).combine_chunks()
        self._labels, self._ids = (
            pc.replace_substring_regex(pc.utf8_lower(self._readouts[name]), PUNCTUATION, "")
            for name in ("label", "feature")
        )
        self._texts = pc.binary_join_element_wise(
            self._labels, self._ids, pa.scalar(" ", self._ids.type)
        )
        self._label_of: dict[str, dict[str, str]] = {name: {} for name in view.assays}
        for assay, feature, label in table.itertuples(index=False):
            self._label_of[assay][feature] = label

    def search(self, text: str, assay: str = "") -> pa.Table:
        """Return the readouts that hold every word: whole matches, then beginnings, then others."""
        words = [squeezed(unversioned(word)) for word in text.split()[:MOST_WORDS]]
        found = self._readouts.append_column("key", self._labels).append_column("text", self._texts)
        if assay:
            found = found.filter(pc.equal(found["assay"], self.view.assay(assay).name))
        for word in words:
            found = found.filter(pc.match_substring(found["text"], word))
        whole, begun = (test(found["key"], "".join(words)) for test in (pc.equal, pc.starts_with))
        order = [("whole", "descending"), ("begun", "descending")]
        ranked = pc.sort_indices(pa.table({"whole": whole, "begun": begun}), order)
        return found.select(Readout._fields).take(ranked)

    def readout(self, assay: str, name: str) -> Readout:
        """Return an assay's readout by its id, or by any spelling that the store knows."""
        assay = self.view.assay(assay).name
        feature = name if name in self._label_of[assay] else self.view.find(assay, name)
        if feature is None:
            raise DataError(f"{self.view.assay(assay).title} has no readout {name!r}.")
        return Readout(assay, feature, self._label_of[assay][feature])

    def named(self, text: str) -> list[Readout]:
        """Return what `assay:feature` or a whole name stands for; else the best partial matches."""
        assay, _, feature = text.partition(":")
        if assay in self._label_of:
            with suppress(DataError):
                return [self.readout(assay, feature)]
        found = [Readout(**row) for row in self.search(text)[:20].to_pylist()]
        key = squeezed(text)
        return [one for one in found if key in map(squeezed, one[1:])] or found
