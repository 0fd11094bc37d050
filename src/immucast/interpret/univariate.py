"""Each feature alone against the outcome: rank tests that respect repeated subjects."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import chdtrc, fdtrc

from immucast.arrays import Bools, Floats, Ints, Texts, column_parts
from immucast.evaluate.stats import p_adjust, pearson, rank_sum, ranks, spearman
from immucast.families import Outcome
from immucast.study import Profiles

CLUSTERED_TEST = "a rank score test whose variance is taken between subjects"
ADJUSTED_TEST = "the F test of a linear model of its ranks"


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

    def columns(self, prefix: str = "") -> dict[str, Floats]:
        found = {"effect": self.effect, "p_value": self.p_value, "fdr": self.q_value}
        return {prefix + name: values for name, values in found.items()}

    def table(self, profiles: Profiles, adjusted: "Univariate | None" = None) -> pd.DataFrame:
        names = {"feature": profiles.features, "block": profiles.blocks, "n_samples": self.n}
        found = self.columns() | (adjusted.columns("adjusted_") if adjusted else {})
        return pd.DataFrame(names | found).iloc[self.order]


def univariate_tests(values: Floats, outcome: Outcome, subjects: Texts) -> Univariate:
    """Test each column of `values`, leaving out its gaps."""
    subject = np.unique(subjects, return_inverse=True)[1]
    repeated = subject.max() + 1 < len(subject)
    test = TESTS[outcome.family.test]
    scores = test.scores(outcome)
    effect, p_value = np.empty((2, values.shape[1]))
    for part in column_parts(values):
        with np.errstate(divide="ignore", invalid="ignore"):
            effect[part], p_value[part] = test.run(values[:, part], outcome)
            if repeated:
                own, theirs, _ = residuals(values[:, part], scores)
                p_value[part] = clustered_test(own, theirs, subject, np.isfinite(values[:, part]))
    n = np.isfinite(values).sum(axis=0)
    test_name = CLUSTERED_TEST if repeated else test.name
    return Univariate(test.effect, test.null, test_name, effect, p_value, p_adjust(p_value), n)


def adjusted_tests(
    values: Floats, outcome: Outcome, subjects: Texts, covariates: Floats
) -> Univariate:
    """Test each column's ranks against the outcome, beyond what the covariates explain of both."""
    subject = np.unique(subjects, return_inverse=True)[1]
    repeated = subject.max() + 1 < len(subject)
    scores = TESTS[outcome.family.test].scores(outcome)
    signed = scores.shape[1] == 1
    effect, p_value = np.empty((2, values.shape[1]))
    for part in column_parts(values):
        with np.errstate(divide="ignore", invalid="ignore"):
            own, theirs, freedom = residuals(values[:, part], scores, covariates)
            products = np.einsum("ij,aij->ja", own, theirs)
            inverse, k = inverted(np.einsum("aij,bij->jab", theirs, theirs))
            share = np.einsum("ja,jab,jb->j", products, inverse, products) / (own**2).sum(axis=0)
            share = np.where((k > 0) & (freedom > k), np.minimum(share, 1), np.nan)
            effect[part] = np.sign(products[:, 0]) * np.sqrt(share) if signed else share
            p_value[part] = fdtrc(k, freedom - k, (freedom - k) / k * share / (1 - share))
            if repeated:
                p_value[part] = clustered_test(own, theirs, subject, np.isfinite(values[:, part]))
    name, null = ("Partial ρ", 0.0) if signed else ("Partial rank η²", None)
    test_name, n = CLUSTERED_TEST if repeated else ADJUSTED_TEST, np.isfinite(values).sum(axis=0)
    return Univariate(name, null, test_name, effect, p_value, p_adjust(p_value), n)


def residuals(
    values: Floats, scores: Floats, covariates: Floats | None = None
) -> tuple[Floats, Floats, Ints]:
    """Take the mean and the covariates out of the ranks and the scores, in each feature's own rows.

    Return samples × features and scores × samples × features, both with 0 in a gap, and each
    feature's residual degrees of freedom.
    """
    centred, present = centred_ranks(values)
    design = np.ones((len(values), 1))
    if covariates is not None:
        design = np.hstack(
            [design, (covariates - covariates.mean(axis=0)) / covariates.std(axis=0)]
        )
    squares = np.tensordot(present.T, design[:, :, None] * design[:, None], axes=1)
    inverse, rank = inverted(squares)

    def left(table: Floats) -> Floats:
        rest = (table - design @ np.einsum("jab,bj->aj", inverse, design.T @ table)) * present
        # Where the covariates explain everything, rounding errors must not be tested.
        return rest * ((rest**2).sum(axis=0) > 1e-12 * (table**2).sum(axis=0))

    theirs = np.array([left(one[:, None] * present) for one in scores.T])
    return left(centred), theirs, present.sum(axis=0).astype(int) - rank


def inverted(squares: Floats) -> tuple[Floats, Ints]:
    """Return the pseudo-inverses of some symmetric matrices, and their ranks."""
    inverse = np.asarray(np.linalg.pinv(squares, 1e-10, hermitian=True), float)
    return inverse, np.einsum("jab,jba->j", squares, inverse).round().astype(int)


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


def clustered_test(own: Floats, theirs: Floats, subject: Ints, present: Bools) -> Floats:
    """Hotelling's test that the subjects' sums of rank × outcome score have a mean of zero.

    Only subjects need be independent, and the outcome may vary within them or between them.
    """
    members = csr_array((np.ones(len(subject)), (subject, np.arange(len(subject)))))
    sums = np.array([members @ (own * one) for one in theirs])
    total, products = sums.sum(axis=1), np.einsum("agj,bgj->jab", sums, sums)
    inverse = np.linalg.pinv(products, hermitian=True)
    n, k = (members @ present > 0).sum(axis=0), len(theirs)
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
