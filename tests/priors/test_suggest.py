import pandas as pd
import pytest

from immucast.errors import DataError
from immucast.evaluate.stats import auroc, spearman
from immucast.priors.knowledge import built_in_knowledge, load_knowledge
from immucast.priors.matching import FeatureIndex
from immucast.priors.suggest import suggest_priors


def suggest(names, knowledge=None):
    return suggest_priors(FeatureIndex(list(names)), knowledge or built_in_knowledge())


def stimulated(folder):
    experts = pd.read_csv(folder / "priors.csv")
    experts = experts[~experts["feature"].str.contains("unstim", case=False)]
    return experts["prior"].to_numpy(), suggest(experts["feature"])["prior"].to_numpy()


@pytest.mark.parametrize(
    "file",
    [
        "ltp/features.csv",
        "studies/labor_expert_priors/features.csv",
        "studies/surgical_site_infection/CyTOF.csv",
    ],
)
def test_every_cytometry_name_of_the_real_studies_is_recognised(data, file):
    assert suggest(pd.read_csv(data / file, nrows=0).columns[1:])["recognised"].all()


def test_suggestions_follow_the_ltp_experts(data):
    experts, suggested = stimulated(data / "ltp")
    clear = (experts >= 0.8) | (experts <= 0.2)
    assert auroc(experts[clear] >= 0.8, suggested[clear]) >= 0.95
    assert spearman(experts, suggested).statistic >= 0.8


def test_suggestions_separate_the_labour_workbooks_ones_from_its_zeros(data):
    experts, suggested = stimulated(data / "studies/labor_expert_priors")
    assert auroc(experts == 1, suggested) >= 0.85


def test_suggested_responses_are_those_that_occur_in_stimulated_cells(data):
    folder = data / "studies/chi11_stim_cells"
    markers = pd.read_csv(folder / "markers.csv").query("`class` == 'state'")["marker"]
    medians = pd.read_csv(folder / "cells.csv").groupby(["stim_type", "merging1"])[markers].median()
    stimuli = {"A": "IFNa", "G": "IFNg", "L": "LPS", "T": "anti-CD3"}
    changes = {name: medians.loc[code] - medians.loc["U"] for code, name in stimuli.items()}
    change = pd.concat(changes).stack().abs()
    prior = suggest(f"{cell}|{stim}|{marker}" for stim, cell, marker in change.index)["prior"]
    prior.index = change.index
    assert auroc((change > 0.5).to_numpy(), prior.to_numpy()) >= 0.85
    for stimulus, marker in [("LPS", "pP38"), ("IFNa", "pSTAT1"), ("IFNg", "pSTAT1")]:
        assert prior[stimulus, "CD11c CD14 CD38", marker] == 1


@pytest.mark.parametrize(
    ("name", "prior"),
    [
        ("cMC|LPS|pp38", 1),
        ("CD4 T cells|LPS|pp38", 0.1),
        ("CD4 T cells|LPS|pSTAT5", 0.01),
        ("Tregs|IL-2/4/6|pSTAT6", 1),
        ("NK cells|unstim|frequency", 1),
        ("cluster 7|unstim|CD69", 1),
        ("NK cells|LPS|frequency", 0),
    ],
)
def test_a_prior_is_the_strongest_route_from_stimulus_to_readout(name, prior):
    assert suggest([name])["prior"][0] == prior


def test_unknown_names_are_neutral_and_say_why():
    table = suggest(
        ["Bcells_drugX_pSTAT1", "fibroblasts_LPS_pERK", "B cells|PMA|IFNg", "PDC", "CD4"]
    )
    assert not table["recognised"].any()
    assert (table["prior"] == 0.5).all()
    for reason, word in zip(table["reason"], ["drugx", "fibroblasts", "IFNg"], strict=False):
        assert word in reason


def test_a_users_file_adds_to_the_table_and_overrides_it(tmp_path):
    (file := tmp_path / "mouse.toml").write_text(
        'stimuli.IL-33 = { receptors = ["ST2"] }\n'
        'cells."mast cell" = { parent = "myeloid" }\n'
        'receptors.ST2 = { cells = { "mast cell" = 1 }, pathways = { p38 = 0.8 } }\n'
        'receptors.TLR4.cells."B cell" = 0.9\n'
    )
    names = ["mast cells_IL33_pp38", "Bcells_LPS_pp38", "cMC_LPS_pp38"]
    assert suggest(names, load_knowledge([file]))["prior"].tolist() == [0.8, 0.9, 1]
    assert suggest(names)["prior"].tolist() == [0.5, 0.1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stimuli = [", "bad.toml"),
        ("stimulus.X = 1", "'stimulus' is not among"),
        ('stimuli.X = { receptors = ["none"] }', r"'none', which \[receptors\] does not define"),
        ('stimuli.X = { receptor = ["TLR4"] }', "'receptor'"),
        ("receptors.TLR4.cells.monocyte = 2", r"not a number in \[0, 1\]"),
        ('cells.leukocyte.parent = "Treg"', "its own ancestor"),
        ('cells.Treg.names = "suppressor"', "must be a list"),
    ],
)
def test_a_faulty_knowledge_file_is_refused(tmp_path, text, message):
    (file := tmp_path / "bad.toml").write_text(text)
    with pytest.raises(DataError, match=message):
        load_knowledge([file])
