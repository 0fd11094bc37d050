import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from immucast.io.codes import find_codes, find_heaps
from immucast.io.metadata import find_metadata

AGES = list(range(20, 71, 2))


@pytest.mark.parametrize(
    ("others", "coded", "found"),
    [
        (AGES, [999, 999], [(0, 999, 2)]),
        (AGES, [9999], [(0, 9999, 1)]),
        (AGES, [998, 999, 999], [(0, 998, 1), (0, 999, 2)]),
        (AGES, [99], []),
        ([*AGES, 93], [99, 99], []),
        ([0, 1] * 10, [99], [(0, 99, 1)]),
        ([0, 1] * 10, [9, 9], [(0, 9, 2)]),
        ([0, 1, 5] * 10, [9, 9], []),
        ([3.5, 80, 2000, 90_000], [-999], [(0, -999, 1)]),
        ([-1500, -200, 300], [-999, -999], []),
        ([-np.inf, 1.5, 2.5, np.inf, np.nan], [-999], [(0, -999, 1)]),
    ],
)
def test_a_code_is_far_from_all_else_or_impossible(others, coded, found):
    assert find_codes(np.array([[*others, *coded]], dtype=float).T) == found


def test_a_code_within_the_range_shows_by_its_count_where_no_real_value_could():
    rng = np.random.default_rng(0)
    shares, oxygen = rng.uniform(0, 100, 80).round(1), rng.choice([96, 97, 98, 99, 99, 100], 80)
    coded = np.where(np.arange(80) < 9, 99, shares)
    assert find_heaps(np.column_stack([shares, oxygen, coded])) == [(2, 99, 9)]


@given(seed=st.integers(0, 1000), rows=st.sampled_from([1, 3, 12]))
def test_skewed_counts_are_no_codes_but_do_not_hide_one(seed, rows):
    rng = np.random.default_rng(seed)
    chances = 1 / (1 + np.exp(rng.normal(2, 2.5, 3000)))
    counts = rng.negative_binomial(0.3, chances, (rows, 3000)).astype(float)
    assert find_codes(counts) == find_heaps(counts) == []
    counts[0, 7] = -999
    assert find_codes(counts) == [(7, -999, 1)]


@pytest.mark.parametrize("study", ["array_singh", "milieu_interieur_age", "hiv_controllers_alter"])
def test_real_measurements_are_neither_codes_nor_metadata(data, study):
    table = pd.read_csv(data / "benchmark" / study / "features.csv.gz", index_col=0)
    assert find_codes(table.to_numpy(float)) == find_heaps(table.to_numpy(float)) == []
    assert find_metadata(table.columns, table.to_numpy(float)) == {}
