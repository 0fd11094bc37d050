import gzip
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from immucast.prepare.steps.combat import ComBat
from immucast.study import Profiles


def adjusted(X, batches, covariates=None, **options):
    covariates = np.empty((len(X), 0)) if covariates is None else covariates
    ids, names = np.arange(len(X)).astype(str), np.arange(X.shape[1]).astype(str)
    profiles = Profiles(ids, ids, names, np.full(len(names), "block"), X, (), covariates, batches)
    return ComBat.of(profiles, **options).apply(profiles).values


@pytest.mark.parametrize("number", range(7))
def test_combat_equals_sva(data, number):
    oracle = json.loads(gzip.decompress((data / "oracles/combat/cases.json.gz").read_bytes()))
    case = oracle["cases"][number]
    X, reference = np.array(oracle[case["input"]]), case["reference_batch"]
    result = adjusted(
        X,
        np.array(oracle["batch"]).astype(str),
        np.array(oracle["covariates"], dtype=float) if case["use_covariates"] else None,
        reference=None if reference is None else str(reference),
        mean_only=case["mean_only"],
    )
    assert np.abs(result - X).max() > 0.1
    assert_allclose(result, case["adjusted_converged"], rtol=0, atol=1e-9)


@pytest.mark.parametrize("sizes", [(20, 20), (20, 19, 1)])
def test_a_shift_goes_despite_gaps_a_lone_sample_or_a_confounded_covariate(sizes):
    rng = np.random.default_rng(0)
    batches = np.repeat(list("pqr")[: len(sizes)], sizes)
    X = rng.normal(size=(40, 30)) + 5 * (batches == "q")[:, None]
    X[rng.random(X.shape) < 0.1] = X[:20, 0] = np.nan
    result = adjusted(X, batches, np.c_[0.1 * (batches == "q"), rng.normal(size=40)])
    assert (np.isnan(result) == np.isnan(X)).all()
    gap = np.nanmean(result[batches == "q", 1:]) - np.nanmean(result[batches == "p", 1:])
    assert abs(gap) < 0.1
