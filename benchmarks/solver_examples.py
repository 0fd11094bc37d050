"""Problems for the solver's benchmarks and tests, and a measure of any solver's error."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, softmax

from benchmarks.harness import DATA
from benchmarks.studies import benchmark_task
from immucast.arrays import Floats, Ints

FLAWS = ("duplicate", "collinear", "constant", "separable", "weighted", "binary", "outlier")
MEANS = {"gaussian": np.array, "binomial": expit, "poisson": np.exp}


@dataclass
class Example:
    """A problem, with its optimality conditions written out independently of the solver."""

    X: Floats
    y: Floats
    family: str
    weights: Floats
    priors: Floats
    subjects: Ints
    event: Floats | None = None

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            weights=self.weights[rows] / self.weights[rows].sum(),
            subjects=self.subjects[rows],
            event=None if self.event is None else self.event[rows],
        )

    def standardised(self) -> Self:
        """Give features and a gaussian y unit variance, so all solvers share an objective."""
        X = (self.X - self.X.mean(axis=0)) / np.where(
            np.ptp(self.X, axis=0), self.X.std(axis=0), np.inf
        )
        return replace(self, X=X, y=self.y / self.y.std() if self.family == "gaussian" else self.y)

    def residual(self, eta: Floats) -> Floats:
        """Return minus the loss's derivative in eta, which is (n, classes)."""
        w, y = self.weights[:, None], self.y[:, None]
        if self.event is not None:
            deaths = w * self.event[:, None]
            return deaths - softmax(np.where(y >= y.T, eta + np.log(w), -np.inf), axis=0) @ deaths
        if self.family == "ordinal":
            return w * threshold_slopes(eta, self.y.astype(int))
        if self.family == "multinomial":
            return w * ((y == np.arange(eta.shape[1])) - softmax(eta, axis=1))
        return w * (y - MEANS[self.family](eta))

    def slope(self, residual: Floats) -> Floats:
        """Return minus the loss's derivative in the coefficients. Thresholds share theirs."""
        slope = self.X.T @ residual
        return slope.sum(axis=1, keepdims=True) if self.family == "ordinal" else slope

    def violation(self, intercept: Floats, beta: Floats, l1: Floats, l2: Floats) -> float:
        """Return the largest optimality residual under the penalty l1 |b| + l2 b² / 2."""
        beta = beta.reshape(self.X.shape[1], -1)
        l1, l2 = np.reshape(l1, (-1, 1)), np.reshape(l2, (-1, 1))
        residual = self.residual(intercept + self.X @ beta)
        slope = self.slope(residual) - l2 * beta
        excess = np.where(beta == 0, np.abs(slope) - l1, np.abs(slope - l1 * np.sign(beta)))
        return float(max(excess.max(), np.abs(residual.sum(axis=0)).max()))

    def path_violation(
        self,
        intercepts: Floats,
        betas: Floats,
        lambdas: Floats,
        ratio: float,
        factors: Floats | float = 1.0,
    ) -> float:
        return max(
            self.violation(b0, beta, penalty * ratio * factors, penalty * (1 - ratio) * factors)
            for b0, beta, penalty in zip(intercepts, betas, lambdas, strict=True)
        )


def threshold_slopes(eta: Floats, y: Ints) -> Floats:
    """Differentiate log(P(Y > y - 1) - P(Y > y)), where P(Y > k) is expit(eta[:, k])."""
    bounds = np.pad(eta, ((0, 0), (1, 1)), constant_values=((0, 0), (np.inf, -np.inf)))
    rows, slopes = np.arange(len(y)), np.zeros_like(bounds)
    upper, lower = bounds[rows, y], bounds[rows, y + 1]
    # The same difference, in a form that keeps its digits far out in either tail.
    log_likelihood = log_expit(upper) + log_expit(-lower) + np.log(-np.expm1(lower - upper))
    slopes[rows, y] = np.exp(log_expit(upper) + log_expit(-upper) - log_likelihood)
    slopes[rows, y + 1] = -np.exp(log_expit(lower) + log_expit(-lower) - log_likelihood)
    return slopes[:, 1:-1]


def simulate(seed: int, n: int, p: int, family: str, flaws: Collection[str] = ()) -> Example:
    """Draw blocks of 20 features that correlate at 0.6, and a signal as strong as the noise.

    Up to 50 features carry the signal. They have prior 1, as does a tenth of the others.
    """
    rng = np.random.default_rng(seed)
    X = np.sqrt(0.4) * rng.normal(size=(n, p))
    X += np.sqrt(0.6) * rng.normal(size=(n, p // 20 + 1))[:, np.arange(p) // 20]
    if "binary" in flaws:
        X = (X > 0.5) * 1.0
    carriers = rng.choice(p, min(50, p // 7 + 1), replace=False)
    priors = rng.choice([0, 0.5, 1], p, p=[0.6, 0.3, 0.1])
    priors[carriers] = 1
    signal = X[:, carriers] @ rng.normal(size=len(carriers)) + 1e-3 * rng.normal(size=n)
    signal = (signal - signal.mean()) / signal.std()
    if "duplicate" in flaws:
        X[:, 1::3] = X[:, carriers[:1]] * rng.choice([-1, 1], len(X.T[1::3]))
    if "collinear" in flaws:
        X[:, -1] = X[:, carriers[0]] + 10.0 ** rng.integers(-10, -2) * rng.normal(size=n)
    if "constant" in flaws:
        X[:, p // 2] = 3.7
    if "outlier" in flaws:
        X[0] *= 30
    noisy = signal + ("separable" not in flaws) * rng.normal(size=n)
    ranks = noisy.argsort().argsort()
    y = {
        "gaussian": noisy,
        "binomial": ranks * 2 // n,
        "multinomial": ranks * (3 + seed % 2) // n,
        "ordinal": ranks * (3 + seed % 3) // n,
        "poisson": rng.poisson(np.exp(signal.clip(-3, 3))) + (ranks == 0),
        "cox": (n - ranks) // (1 + seed % 3) + 1,
    }[family]
    event = 1.0 * ((rng.random(n) < 0.7) | (ranks == n - 1)) if family == "cox" else None
    weights = rng.uniform(0.2, 2, n) if "weighted" in flaws else np.ones(n)
    return Example(X, y * 1.0, family, weights / weights.sum(), priors, np.arange(n), event)


def _read(*names: str) -> pd.DataFrame:
    return pd.concat([pd.read_csv(DATA / name, index_col=0) for name in names], axis=1)


def _real(features: pd.DataFrame, y: Floats, family: str) -> Example:
    """Wrap a study. It gets random priors, so that the grid's scales differ."""
    n, p = features.shape
    priors = np.random.default_rng(0).choice([0, 0.5, 1], p)
    X = np.ascontiguousarray(features, dtype=float)
    return Example(X, np.array(y, float), family, np.full(n, 1 / n), priors, np.arange(n))


def ltp(family: str) -> Example:
    """Gestational age: in weeks (gaussian, and as a count), or above its median (binomial)."""
    features, outcome = _read("ltp/features.csv"), _read("ltp/outcome.csv")
    weeks = outcome["gestational_age"].to_numpy()
    example = _real(features, weeks > np.median(weeks) if family == "binomial" else weeks, family)
    example.priors = _read("ltp/priors.csv")["prior"][features.columns].to_numpy()
    example.subjects = outcome["subject"].factorize()[0]
    return example


def benchmark_study(name: str, family: str) -> Example:
    """A study as it comes, without priors."""
    task = benchmark_task(name)
    # glmnet refuses a time of 0.
    example = _real(task.features, task.outcome["y"] + (family == "cox"), family)
    example.priors = np.ones(task.features.shape[1])
    example.subjects = task.outcome["subject"].factorize()[0]
    example.event = task.outcome["event"].to_numpy(float) if family == "cox" else None
    return example


def breast_subtypes() -> Example:
    blocks = (f"studies/breast_tcga/train_{block}.csv" for block in ("mrna", "mirna", "protein"))
    subtypes = _read("studies/breast_tcga/train_outcome.csv")["subtype"]
    return _real(_read(*blocks), subtypes.factorize()[0], "multinomial")


def breast_survival() -> Example:
    genes, micro = (
        _read(f"studies/breast_tcga_survival/{block}_all.csv") for block in ("gene", "mir")
    )
    features = pd.concat([genes.filter(like="ENSG"), micro.filter(like="hsa")], axis=1)
    # glmnet refuses a time of 0.
    example = _real(features, genes["OS.time"].to_numpy() + 1, "cox")
    example.event = genes["OS"].to_numpy(float)
    return example
