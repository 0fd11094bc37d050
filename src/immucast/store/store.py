"""A store's values by subject and day, and the views of it that withhold some."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Self

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from immucast.errors import DataError, a_few
from immucast.notes import Note, setting, warning
from immucast.store import agreement, views
from immucast.store.layout import ANTIBODIES, ROSTER_COLUMNS, Assay
from immucast.store.manifest import Part
from immucast.store.tables import StoreTables, remembered
from immucast.store.units import RELATIVE, inferred_unit, stated_unit
from immucast.store.views import quoted


def value_column(assay: Assay, column: str | None) -> str:
    if column and column not in assay.numbers:
        raise DataError(f"{assay.name} has no column {column!r}. Use {a_few(assay.numbers)}.")
    return column or assay.values[0]


class Store(StoreTables):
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

    @remembered
    def _in_one_unit(self, assay: Assay) -> str:
        """Name a table of an assay's rows in which a cohort has each feature in a single unit."""
        name = quoted(f"{assay.name} in one unit")
        self.verify(self.parts(assay.name))
        query = views.in_one_unit(assay, self.parts(assay.name), self.root)
        self._database().execute(f"CREATE TABLE {name} AS {query}")
        return name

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
                rows = self._in_one_unit(assay) if assay.has_units else views.rows(parts, self.root)
                views.fill(values, cursor, assay, rows, visits.index, keys, column)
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
        table = self._in_one_unit(found) if found.has_units else quoted(found.name)
        with self.cursor(found.name) as cursor:
            return views.one_feature(cursor, found, table, keys, value_column(found, column))
