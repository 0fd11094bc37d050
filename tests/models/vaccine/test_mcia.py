import gzip
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

from immucast.errors import DataError
from immucast.models.vaccine.mcia import MCIA
from immucast.models.vaccine.mice import MICE


def random_blocks(seed, n=12):
    rng = np.random.default_rng(seed)
    widths = {"cells": 3, "genes": 30}
    return {name: pd.DataFrame(rng.gamma(3, size=(n, p))) for name, p in widths.items()}


@pytest.mark.parametrize("number", range(11))
def test_fit_and_projection_equal_the_r_packages(data, number):
    folder = data / "oracles" / "mcia"
    case = json.loads(gzip.decompress((folder / "cases.json.gz").read_bytes()))[number]
    given = json.loads((folder / "datasets.json").read_text())[case["data"]]
    train, test = (
        dict(zip(given["block_names"], given[k], strict=True)) for k in ("train", "test")
    )
    scaling = case["block_prep"].replace("largest_sv", "lambda1")
    model = MCIA(case["n_components"], case["column_prep"], scaling, case["deflation"]).fit(train)
    signs = np.sign((model.scores_.to_numpy() * case["global_scores"]).sum(axis=0))
    close = {"atol": 1e-9 if case["source"] == "mogsa" else 1e-6, "rtol": 0}
    assert_allclose(model.scores_ * signs, case["global_scores"], **close)
    assert_allclose(model.block_weights_, case["block_weights"], **close)
    assert_allclose(model.transform(test) * signs, case["test_scores_leak_free"], **close)
    divisor = 1 if case["source"] == "mogsa" else len(model.scores_) - 1
    assert_allclose(model.eigenvalues_ / divisor, case["eigenvalues"], **close)
    for b, name in enumerate(train):
        assert_allclose(model.loadings_[name] * signs, case["block_loadings"][b], **close)
        assert_allclose(model.block_scores_[name] * signs, case["block_scores"][b], **close)


@given(st.integers(0, 999), st.sampled_from(["global_score", "block_loading", "block_score"]))
def test_a_training_sample_alone_projects_onto_its_own_scores(seed, deflation):
    blocks = random_blocks(seed)
    model = MCIA(6, deflation=deflation).fit(blocks)  # More factors than "cells" has features.
    alone = model.transform({name: block.iloc[[4], ::-1] for name, block in blocks.items()})
    assert_allclose(alone, model.scores_.iloc[[4]], atol=1e-7)


def test_all_factors_explain_all_variance():
    model = MCIA(50).fit(random_blocks(0))
    assert model.scores_.shape == (12, 11)
    assert_allclose(model.explained_variance_ratio_.sum(), 1)
    assert_allclose(model.variance_explained_.sum(axis=1), 1)


def test_blocks_join_by_sample_name():
    blocks = random_blocks(1)
    shuffled = blocks | {"genes": blocks["genes"].iloc[::-1]}
    assert_allclose(MCIA(3).fit_transform(shuffled), MCIA(3).fit_transform(blocks))


def test_mice_and_mcia_cross_validate_in_a_pipeline():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=30)
    table = pd.concat(
        {k: b.add(2 * cause, axis=0) for k, b in random_blocks(2, 30).items()}, axis=1
    )
    table.iloc[:5, :3] = np.nan
    pipeline = make_pipeline(MICE(), MCIA(2, "standardized"), Ridge(1e-6))
    assert np.corrcoef(cross_val_predict(pipeline, table, cause, cv=3), cause)[0, 1] > 0.8


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (pd.DataFrame(np.eye(11)), "missing values for '11'"),
        (pd.DataFrame(np.ones((12, 2))), "same in every sample"),
        (pd.DataFrame({"a": list("abcdefghijkl")}), "table of numbers"),
        (pd.DataFrame(np.eye(12), [0] * 12), "repeats samples"),
        (np.eye(5), "different numbers of rows"),
    ],
)
def test_an_unusable_block_is_refused(cells, message):
    with pytest.raises(DataError, match=message):
        MCIA().fit(random_blocks(0) | {"cells": cells})
