import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import f1_score

from immucast.cytometry.build import build_features
from immucast.cytometry.clustering import Clustering
from immucast.cytometry.inputs import FeatureInputs
from immucast.cytometry.naming import BLOOD, lineage, read_definitions, table_keys
from immucast.cytometry.populations import median
from immucast.cytometry.readers.fcs_tubes import read_fcs_tubes
from immucast.errors import DataError
from immucast.priors.names import parse_feature
from tests.fcs_files import write_fcs

SAVED = Path(__file__).parents[1] / "fixtures/features-1.clusters.json"
MARKERS = ["CD3", "CD4", "CD8", "CD19", "pS6"]
LEVELS = np.array([[4, 4, 0, 0, 1], [4, 0, 4, 0, 2], [0, 0, 0, 4, 3]])


def write_blood(path, counts, order=slice(None), seed=0):
    """Write CD4 T, CD8 T and B cells in these numbers."""
    levels = np.repeat(LEVELS, counts, axis=0)
    events = 5 * np.sinh(levels + np.random.default_rng(seed).normal(0, 0.3, levels.shape))
    channels = [f"Nd{142 + at}Di" for at in range(5)]
    return write_fcs(path, events[:, order], channels, MARKERS[order])


@given(st.lists(st.floats(-1e6, 1e6, width=32) | st.just(np.nan), min_size=1).filter(np.any))
def test_the_median_is_numpy_s(values):
    finite = [value for value in values if not np.isnan(value)]
    assert_allclose(median(np.array(values, np.float32)), np.median(finite) if finite else np.nan)


def test_named_clusters_agree_with_manual_gates(data):
    folder = data / "studies/flowsom_gated_fcs"
    clustering = build_features(FeatureInputs((folder,), cluster=True)).clustering
    design = pd.DataFrame({"population": ""}, ["a"])
    tubes = read_fcs_tubes({"a": folder / "68983.fcs"}, design, FeatureInputs((folder,))).tubes
    cells = tubes[0].load()
    nearest = clustering.nearest([cells.values[marker] for marker in clustering.markers], 150)
    manual = pd.read_csv(folder / "gatingResult.csv", header=None)[0].str.replace("NK T", "NKT")
    gated = manual != "Unlabeled"
    named = np.array(clustering.cell_types)[nearest]
    assert f1_score(manual[gated], named[gated], average="weighted") >= 0.95


def test_named_monocytes_and_b_cells_show_their_known_responses(data):
    cells = data / "studies/chi11_stim_cells/cells.csv"
    inputs = FeatureInputs((cells,), sample=("patient_id",), cluster=True)
    responses = build_features(inputs).table.iloc[0]
    assert responses["classical monocytes|L|pP38"] == pytest.approx(2.92, abs=0.15)
    assert 2 < responses["Tregs|unstim|frequency"] < 10  # CD25 is dim here.
    assert abs(responses["CD4 T cells|L|pP38"]) < 0.3
    folder = data / "studies/cytof_small_fcs/bcrxl"
    table = build_features(
        FeatureInputs((folder,), folder / "samples.csv", min_cells=5, cluster=True)
    ).table
    assert (table["B cells|BCRXL|pS6"] > 2.5).all()
    assert (table["CD4 T cells|BCRXL|pS6"].abs() < 0.5).all()


def test_a_saved_clustering_repeats_its_table_and_names_a_new_cohort(cli, tmp_path):
    old = write_blood(tmp_path / "old.fcs", [200, 100, 100])
    cli("features", old, "--cluster", "--out", tmp_path / "first.csv")
    saved = tmp_path / "first.clusters.json"
    assert "CD4 T cells (50.0%)" in saved.with_suffix(".svg").read_text()
    cli("features", old, "--clustering", saved, "--out", tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_text() == (tmp_path / "first.csv").read_text()

    new = write_blood(tmp_path / "new.fcs", [30, 90, 80], slice(None, None, -1), seed=1)
    for clustering in (saved, SAVED):
        row = build_features(FeatureInputs((new,), clustering=clustering)).table.iloc[0]
        assert row["T cells|unstim|frequency"] == 60
        assert row["CD4 T cells|unstim|frequency"] == 25
        assert row["B cells|unstim|pS6"] == pytest.approx(3, abs=0.15)


def test_a_cohort_without_a_clustering_marker_is_refused(tmp_path):
    new = write_blood(tmp_path / "new.fcs", [30, 30, 30], slice(1, None))
    with pytest.raises(DataError, match=r"new\.fcs lacks 'CD3'"):
        build_features(FeatureInputs((new,), clustering=SAVED))


@pytest.mark.parametrize(
    "change", [{"format": 2}, {"clusters": {}}, {"markers": 1}, {"parents": []}]
)
def test_a_damaged_or_later_clustering_is_refused(tmp_path, change):
    (tmp_path / "c.json").write_text(json.dumps(json.loads(SAVED.read_text()) | change))
    with pytest.raises(DataError, match="cannot be read as a clustering"):
        Clustering.read(tmp_path / "c.json")


def test_a_user_s_marker_table_replaces_the_built_in_one(tmp_path):
    (tmp_path / "types.csv").write_text("Cell type,Markers\nhelpers,cd3+ CD4+\nrest,CD4-\n")
    path = write_blood(tmp_path / "a.fcs", [100, 100, 200])
    table = build_features(FeatureInputs((path,), cell_types=tmp_path / "types.csv")).table
    assert table.filter(like="frequency").iloc[0].to_dict() == {
        "helpers|unstim|frequency": 25,
        "rest|unstim|frequency": 75,
    }


@pytest.mark.parametrize("row", ["T,,CD3", "T,,CD3+CD4+", "T,,CD3+CD4-", "T,,CD4-CD8-", "T,X,CD3+"])
def test_a_doubtful_definition_is_refused_by_line(tmp_path, row):
    (tmp_path / "types.csv").write_text(f"cell_type,parent,markers\nB,,CD19+\n{row}\n")
    with pytest.raises(DataError, match="line 3"):
        read_definitions(tmp_path / "types.csv")


def test_markers_are_found_in_their_usual_labels():
    labels = ["CD3 FITC", "HLA_DR BV421", "TCRγδ", "CD45RA", "CD45", "CD3z"]
    found = table_keys(labels, read_definitions(BLOOD))
    assert list(found.values()) == ["cd3", "hladr", "tcrgd", "cd45ra"]


def test_suggested_priors_understand_every_built_in_name():
    for definition in read_definitions(BLOOD):
        parsed = parse_feature(f"{definition.cell_type}|IFNa|pSTAT1")
        assert (parsed.cell, parsed.unknown) == (definition.cell_type, ())
        assert parsed.cell_type


def test_parents_that_form_a_loop_end():
    assert lineage("a", {"a": "b", "b": "a"}) == ["b", "a"]


def test_a_parent_retyped_in_another_case_is_the_same_parent(tmp_path):
    rows = "T cells,,CD3+\nhelper,T cells,CD4+\nkiller,t\xa0cells,CD8+\n"
    (tmp_path / "types.csv").write_text(f"cell_type,parent,markers\n{rows}", encoding="utf-8")
    parents = [definition.parent for definition in read_definitions(tmp_path / "types.csv")]
    assert parents == ["all cells", "T cells", "T cells"]
