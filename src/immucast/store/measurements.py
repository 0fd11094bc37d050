"""Checking an assay's file and writing it as parts, one batch at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from immucast.arrays import Ints
from immucast.errors import DataError, a_few
from immucast.io.codes import Codes
from immucast.io.output import FORMULA_START
from immucast.store import views
from immucast.store.antibodies import with_normalised
from immucast.store.bulk import MISSING, BulkFile, read_batches
from immucast.store.codes import without_codes
from immucast.store.layout import ANTIBODIES, FORMER_ANTIGENS, Assay, whole_ids
from immucast.store.manifest import Part
from immucast.store.part_file import PartWriter, sort_if_scattered

SEPARATOR = "\x1f"


class Splitter:
    """Deals a file's rows out by cohort and by side of the vaccination, and checks their keys."""

    def __init__(
        self, file: BulkFile, assay: Assay, timetable: pd.DataFrame, root: Path, codes: Codes
    ) -> None:
        self.codes = codes
        self.file, self.assay, self.timetable, self.root = file, assay, timetable, root
        self.group, self.place = timetable["group"].to_numpy(), timetable["place"].to_numpy()
        self.ids = pa.chunked_array(pa.array(timetable["stored_id"])).combine_chunks()
        self.keys: dict[str, int] = defaultdict(count().__next__)  # Numbered as they are met.
        self.writers: dict[int, PartWriter] = {}

    def write(self, abandoned: Event) -> list[Part]:
        """Write the file's parts, unless its load is `abandoned` meanwhile."""
        batches: Iterable[pa.RecordBatch] = self.tidied()
        if self.assay.name == ANTIBODIES:
            batches = with_normalised(list(batches), self.timetable)
        with ExitStack() as files:
            for batch in batches:
                if abandoned.is_set():
                    raise CancelledError
                self.deal(batch, files)
        return [self.finish(group, writer) for group, writer in sorted(self.writers.items())]

    def tidied(self) -> Iterator[pa.RecordBatch]:
        for batch in filter(len, read_batches(self.file.path, self.assay)):
            columns = {name: self.tidy(name, batch[name]) for name in batch.schema.names}
            for name in (*self.assay.values, *self.assay.key):
                kind = pa.float64() if name in self.assay.values else pa.string()
                columns.setdefault(name, pa.nulls(len(batch), kind))
            yield without_codes(pa.record_batch(columns), self.assay, self.codes)

    def tidy(self, name: str, column: pa.Array) -> pa.Array:
        if name in self.assay.numbers:
            if pc.all(pc.is_finite(column)).as_py() is False:
                raise DataError(
                    f"{self.file.path}: a value of {name} is not finite. Leave it empty."
                )
            return column
        words = pc.utf8_trim_whitespace(pc.replace_substring(column.dictionary, "\xa0", " "))
        if pc.any(pc.starts_with(words, "'")).as_py():  # The guard that exports put on formulas.
            words = pc.replace_substring_regex(words, f"^'({FORMULA_START})", r"\1")
        if (self.assay.name, name) == (ANTIBODIES, "antigen"):
            words = pa.array([FORMER_ANTIGENS.get(word, word) for word in words.to_pylist()])
        if name == "specimen_id" or name in self.assay.feature:  # Here NA may be neuraminidase.
            if pc.any(pc.equal(words, "")).as_py():
                raise DataError(
                    f"{self.file.path}: a row has no {name}. Fill it or remove the row."
                )
            unchanged = words.equals(column.dictionary)
            return column if unchanged else words.take(column.indices).dictionary_encode()
        words = pc.if_else(pc.is_in(words, pa.array(MISSING)), None, words)
        if name == "is_antigen_specific":
            words = pc.match_substring_regex(words, "^(t|true|1|yes)$", ignore_case=True)
        return words.take(column.indices)

    def deal(self, batch: pa.RecordBatch, files: ExitStack) -> None:
        named = batch["specimen_id"]
        known = self.timetable.index.get_indexer(named.dictionary.to_pylist())
        if (known < 0).any():
            known = self.timetable.index.get_indexer(whole_ids(named.dictionary.to_pandas()))
        if (known < 0).any():
            raise DataError(
                f"{self.file.path}: specimen_id {a_few(named.dictionary.filter(known < 0))} is in "
                "no specimen table. Load the subject and specimen files of the same release too."
            )
        ids = self.ids.take(known).take(named.indices)
        batch = batch.set_column(batch.schema.get_field_index("specimen_id"), "specimen_id", ids)
        features, specimens = self.number_keys(batch), named.indices.to_numpy().astype(np.intp)
        for group in np.unique(self.group[known]):
            mine = np.flatnonzero((self.group[known] == group).take(specimens))
            if not len(mine):
                continue
            if group not in self.writers:
                size = int(np.sum(self.group == group))
                self.writers[group] = PartWriter(self.root, batch.schema, size)
                files.enter_context(closing(self.writers[group].file))
            rows = batch if len(mine) == len(batch) else pc.take(batch, mine, boundscheck=False)
            self.writers[group].add(rows, features[mine], self.place[known].take(specimens[mine]))

    def number_keys(self, batch: pa.RecordBatch) -> Ints:
        keys, *others = (batch[name] for name in self.assay.key[1:])
        if others:
            words = [column.cast(pa.string()).fill_null("") for column in (keys, *others)]
            keys = pc.binary_join_element_wise(*words, SEPARATOR).dictionary_encode()
        numbers = map(self.keys.__getitem__, keys.dictionary.to_numpy(zero_copy_only=False))
        return np.fromiter(numbers, np.int64).take(keys.indices.to_numpy())

    def finish(self, group: int, writer: PartWriter) -> Part:
        if writer.has_repeats:
            raise self.repeated_key(writer.path)
        members = self.timetable[self.group == group]
        used = np.unpackbits(np.bitwise_or.reduce(writer.seen), bitorder="little")[: len(members)]
        part = Part(
            self.assay.name,
            members["cohort"].iloc[0],
            bool(members["post"].iloc[0]),
            writer.id,
            writer.rows,
            self.file.source,
            tuple(members.index[used > 0]),
        )
        present = np.flatnonzero(writer.seen.any(axis=1))
        keys = pa.array(list(self.keys)).take(present)
        words = pc.split_pattern(keys, SEPARATOR)
        columns = {name: pc.list_element(words, i) for i, name in enumerate(self.assay.feature)}
        features = pa.table({"feature": self.assay.name_features(*columns.values()), **columns})
        if len(pc.unique(features["feature"])) < len(features):
            self.check_names(features.to_pandas().drop_duplicates())
        self.check_spellings(features["feature"], writer.seen[present])
        pq.write_table(features, part.features_path(self.root), use_dictionary=False)
        sort_if_scattered(writer.path, self.assay)
        return part

    def check_names(self, features: pd.DataFrame) -> None:
        if len(clash := features[features["feature"].duplicated(keep=False)]):
            name = clash["feature"].iloc[0]
            spellings = clash[clash["feature"] == name].iloc[:, 1:].agg(" ".join, axis=1)
            raise DataError(
                f"{self.file.path}: {a_few(spellings)} would both be the feature {name!r}. "
                "Keep or rename one."
            )

    def check_spellings(self, names: pa.ChunkedArray, seen: np.ndarray) -> None:
        """Refuse a retyped name. Two that some specimen has both of are two features."""
        folded = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(names, "NFKC")), ".").to_pandas()
        alike = folded[folded.duplicated(keep=False)]
        for rows in alike.groupby(alike).groups.values():
            spellings = names.take(rows.to_numpy()).unique()
            if len(spellings) == len(rows) and not np.bitwise_and.reduce(seen[rows]).any():
                raise DataError(
                    f"{self.file.path}: {a_few(spellings)} seem to be one feature. Spell it alike."
                )

    def repeated_key(self, path: Path) -> DataError:
        key = ", ".join(map(views.quoted, self.assay.key))
        with views.connect(spill=path.parent) as database:
            query = f"SELECT {key} FROM {views.files([path])} GROUP BY ALL HAVING count(*) > 1"
            (first,) = database.sql(f"{query} ORDER BY ALL LIMIT 1").fetchall()
        named = ", ".join(f"{n} {str(v)!r}" for n, v in zip(self.assay.key, first, strict=True))
        return DataError(
            f"{self.file.path}: more than one row has {named}. Keep one row for each specimen "
            "and feature."
        )
