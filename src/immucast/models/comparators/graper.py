"""graper (Velten and Huber 2021): spike-and-slab regression that learns a penalty per group.

Feature j of group k has β_j = s_j b_j, with b_j ~ N(0, 1/γ_k) and s_j ~ Bernoulli(π_k). The
posterior is approximated by a fully factorised one, and two classes by Jaakkola and Jordan's bound.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
from numba import njit
from scipy.special import betaln, digamma, entr, expit, gammaln, log_expit

from immucast.arrays import Floats, Ints, Texts
from immucast.evaluate.learner import Predict, Training
from immucast.models.comparators.common import constant
from immucast.study import Profiles

VAGUE = 0.001  # Shape and rate of the Gamma priors.
MOST_ROUNDS = 3000
TOLERANCE = 0.01
LEVELS = 5


@dataclass(frozen=True, slots=True, eq=False)
class Posterior:
    """Posterior means after one round, and the evidence lower bound up to a constant."""

    intercept: float
    coefficients: Floats
    inclusion: Floats
    elbo: float


def groups_of(prior: Floats, blocks: Texts) -> Ints:
    """Group features by block and by prior: each score if they are few, else five equal bins."""
    level = np.unique(prior, return_inverse=True)[1]
    if level.max() >= LEVELS:
        level = np.minimum(LEVELS * (prior - prior.min()) / np.ptp(prior), LEVELS - 1).astype(int)
    block = np.unique(blocks, return_inverse=True)[1]
    return np.unique(block * LEVELS + level, return_inverse=True)[1]


@njit(cache=True, nogil=True, fastmath=True)
def sweep(
    columns: Floats, w: Floats, r: Floats, m: Floats, gamma: Floats, odds: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Update each feature's factor, changing the means `m` and the residual `r` in place.

    Return the slabs' means and variances, the inclusion probabilities, and each sample's variance
    of the linear predictor. `columns` is features × samples and is centred here, by `w`.
    """
    p, n = columns.shape
    mu, sigma2, psi, spread = np.empty(p), np.empty(p), np.empty(p), np.zeros(n)
    total = w.sum()
    for j in range(p):
        x = columns[j]
        mean, square, pull = 0.0, 0.0, 0.0
        for i in range(n):
            mean += w[i] * x[i]
            square += w[i] * x[i] * x[i]
            pull += w[i] * x[i] * r[i]  # Σ w r is 0, so x needs no centring here.
        mean /= total
        d = square - total * mean * mean
        sigma2[j] = 1 / (d + gamma[j])
        mu[j] = sigma2[j] * (pull + d * m[j])
        logit = odds[j] + 0.5 * np.log(sigma2[j] * gamma[j]) + mu[j] ** 2 / (2 * sigma2[j])
        psi[j] = 1 / (1 + np.exp(min(-logit, 500.0)))
        step, m[j] = psi[j] * mu[j] - m[j], psi[j] * mu[j]
        variance = psi[j] * (sigma2[j] + (1 - psi[j]) * mu[j] ** 2)
        for i in range(n):
            r[i] -= step * (x[i] - mean)
            spread[i] += variance * (x[i] - mean) ** 2
    return mu, sigma2, psi, spread


def rounds(
    X: Floats, y: Floats, group: Ints, logistic: bool, rng: np.random.Generator
) -> Iterator[Posterior]:
    """Yield the posterior after each round of coordinate ascent, without end."""
    n, p = X.shape
    columns, sizes = np.ascontiguousarray(X.T), np.bincount(group)
    m, included = rng.normal(size=(p,)), sizes.astype(float)
    gamma, tau, xi = np.ones(len(sizes)), 1.0, np.ones(n)
    while True:
        w = np.tanh(xi / 2) / (2 * xi) if logistic else np.full(n, tau)
        target = (y - 0.5) / w if logistic else y
        r = target - m @ columns
        r -= w @ r / w.sum()
        odds = digamma(1 + included) - digamma(1 + sizes - included)
        mu, sigma2, psi, spread = sweep(columns, w, r, m, gamma[group], odds[group])

        included = np.bincount(group, psi)
        shape = VAGUE + sizes / 2
        rate = VAGUE + (np.bincount(group, psi * (mu**2 + sigma2)) + (sizes - included) / gamma) / 2
        elbo = np.sum(log_gamma_mass(shape, rate) + betaln(1 + included, 1 + sizes - included))
        elbo += (psi @ np.log(sigma2) - (sizes - included) @ np.log(gamma)) / 2
        elbo += np.sum(entr(psi) + entr(1 - psi))
        gamma, linear = shape / rate, target - r
        if logistic:
            xi = np.sqrt(linear**2 + spread + 1 / w.sum())
            elbo += np.sum(log_expit(xi) - xi / 2 + (y - 0.5) * linear) - np.log(w.sum()) / 2
        else:
            noise_shape, noise_rate = VAGUE + n / 2, VAGUE + (r @ r + spread.sum()) / 2
            tau = noise_shape / noise_rate
            elbo += log_gamma_mass(noise_shape, noise_rate)
        yield Posterior(linear[0] - X[0] @ m, m.copy(), psi, float(elbo))


def log_gamma_mass(shape: Floats | float, rate: Floats | float) -> Floats:
    return gammaln(shape) - shape * np.log(rate)


def converge(posteriors: Iterator[Posterior]) -> Posterior:
    for before, after in pairwise(islice(posteriors, MOST_ROUNDS)):
        if abs(after.elbo - before.elbo) <= TOLERANCE:
            break
    return after


def fit_graper(training: Training) -> Predict:
    X, y, profiles = training.X, training.outcome.values, training.study.profiles
    usable = np.ptp(X, axis=0) > 0
    if not usable.any():
        return constant(training)
    logistic = training.outcome.family.binary
    # The starting values have units, so a standardised outcome keeps the fit free of them.
    spread = 1.0 if logistic else y.std() or 1.0
    blocks = np.concatenate([profiles.blocks, [""] * len(profiles.covariate_names)])
    group = groups_of(training.prior[usable], blocks[usable])
    fit = converge(rounds(X[:, usable], y / spread, group, logistic, training.rng()))

    def predict(profiles: Profiles) -> Floats:
        linear = fit.intercept + training.matrix(profiles)[:, usable] @ fit.coefficients
        return expit(linear) if logistic else spread * linear

    return predict
