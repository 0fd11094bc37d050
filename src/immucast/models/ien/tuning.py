"""Judge every grid point by its inner held-out predictions, and weigh the points into a model.

Each criterion is put on one scale, that of a log-likelihood, so that one rule serves them all.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from immucast.arrays import Bools, Floats, Ints
from immucast.errors import DataError, a_few
from immucast.evaluate.stats import ranks
from immucast.families import GAUSSIAN, Family, Outcome

# Inner scores are noisy and share their rows, so they count less than a true likelihood.
TEMPER = 0.3
# A point this far behind the best after a third of the folds or fewer keeps falling back. On the
# benchmark studies, all such points together would have ended with at most 0.0002 of the weight.
HOPELESS = 20.0
POINTS_AT_ONCE = 512  # Keeps temporaries in the cache.


@dataclass(frozen=True, slots=True)
class Criterion:
    """What tuning maximises. `keep` runs where a fold is fitted, and `scores` on all folds."""

    name: str
    family: Family

    @classmethod
    def named(cls, name: str, family: Family) -> Self:
        name = name.lower().replace("_", "-")
        if name == "paper":
            name = "auroc" if family.binary else "deviance"
        if name not in family.criteria:
            raise DataError(
                f"A {family} outcome cannot be tuned by {name!r}. "
                f"Choose one of {a_few(family.criteria, 6)}."
            )
        return cls(name, family)

    @property
    def is_loss(self) -> bool:
        return self.name in ("deviance", "squared-error")

    @property
    def additive(self) -> bool:
        """Whether each sample has a loss of its own, so that a fold's predictions can go."""
        return self.is_loss and not self.family.censored

    def keep(self, outcome: Outcome, linear: Floats) -> Floats:
        """Keep what `scores` needs of one fold's grid × samples × classes linear predictors."""
        linear = linear.reshape(-1, *linear.shape[-2:])
        if not self.additive:
            by_rank = self.name in ("deviance", "spearman", "auroc", "wilcoxon")
            kept = linear[..., 0] if by_rank else self.family.respond(linear)
            # Single precision halves the largest array, but only suits values near zero.
            return kept.astype(np.float64 if self.family.numeric else np.float32)
        return self.loss(outcome, self.family.respond(linear))

    def loss(self, outcome: Outcome, predicted: Floats) -> Floats:
        if self.name == "deviance":
            return self.family.deviances(outcome, predicted).sum(axis=-1)
        return ((predicted - outcome.values) ** 2).sum(axis=-1)

    def scores(self, outcome: Outcome, kept: Sequence[Floats], only: Bools | None = None) -> Floats:
        """Return a score per grid point. `outcome` holds the folds' samples, in their order.

        With `only`, the other points score -∞.
        """
        if only is not None:
            scores = np.full(len(only), -np.inf)
            scores[only] = self.scores(outcome, [one[only] for one in kept])
            return scores
        n = len(outcome.values)
        if not self.additive:
            parts = [
                self.pooled(outcome, np.hstack([one[at : at + POINTS_AT_ONCE] for one in kept]))
                for at in range(0, len(kept[0]), POINTS_AT_ONCE)
            ]
            return np.nan_to_num(np.concatenate(parts))
        family = GAUSSIAN if self.name == "squared-error" else self.family
        return family.log_likelihood(np.sum(kept, axis=0), n)

    def pooled(self, outcome: Outcome, predicted: Floats) -> Floats:
        y, predicted = outcome.values, predicted.astype(np.float64)
        if self.family.censored:
            return partial_likelihood(outcome, predicted)
        if self.name != "pearson":
            y, predicted = ranks(y), ranks(predicted.T).T
        y, predicted = y - y.mean(), predicted - predicted.mean(axis=1, keepdims=True)
        # With y two-valued, this correlation of ranks is the rank-sum z over the root of n - 1.
        # AUROC is the same without the correction for ties.
        untied = np.sqrt(len(y) * (len(y) ** 2 - 1) / 12)
        spread = untied if self.name == "auroc" else np.linalg.norm(predicted, axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            r = predicted @ y / (np.linalg.norm(y) * spread)
        return -len(y) / 2 * np.sign(r) * np.log(np.maximum(1 - r**2, 1e-12))


def partial_likelihood(outcome: Outcome, risks: Floats) -> Floats:
    """Breslow's log partial likelihood of each row of log relative hazards."""
    order = np.argsort(-outcome.values)
    times, events = -outcome.values[order], np.flatnonzero(np.asarray(outcome.event)[order])
    risks = risks[:, order] - risks.max(axis=1, keepdims=True)
    last_at_risk = np.searchsorted(times, times[events], side="right") - 1
    totals = np.exp(risks).cumsum(axis=1)[:, last_at_risk]
    return (risks[:, events] - np.log(np.maximum(totals, 1e-300))).sum(axis=1)


def contenders(scores: Floats, starts: Iterable[Floats]) -> Ints:
    """Return how many of each path's lambdas it takes to hold all that some model may weigh."""
    by_scale = scores.max(axis=(1, 2))
    bars = [np.where(start > 0, by_scale[start > 0].max(), np.inf) for start in starts]
    close = scores >= np.min(bars, axis=0)[:, None, None] - HOPELESS
    return (close * np.arange(1, scores.shape[2] + 1)).max(axis=2)


def weigh(scores: Floats, start: Floats, rule: str) -> Floats:
    """Return weights that sum to 1 over a scales × α × λ grid, given each scale's `start`."""
    scores = np.where(start[:, None, None] > 0, scores, -np.inf)
    if rule == "best":
        # Among equals, which AUROC often gives, take the largest λ and then the smallest φ.
        by_lambda = np.moveaxis(scores, 2, 0)
        best = np.zeros(by_lambda.shape)
        best.flat[np.argmax(by_lambda >= scores.max() - 1e-9)] = 1
        return np.moveaxis(best, 0, 2)
    weights = start[:, None, None] * np.exp(TEMPER * (scores - scores.max()))
    return weights / weights.sum()
