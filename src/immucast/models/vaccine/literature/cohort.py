"""One cohort's day-0 data, on the scales that the published models expect."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from immucast.evaluate.stats import ranks
from immucast.models.problem import Problem
from immucast.models.vaccine.literature.tables import supplied
from immucast.store.layout import ANTIBODIES, CELLS, GENES

DEPTH = 2e7  # Reads per subject.
USUAL_LENGTH = 1000
DISPERSION_OFFSET = 40  # Fixes the trend that DESeq2 would fit.
SMALLEST_PERCENT = 0.01


class DayZero:
    """Each table is subjects × features, computed when first wanted. A scale depends on who is in
    the cohort, so a replay drops the subjects without titres, as the authors did."""

    def __init__(self, problem: Problem, name: str) -> None:
        self.problem, self.name = problem, name
        self.subjects = problem.subjects(name)
        if problem.replay and ANTIBODIES in problem.view.assays:
            titred = problem.view.visits(ANTIBODIES, [name])["subject_id"]
            self.subjects = self.subjects[self.subjects.index.isin(titred)]

    @classmethod
    def of(cls, problem: Problem, name: str) -> "DayZero":
        return problem.shared(("cohort", name), lambda: cls(problem, name))

    def scaled(self, scale: str) -> pd.DataFrame:
        return getattr(self, scale)

    def _measured(self, assay: str, column: str | None = None) -> pd.DataFrame:
        if assay not in self.problem.view.assays:
            return pd.DataFrame()
        table = self.problem.view.matrix(assay, 0, [self.name], column=column)
        return table[table.index.isin(self.subjects.index)]

    @cached_property
    def years(self) -> pd.DataFrame:
        return self.subjects[["age"]].dropna()

    @cached_property
    def percent(self) -> pd.DataFrame:
        return self._measured(CELLS)

    @cached_property
    def log10_percent(self) -> pd.DataFrame:
        return np.log10(self.percent.where(self.percent > 0, SMALLEST_PERCENT))

    @cached_property
    def tpm(self) -> pd.DataFrame:
        table = self._measured(GENES)
        if table.empty:
            return table
        values = np.nan_to_num(table.to_numpy()).clip(0)
        rows, columns = values.any(axis=1), ~table.columns.str.endswith("_PAR_Y")
        return pd.DataFrame(values[rows][:, columns], table.index[rows], table.columns[columns])

    @cached_property
    def reads(self) -> pd.DataFrame | None:
        """Read counts, measured or else from TPM and gene length, if either is at hand."""
        measured = self._measured(GENES, "raw_count").reindex(self.tpm.index)
        if np.sum(~np.isnan(measured.to_numpy(dtype=float))) >= 0.9 * self.tpm.size:
            return measured.reindex(columns=self.tpm.columns).fillna(0)
        folder = self.problem.resources
        table = self.problem.shared(
            "lengths", lambda: supplied(folder, "gene_length", "ensembl_gene_id", ["length"])
        )
        if table is None:
            return None
        lengths = table["length"].groupby(level=0).first().reindex(self.tpm.columns)
        return self.tpm * lengths.fillna(USUAL_LENGTH).to_numpy()

    @cached_property
    def counts(self) -> pd.DataFrame:
        return _to_total(self.tpm if self.reads is None else self.reads, DEPTH)

    @cached_property
    def vst(self) -> pd.DataFrame:
        """DESeq2's variance-stabilising transform, with its median-of-ratios size factors."""
        counts = self.counts.to_numpy()
        logs = np.log(counts[:, (counts > 0).all(axis=0)])
        sizes = np.exp(np.median(logs - logs.mean(axis=0), axis=1)) if logs.size else np.ones(1)
        q = counts / sizes[:, None]
        stable = 2 * np.log2(np.sqrt(q) + np.sqrt(q + DISPERSION_OFFSET)) - 2
        return pd.DataFrame(stable, self.counts.index, self.counts.columns)

    @cached_property
    def log_rpm(self) -> pd.DataFrame:
        expressed = np.quantile(self.counts.to_numpy(), 0.9, axis=0) > 20
        return np.log10(_to_total(self.counts.loc[:, expressed], 1e6) + 1e-7)

    @cached_property
    def median_scaled_counts(self) -> pd.DataFrame:
        kept = self.counts.loc[:, self.counts.to_numpy().sum(axis=0) > 100]
        return kept.div([np.median(row[row > 0]) for row in kept.to_numpy()], axis=0)

    @cached_property
    def quantile(self) -> pd.DataFrame:
        """A normal distribution stands in for that of the original microarrays."""
        shares = (ranks(self.counts.to_numpy().T).T - 0.5) / self.counts.shape[1]
        return pd.DataFrame(7 + 2 * ndtri(shares), self.counts.index, self.counts.columns)


def standardised(table: pd.DataFrame) -> pd.DataFrame:
    """Return z-scores over subjects, without the features that are constant."""
    varying = table.loc[:, np.ptp(table.to_numpy(), axis=0) > 0]
    values = varying.to_numpy()
    return (varying - values.mean(axis=0)) / values.std(axis=0, ddof=1)


def _to_total(table: pd.DataFrame, total: float) -> pd.DataFrame:
    return table.mul(total / table.to_numpy().sum(axis=1), axis=0)
