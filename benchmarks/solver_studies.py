"""The default search on 34 real studies.

One repeat of `cross_validate` with 10 folds and no priors, on one core: 5 α × 20 λ. glmnet is
charged as for [the nested search](#the-nested-search), from 25 of its 450 paths.
"""

from statistics import geometric_mean

from benchmarks.harness import Row
from benchmarks.solver_search import STUDIES, beside_glmnet


def measure() -> list[Row]:
    rows = [beside_glmnet(key) for key in STUDIES]
    if not rows:
        return []
    own = geometric_mean(row.seconds for row in rows)
    peer = geometric_mean(row.peer_seconds for row in rows)
    return [Row("Geometric mean", own, "glmnet", peer), *rows]
