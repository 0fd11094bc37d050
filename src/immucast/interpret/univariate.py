"""Each feature alone against the outcome: rank tests that respect repeated subjects."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc, fdtrc

from immucast.arrays import Floats, Ints, Texts
from immucast.evaluate.stats import p_adjust, pearson, rank_sum, ranks, spearman
from immucast.study import Family, Outcome

CELLS_AT_ONCE = 100_000  # Keeps temporaries in the cache.
TESTS: dict[Family, tuple[str, str]] = {
    "gaussian": ("Spearman ρ", "Spearman's test"),
    "poisson": ("Spearman ρ", "Spearman's test"),
    "binomial": ("AUROC", "the Wilcoxon rank-sum test"),
    "multinomial": ("Rank η²", "the Kruskal–Wallis test"),
    "cox": ("Correlation with risk", "a test of its ranks against the log-rank scores"),
}
CLUSTERED_TEST = "a rank score test whose variance is taken between subjects"


@dataclass(frozen=True, slots=True, eq=False)
class Univariate:
    """A result per feature, NaN where it has no test. `q_value` is Benjamini and Hochberg's."""

    effect_name: str
    test_name: str
    effect: Floats
    p_value: Floats
    q_value: Floats
    n: Ints

    @property
    def order(self) -> Ints:
        """The features that have a test, the most significant first."""
        return np.argsort(self.p_value, kind="stable")[: np.isfinite(self.p_value).sum()]


def univariate_tests(values: Floats, outcome: Outcome, subjects: Texts) -> Univariate:
    """Test each column of `values`, leaving out its gaps."""
    subject = np.unique(subjects, return_inverse=True)[1]
    repeated = subject.max() + 1 < len(subject)
    scores = outcome_scores(outcome)
    effect, p_value = np.empty((2, values.shape[1]))
    width = max(1, CELLS_AT_ONCE // len(values))
    for start in range(0, values.shape[1], width):
        part = slice(start, start + width)
        with np.errstate(divide="ignore", invalid="ignore"):
            effect[part], p_value[part] = independent_test(values[:, part], outcome, scores)
            if repeated:
                p_value[part] = clustered_test(values[:, part], scores, subject)
    effect_name, test_name = TESTS[outcome.family]
    n = np.isfinite(values).sum(axis=0)
    test_name = CLUSTERED_TEST if repeated else test_name
    return Univariate(effect_name, test_name, effect, p_value, p_adjust(p_value), n)


def outcome_scores(outcome: Outcome) -> Floats:
    """Return samples × the outcome's degrees of freedom."""
    if outcome.classes:
        return (outcome.values[:, None] == np.unique(outcome.values)[1:]).astype(float)
    return (ranks(outcome.values) if outcome.event is None else log_rank_scores(outcome))[:, None]


def log_rank_scores(outcome: Outcome) -> Floats:
    """Return each sample's event minus the events expected of it: high for an early event."""
    event = np.asarray(outcome.event)
    _, time, leaving = np.unique(outcome.values, return_inverse=True, return_counts=True)
    hazard = np.bincount(time, event) / leaving[::-1].cumsum()[::-1]
    return event - hazard.cumsum()[time]


def independent_test(values: Floats, outcome: Outcome, scores: Floats) -> tuple[Floats, Floats]:
    if outcome.family == "multinomial":
        return kruskal_wallis(values, outcome.values)
    if outcome.family == "binomial":
        cases, controls = values[outcome.values == 1], values[outcome.values == 0]
        tested = rank_sum(cases, controls)
        pairs = np.isfinite(cases).sum(axis=0) * np.isfinite(controls).sum(axis=0)
        return tested.statistic / pairs, tested.p_value
    if outcome.family == "cox":
        tested = pearson(ranks(values), scores[:, 0])
    else:
        tested = spearman(values, outcome.values)
    return tested.statistic, tested.p_value


def centred_ranks(values: Floats) -> tuple[Floats, Floats]:
    """Return the ranks about their mean, with 0 for a gap, and 1 for each value that is there."""
    present = np.isfinite(values).astype(float)
    return np.nan_to_num(ranks(values) - (present.sum(axis=0) + 1) / 2), present


def kruskal_wallis(values: Floats, classes: Floats) -> tuple[Floats, Floats]:
    """Return the share of the ranks' variance that lies between classes, and its p-value."""
    centred, present = centred_ranks(values)
    members = np.unique(classes)[:, None] == classes
    sizes = members @ present
    between = ((members @ centred) ** 2 / np.maximum(sizes, 1)).sum(axis=0)
    share, freedom = between / (centred**2).sum(axis=0), (sizes > 0).sum(axis=0) - 1
    p_value = chdtrc(freedom, (sizes.sum(axis=0) - 1) * share)
    return share, np.where(freedom > 0, p_value, np.nan)


def clustered_test(values: Floats, scores: Floats, subject: Ints) -> Floats:
    """Hotelling's test that the subjects' sums of rank × outcome score have a mean of zero.

    Only subjects need be independent, and the outcome may vary within them or between them.
    """
    centred, present = centred_ranks(values)
    members = csr_array((np.ones(len(subject)), (subject, np.arange(len(subject)))))
    means = np.nan_to_num(scores.T @ present / present.sum(axis=0))
    sums = np.array(
        [
            members @ (centred * (one[:, None] - mean))
            for one, mean in zip(scores.T, means, strict=True)
        ]
    )
    total, products = sums.sum(axis=1), np.einsum("agj,bgj->jab", sums, sums)
    inverse = np.linalg.pinv(products, hermitian=True)
    n, k = (members @ present > 0).sum(axis=0), scores.shape[1]
    explained = np.einsum("aj,jab,bj->j", total, inverse, total)
    p_value = fdtrc(k, n - k, (n - k) / k * explained / np.maximum(n - explained, 0))
    # Ranks are coarse: no result is rarer than every subject's sum having the same sign.
    return np.where(products.any(axis=(1, 2)), np.maximum(p_value, 0.5 ** (k * n - 1.0)), np.nan)
