"""The random forest of Fourati et al. 2021: its own trees where supplied, or else a refit."""

import numpy as np
import pandas as pd

from immucast.errors import DataError
from immucast.models.problem import Problem
from immucast.models.vaccine.literature.cohort import DayZero, standardised
from immucast.models.vaccine.literature.methods import SignatureScores, nothing
from immucast.models.vaccine.literature.tables import packaged, supplied
from immucast.notes import setting
from immucast.store.layout import ANTIBODIES

N_TREES = 500
FEWEST_SUBJECTS = 10
NODE_COLUMNS = ["tree", "node", "left", "right", "feature", "threshold", "vote_high"]


def random_forest(name: str, values: pd.DataFrame, cohort: DayZero) -> SignatureScores:
    problem = cohort.problem

    def read() -> tuple[pd.DataFrame | None, ...]:
        return (
            supplied(problem.resources, f"{name}_trees", None, NODE_COLUMNS),
            supplied(
                problem.resources, f"{name}_genes", "ensembl_gene_id", ["feature", "mean", "sd"]
            ),
        )

    trees, genes = problem.shared((name, "files"), read)
    if trees is None or genes is None:
        reason = f"its published trees are not in a {setting('resources')} folder"
    elif not genes.index.isin(DayZero.of(problem, problem.test).tpm.columns).all():
        reason = "the test cohort lacks genes that its published trees need"
    elif not genes.index.isin(values.columns).all():
        return nothing("the cohort lacks genes that its trees need")
    else:
        genes = genes.sort_values("feature")
        X = (values[genes.index] - genes["mean"]) / genes["sd"]
        approximate = "it is approximate: a normal distribution stands in for the microarrays'"
        return SignatureScores(pd.Series(_votes(trees, X.to_numpy()), values.index), (approximate,))
    refitted = problem.shared((name, "refit"), lambda: _refit(problem))
    if refitted.empty:
        return nothing(f"{reason}, and too few training subjects have genes and titres for a refit")
    scores = refitted[refitted.index.isin(values.index)]
    return SignatureScores(
        scores, (f"the forest was refitted on the training cohort, as {reason}",)
    )


def _votes(trees: pd.DataFrame, X: np.ndarray) -> np.ndarray:
    """Walk all subjects down all trees at once. Feature 0 marks a leaf."""
    places = pd.MultiIndex.from_frame(trees[["tree", "node"]])
    feature = trees["feature"].fillna(-1).to_numpy(dtype=int)
    broken = DataError("The forest's files do not fit together. Copy them again.")
    if places.has_duplicates or feature.min() < 0 or feature.max() > X.shape[1]:
        raise broken
    left, right = (
        places.get_indexer(pd.MultiIndex.from_frame(trees[["tree", side]]))
        for side in ("left", "right")
    )
    if (np.minimum(left, right) <= np.arange(len(trees)))[feature > 0].any():
        raise broken  # A child comes after its parent, so every walk ends.
    at = np.tile(np.flatnonzero(trees["node"] == 1), (len(X), 1))
    while (inside := feature[at] > 0).any():
        low = np.take_along_axis(X, feature[at] - 1, axis=1) <= trees["threshold"].to_numpy()[at]
        at = np.where(inside, np.where(low, left[at], right[at]), at)
    return trees["vote_high"].to_numpy()[at].mean(axis=1)


def _refit(problem: Problem) -> pd.Series:
    """Tell high from low responders over the antibody tasks. Training scores are out of bag."""
    from sklearn.ensemble import RandomForestClassifier

    tasks = [task for task in problem.tasks if task.assay == ANTIBODIES]
    tables, labels = [], []
    for name in problem.cohorts:
        cohort = DayZero.of(problem, name)
        if len(cohort.tpm) < 2:
            continue
        genes = cohort.quantile.columns.intersection(packaged("forest_genes")["ensembl_id"])
        tables.append(standardised(cohort.quantile[genes]))
        outcomes = pd.concat([task.outcome(problem.view, [name]) for task in tasks], axis=1)
        response = outcomes.rank(pct=True).mean(axis=1).reindex(cohort.tpm.index).dropna()
        labels.append(response >= response.median())
    if sum(map(len, labels)) < FEWEST_SUBJECTS:
        return pd.Series(dtype=float)
    X, high = pd.concat(tables, join="inner"), pd.concat(labels)
    if X.empty or high.nunique() < 2:
        return pd.Series(dtype=float)
    forest = RandomForestClassifier(N_TREES, oob_score=True, random_state=0)
    forest.fit(X.loc[high.index], high)
    scores = pd.Series(forest.predict_proba(X)[:, 1], X.index)
    scores[high.index] = forest.oob_decision_function_[:, 1]
    return scores
