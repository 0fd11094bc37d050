"""Know-GRRF (Guan and Liu 2018): priors decide how hard it is for a feature to enter a forest."""

import numpy as np
from scipy.special import xlogy

from immucast.arrays import Bools, Floats
from immucast.evaluate.learner import Predict, Training
from immucast.models.comparators.forest import Forest, Ranked

DELTAS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
RUNS = 10
SELECTING_TREES = 500


def coefficients(prior: Floats, delta: float) -> Floats:
    """Return the share of its gain that each feature scores until a split has used it."""
    if not prior.any():
        return np.ones(len(prior))
    weights = np.where(prior > 0, prior, 0.1 * prior[prior > 0].min())
    return (weights / weights.max()) ** delta


def stable_set(data: Ranked, penalty: Floats, rng: np.random.Generator) -> Bools:
    """Mark the features that at least half of the regularised forests use."""
    forests = (Forest.grow(data, rng, SELECTING_TREES, penalty=penalty) for _ in range(RUNS))
    return np.mean([forest.trees.used for forest in forests], axis=0) >= 0.5


def aic(forest: Forest) -> float:
    y, predicted = forest.data.targets, forest.out_of_bag()
    n, size = len(y), len(forest.data.columns)
    if not forest.data.classes:
        return 2 * size + xlogy(n, np.mean((predicted - y) ** 2))
    shares = np.clip(predicted, 1 / (2 * n), 1 - 1 / (2 * n))
    return 2 * size - 2 * np.log(np.where(y == 1, shares, 1 - shares)).sum()


def fit_know_grrf(training: Training) -> Predict:
    data, rng = Ranked.of(training), training.rng()
    prior = training.prior[data.columns]
    deltas = DELTAS if len(np.unique(prior)) > 1 else DELTAS[:1]  # Equal priors ignore δ.
    stable_sets = (stable_set(data, coefficients(prior, delta), rng) for delta in deltas)
    best = min((Forest.grow(data.select(kept), rng) for kept in stable_sets), key=aic)
    return lambda profiles: best.predict(training.matrix(profiles))
