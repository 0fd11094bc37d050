"""Each feature alone against the outcome: rank tests that respect repeated subjects."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import chdtrc, fdtrc

from immucast.arrays import Floats, Ints, Texts
from immucast.evaluate.stats import p_adjust, pearson, rank_sum, ranks, spearman
from immucast.families import Outcome
from immucast.study import Profiles

CELLS_AT_ONCE = 100_000  # Keeps temporaries in the cache.
CLUSTERED_TEST = "a rank score test whose variance is taken between subjects"


@dataclass(frozen=True, slots=True)
class RankTest:
    """A test, its measure of effect, and that measure's value for no effect, if it has a sign.

    `scores` codes the outcome for the clustered form: samples × degrees of freedom.
    """

    name: str
    effect: str
    null: float | None
    run: Callable[[Floats, Outcome], tuple[Floats, Floats]]
    scores: Callable[[Outcome], Floats]


@dataclass(frozen=True, slots=True, eq=False)
class Univariate:
    """A result per feature, NaN where it has no test. `q_value` is Benjamini and Hochberg's."""

    effect_name: str
    null_effect: float | None
    test_name: str
    effect: Floats
    p_value: Floats
    q_value: Floats
    n: Ints

    @property
    def order(self) -> Ints:
        """The features that have a test, the most significant first."""
        return np.argsort(self.p_value, kind="stable")[: np.isfinite(self.p_value).sum()]

    def table(self, profiles: Profiles) -> pd.DataFrame:
        names = {"feature": profiles.features, "block": profiles.blocks, "n_samples": self.n}
        found = {"effect": self.effect, "p_value": self.p_value, "fdr": self.q_value}
        return pd.DataFrame(names | found).iloc[self.order]


def univariate_tests(values: Floats, outcome: Outcome, subjects: Texts) -> Univariate:
    """Test each column of `values`, leaving out its gaps."""
    subject = np.unique(subjects, return_inverse=True)[1]
    repeated = subject.max() + 1 < len(subject)
    test = TESTS[outcome.family.test]
    scores = test.scores(outcome)
    effect, p_value = np.empty((2, values.shape[1]))
    width = max(1, CELLS_AT_ONCE // len(values))
    for start in range(0, values.shape[1], width):
        part = slice(start, start + width)
        with np.errstate(divide="ignore", invalid="ignore"):
            effect[part], p_value[part] = test.run(values[:, part], outcome)
            if repeated:
                p_value[part] = clustered_test(values[:, part], scores, subject)
    n = np.isfinite(values).sum(axis=0)
    test_name = CLUSTERED_TEST if repeated else test.name
    return Univariate(test.effect, test.null, test_name, effect, p_value, p_adjust(p_value), n)


def correlated_ranks(values: Floats, outcome: Outcome) -> tuple[Floats, Floats]:
    tested = spearman(values, outcome.values)
    return tested.statistic, tested.p_value


def rank_sums(values: Floats, outcome: Outcome) -> tuple[Floats, Floats]:
    cases, controls = values[outcome.values == 1], values[outcome.values == 0]
    tested = rank_sum(cases, controls)
    pairs = np.isfinite(cases).sum(axis=0) * np.isfinite(controls).sum(axis=0)
    return tested.statistic / pairs, tested.p_value


def ranks_against_risk(values: Floats, outcome: Outcome) -> tuple[Floats, Floats]:
    tested = pearson(ranks(values), outcome.targets)
    return tested.statistic, tested.p_value


def ranked(outcome: Outcome) -> Floats:
    return ranks(outcome.values)[:, None]


def indicators(outcome: Outcome) -> Floats:
    return (outcome.values[:, None] == np.unique(outcome.values)[1:]).astype(float)


def centred_ranks(values: Floats) -> tuple[Floats, Floats]:
    """Return the ranks about their mean, with 0 for a gap, and 1 for each value that is there."""
    present = np.isfinite(values).astype(float)
    return np.nan_to_num(ranks(values) - (present.sum(axis=0) + 1) / 2), present


def kruskal_wallis(values: Floats, outcome: Outcome) -> tuple[Floats, Floats]:
    """Return the share of the ranks' variance that lies between classes, and its p-value."""
    centred, present = centred_ranks(values)
    members = np.unique(outcome.values)[:, None] == outcome.values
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


TESTS = {
    "spearman": RankTest("Spearman's test", "Spearman ρ", 0.0, correlated_ranks, ranked),
    "rank-sum": RankTest("the Wilcoxon rank-sum test", "AUROC", 0.5, rank_sums, indicators),
    "kruskal-wallis": RankTest(
        "the Kruskal–Wallis test", "Rank η²", None, kruskal_wallis, indicators
    ),
    "log-rank": RankTest(
        "a test of its ranks against the log-rank scores",
        "Correlation with risk",
        0.0,
        ranks_against_risk,
        lambda outcome: outcome.targets[:, None],
    ),
}
