import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from immucast.cytometry.build import build_features
from immucast.cytometry.inputs import FeatureInputs
from immucast.errors import DataError
from immucast.io.tables import read_table
from immucast.prepare.from_files import StudyInputs
from immucast.workflows.inputs import load_study
from tests.fcs_files import write_fcs

LAYOUTS = ["cellengine_tall", "cellengine_medium", "cellengine_wide", "omiq", "cytobank"]


def build(*data, **options):
    return build_features(FeatureInputs(data, **options))


@pytest.fixture
def exports(data):
    return data / "studies/exports"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_medians_with_or_without_a_sheet(exports, layout):
    expected = build(exports / "example_flowjo.csv").table
    for sheet in (None, exports / "example_samples.csv"):
        table = build(exports / f"example_{layout}.csv", samples=sheet).table
        assert table.columns.equals(expected.columns)
        assert_frame_equal(table.filter(regex=r"\|p"), expected.filter(regex=r"\|p"))
        assert_allclose(table.at["D1", "cMC|unstim|frequency"], 127600 / (4328 + 1419 + 1276))


def test_responses_are_differences_of_arcsinh_medians_and_no_cells_is_a_gap(exports):
    table = build(exports / "example_flowjo.csv").table
    assert table.shape == (4, 27)
    assert_allclose(table.at["D1", "CD4 T|unstim|pSTAT1"], np.arcsinh(2.81 / 5))
    assert_allclose(table.at["D1", "cMC|LPS|pp38"], np.arcsinh(39.93 / 5) - np.arcsinh(3.63 / 5))
    assert table.at["D1", "cMC|unstim|frequency"] == 70.9
    assert list(table.columns[table.isna().any()]) == ["cMC|LPS|pSTAT1", "cMC|LPS|pp38"]


def test_an_export_s_own_frequencies_are_used_on_request(exports):
    table = build(exports / "example_flowjo.csv", frequency_of="parent").table
    assert_allclose(
        table.loc["D1", ["CD4 T|unstim|frequency", "CD4 T|IFNa|frequency"]], [50.9, 8.4]
    )


def test_an_export_s_percentage_stands_unless_its_parent_was_counted(write):
    header = (
        ",L | Count,L/T/CD4 | Count,L/T/CD4 | Freq. of Parent,L/B | Count,L/B | Freq. of Parent"
    )
    table = build(write(f"{header} ; a,30000,6000,60.0 %,1000,3.33 % ; b,10,2,50 %,1,10 %")).table
    assert table["CD4|unstim|frequency"].tolist() == [60, 50]
    assert_allclose(table["B|unstim|frequency"], [100 / 30, np.nan])


def test_unrelated_gates_with_percentages_are_no_parts_of_a_whole(write):
    header = ",L/T | Count,L/T | Freq. of Parent,L/M/c | Count,L/M/c | Freq. of Total,B | Count"
    row = build(write(f"{header} ; a,6000,60,900,9,50")).table.loc["a"]
    assert row.to_dict() == {"T|unstim|frequency": 60, "c|unstim|frequency of Total": 9}


def test_flowjo_9_s_headers_are_read_and_its_other_statistics_named(write):
    header = 'Sample,"s/B,Freq. of Parent","s/M,Median,<PE-A>,pS6","s/M,90th %ile,<PE-A>,pS6"'
    result = build(write(f"{header} ; a,10,1,7"), cofactor=0)
    assert result.table.loc["a"].to_dict() == {"B|unstim|frequency": 10, "M|unstim|pS6": 1}
    assert any("90th %ile" in note for note in result.notes)


def test_an_export_of_low_medians_is_not_transformed_unasked(write):
    assert build(write(",T | Median (Comp-PE-A :: pS6) ; a,4.1")).table.iloc[0, 0] == 4.1
    mass = write(",T | Median (Eu153Di :: pS6) ; a,4.1")
    with pytest.raises(DataError, match=r"no intensity exceeds 4\.1"):
        build(mass)
    assert build(mass, cofactor=0).table.iloc[0, 0] == 4.1
    assert build(mass, cofactor=5).table.iloc[0, 0] == np.arcsinh(4.1 / 5)


def test_real_flowjo_counts_become_percentages_of_the_nearest_gate(exports):
    table = build(exports / "flowjo_counts_real.csv").table
    assert table.shape == (17, 10)
    assert_allclose(table.at["Specimen_001_4t", "Monos|unstim|frequency"], 5800 / 508)
    table = build(exports / "flowjo_counts_real.csv", frequency_of="Live CD45+").table
    assert_allclose(table.at["Specimen_001_4t", "Monos|unstim|frequency"], 5800 / 7516)


def test_real_omiq_clusters_add_up_to_100(exports):
    table = build(exports / "omiq_counts_real.csv").table
    assert table.shape == (6, 10)
    assert_allclose(table.sum(axis=1), 100)


def test_olink_s_layouts_agree_and_leave_out_controls(exports):
    long = build(exports / "olink_npx_long.csv")
    wide = build(exports / "olink_npx_wide.xlsx", samples=exports / "olink_samples.csv")
    assert (long.table.shape, wide.table.shape) == ((156, 12), (156, 184))
    assert long.table.at["A1", "CHL1"] == 12.95614
    assert_frame_equal(wide.table[long.table.columns], long.table, atol=1e-4)
    assert any("2 control samples" in note for note in long.notes)


def test_olink_keeps_healthy_controls_and_assays_of_two_panels_apart(write):
    path = write(
        "SampleID,SampleType,OlinkID,Assay,NPX ; Control 1,SAMPLE,O1,IL6,-0.3 ; "
        "Control 1,SAMPLE,O2,IL6,2 ; Control 1,SAMPLE,O3,Incubation control 1,2 ; "
        "PC1,PLATE_CONTROL,O1,IL6,9"
    )
    assert build(path).table.to_dict("index") == {"Control 1": {"IL6_O1": -0.3, "IL6_O2": 2}}


def test_pooled_cells_give_the_published_responses(data):
    folder = data / "studies/chi11_stim_cells"
    columns = {"sample": ("patient_id",), "population": "merging1"}
    row = build(folder / "cells.csv", **columns, panel=folder / "markers.csv").table.iloc[0]
    responses = [row[f"CD11c CD14 CD38|{name}"] for name in ("L|pP38", "A|pSTAT1", "G|pSTAT1")]
    assert_allclose(responses, [2.92, 1.69, 2.15], atol=0.005)
    assert len(row) == 8 * 5 * 11


def test_cells_pair_by_their_ids_and_few_cells_give_gaps(data):
    cells = data / "studies/chi11_stim_cells/cells.csv"
    table = build(cells, population="merging1", min_cells=5).table
    assert len(table) == 14 and "CHI-011_1_1" in table.index
    assert table.filter(regex="ncount|cluster").empty
    own = pd.read_csv(cells).query("stim_type == 'U' and merging1 == 'CD11c HLA-DR'")
    groups = own.groupby(own["sample_id"].str[:-2])["pS6"]
    expected = groups.median().where(groups.size() >= 5).reindex(table.index)
    assert expected.isna().any()
    assert_allclose(table["CD11c HLA-DR|unstim|pS6"], expected)


def test_a_cell_table_s_outcome_is_no_marker_and_a_typo_is_no_gap(write):
    rows = [f"S{n % 2},T,{n % 2 + 30.5},{n + 0.5}" for n in range(50)]
    header = "sample,cell type,outcome,Nd142Di ; "
    table = build(write(header + " ; ".join(rows))).table
    assert list(table.columns) == ["T|unstim|Nd142Di", "T|unstim|frequency"]
    with pytest.raises(DataError, match=r"line 52.*'1o'"):
        build(write(header + " ; ".join([*rows, "S0,T,30.5,1o"])))


def test_a_long_table_takes_the_columns_that_the_user_names(write):
    path = write(
        "who,when,with,what,pg ; 007,d0,saline,IL6,1 ; 007,d0,LPS,IL6,5 ; 007,d7,saline,IL6,2 ; "
        "007,d7,lps,IL6,9 ; 012,d0,LPS,IL6,4"
    )
    columns = {"sample": ("who", "when"), "stimulation": "with", "marker": "what", "value": "pg"}
    result = build(path, **columns, unstimulated="saline")
    assert list(result.table.index) == ["007_d0", "007_d7", "012_d0"]
    assert_allclose(result.table["LPS|IL6"], [4, 7, np.nan])
    assert any("no responses" in note and "012_d0" in note for note in result.notes)
    with pytest.raises(DataError, match="`unstimulated`"):
        build(path, **columns)


def test_a_repeated_row_is_refused_unless_averaged_on_request(write):
    path = write("sample,feature,value ; S01,IL6,2.0 ; S01,IL6,5.0 ; S02,IL6,3.1")
    with pytest.raises(DataError, match=r"'S01' has 'IL6'.*lines '2', '3'"):
        build(path)
    assert_allclose(build(path, average=True).table["IL6"], [3.5, 3.1])


def test_a_diagnosis_called_condition_is_no_stimulation(write):
    path = write("sample,condition,feature,value ; a,case,IL6,2 ; b,control,IL6,3")
    assert build(path).table["IL6"].to_dict() == {"a": 2, "b": 3}


def test_each_visit_has_its_own_unstimulated_tube(write):
    export = write("file,T|pS6|median ; a.fcs,1 ; b.fcs,3 ; c.fcs,10 ; d.fcs,15 ; beads.fcs,0")
    rows = "D.FCS,P,2,LPS ; C:\\run\\c.fcs,P,2,US ; b,P,1,LPS ; a.fcs,P,1,US"
    sheet = write(f"tube,Patient ID,Visit,Stim ; {rows}", "sheet.csv")
    result = build(export, samples=sheet, cofactor=0)
    assert result.table["T|LPS|pS6"].to_dict() == {"P_1": 2, "P_2": 5}
    assert any("beads.fcs" in note for note in result.notes)
    with pytest.raises(DataError, match="cofactor=5"):
        build(export, samples=sheet)
    with pytest.raises(DataError, match=r"sample=.donor"):
        build(export, samples=write(f"tube,Patient ID,when,Stim ; {rows}", "sheet.csv"))


def test_files_of_gated_populations_make_one_sample(tmp_path, write):
    rows = []
    for cells, stimulation, count, level in [
        ("T", "unstim", 75, 5),
        ("T", "IL2", 60, 50),
        ("B", "unstim", 25, 5),
        ("B", "IL2", 0, 5),
    ]:
        write_fcs(
            tmp_path / f"fcs/{cells}/{stimulation}.fcs", [level] * count, ["Nd150Di"], ["pS6"]
        )
        rows.append(f"{cells}/{stimulation}.fcs,D1,{stimulation},{cells}")
    sheet = write(" ; ".join(["file,sample,stimulation,population", *rows]))
    row = build(tmp_path / "fcs", samples=sheet).table.loc["D1"]
    assert_allclose(row["T|IL2|pS6"], np.arcsinh(10) - np.arcsinh(1))
    assert row["B|unstim|frequency"] == 25
    assert np.isnan(row["B|IL2|pS6"])


def test_every_channel_is_summarised_unclipped_or_listed_with_a_reason(tmp_path):
    events = [[10, 1, 0], [2000, 2, 1], [5000, 3, 2]]
    path = write_fcs(tmp_path / "a.fcs", events, ["APC-A", "Nd144Di", "Time"], ["CD25"])
    result = build(path, cofactor=0, min_cells=1)
    assert result.table.loc["a"].to_dict() == {
        "all cells|unstim|CD25": 2000,
        "all cells|unstim|Nd144Di": 2,
    }
    assert "Left out as timing or pulse shape: 'Time'." in result.notes


def test_flow_files_are_compensated_unless_the_user_declines(tmp_path):
    keywords = {"SPILL": "2,A-A,B-A,1,0.5,0,1"}
    path = write_fcs(tmp_path / "a.fcs", [[600, 450]] * 20, ["A-A", "B-A"], keywords=keywords)
    assert_allclose(build(path).table.iloc[0], np.arcsinh([4, 1]), rtol=1e-6)
    assert_allclose(build(path, compensate=False).table.iloc[0], np.arcsinh([4, 3]))


def test_real_cytof_files_keep_their_markers_and_lose_their_barcodes(data):
    table = build(data / "studies/cytof_small_fcs/surgery").table
    assert table.shape == (3, 33) and "all cells|unstim|STAT3" in table


def test_names_that_look_like_formulas_stay_text(cli, write, tmp_path):
    path = write("sample,feature,value ; =1+1,=A1,2")
    cli("features", path, "--out", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["sample,'=A1", "'=1+1,2.0"]
    assert read_table(tmp_path / "out.csv").to_dict("list") == {"sample": ["=1+1"], "=A1": ["2.0"]}


def test_a_failure_leaves_every_file_as_it_was(cli, write, tmp_path):
    path = write("sample,feature,value ; a,IL6,2")
    assert "overwrite an input" in cli("features", path, "--out", path, fails=True).err
    fcs = write_fcs(tmp_path / "a.fcs", [1] * 50, ["A-A"])
    fcs.write_bytes(fcs.read_bytes()[:-1])
    assert "a.fcs: the file is truncated" in cli("features", fcs, "--out", path, fails=True).err
    assert path.read_text() == "sample,feature,value\na,IL6,2\n"


def test_names_that_only_partly_show_their_stimulation_are_refused(write):
    header = "file,A|count,B|count ; D1_unstim.fcs,30,10 ; D1_LPS.fcs,20,20"
    assert build(write(f"{header} ; Total,50,30")).table.at["D1", "A|LPS|frequency"] == -25
    for name in ("D2_LPS_rerun", "D1_LPS_rerun"):
        with pytest.raises(DataError, match="`samples`"):
            build(write(f"{header} ; {name}.fcs,50,30"))


@pytest.mark.parametrize(
    ("form", "reference", "stimulation"),
    [
        ("{donor}-{tube}", "Unstim", "IL-2"),
        ("{tube} {donor}", "un-stim", "IFN a"),
        ("{donor}_{tube}", "US", "LPS"),
        ("{donor}_{tube}", "Ref", "IFN_a"),
        ("{donor}_{tube}_{n:03}", "unstimulated", "LPS"),
        ("{n}: {donor}_{tube}", "Unstim", "LPS"),
    ],
)
def test_tubes_pair_however_their_names_are_written(write, form, reference, stimulation):
    tubes = [(donor, tube) for donor in ("D1", "D10", "D2") for tube in (stimulation, reference)]
    rows = [
        f"{form.format(donor=donor, tube=tube, n=n)}.fcs,{10 * n},{100 - 10 * n}"
        for n, (donor, tube) in enumerate(tubes[:-1], 1)
    ]
    response = build(write(" ; ".join(["file,A|count,B|count", *rows]))).table.filter(like="A|")
    assert response.index.tolist() == ["D1", "D10", "D2"]
    assert_allclose(response[f"A|{stimulation}|frequency"], [-10, -10, np.nan])


@pytest.mark.parametrize("names", ["PBS_1 PBS_2 Vax_1 Vax_2", "M1_PBS M2_PBS M3_Vax M4_Vax"])
def test_groups_of_animals_are_not_paired_as_tubes(write, names):
    rows = [f"{name}.fcs,30,10" for name in names.split()]
    assert len(build(write(" ; ".join(["file,A|count,B|count", *rows]))).table) == 4


def test_donors_reach_the_fit_with_their_samples(cli, write, tmp_path):
    rows = [f"{7 * n % 12},{n // 2},IL6,{n}" for n in range(12)]
    cli(
        "features", write(" ; ".join(["sample,donor,marker,value", *rows])), "--out", tmp_path / "f"
    )
    titres = write(
        " ; ".join(["donor,y", *(f"{n},{(3 * n + 2) % 7}" for n in range(6))]), "titres.csv"
    )
    study = load_study(StudyInputs(tmp_path / "f", titres, "y"))
    assert (study.profiles.features.tolist(), study.n_subjects) == (["IL6"], 6)
    assert_allclose(study.outcome.values, (3 * (study.profiles.values[:, 0] // 2) + 2) % 7)


def test_a_count_with_a_thousands_point_is_refused(write):
    with pytest.raises(DataError, match=r"4\.328 cells of 'A'"):
        build(write("file,A|count,B|count ; a,4.328,10"))


def test_labels_retyped_with_other_spaces_or_case_are_one_label(write):
    rows = "a,CD4 T,pS6,1 ; b,CD4\xa0T,ps6,2 ; c,cd4  t,ｐS6,3 ; d,CD4 T,pS6,4"
    table = build(write(f"sample,population,marker,value ; {rows}")).table
    assert table.to_dict("list") == {"CD4 T|unstim|pS6": [1, 2, 3, 4]}


def test_the_order_of_rows_and_columns_changes_nothing(exports, tmp_path):
    original = exports / "example_cellengine_tall.csv"
    shuffled = pd.read_csv(original).sample(frac=1, random_state=0).iloc[:, ::-1]
    shuffled.to_csv(tmp_path / "shuffled.csv", index=False)
    assert_frame_equal(build(tmp_path / "shuffled.csv").table, build(original).table)
