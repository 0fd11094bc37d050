import numpy as np
import pandas as pd
import pytest

from immucast.errors import DataError
from immucast.priors.align import align_priors
from immucast.priors.matching import FeatureIndex


@pytest.mark.parametrize(
    ("name", "feature"),
    [
        ("il-6", "IL6"),
        ("ENSG00000204472.13", "ENSG00000204472"),
        ("LPS_classical monocytes_149Sm_CREB", "cMCs.LPS.pCREB"),
        ("CD45RAneg Tregs|IFN-α|pSTAT1", "CD45RA-Tregs.IFNa100.STAT1"),
        ("CD4 T cells|Basal|phospho-ERK1/2", "CD4+Tcells_unstim_ERK"),
        ("mDCs.LPS100.NFkB", "mDCs_NFkB_LPS"),
        ("markerC.cellA.drugB", "cellA_drugB_markerC"),
    ],
)
def test_other_spellings_match(name, feature):
    assert FeatureIndex(["other", feature]).match([name]).rows.tolist() == [-1, 0]


@pytest.mark.parametrize(
    ("name", "feature"),
    [
        ("CD45RA+Tregs.LPS.S6", "CD45RA-Tregs.LPS.S6"),
        ("CD45RA + Tregs.LPS.S6", "CD45RA - Tregs.LPS.S6"),
        ("CD45RA(+) Tregs", "CD45RA(-) Tregs"),
        ("CD45RA⁺ Tregs", "CD45RA⁻ Tregs"),
        ("CD45RA.Tregs.LPS.S6", "CD45RA+Tregs.LPS.S6"),
        ("CD16+CD56-NK.LPS.S6", "CD56+CD16-NK.LPS.S6"),
        ("CD16 pos CD56 neg NK", "CD56 pos CD16 neg NK"),
        ("Foo+ cells", "Foo- cells"),
        ("Tcells_LPS_pSTAT1+", "Tcells_LPS_pSTAT1-"),
        ("Bcells.IFNa10.STAT1", "Bcells.IFNa100.STAT1"),
        ("Bcells_IL6_pSTAT3_Y705", "Bcells_IL6_pSTAT3_S727"),
        ("CD4 CD8 ratio", "CD8 CD4 ratio"),
        ("NK/B cells", "B/NK cells"),
        ("IL6/IL10", "IL10/IL6"),
        ("IL1.2", "IL12"),
        ("PC 16 18", "PC 18 16"),
        ("pSTAT1", "STAT1"),
    ],
)
def test_different_things_never_match(name, feature):
    assert not FeatureIndex([feature]).match([name]).found.any()


def test_a_name_with_two_meanings_is_shown_and_not_guessed():
    features = ["CD45RA+Tregs.LPS.S6", "CD45RA-Tregs.LPS.S6", "B.LPS.STAT1", "B.LPS.pSTAT1"]
    match = FeatureIndex(features).match(["CD45RA.Tregs.LPS.S6", "Bcells_LPS_153Eu_STAT1"])
    assert not match.found.any()
    assert list(match.doubtful.values()) == [features[2:], features[:2]]


def test_an_opinion_without_a_dose_holds_for_every_dose():
    index = FeatureIndex(["B.IFNa10.STAT1", "B.IFNa100.STAT1"])
    assert index.match(["B|IFNa|STAT1"]).rows.tolist() == [0, 0]


def test_a_plain_name_covers_every_block_unless_a_block_has_its_own():
    blocks = ["d0", "d7", "d7", "d0", "d7"]
    index = FeatureIndex(["d0:IL6", "d7:IL6", "d7:TNF", "d0:TNF", "CRP"], blocks)
    match = index.match(["d7:IL6", "IL6", "d7:tnf", "d7:CRP", "d9:IL6"])
    assert match.rows.tolist() == [1, 0, 2, -1, 3]
    assert match.unused == ["d9:IL6"]


@pytest.mark.parametrize(
    "priors",
    [
        [1, 0.5, 0],
        np.array([1, np.nan, 0]),
        {"c": 0, "A": 1},
        pd.Series({"c": 0, "a": 1}),
        pd.DataFrame({"feature": ["c", "a"], "prior": [0, 1]}),
    ],
)
def test_python_priors_align_by_name_or_by_position(priors):
    assert align_priors(priors, ["a", "b", "c"], 3).tolist() == [1, 0.5, 0]


@pytest.mark.parametrize(
    ("priors", "features", "message"),
    [
        ([1, 0], None, "2 scores for 3 features"),
        ([1, 0, 1.5], None, "outside"),
        (["high", 0, 1], None, "one number"),
        ({"a": 1}, None, "no column names"),
        ({"x": 1}, ["a", "b", "c"], "No prior names a column"),
        (pd.Series([0, 1], index=["a", "a"]), ["a", "b", "c"], "more than once"),
    ],
)
def test_unusable_python_priors_are_refused(priors, features, message):
    with pytest.raises(DataError, match=message):
        align_priors(priors, features, 3)


def test_python_priors_that_match_nothing_are_named():
    with pytest.warns(UserWarning, match="1 prior matched no column of X: 'z'"):
        align_priors({"a": 1, "z": 0}, ["a", "b"], 2)
