"""A user's own gene signature as a model, scored by the paper's gene-set z-score."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from immucast.errors import DataError, a_few
from immucast.io.sources import Source
from immucast.io.tables import find_column, read_table, to_numbers
from immucast.models.problem import Forecast, Model, Problem
from immucast.models.vaccine.literature.cohort import DayZero
from immucast.models.vaccine.literature.methods import SignatureScores, over_genes, signed_sum
from immucast.models.vaccine.literature.published import same_score_for_all
from immucast.models.vaccine.literature.tables import literature_genes
from immucast.priors.gene_sets import read_gmt, sets_like
from immucast.store.layout import GENES, unversioned

GENE_COLUMNS = ("gene", "gene_symbol", "symbol", "ensembl_gene_id", "ensembl_id", "gene_id")
WEIGHT_COLUMNS = ("weight", "sign", "direction", "coefficient")
WORDS = {"up": "1", "+": "1", "down": "-1", "-": "-1"}


def signature_model(name: str, weights: Mapping[str, float]) -> Model:
    """Return a model that ranks every task by genes' weighted TPM. Name genes by symbol or id."""
    return Model(
        name, "a gene signature", partial(_forecast, name, pd.Series(weights, dtype=float))
    )


def read_signatures(path: str) -> list[Model]:
    """Read a table of genes and weights, or a GMT file's sets (`file.gmt#name` picks some)."""
    file, _, wanted = path.partition("#")
    if file.lower().endswith(".gmt"):
        sets = read_gmt(file)
        chosen = sets_like(sets, wanted, file)
        return [signature_model(name, dict.fromkeys(sets[name], 1.0)) for name in chosen]
    source, table = Source.of(path), read_table(path)
    if (column := find_column(table.columns, *GENE_COLUMNS)) is None:
        raise DataError(
            f"{path} has no column of genes. Head it 'gene', and add a column 'weight' (1 or -1) "
            "if some genes go down."
        )
    table = table.dropna(subset=column)
    weights = np.ones(len(table))
    if (signed := find_column(table.columns, *WEIGHT_COLUMNS)) is not None:
        table[signed] = table[signed].str.lower().replace(WORDS)
        weights = to_numbers(table, signed, path)
    elif len(table.columns.difference([find_column(table.columns, c) for c in GENE_COLUMNS])):
        raise DataError(
            f"{path}: none of {a_few(table.columns)} is a weight. Head that column 'weight', or "
            "keep only the genes to count all as going up."
        )
    if not np.isfinite(weights).all():
        line = table.index[~np.isfinite(weights)][0]
        raise DataError(f"{path}, line {line}: the gene has no weight. Give it one, or remove it.")
    by_gene = pd.Series(weights, table[column]).groupby(level=0)
    if len(torn := by_gene.nunique().loc[lambda counts: counts > 1]):
        raise DataError(f"{path} gives {a_few(torn.index)} two different weights. Keep one.")
    return [signature_model(source.stem, by_gene.first().to_dict())]


def _forecast(name: str, weights: pd.Series, problem: Problem) -> Forecast:
    known = problem.shared("gene ids", lambda: _ids_by_symbol(problem))
    ids = [unversioned(gene.upper()) for gene in weights.index]
    by_id = weights.groupby([known.get(gene, gene) for gene in ids]).first()

    def score(cohort: str) -> SignatureScores:
        return over_genes(signed_sum, by_id, DayZero.of(problem, cohort).tpm)

    return same_score_for_all(name, score, "high", problem.tasks, problem)


def _ids_by_symbol(problem: Problem) -> dict[str, str]:
    """The store's symbols, and the older ones that the published lists use."""
    older = literature_genes().set_index("ensembl_id")["gene"]
    symbols = [older, problem.view.genes()["gene_symbol"]] if GENES in problem.view.assays else []
    return {symbol.upper(): gene for part in symbols for gene, symbol in part.dropna().items()}
