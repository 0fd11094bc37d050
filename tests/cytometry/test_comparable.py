import numpy as np
import pytest
from numpy.testing import assert_allclose

from immucast.cytometry.build import build_features
from immucast.cytometry.inputs import FeatureInputs
from immucast.cytometry.readers.fcs import open_fcs
from immucast.cytometry.readers.spillover import file_spillover
from immucast.errors import DataError
from tests.fcs_files import write_fcs

CHANNELS = ["FITC-A", "PE-A"]
SPILL = {"SPILL": "2,FITC-A,PE-A,1,0.2,0,1"}
PANEL = "channel,marker ; FITC-A,CD4 ; PE-A,CD8"


def build(*data, **options):
    return build_features(FeatureInputs(data, **options))


@pytest.mark.parametrize("labels", [["CD8", "CD4"], ["cd8 FITC", "CD4-PE"], ["CD8", None]])
def test_a_panel_that_swaps_a_file_s_own_markers_is_refused(tmp_path, write, labels):
    write_fcs(tmp_path / "a.fcs", [[3000, 600]] * 20, CHANNELS, ["CD4", "CD8"])
    write_fcs(tmp_path / "b.fcs", [[600, 3000]] * 20, CHANNELS, labels)
    with pytest.raises(DataError, match=r"in 1 file \('b\.fcs'\): FITC-A is labelled"):
        build(tmp_path, panel=write(PANEL))
    result = build(tmp_path, panel=write(PANEL), override_labels=True, cofactor=0)
    assert result.table["all cells|unstim|CD4"].tolist() == [3000, 600]
    assert [note.kind for note in result.notes if note.level == "warning"] == ["channels"]


def test_a_marker_that_moved_to_an_unlisted_channel_is_refused(tmp_path, write):
    write_fcs(tmp_path / "a.fcs", [[600, 3000]] * 20, CHANNELS, ["CD25", "CD4"])
    with pytest.raises(DataError, match="PE-A is labelled 'CD4'"):
        build(tmp_path, panel=write("channel,marker ; FITC-A,CD4"))


@pytest.mark.parametrize("labels", [["CD4 FITC", "typo", "CD4 FITC"], [None] * 3])
def test_a_panel_may_still_supply_and_correct_labels(tmp_path, write, labels):
    write_fcs(tmp_path / "a.fcs", [[3000, 600, 9]] * 20, [*CHANNELS, "FITC-H"], labels)
    assert build(tmp_path, panel=write(PANEL), cofactor=0).table.iloc[0].tolist() == [3000, 600]


@pytest.mark.parametrize("keywords", [None, {"SPILL": "2,FITC-A,PE-A,1,0,0,1"}])
def test_one_tube_without_compensation_is_refused_by_name(tmp_path, keywords):
    write_fcs(tmp_path / "a.fcs", [[5000, 1200]] * 20, CHANNELS, keywords=SPILL)
    write_fcs(tmp_path / "b.fcs", [[5000, 1200]] * 20, CHANNELS, keywords=keywords)
    with pytest.raises(DataError, match=r"^'b\.fcs' would stay uncompensated"):
        build(tmp_path)


def test_a_tube_that_flowjo_compensated_goes_with_those_that_have_a_matrix(tmp_path):
    write_fcs(tmp_path / "a.fcs", [[5000, 1200]] * 20, CHANNELS, keywords=SPILL)
    write_fcs(tmp_path / "b.fcs", [[5000, 200]] * 20, [f"FJComp-{name}" for name in CHANNELS])
    assert_allclose(build(tmp_path, cofactor=0).table, [[5000, 200]] * 2, rtol=1e-6)


def test_transformed_files_are_neither_transformed_nor_compensated_again(tmp_path):
    events = [[4.04, 1.5, 9000]] * 20
    write_fcs(tmp_path / "a.fcs", events, [*CHANNELS, "Time"], keywords=SPILL)
    assert_allclose(build(tmp_path).table.iloc[0], [4.04, 1.5], rtol=1e-6)


def test_one_bright_cell_at_the_end_shows_a_file_to_be_raw(tmp_path):
    write_fcs(tmp_path / "a.fcs", [5] * 2000 + [300], ["Eu153Di"])
    assert_allclose(build(tmp_path).table.iloc[0], np.arcsinh(1))


def test_transformed_and_raw_files_together_are_refused(tmp_path):
    write_fcs(tmp_path / "a.fcs", [150] * 100, ["Eu153Di"])
    write_fcs(tmp_path / "b.fcs", [4.1] * 100, ["Eu153Di"])
    with pytest.raises(DataError, match=r"No value in 'b\.fcs' exceeds 16"):
        build(tmp_path)


def test_an_lmd_file_is_read_unless_its_conversion_lies_beside_it(tmp_path):
    for name, level in {"a.LMD": 100, "b.lmd": 200, "b.fcs": 300}.items():
        write_fcs(tmp_path / name, [level] * 20, ["FL1"])
    assert build(tmp_path, cofactor=0).table.iloc[:, 0].to_dict() == {"a": 100, "b": 300}


@pytest.mark.parametrize(
    ("name", "markers", "said"),
    [
        ("EY_2013-07-19_PBS_FCS_3.1_Well_A1.001.fcs", "B1-A B1-H V2-A V2-H Y2-A Y2-H", "uncompens"),
        ("FCS3.0_Custom_Compatible.fcs", "B1-A B1-H V2-A V2-H Y2-A Y2-H", "'HDR-T', 'FSC-W'"),
        ("Cytek_xP5.fcs", "FL1 FL2 FL3 FL4_red FL5_red", "'TIME'"),
        ("Beckman Coulter - Cyan.fcs", "APC FITC PE Violet_1", "read from byte 2284"),
        ("coulter.lmd", "FL1_Lin FL1_Log FL2_Lin FL2_Log FL3_Lin FL3_Log", "first of the file's"),
    ],
)
def test_real_instruments_files_give_their_dyes_alone(data, name, markers, said):
    result = build(data / "formats" / name)
    found = [column.rpartition("|")[2].replace(" ", "_") for column in result.table]
    assert found == markers.split() and result.table.notna().all(axis=None)
    assert any(said in note for note in result.notes)


def test_compensated_events_that_kept_their_matrix_are_refused(tmp_path):
    rng = np.random.default_rng(0)
    dyes = (rng.random((1000, 2)) < 0.3) * 20_000 + rng.normal(0, 80, (1000, 2))
    write_fcs(tmp_path / "a.fcs", dyes @ [[1, 0.2], [0, 1]], CHANNELS, keywords=SPILL)
    write_fcs(tmp_path / "unstained.fcs", rng.normal(0, 80, (1000, 2)), CHANNELS, keywords=SPILL)
    assert_allclose(build(tmp_path, cofactor=0).table.loc["a"], np.median(dyes, 0), atol=0.01)
    write_fcs(tmp_path / "b.fcs", dyes, CHANNELS, keywords=SPILL)
    with pytest.raises(DataError, match=r"1 file \('b\.fcs'\) lack the spill"):
        build(tmp_path)


def test_a_real_file_shows_its_spill_until_it_is_compensated(data, tmp_path):
    file = open_fcs(data / "studies" / "flowsom_gated_fcs" / "68983.fcs")
    spillover, events = file_spillover(file), file.read_events()
    spillover.compensate(events, file.names, file.path)
    assert spillover.shows_in(file)
    assert not spillover.shows_in(open_fcs(write_fcs(tmp_path / "a.fcs", events.T, file.names)))
