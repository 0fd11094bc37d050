"""Time the Python peers on single paths. It runs in their own environment, as adelie needs NumPy 1.

Usage: python solver_peers.py FOLDER, where each FOLDER/*/problem.npz gets a PEER.fit.npz.
"""

import sys
import time
import warnings
from pathlib import Path

import adelie
import celer
import numpy as np
import skglm
from sklearn import linear_model

PATIENCE = 2.0  # Seconds after which a peer that fits one lambda at a time is stopped.


def by_adelie(X, y, ratio, lambdas, family):
    glm = getattr(adelie.glm, family)(y)
    fit = adelie.grpnet(X, glm, alpha=ratio, lmda_path=lambdas, progress_bar=False)
    return fit.intercepts, fit.betas.toarray()


def refit(model, X, y, lambdas, set_lambda):
    """Follow the path with an estimator that starts warm."""
    fits, deadline = [], time.perf_counter() + PATIENCE
    for penalty in lambdas:
        set_lambda(penalty)
        model.fit(X, y)
        fits.append(np.append(model.intercept_, model.coef_))
        if time.perf_counter() > deadline:
            break
    return np.array(fits)[:, 0], np.array(fits)[:, 1:]


def by_scikit_learn(X, y, ratio, lambdas, family):
    if family == "gaussian":
        path = linear_model.enet_path(X, y - y.mean(), l1_ratio=ratio, alphas=lambdas)
        return np.full(len(lambdas), y.mean()), path[1].T
    model = linear_model.LogisticRegression(solver="saga", l1_ratio=ratio, warm_start=True)
    return refit(model, X, y, lambdas, lambda penalty: model.set_params(C=1 / len(y) / penalty))


def by_skglm(X, y, ratio, lambdas, family):
    if family == "gaussian":
        model = skglm.ElasticNet(l1_ratio=ratio, fit_intercept=False)
        return np.full(len(lambdas), y.mean()), model.path(X, y - y.mean(), lambdas)[1].T
    model = skglm.SparseLogisticRegression(l1_ratio=ratio, warm_start=True)
    return refit(model, X, y, lambdas, lambda penalty: model.set_params(alpha=penalty))


def by_celer(X, y, ratio, lambdas, family):
    path = celer.celer_path(X, y - y.mean(), "lasso", alphas=lambdas, l1_ratio=ratio)
    return np.full(len(lambdas), y.mean()), path[1].T


def time_peers(X, y, ratio, lambdas, family):
    """Yield each peer's name, best time, intercepts and coefficients."""
    peers = {"adelie": by_adelie, "scikit-learn": by_scikit_learn, "skglm": by_skglm}
    if family == "gaussian":  # celer's logistic model has no intercept and no ridge.
        peers["celer"] = by_celer
    for name, peer in peers.items():
        peer(X, y, ratio, lambdas[5:7], family)  # Compiles.
        times = []
        while len(times) < 20 and sum(times) < 0.3:
            start = time.perf_counter()
            intercepts, coefficients = peer(X, y, ratio, lambdas, family)
            times.append(time.perf_counter() - start)
        yield name, min(times), intercepts, coefficients


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for path in sorted(Path(sys.argv[1]).glob("*/problem.npz")):
        given = np.load(path)
        X, ratio, family = (
            np.asfortranarray(given["X"]),
            float(given["ratio"]),
            str(given["family"]),
        )
        for name, seconds, b0, beta in time_peers(X, given["y"], ratio, given["lambdas"], family):
            np.savez(path.with_name(f"{name}.fit.npz"), seconds=seconds, intercepts=b0, betas=beta)
