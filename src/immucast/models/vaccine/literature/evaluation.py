"""The CMI-PB authors' test of a score on a cohort whose responses are known."""

from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from immucast.arrays import Ints
from immucast.evaluate.stats import auroc, permutation_p_value, ranks, spearman

Direction = Literal["high", "low", "none"]
PERMUTATIONS = 10_000
FEWEST_SUBJECTS = 4
MEASURES = ("spearman", "spearman_p", "auc", "auc_p")


def evaluate(scores: pd.Series, response: pd.Series, direction: Direction) -> dict[str, float]:
    """Return Spearman's ρ and the AUC for responding at least as the median, with p-values.

    `direction` is the response that the study expects of a high score. With "none", ρ is tested on
    both sides, and the AUC takes the side that the medians favour, which flatters it.
    """
    pairs = pd.concat([scores, response], axis=1, join="inner").dropna().to_numpy(dtype=float)
    x, y = pairs.T
    result = {"n": len(x), **dict.fromkeys(MEASURES, np.nan)}
    if len(x) < FEWEST_SUBJECTS or not np.ptp(pairs, axis=0).all():
        return result
    centred = ranks(x) - (len(x) + 1) / 2
    shuffled = centred[_orders(len(x))]
    side = -1 if direction == "low" else 1
    by_chance, observed = side * (shuffled @ ranks(y)), side * (centred @ ranks(y))
    if direction == "none":
        by_chance, observed = np.abs(by_chance), abs(observed)
    result["spearman"] = float(spearman(x, y, method="t").statistic)
    result["spearman_p"] = permutation_p_value(float(observed), by_chance)
    responder = y >= np.median(y)
    if not responder.all():
        if direction == "none" and np.median(x[~responder]) > np.median(x[responder]):
            side = -1
        result["auc"] = float(auroc(responder, side * x))
        by_chance, observed = side * (shuffled @ responder), side * (centred @ responder)
        result["auc_p"] = permutation_p_value(float(observed), by_chance)
    return result


@lru_cache(maxsize=4)
def _orders(n: int) -> Ints:
    return np.random.default_rng(0).permuted(np.tile(np.arange(n), (PERMUTATIONS, 1)), axis=1)
