"""Reading a store: DuckDB views over the Parquet files that its manifest lists."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from itertools import product
from pathlib import Path
from threading import RLock
from typing import Any, Self, TypeVar, cast

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from immucast.errors import DataError, a_few
from immucast.notes import Note, setting, warning
from immucast.store import agreement, views
from immucast.store.layout import (
    ACTUAL_DAY,
    ANTIBODIES,
    GENE_ID,
    KEYS,
    LOOKUPS,
    PLANNED_DAY,
    ROSTER_COLUMNS,
    VERSION,
    Assay,
    cohort_name,
    table_name,
    unversioned,
)
from immucast.store.manifest import Manifest, Part
from immucast.store.units import RELATIVE, inferred_unit, stated_unit
from immucast.store.views import quoted

Method = TypeVar("Method", bound=Callable[..., Any])


def remembered(method: Method) -> Method:
    """Compute a result once per store. Callers get a copy-on-write copy of a table."""

    @wraps(method)
    def call(store: "Store", *arguments: Hashable) -> Any:
        key = (method.__name__, *arguments)
        if key not in store._results:
            with store._lock:
                if key not in store._results:
                    store._results[key] = method(store, *arguments)
        result = store._results[key]
        return result.copy(deep=False) if isinstance(result, pd.DataFrame) else result

    return cast(Method, call)


def value_column(assay: Assay, column: str | None) -> str:
    if column and column not in assay.numbers:
        raise DataError(f"{assay.name} has no column {column!r}. Use {a_few(assay.numbers)}.")
    return column or assay.values[0]


class Store:
    """A longitudinal study, as it was when opened with `Store.open`.

    A later load does not change it, and threads may share one. In what the methods return, subject
    and specimen ids are text and days are planned days.

    Parameters
    ----------
    root : Path
        The store's folder.
    manifest : Manifest
        The files that this view of it may read.

    Attributes
    ----------
    assays : dict
        The assays that have rows, by table name.
    cohorts : tuple of str

    Examples
    --------
    >>> from immucast.simulate.longitudinal import example_store
    >>> store, challenge = example_store("example")
    >>> store.cohorts
    ('2020', '2021', '2022')
    >>> store.withhold(["2022"]).matrix("antibodies", day=14, cohorts=["2022"]).empty
    True
    """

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

    def _with_parts(self, parts: Iterable[Part]) -> Self:
        view = type(self)(self.root, replace(self.manifest, parts=tuple(parts)))
        view._verified = self._verified
        return view

    def withhold(
        self, cohorts: Iterable[str], declared: Mapping[str, Iterable[str]] | Iterable[str] = ()
    ) -> Self:
        """Return the study without anything that shows how some cohorts responded.

        The result knows nothing of the files that hold their post-vaccination specimens and
        values, nor their sources' checksums. Withholding a cohort again changes nothing.

        Parameters
        ----------
        cohorts : list of str
        declared : list of str, or a dict of them by cohort
            Columns of the subject table to show beside the standard ones. Any other column of the
            subject or specimen table could be an outcome, and is empty for these cohorts.

        Returns
        -------
        Store
        """
        hidden = self.named_cohorts(cohorts)
        shown = declared if isinstance(declared, Mapping) else dict.fromkeys(hidden, (*declared,))

        def public(part: Part) -> Part:
            if part.table in ROSTER_COLUMNS and part.columns is None:
                own = shown.get(part.cohort, ()) if part.table == "subject" else ()
                part = replace(part, columns=(*ROSTER_COLUMNS[part.table], *own))
            return replace(part, source=replace(part.source, sha256="", loaded=""))

        return self._with_parts(
            public(part) if part.cohort in hidden else part
            for part in self.manifest.parts
            if not (part.cohort in hidden and part.post_vaccination)
        )

    @remembered
    def doubt(self, assay: str, cohort: str) -> Note | None:
        """Warn if a cohort's pre-vaccination visits agree only by chance in an assay."""
        visits = self.visits(assay, [cohort])
        visits = visits[(visits["planned_day"] <= 0) & ~(visits["actual_day"] > 0)]
        attended = visits.groupby("planned_day")["subject_id"].nunique()
        days = attended.index[attended >= agreement.FEWEST_SUBJECTS]
        if len(days) < 2:
            return None
        found, by_day = self.assay(assay), visits.groupby("planned_day")
        last = self._by_subject(found, by_day.get_group(days[-1]))
        features = agreement.best_measured(last)
        earlier = [self._by_subject(found, by_day.get_group(day), features) for day in days[:-1]]
        return agreement.disagreement([*earlier, last[features]], found.name, cohort)

    @property
    def doubts(self) -> dict[tuple[str, str], Note]:
        """The warning of `doubt` for each assay and cohort that has one."""
        return {
            key: note for key in product(self.assays, self.cohorts) if (note := self.doubt(*key))
        }

    def trusted(
        self, cohorts: Iterable[str] | None = None, assays: Iterable[str] | None = None
    ) -> tuple[Self, list[Note]]:
        """Return the study without the pre-vaccination values in `doubt`, and a warning for each.

        Only the cohorts and assays that are named are checked; by default all.
        """
        names = [self.assay(name).name for name in assays or self.assays]
        failed = [key for key in product(names, self.named_cohorts(cohorts)) if self.doubt(*key)]
        if not failed:
            return self, []
        view = self._with_parts(
            p
            for p in self.manifest.parts
            if p.post_vaccination or (p.table, p.cohort) not in failed
        )
        remedy = f"They are left out; {setting('keep_doubtful')} keeps them."
        return view, [warning("mislabelled", f"{self.doubt(*key)} {remedy}") for key in failed]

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

    @remembered
    def units(self, assay: str, cohort: str) -> tuple[str, ...]:
        """The units that a cohort's pre-vaccination rows state, if any."""
        name = self.assay(assay).name
        parts = [part for part in self.parts(name, [cohort]) if not part.post_vaccination]
        self.verify(parts)
        if not parts or "unit" not in pq.read_schema(parts[0].path(self.root)).names:
            return ()
        units = pq.read_table(parts[0].path(self.root), columns=["unit"])["unit"]
        return tuple(sorted(unit for unit in units.unique().to_pylist() if unit))

    @remembered
    def unit(self, assay: str, cohort: str) -> str:
        """The unit of a cohort's values in `matrix`: as stated, or else as their size shows."""
        name = self.assay(assay).name
        if name == ANTIBODIES:  # The stated unit is that of `MFI`, before it was normalised.
            return RELATIVE
        if stated := stated_unit(self.units(name, cohort)):
            return stated
        return inferred_unit(name, self.matrix(name, 0, [cohort]))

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

    def _measure(
        self, assay: Assay, visits: pd.DataFrame, features: pd.Index | None, column: str | None
    ) -> pd.DataFrame:
        """Return specimens × features; all that were measured, where `features` is None."""
        column = value_column(assay, column)
        spellings = self._spellings(assay.name)
        if features is not None:
            spellings = spellings.loc[[name for name in features if name in spellings.index]]
        names = spellings.index.unique() if features is None else features
        wanted = set(visits.index)
        parts = [part for part in self.parts(assay.name) if not wanted.isdisjoint(part.specimens)]
        values = np.full((len(visits), len(names)), np.nan)
        if parts and len(spellings):
            keys = spellings.assign(_column=names.get_indexer(spellings.index))
            with self._database().cursor() as cursor:
                views.fill(values, cursor, assay, parts, self.root, visits.index, keys, column)
        table = pd.DataFrame(values, index=visits.index, columns=names, copy=False)
        return table.loc[:, ~np.isnan(values).all(axis=0)] if features is None else table

    def matrix(
        self,
        assay: str,
        day: int = 0,
        cohorts: Iterable[str] | None = None,
        features: Sequence[str] | None = None,
        column: str | None = None,
    ) -> pd.DataFrame:
        """Return subjects × features on one day. A subject's specimens of that day are averaged.

        Parameters
        ----------
        assay : str
            A table's name or short name, such as "antibodies".
        day : int
            A planned day; 0 is the last visit before vaccination.
        cohorts : list of str, optional
            By default all.
        features : list of str, optional
            Ids as in `features(assay)`, in the order wanted. One that was not measured is all NaN.
        column : str, optional
            By default the assay's first value, such as `tpm`.

        Returns
        -------
        DataFrame
            A row for each subject who had the assay that day.

        Examples
        --------
        >>> list(Store.open("example/store").matrix("antibodies", 14, features=["IgG_PT"]))
        ['IgG_PT']
        """
        visits = self.visits(assay, cohorts)
        visits = visits[visits["planned_day"] == day]
        return self._by_subject(self.assay(assay), visits, features, column)

    def specimen_matrix(
        self, assay: str, cohorts: Iterable[str], features: Sequence[str], column: str | None = None
    ) -> pd.DataFrame:
        """Like `matrix`, but with a row for each specimen of any day."""
        names = pd.Index(features, name="feature").unique()
        return self._measure(self.assay(assay), self.visits(assay, cohorts), names, column)

    def _by_subject(
        self,
        assay: Assay,
        visits: pd.DataFrame,
        features: Sequence[str] | None = None,
        column: str | None = None,
    ) -> pd.DataFrame:
        names = None if features is None else pd.Index(features, name="feature").unique()
        table = self._measure(assay, visits, names, column)
        table.index = pd.Index(visits["subject_id"])
        if table.index.has_duplicates:
            table = table.groupby(level=0).mean()
        order = self.subjects().index
        return table.loc[order[order.isin(table.index)]]

    def time_course(self, assay: str, feature: str, column: str | None = None) -> pd.DataFrame:
        """Return one feature in every specimen.

        Parameters
        ----------
        assay, column : str
            As in `matrix`.
        feature : str
            An id, or a gene's or a protein's symbol.

        Returns
        -------
        DataFrame
            A row per specimen: its `value`, and the columns of `specimens()`.

        Examples
        --------
        >>> int(Store.open("example/store").time_course("genes", "CCL3")["planned_day"].max())
        14
        """
        if (name := self.find(assay, feature)) is None:
            raise DataError(f"{self.assay(assay).name} has no feature {feature!r}.")
        specimens = self.specimens()
        values = pd.Series(self.feature_values(assay, name, column), dtype=float)
        return specimens.assign(value=values).dropna(subset="value").reset_index()

    def feature_values(
        self, assay: str, feature: str, column: str | None = None
    ) -> dict[str, float]:
        """Return the values of one of `features(assay)` by specimen id, in a single query."""
        found = self.assay(assay)
        spellings = self._spellings(found.name)
        rows = spellings.index.get_indexer_for([feature]) if feature in spellings.index else []
        keys = [[spellings[name].array[row] for name in found.feature] for row in rows]
        with self.cursor(found.name) as cursor:
            return views.one_feature(cursor, found, keys, value_column(found, column))
