"""Judge every grid point by its inner held-out predictions, and weigh the points into a model.

Each criterion is put on one scale, that of a log-likelihood, so that one rule serves them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from immucast.arrays import Floats
from immucast.errors import DataError, a_few
from immucast.evaluate.metrics import deviances, respond
from immucast.evaluate.stats import ranks
from immucast.study import Family, Outcome

# Inner scores are noisy and share their rows, so they count less than a true likelihood.
TEMPER = 0.3
CRITERIA: dict[Family, tuple[str, ...]] = {
    "gaussian": ("deviance", "squared-error", "pearson", "spearman"),
    "binomial": ("deviance", "squared-error", "pearson", "spearman", "auroc", "wilcoxon"),
    "multinomial": ("deviance",),
    "poisson": ("deviance", "squared-error", "pearson", "spearman"),
    "cox": ("deviance",),
}
POINTS_AT_ONCE = 512  # Keeps temporaries in the cache.


@dataclass(frozen=True, slots=True)
class Criterion:
    """What tuning maximises. `digest` runs where a fold is fitted, `evidence` on all folds."""

    name: str
    family: Family

    @classmethod
    def named(cls, name: str, family: Family) -> Self:
        name = name.lower().replace("_", "-")
        if name == "paper":
            name = "auroc" if family == "binomial" else "deviance"
        if name not in CRITERIA[family]:
            raise DataError(
                f"A {family} outcome cannot be tuned by {name!r}. "
                f"Choose one of {a_few(CRITERIA[family], 6)}."
            )
        return cls(name, family)

    @property
    def additive(self) -> bool:
        """Whether each sample has a loss of its own, so that a fold's predictions can go."""
        return self.name in ("deviance", "squared-error") and self.family != "cox"

    def digest(self, outcome: Outcome, linear: Floats) -> Floats:
        """Keep what `evidence` needs of one fold's grid × samples × classes linear predictors."""
        linear = linear.reshape(-1, *linear.shape[-2:])
        if not self.additive:
            ordinal = self.name in ("deviance", "spearman", "auroc", "wilcoxon")
            kept = linear[..., 0] if ordinal else respond(self.family, linear)
            # Single precision halves the largest array, but only suits values near zero.
            return kept.astype(np.float32 if self.family in ("binomial", "cox") else np.float64)
        predicted = respond(self.family, linear)
        if self.name == "deviance":
            return deviances(outcome, predicted).sum(axis=1)
        return ((predicted - outcome.values) ** 2).sum(axis=1)

    def evidence(self, outcome: Outcome, digests: Sequence[Floats]) -> Floats:
        """Return a score per grid point. `outcome` holds the folds' samples, in their order."""
        n = len(outcome.values)
        if not self.additive:
            parts = [
                self.pooled(outcome, np.hstack([one[at : at + POINTS_AT_ONCE] for one in digests]))
                for at in range(0, len(digests[0]), POINTS_AT_ONCE)
            ]
            return np.nan_to_num(np.concatenate(parts))
        loss = np.sum(digests, axis=0)
        if self.family == "gaussian" or self.name == "squared-error":
            return -n / 2 * np.log(np.maximum(loss, 1e-300))
        dispersion = max(1.0, loss.min() / n) if self.family == "poisson" else 1.0
        return -loss / (2 * dispersion)

    def pooled(self, outcome: Outcome, predicted: Floats) -> Floats:
        y, predicted = outcome.values, predicted.astype(np.float64)
        if self.family == "cox":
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


def weigh(evidence: Floats, start: Floats, rule: str) -> Floats:
    """Return weights that sum to 1 over a scales × α × λ grid, given each scale's `start`."""
    evidence = np.where(start[:, None, None] > 0, evidence, -np.inf)
    if rule == "best":
        # Among equals, which AUROC often gives, take the largest λ and then the smallest φ.
        by_lambda = np.moveaxis(evidence, 2, 0)
        best = np.zeros(by_lambda.shape)
        best.flat[np.argmax(by_lambda >= evidence.max() - 1e-9)] = 1
        return np.moveaxis(best, 0, 2)
    weights = start[:, None, None] * np.exp(TEMPER * (evidence - evidence.max()))
    return weights / weights.sum()
