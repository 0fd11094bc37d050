"""Missing-value codes such as -999 in a store's long tables."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from immucast.io.codes import CODES, Codes, as_number, whole_numbers_near
from immucast.store import views
from immucast.store.layout import SHORT_NAMES, Assay
from immucast.store.manifest import Part
from immucast.store.store import Store


def declared_codes(missing: object, real: object) -> Codes:
    """Return the declarations, with any assay under its table's name."""

    def spelled(declaration: str) -> str:
        scope, _, code = declaration.rpartition("=")
        return f"{SHORT_NAMES[scope]}={code}" if scope in SHORT_NAMES else declaration

    given = Codes.of(missing, real)
    return Codes.of([*map(spelled, given.missing)], [*map(spelled, given.real)])


def without_codes(batch: pa.RecordBatch, assay: Assay, codes: Codes) -> pa.RecordBatch:
    """Empty the values that are declared missing."""
    numbers = [n for text in codes.missing if (n := as_number(text.rpartition("=")[2])) is not None]
    for name in assay.values if numbers else ():
        values = batch[name].to_numpy(zero_copy_only=False)
        if len(rows := np.flatnonzero(np.isin(values, numbers))):
            keys = (batch[key].take(rows).cast(pa.string()) for key in assay.feature)
            features = assay.name_features(*keys).to_pylist()
            gaps = np.zeros(len(batch), dtype=bool)
            gaps[rows] = codes.gaps(values[None, rows], features, assay.name)[0]
            column = pc.if_else(gaps, None, batch[name])
            batch = batch.set_column(batch.schema.get_field_index(name), name, column)
    return batch


def refuse_codes(store: Store, parts: Sequence[Part], codes: Codes, place: Path) -> None:
    """Refuse undeclared codes in one cohort's assay, judged over all of its visits."""
    assay = store.assay(parts[0].table)
    with store.cursor("specimen") as cursor:
        keys, extremes = views.extremes(cursor, assay, parts, store.root)
    features = pd.Index(assay.name_features(*keys).to_pylist())
    for column, ends in extremes.items():
        # Only a feature that ends in a code, or in a whole number near it, bears on the verdict.
        bearing = np.zeros(ends.shape, dtype=bool)
        for code in CODES[np.isin(CODES, ends)]:
            bearing |= whole_numbers_near(ends, code) | (ends == code)
        if names := list(features[bearing.any(axis=0)]):
            table = store.specimen_matrix(assay.name, [parts[0].cohort], names, column)
            codes.refuse_others(table.to_numpy(), list(table), f"{place} ({column})", assay.name)
