"""The default search on 34 real studies.

One repeat of `cross_validate` with 10 folds and no priors, on one core: 5 α × 20 λ. glmnet is
charged as for [the nested search](#the-nested-search): for all 450 paths, or for survival by
extrapolation from 50. Where a control such as a batch predicts the outcome, immucast's time
includes a second search that adjusts for it, and glmnet's does not. The first row also gives the
most that the search's [shortcuts](method.md#the-search) change any held-out score, as a share where
the score is over 1.
"""

import warnings
from statistics import geometric_mean
from unittest.mock import patch

import numpy as np

import immucast
from benchmarks.harness import Row
from benchmarks.solver_search import STUDIES, beside_glmnet
from immucast.models.ien import learner


def study_row(key: str) -> tuple[Row, float]:
    """Return a study's row, and how far its scores lie from those of an exact search."""
    one, stages = STUDIES[key].load(), set()
    given = one.X, one.y, None, one.subjects, one.family
    options = {"event": one.event, "folds": 10, "repeats": 1}
    quick = immucast.cross_validate(*given, **options, progress=lambda name, *_: stages.add(name))
    with (
        patch.multiple(learner, INNER_LOOSENESS=0.0, OUTER_LOOSENESS=0.0),
        patch.object(learner.IENLearner, "races", False),
    ):
        exact = immucast.cross_validate(*given, **options).scores
    change = (abs(quick.scores - exact) / np.maximum(abs(exact), 1)).max(axis=None)
    row, note = beside_glmnet(key), "two searches" * ("Checking the controls" in stages)
    work = row.work.removesuffix(", default grid")
    return Row(work, row.seconds, row.peer, row.peer_seconds, note=note), change


def measure() -> list[Row]:
    warnings.simplefilter("ignore", immucast.ImmucastWarning)
    if not STUDIES:
        return []
    rows, changes = zip(*map(study_row, STUDIES), strict=True)
    own = geometric_mean(row.seconds for row in rows)
    peer = geometric_mean(row.peer_seconds for row in rows)
    mean = Row("Geometric mean", own, "glmnet", peer, note=f"scores change by {max(changes):.0e}")
    return [mean, *sorted(rows, key=lambda row: row.ratio)]
