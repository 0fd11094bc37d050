import numpy as np
import pytest

from immucast.cytometry.build import build_features
from immucast.cytometry.inputs import FeatureInputs
from immucast.errors import DataError
from tests.fcs_files import write_fcs
from tests.workspaces import sample, write_workspace

pytest.importorskip("flowkit")

LEVELS = np.arange(100.0, 1100)  # A gate from x upwards holds 1100 - x of these.


def percentages(folder, *samples, **options):
    gates = write_workspace(folder / "study.wsp", *samples)
    table = build_features(FeatureInputs((folder,), gates=gates, **options)).table
    return table["gate|unstim|frequency"].to_dict()


def test_samples_of_one_name_are_told_apart_by_their_folders(tmp_path):
    for donor in ("D1", "D 2"):
        write_fcs(tmp_path / donor / "tube.fcs", LEVELS, ["A"])
    samples = [sample("C:\\x\\d1\\tube.fcs", "A", 850), sample("file:/x/D%202/tube.fcs", "A", 350)]
    assert percentages(tmp_path, *samples) == {"D1/tube": 25, "D 2/tube": 75}


def test_moved_samples_of_one_name_are_told_apart_by_their_keywords_or_refused(tmp_path):
    write_fcs(tmp_path / "tube.fcs", LEVELS, ["A"], keywords={"$BTIM": "10:00"})
    first, second = (sample(f"{d}/tube.fcs", "A", x, began=d) for d, x in (("9", 850), ("8", 350)))
    own = sample("7/tube.fcs", "A", 600, began="10:00")
    assert percentages(tmp_path, first, own, second) == {"tube": 50}
    with pytest.raises(DataError, match=r"any of the samples '9/tube\.fcs', '8/tube\.fcs'"):
        percentages(tmp_path, first, second)


def test_two_files_never_share_one_sample(tmp_path):
    for donor in ("D1", "D2"):
        write_fcs(tmp_path / donor / "tube.fcs", LEVELS, ["A"])
    with pytest.raises(DataError, match="both taken for one sample"):
        percentages(tmp_path, sample("D1/tube.fcs", "A", 850))


@pytest.mark.parametrize(("axis", "percent"), [("B", 70), ("Comp-B", 20)])
def test_only_an_axis_with_the_prefix_is_compensated(tmp_path, axis, percent):
    write_fcs(tmp_path / "a.fcs", np.c_[np.full(1000, 1000), LEVELS], ["A", "B"])
    assert percentages(tmp_path, sample("a.fcs", axis, 399.5, spill=0.5)) == {"a": percent}


@pytest.mark.parametrize(("gain", "percent"), [(0.02, 80), (1, 50)])
def test_a_time_gate_uses_the_workspace_s_gain_or_else_the_time_step(tmp_path, gain, percent):
    write_fcs(tmp_path / "a.fcs", np.c_[LEVELS, LEVELS], ["Time", "A"], (), {"$TIMESTEP": 0.01})
    assert percentages(tmp_path, sample("a.fcs", "Time", 5.995, gain=gain)) == {"a": percent}


@pytest.mark.parametrize(
    ("events", "stored", "stops"),
    [(100, 80, False), (100, 79, True), (5000, 4951, False), (5000, 4950, True), (100, -1, False)],
)
def test_a_count_may_differ_from_flowjo_s_by_1_percent_or_20_events(
    tmp_path, events, stored, stops
):
    write_fcs(tmp_path / "a.fcs", [500] * events, ["A"])
    gated = sample("a.fcs", "A", 100, count=stored)
    if stops:
        with pytest.raises(DataError, match=f"'gate' has {events:,} events for {stored:,}"):
            percentages(tmp_path, gated)
    assert percentages(tmp_path, gated, accept_counts=stops) == {"a": 100}


def test_another_file_of_the_same_name_is_noticed_by_its_size(tmp_path):
    write_fcs(tmp_path / "a.fcs", LEVELS, ["A"])
    with pytest.raises(DataError, match="'the file' has 1,000 events for 4,000"):
        percentages(tmp_path, sample("a.fcs", "A", 100, total=4000))


def test_a_real_workspace_s_samples_of_one_name_keep_their_own_gates(data):
    folder = data / "formats/wsp_same_name"
    table = build_features(FeatureInputs((folder,), gates=folder / "study.wsp")).table
    assert table["rect1|unstim|frequency"].tolist() == [25, 75]


def test_real_gates_on_raw_axes_see_raw_values_and_stop_the_run(data):
    files, gates = (data / "studies/flowsom_gated_fcs",), data / "formats/uncomp.wsp"
    with pytest.raises(DataError, match="FlowJo stored"):
        build_features(FeatureInputs(files, gates=gates))
    inputs = FeatureInputs(files, gates=gates, accept_counts=True, frequency_of="all cells")
    result = build_features(inputs)
    assert result.table["CD4 T cells|unstim|frequency"].item() == pytest.approx(1400 / 19225)
    assert [note.kind for note in result.notes if note.level == "warning"] == ["gate-counts"]
