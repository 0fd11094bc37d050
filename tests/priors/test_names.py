from importlib.resources import files

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from immucast.priors.matching import FeatureIndex
from immucast.priors.names import parse_feature

CELLS = ["CD45RA+Tregs", "CD45RA-Tregs", "CD4+Tcells_mem", "cMCs", "M-MDSC", "CD56hiCD16negNK"]
STIMULI = ["IFNa100", "IL-2", "GM-CSF", "LPS", "unstim", "PMA/iono", "IL246"]
MARKERS = ["pSTAT1", "pERK1/2", "NF-κB", "p38", "S6"]
PARTS = st.tuples(*map(st.sampled_from, (CELLS, STIMULI, MARKERS)))
SEPARATORS = st.sampled_from(["_", ".", " ", "|", "/", "-", " - ", "__", ", "])


@given(PARTS, st.permutations(range(3)), SEPARATORS)
def test_parts_are_found_in_any_order_and_with_any_separator(parts, order, separator):
    parsed = parse_feature(separator.join(parts[at] for at in order))
    assert (parsed.cell, parsed.stimulation, parsed.marker) == parts


@given(PARTS, st.permutations(range(3)), SEPARATORS, st.sampled_from([str, str.upper, str.lower]))
def test_a_retyped_name_matches_its_own_feature_and_no_other(parts, order, separator, case):
    features = [f"{c}.{s}.{m}" for c in CELLS for s in STIMULI for m in MARKERS]
    match = FeatureIndex(features).match([case(separator.join(parts[at] for at in order))])
    assert [f for f, found in zip(features, match.found, strict=True) if found] == [".".join(parts)]


def test_a_hyphen_spelt_as_neg_is_no_cocktail():
    assert parse_feature("IL_neg_10_CD4_pos_CD45RA_neg_pSTAT3").stimuli == ("IL-10",)
    assert parse_feature("IL_neg_99_Mono_pSTAT3").stimuli == ()


@given(st.lists(st.text(max_size=4) | st.sampled_from([*CELLS, *STIMULI, *MARKERS, *"+-|_(:"])))
def test_any_text_parses_and_matches_itself(pieces):
    name = "".join(pieces)
    parsed = parse_feature(name)
    assert set(parsed.cell + parsed.stimulation + parsed.marker) <= set(name + " ")
    assert FeatureIndex([name, f"{name} zz9"]).match([name, "other+"]).rows[0] == 0


@pytest.mark.parametrize(
    ("name", "cell_type"),
    [
        ("Lymphocytes/CD3+/CD4+", "CD4 T cell"),
        ("Singlets/Live/Lymphocytes/CD3+/CD8+/CD45RA+ CCR7-", "effector CD8 T cell"),
        ("Lymphocytes/CD3-/CD19+", "B cell"),
        ("Non-granulocytes/CD3-CD19-/NK", "NK cell"),
        ("T cells/CD4+/non-Treg", "CD4 T cell"),
        ("CD3+/CD28+", "T cell"),
        ("CD4+CD25hiFoxP3+ memory", "Treg"),
        ("CD8+ NK cells", "NK cell"),
        ("CD14+CD16+ monocytes", "intermediate monocyte"),
        ("Ly6Chi monocytes", "classical monocyte"),
        ("IFNg+ CD8 T", "CD8 T cell"),
        ("TCR γδ T cells", "γδ T cell"),
        ("gd T cells", "γδ T cell"),
        ("NK T cells", "NKT cell"),
        ("NKT cells", "NKT cell"),
        ("naive CD4 T cells", "naive CD4 T cell"),
        ("memory CD8 T cells", "memory CD8 T cell"),
        ("memory B cells", "B cell"),
        ("plasmablasts", "plasmablast"),
        ("Plasma cells", "plasmablast"),
        ("non-classical monocytes", "non-classical monocyte"),
        ("intermediate monocytes", "intermediate monocyte"),
        ("plasmacytoid dendritic cells", "plasmacytoid DC"),
        ("eosinophils", "eosinophil"),
        ("all cells", "leukocyte"),
        ("fibroblasts", ""),
    ],
)
@pytest.mark.parametrize("layout", ["{}|LPS|pp38", "LPS_{}_151Eu_p38"])
def test_cell_names_and_gating_paths_resolve_to_their_type(name, cell_type, layout):
    parsed = parse_feature(layout.format(name))
    assert (parsed.cell_type, parsed.stimuli, parsed.readout) == (cell_type, ("LPS",), "p38")


@pytest.mark.parametrize(
    ("text", "stimuli"),
    [
        ("IL-2/4/6", ("IL-2", "IL-4", "IL-6")),
        ("IL2+IL6", ("IL-2", "IL-6")),
        ("IL2IL6", ("IL-2", "IL-6")),
        ("IL-12", ("IL-12",)),
        ("IL21", ("IL-21",)),
        ("IL-1β", ("IL-1β",)),
        ("LPS + IFN-gamma", ("IFN-γ", "LPS")),
        ("IL6 100ng", ("IL-6",)),
        ("IL-6_100ng", ("IL-6",)),
        ("anti-CD3/CD28", ("TCR cross-linking",)),
        ("IL17", ()),
        ("IL-17", ()),
    ],
)
def test_stimuli_and_cocktails_are_read(text, stimuli):
    assert parse_feature(f"Bcells_{text}_pSTAT3").stimuli == stimuli


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("CD4 T|PMA|IFNg", ("CD4 T", "PMA", "IFNg")),
        ("cluster 7|drug X|CD69", ("cluster 7", "drug X", "CD69")),
        ("Bcells_drugX_pSTAT1", ("Bcells", "drugX", "pSTAT1")),
        ("Bcells_LPS_CD69", ("Bcells", "LPS", "CD69")),
    ],
)
def test_an_unknown_part_is_known_by_its_place_or_by_elimination(name, parts):
    parsed = parse_feature(name)
    assert (parsed.cell, parsed.stimulation, parsed.marker) == parts


def test_every_name_that_clustering_gives_is_a_known_cell_type():
    with (files("immucast.cytometry") / "blood_cell_types.csv").open() as table:
        for name in pd.read_csv(table)["cell_type"]:
            parsed = parse_feature(f"{name}|LPS|pS6")
            assert parsed.cell_type, name
            assert not parsed.unknown
