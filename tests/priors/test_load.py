import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from immucast.errors import DataError
from immucast.priors.load import load_priors, prior_files
from immucast.priors.provenance import fingerprints, reused_samples

FEATURES = ["Bcells.LPS.ERK", "Bcells.LPS.S6", "cMCs.LPS.ERK", "cMCs.LPS.S6"]
GENES = [f"G{number}" for number in range(40)]


@pytest.fixture
def write(tmp_path):
    def to_file(text, name="priors.csv"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return to_file


@pytest.mark.parametrize(
    "text",
    [
        "feature,prior\n{3},1\n{0},0\n{1},0.25\n",
        "Prior;Feature\n0;{0}\n0,25;{1}\n;{2}\n1;{3}\n",
        "{0},0\n{1},0.25\n{3},1\n",
        '"","id","Ana"\n1,{0},0\n2,{1},0.25\n3,{3},1\n',
        "id,belief,comment\n{0},0,no TLR4\n{1},0.25,\n{3},1,sure\n{3},1,twice\n",
        "Cell type,Stim,Marker,Score\nB cells,LPS,pERK,0\nB cells,LPS,pS6,.25\ncMC,LPS,pS6,1\n",
        "stimulation,cell type,pERK,pS6\nLPS,Bcells,0,0.25\nLPS,cMCs,,1\n",
        "pS6,pERK,cell type,stim,Total\n0.25,0,B,LPS,0.25\n1,,cMC,LPS,1\n1.25,0,Total,,1.25\n",
        "Ids,Values\nfeature,prior\n{0},0\n{1},0.25\n{3},1\nSum,1.25\n",
        "{0},{1},{2},{3}\n0,0.25,,1\n",
    ],
)
def test_every_layout_of_a_table_gives_the_same_priors(profiles, write, text):
    (prior,), notes = load_priors([write(text.format(*FEATURES))], profiles(FEATURES))
    assert prior.scores.tolist() == [0, 0.25, 0.5, 1]
    assert "cover 3 of 4 features. The others get the neutral 0.5: 'cMCs.LPS.ERK'" in notes[0]


@pytest.mark.parametrize("text", [",pERK,pS6\nBcells,0,0\ncMCs,1,1", ",B,cMC\nERK,0,1\nS6,0,1"])
def test_a_sheet_saved_alone_takes_its_stimulation_from_the_files_name(profiles, write, text):
    (prior,), _ = load_priors([write(text, "ana_LPS.csv")], profiles(FEATURES))
    assert prior.scores.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("feature,prior\n{0},1\n{1},1.2\n", r"line 3, column 'prior'.*Bcells.LPS.S6.*\[0, 1\]"),
        ("feature,prior\n{0},high\n", "line 2.*'high'"),
        ("feature,prior\n{0},1\n{0},0\n", "different priors, on lines 2, 3"),
        ("feature,prior\n{0},\n", "holds no scores"),
        ("feature,prior\nIL6,1\n", "no name matches a feature.*'IL6'"),
        ("feature,selection_frequency,standardised\n{0},1,2\n", "whole output folder"),
        ("feature,p_value\n{0},3.2\n", "p-value outside"),
    ],
)
def test_bad_priors_get_one_clear_error(profiles, write, text, message):
    with pytest.raises(DataError, match=message):
        load_priors([write(text.format(*FEATURES))], profiles(FEATURES))


def test_experts_merge_to_their_median_and_an_empty_cell_is_no_opinion(profiles, write):
    pair = write("feature,Ana,Ben\na,1,0.8\nb,,0.2\n", "pair.csv")
    third = write("feature,prior\nA,0\nzz,1\n")
    (prior,), notes = load_priors([pair, third], profiles(["a", "b", "c"], ["x", "x", "y"]))
    assert prior.scores.tolist() == [0.8, 0.2, 0.5]
    assert_array_equal(prior.opinions[:, :2], [[1, np.nan], [0.8, 0.2], [0, np.nan]])
    assert "all of block 'y'" in notes[0]
    assert "1 name matched no feature: 'zz'" in notes[1]


def test_each_kind_of_knowledge_is_a_source_of_its_own(profiles, write):
    table, sets = write("feature,prior\nIL6,1\n"), write("a\t\tIL6\tTNF\nb\t\tCRP\n", "sets.gmt")
    study = profiles(["cMCs.LPS.S6", "il6", "CRP", "ENSG00000204472.9"], ["cells", *["genes"] * 3])
    specs = ["suggest", table, f"{sets}#a", "literature#avey", f"ben={table}"]
    priors, notes = load_priors(specs, study)
    assert {prior.name: prior.scores.tolist() for prior in priors} == {
        "ben": [0.5, 1, 0.5, 0.5],
        "experts": [0.5, 1, 0.5, 0.5],
        "literature avey": [0.5, 0, 0, 1],
        "sets a": [0.5, 1, 0, 0],
        "suggested": [0.9, 0.5, 0.5, 0.5],
    }
    assert [prior.name for prior in priors if prior.model_labelled] == ["suggested"]
    assert any("lacks 1 gene: 'TNF'" in note for note in notes)
    assert list(map(str, prior_files(specs))) == [table, sets, table]


@pytest.mark.parametrize(
    ("column", "values", "scores"),
    [
        ("P.Value", [0, 0.05, 0.9], [1, 0.593, 0]),
        ("log2FoldChange", [-2, 2, 0.5], [1, 1, 0.25]),
        ("odds ratio", [0.25, 4, 1], [1, 1, 0]),
    ],
)
def test_earlier_results_become_scores(profiles, write, column, values, scores):
    text = pd.DataFrame({"gene": GENES[:3], column: values}).to_csv(index=False)
    (prior,), _ = load_priors([write(text, "trial.csv")], profiles(GENES[:4]))
    assert prior.name == "trial"
    assert_allclose(prior.scores, [*scores, 0.5], atol=1e-3)


@pytest.mark.parametrize("file", ["", "coefficients.csv"])
def test_an_earlier_fit_serves_another_cohort_but_not_its_own(profiles, write, tmp_path, file):
    earlier = profiles(GENES)
    write(json.dumps({"sample_fingerprints": fingerprints(earlier)}), "summary.json")
    write("feature,coefficient,prior,standardised\nG0,9,1,0\nG1,0.1,0,-2\n", "coefficients.csv")
    (prior,), _ = load_priors([str(tmp_path / file)], profiles(GENES, seed=1))
    assert prior.scores[:3].tolist() == [0, 1, 0.5]
    with pytest.raises(DataError, match="fitted on 30 samples of this study"):
        load_priors([str(tmp_path / file)], earlier)


def test_reused_samples_are_seen_through_renaming_reordering_and_subsets(profiles):
    earlier, fresh = profiles(GENES), profiles(GENES, seed=1)
    marks = fingerprints(earlier)
    assert reused_samples(marks, fresh) == []
    fresh.values[7] = earlier.values[2, ::-1].round(14)
    assert reused_samples(marks, fresh) == ["S07"]
    assert len(reused_samples(marks, earlier.select(np.arange(5)))) == 30


def test_cohorts_that_only_share_a_set_of_values_are_not_taken_for_each_other(profiles):
    ranked = [profiles(GENES, seed=seed) for seed in (0, 1)]
    one, other = (replace(p, values=p.values.argsort(axis=1) / 7) for p in ranked)
    assert reused_samples(fingerprints(one), other) == []


def test_the_labour_workbook_unedited_gives_its_table_of_priors(profiles, data):
    folder = data / "studies/labor_expert_priors"
    expected = pd.read_csv(folder / "priors.csv")
    workbook = folder / "original/penalization matrix drug assay.xlsx"
    (prior,), notes = load_priors([str(workbook)], profiles(expected["feature"].tolist()))
    assert_array_equal(prior.scores, expected["prior"])
    assert len(notes) == 1


def test_each_gene_set_can_be_a_source(write, profiles):
    sets = write("up a\t\tG1\tG2\nup b\t\tG3\nup c\t\tCRP\ndown\t\tG4\n", "sets.gmt")
    priors, (note,) = load_priors([f"each={sets}#up"], profiles(GENES))
    members = {prior.name: np.flatnonzero(prior.scores).tolist() for prior in priors}
    assert members == {"up a": [1, 2], "up b": [3]}
    assert "no gene of 'up c'" in note
    many = write("".join(f"{gene}\t\t{gene}\n" for gene in GENES), "many.gmt")
    with pytest.raises(DataError, match="at most 30"):
        load_priors([f"each={many}"], profiles(GENES))
