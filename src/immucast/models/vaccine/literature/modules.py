"""The published signatures as scores that another model can weigh."""

import numpy as np
import pandas as pd

from immucast.models.problem import Problem
from immucast.models.vaccine.literature.methods import module_difference, over_genes
from immucast.models.vaccine.literature.tables import literature_genes, signs
from immucast.priors.gene_sets import literature_sets
from immucast.store.layout import GENES


def module_scores(problem: Problem) -> pd.DataFrame:
    """Return subjects × signatures from day-0 log TPM, standardised within each cohort."""
    if GENES not in problem.view.assays:
        return pd.DataFrame()
    genes, tables = list(literature_genes()["ensembl_id"].unique()), []
    weights = {name: signs(name) for name in literature_sets()}
    for cohort in problem.cohorts:
        logs = np.log1p(problem.view.matrix(GENES, 0, [cohort], genes).clip(0)).dropna(how="all")
        logs = logs.fillna(logs.median()).dropna(axis=1)
        scored = {name: over_genes(module_difference, w, logs) for name, w in weights.items()}
        table = pd.DataFrame({name: one.scores for name, one in scored.items()}, logs.index)
        tables.append(table / table.std())
    return pd.concat(tables)
