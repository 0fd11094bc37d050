"""A store's tables as they were loaded: DuckDB views over the files that its manifest lists."""

from collections.abc import Callable, Hashable, Iterable
from functools import wraps
from pathlib import Path
from threading import RLock
from typing import Any, Self, TypeVar, cast

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from immucast.errors import DataError, a_few
from immucast.store import views
from immucast.store.layout import (
    ACTUAL_DAY,
    ANTIBODIES,
    GENE_ID,
    KEYS,
    LOOKUPS,
    PLANNED_DAY,
    VERSION,
    Assay,
    cohort_name,
    table_name,
    unversioned,
)
from immucast.store.manifest import Manifest, Part
from immucast.store.views import quoted

Method = TypeVar("Method", bound=Callable[..., Any])


def remembered(method: Method) -> Method:
    """Compute a result once per store. Callers get a copy-on-write copy of a table."""

    @wraps(method)
    def call(store: "StoreTables", *arguments: Hashable) -> Any:
        key = (method.__name__, *arguments)
        if key not in store._results:
            with store._lock:
                if key not in store._results:
                    store._results[key] = method(store, *arguments)
        result = store._results[key]
        return result.copy(deep=False) if isinstance(result, pd.DataFrame) else result

    return cast(Method, call)


class StoreTables:
    """What a store holds: its cohorts, assays, subjects, specimens and features."""

    def __init__(self, root: Path, manifest: Manifest) -> None:
        self.root = root
        self.manifest = manifest
        self._lock = RLock()
        self._results: dict[Hashable, Any] = {}
        self._verified: set[str] = set()
        present = {part.table for part in manifest.parts}
        self.assays = {name: assay for name, assay in manifest.assays.items() if name in present}
        self.cohorts = tuple(sorted({part.cohort for part in self.parts("subject")}))

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Open the folder that `immucast data load` wrote."""
        root = Path(path)
        manifest = Manifest.read(root)
        for part in manifest.parts:
            if not part.is_whole(root):
                raise DataError(part.damage(root))
        return cls(root.resolve(), manifest)

    def verify(self, parts: Iterable[Part] | None = None) -> None:
        """Refuse parts (by default all) whose files have changed. Any first read of one does so."""
        for part in self.manifest.parts if parts is None else parts:
            if part.id not in self._verified and not part.is_intact(self.root):
                raise DataError(part.damage(self.root))
            self._verified.add(part.id)

    def cohort(self, name: str) -> str:
        """Return a cohort's name in the store; `2020LD` is `2020`."""
        if (cohort := cohort_name(str(name))) not in self.cohorts:
            raise DataError(f"The store has no cohort {name!r}. It has {a_few(self.cohorts, 20)}.")
        return cohort

    def named_cohorts(self, names: Iterable[str] | None) -> list[str]:
        """Return one or several cohorts' names in the store, once each. None stands for all."""
        names = [names] if isinstance(names, str) else self.cohorts if names is None else names
        return list(dict.fromkeys(map(self.cohort, names)))

    def assay(self, name: str) -> Assay:
        """Return an assay by its present, former or short name."""
        if (assay := self.assays.get(table_name(name))) is None:
            raise DataError(f"The store has no assay {name!r}. It has {a_few(self.assays, 20)}.")
        return assay

    def parts(self, table: str, cohorts: Iterable[str] | None = None) -> list[Part]:
        wanted = None if cohorts is None else self.named_cohorts(cohorts)
        return [
            part
            for part in self.manifest.parts
            if part.table == table and (wanted is None or part.cohort in wanted)
        ]

    @property
    def tables(self) -> list[str]:
        """All tables, each after those that it refers to."""
        columns = {column for assay in self.assays.values() for column in assay.feature}
        lookups = [name for name, key in LOOKUPS.items() if key in columns or self.parts(name)]
        return ["subject", "specimen", *lookups, *self.assays]

    def key(self, table: str) -> tuple[str, ...]:
        return (KEYS[table],) if table in KEYS else self.assay(table).key

    @remembered
    def _database(self) -> duckdb.DuckDBPyConnection:
        return views.connect()

    @remembered
    def _define(self, table: str) -> None:
        users = [name for name, a in self.assays.items() if LOOKUPS.get(table) in a.feature]
        self.verify(part for part in self.manifest.parts if part.table in (table, *users))
        self._database().execute(views.definition(table, self.root, self.manifest))

    def cursor(self, *tables: str) -> duckdb.DuckDBPyConnection:
        """Return a connection for one thread, on which `tables` (by default all) can be queried."""
        for table in tables or self.tables:
            self._define(table)
        return self._database().cursor()

    @remembered
    def columns(self, table: str) -> dict[str, str]:
        """A table's columns, with their DuckDB types."""
        with self.cursor(table) as cursor:
            return {row[0]: row[1] for row in cursor.sql(f"DESCRIBE {quoted(table)}").fetchall()}

    def stream(self, table: str, cohorts: Iterable[str] | None = None) -> pa.RecordBatchReader:
        """Return a raw table in batches, in little memory whatever its size."""
        rows, cursor = quoted(table), self.cursor(table)
        if cohorts is not None and table not in LOOKUPS:
            rows = views.rows(self.parts(table, cohorts), self.root) or f"{rows} LIMIT 0"
        return cursor.sql(f"FROM {rows}").to_arrow_reader(100_000)

    def _frame(self, table: str) -> pd.DataFrame:
        with self.cursor(table) as cursor:
            return cursor.execute(f"FROM {quoted(table)} ORDER BY {KEYS[table]}").df()

    @remembered
    def subjects(self) -> pd.DataFrame:
        """The subject table by `subject_id`, with `cohort` and `age` in years at the boost."""
        table = self._frame("subject").astype({"subject_id": str}).set_index("subject_id")
        table["cohort"] = table["dataset"].map(cohort_name)
        table["age"] = table.get("age", np.nan)
        if {"date_of_boost", "year_of_birth"} <= set(table):
            days = (table["date_of_boost"] - table["year_of_birth"]).dt.days
            table["age"] = (days / 365.25).fillna(table["age"])
        return table

    @remembered
    def specimens(self) -> pd.DataFrame:
        """`subject_id`, `cohort`, `planned_day` and `actual_day` by `specimen_id`."""
        table = self._frame("specimen").astype({"specimen_id": str, "subject_id": str})
        table = table.set_index("specimen_id")
        return pd.DataFrame(
            {
                "subject_id": table["subject_id"],
                "cohort": table["subject_id"].map(self.subjects()["cohort"]),
                "planned_day": table[PLANNED_DAY],
                "actual_day": table[ACTUAL_DAY].astype(float),
            }
        )

    def visits(self, assay: str, cohorts: Iterable[str] | None = None) -> pd.DataFrame:
        """The rows of `specimens()` on which an assay was run."""
        parts = self.parts(self.assay(assay).name, cohorts)
        specimens = self.specimens()
        return specimens[specimens.index.isin([name for p in parts for name in p.specimens])]

    @remembered
    def coverage(self) -> pd.DataFrame:
        """A row for each assay and specimen, with the columns of `specimens()`."""
        visits = [self.visits(name).assign(assay=name) for name in self.assays]
        return pd.concat(visits or [self.specimens().assign(assay="")[:0]]).reset_index()

    def sources(self) -> pd.DataFrame:
        """Where each table's rows came from."""
        names = ["table", "cohort", "file", "sha256", "loaded"]
        rows = [
            (p.table, p.cohort, p.source.file, p.source.sha256, p.source.loaded, p.rows)
            for p in self.manifest.parts
        ]
        return pd.DataFrame(rows, columns=[*names, "rows"]).groupby(names, as_index=False).sum()

    @remembered
    def genes(self) -> pd.DataFrame:
        """`gene_symbol`, `chromosome` and `in_authors_gene_list` by unversioned Ensembl id."""
        table = self._frame("gene") if "gene" in self.tables else pd.DataFrame({GENE_ID: []})
        table.index = pd.Index(table[GENE_ID].astype(str).str.replace(VERSION, r"\1", regex=True))
        table = table.reindex(columns=["gene_symbol", "chromosome", "in_authors_gene_list"])
        table = table.astype("str").sort_values("gene_symbol", kind="stable")
        table["in_authors_gene_list"] = table["in_authors_gene_list"].str.lower() == "true"
        return table[~table.index.duplicated()].sort_index().rename_axis("gene")

    @remembered
    def _spellings(self, name: str) -> pd.DataFrame:
        """The key columns of an assay's rows, by the `feature` that they stand for."""
        self.verify(self.parts(name))
        with self._database().cursor() as cursor:
            query = views.features(self.parts(name), self.root)
            return cursor.execute(f"{query} ORDER BY ALL").df().set_index("feature")

    @remembered
    def features(self, assay: str) -> pd.DataFrame:
        """An assay's features, with a `label` such as a gene's or a protein's symbol."""
        found = self.assay(assay)
        table = self._spellings(found.name)
        table = table[~table.index.duplicated()]
        words = [table[column] for column in found.feature]
        if found.feature == (GENE_ID,):
            words = [self.genes()["gene_symbol"].reindex(table.index)]
        elif "protein_id" in found.feature:
            symbols = self._frame("protein").set_index("protein_id")["gene_symbol"]
            proteins = table["protein_id"].map(symbols).fillna(table["protein_id"])
            words[found.feature.index("protein_id")] = proteins
        label = words[0].str.cat(words[1:], sep=" ") if words[1:] else words[0]
        return table.assign(label=label.fillna(table.index.to_series()))

    def find(self, assay: str, name: str) -> str | None:
        """Return the feature that an id, a symbol or a spelling such as `IgG-PT` stands for."""
        found = self.assay(assay)
        known = self._spellings(found.name).index
        spelled = name.replace("-", "_", 1) if found.name == ANTIBODIES else unversioned(name)
        for candidate in (name, spelled):
            if candidate in known:
                return candidate
        labels = self.features(found.name)["label"]
        alike = (labels.str.lower() == name.lower()) | (labels.index.str.lower() == spelled.lower())
        matches = labels.index[alike]
        if len(matches) > 1:
            raise DataError(
                f"{name!r} could be {a_few(matches)} in {found.name}. Name one of them."
            )
        return matches[0] if len(matches) else None
