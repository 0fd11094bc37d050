import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from immucast.errors import DataError
from immucast.models.vaccine.jive import JIVE


def oracle_blocks(data, name, part="train"):
    blocks = json.loads((data / "oracles/jive/datasets.json").read_text())[name][part]
    return dict(zip("abc", blocks, strict=False))


@pytest.mark.parametrize("number", range(6))
def test_parts_equal_r_jive(data, number):
    case = json.loads(gzip.decompress((data / "oracles/jive/cases.json.gz").read_bytes()))[number]
    train = oracle_blocks(data, case["data"])
    ranks = dict(zip(train, case["rank_individual"], strict=True))
    model = JIVE(case["rank_joint"], ranks, case["orth_individual"], tol=1e-12).fit(train)
    assert model.converged_
    new = model.transform(oracle_blocks(data, case["data"], "test"))
    for b, name in enumerate(train):
        size = np.abs(np.add(case["joint"][b], case["individual"][b])).max()
        joint, own = model.parts(model.scores_, name)
        assert_allclose(joint, case["joint"][b], atol=1e-8 * size)
        assert_allclose(own, case["individual"][b], atol=1e-8 * size)
        if case["id"].startswith("free"):
            joint, own = model.parts(new, name)
            assert_allclose(joint, case["test_joint"][b], atol=1e-4 * size)
            assert_allclose(own, case["test_individual"][b], atol=1e-4 * size)
    for part, shares in case["variance_explained"].items():
        assert_allclose(model.variance_explained_[part], shares, atol=1e-8)


@pytest.mark.parametrize("number", range(4))
def test_permutation_ranks_equal_r_jive(data, number):
    case = json.loads((data / "oracles/jive/permutation_ranks.json").read_text())[number]
    model = JIVE(orthogonal=case["orth_individual"]).fit(oracle_blocks(data, case["data"]))
    assert [model.rank_joint_, *model.rank_individual_.values()] == case["ranks_by_seed"][0]


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_ranks_beyond_the_samples_shrink_and_scores_stay_orthogonal(seed):
    rng = np.random.default_rng(seed)
    blocks = {name: rng.normal(size=(13, p)) for name, p in {"a": 200, "b": 20, "c": 4}.items()}
    model = JIVE(10, 10, max_iter=100).fit(blocks)
    assert model.rank_joint_ == 10
    assert sum(model.rank_individual_.values()) <= 2
    unit = model.scores_ / np.linalg.norm(model.scores_, axis=0)
    assert_allclose(unit.T @ unit, np.eye(unit.shape[1]), atol=1e-6)


def test_one_kind_of_rank_alone_is_refused():
    with pytest.raises(DataError, match="both"):
        JIVE(rank_joint=2).fit({"a": np.eye(4), "b": np.eye(4)})
