"""One repeat of the nested search as a step of its own, for runs that resume."""

from dataclasses import replace

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.evaluate.search import nested_search
from immucast.evaluate.settings import Settings
from immucast.models.ien.space import BASELINE, ELASTIC_NET, IEN
from immucast.study import Study

SEARCHED = (IEN, ELASTIC_NET, BASELINE)


def search_repeat(shared: tuple[Study, Settings], folds: Ints) -> Floats:
    """Return the held-out predictions of the `SEARCHED` models on these folds."""
    study, settings = shared
    search = nested_search(replace(study, folds=folds.astype(str)), settings)
    return np.array([search.predicted[model][0] for model in SEARCHED])
