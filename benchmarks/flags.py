"""How often `predict` flags held-out rows of the benchmark studies, as they are and spoilt.

Run `python -m benchmarks.flags`. Each study is split four ways by subject. The weights are those
of an `IENRegressor` on the training part, whatever the study's family.
"""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.harness import DATA
from immucast import IENRegressor
from immucast.audit.drift import measure_drift
from immucast.prepare.pipeline import Recipe
from immucast.study import Profiles

FOLDS = 4


def profiles_of(values):
    samples, features = (np.arange(size).astype(str) for size in values.shape)
    blocks, covariates = np.full(len(features), "block"), np.empty((len(samples), 0))
    return Profiles(samples, samples, features, blocks, values.astype(float), (), covariates)


def fitted_weights(values, outcome):
    model = IENRegressor().fit(values, outcome)
    return np.abs(model.coef_ * model.preparation_.scale)


def rates(values, folds, weights):
    rows = []
    for fold, weight in enumerate(weights):
        preparation = Recipe().learn(profiles_of(values[folds != fold]))
        held_out = profiles_of(values[folds == fold])
        top = np.arange(len(weight)) == weight.argmax()
        drift = measure_drift(preparation, held_out, weight)
        found = {
            "flagged": drift.flag != "",
            "for scale": np.array(["scale" in one or "unlike" in one for one in drift.flag]),
            "blank": drift.blank,
        }
        for name, factor in {
            "top × 1000": np.where(top, 1e3, 1),
            "top / 1000": np.where(top, 1e-3, 1),
            "all × 1000": 1e3,
            "all / 1000": 1e-3,
        }.items():
            spoilt = replace(held_out, values=held_out.values * factor)
            alone = [spoilt.take(np.array([row])) for row in range(min(10, len(drift.flag)))]
            drifts = [measure_drift(preparation, one, weight) for one in alone]
            found[name] = [one.blank[0] if "all" in name else one.flag[0] != "" for one in drifts]
        rows.append({name: np.mean(marks) for name, marks in found.items()})
    return pd.DataFrame(rows).mean()


def main():
    warnings.simplefilter("ignore")
    table = {}
    for path in sorted((DATA / "benchmark").glob("*/outcome.csv")):
        outcome = pd.read_csv(path)
        features = pd.read_csv(path.with_name("features.csv.gz"), index_col=0)
        values, subjects = features.loc[outcome["sample"]].to_numpy(), outcome["subject"]
        order = np.random.default_rng(0).permutation(subjects.nunique())
        folds, y = order[pd.factorize(subjects)[0]] % FOLDS, outcome["y"].to_numpy()
        weights = [fitted_weights(values[folds != k], y[folds != k]) for k in range(FOLDS)]
        table[path.parent.name] = rates(values, folds, weights)
    shares = 100 * pd.DataFrame(table).T
    shares.loc["mean"] = shares.mean()
    print(shares.round(1).to_string())


if __name__ == "__main__":
    main()
