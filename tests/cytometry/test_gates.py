import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from immucast.cytometry.build import build_features
from immucast.cytometry.inputs import FeatureInputs
from immucast.cytometry.readers.fcs import open_fcs
from immucast.cytometry.readers.gates import read_gates
from immucast.errors import DataError
from tests.fcs_files import write_fcs

fk = pytest.importorskip("flowkit")


def members(gates, path):
    file = open_fcs(path)
    found = read_gates(gates, [file])[0].members(file, file.read_events())
    return {path[-1]: rows for path, rows in found.items()}


def export(strategy, path):
    with path.open("wb") as file:
        fk.export_gatingml(strategy, file)
    return path


def test_a_flowjo_workspace_gives_the_manual_labels(data):
    folder = data / "studies/flowsom_gated_fcs"
    found = members(folder / "gating.wsp", folder / "68983.fcs")
    labels = pd.read_csv(folder / "gatingResult.csv", header=None)[0].to_numpy()
    for name, count in {"B": 2460, "gd T": 1470, "CD8 T": 1407, "NK T": 535, "NK": 312}.items():
        assert len(found[f"{name} cells"]) == count
        assert_array_equal(found[f"{name} cells"], np.flatnonzero(labels == f"{name} cells"))
    # Five labelled cells lie beyond the T-cell gate's lower CD19 edge. FlowJo counts 7,480.
    labelled = np.flatnonzero(labels == "CD4 T cells")
    assert np.isin(found["CD4 T cells"], labelled).all()
    assert (len(found["CD4 T cells"]), len(labelled)) == (7482, 7487)


def test_every_kind_of_gate_holds_the_events_that_flowkit_puts_in_it(tmp_path):
    events = np.random.default_rng(0).lognormal(5, 1, (2000, 2))
    keywords = {"$SPILLOVER": "2,A-A,B-A,1,0.2,0.1,1", "$NEXTDATA": 0}
    path = write_fcs(tmp_path / "a.fcs", events, ["A-A", "B-A"], ["x", "y"], keywords)
    strategy, gates = fk.GatingStrategy(), fk.gates
    strategy.add_transform("logicle", fk.transforms.LogicleTransform(10_000, 0.5, 4.5, 0))
    strategy.add_transform("ratio", fk.transforms.RatioTransform(["A-A", "B-A"], 1, 0, -1))
    spill = fk.Matrix(np.array([[1, 0.3], [0, 1]]), ["A-A", "B-A"], ["FITC", "PE"])
    strategy.add_comp_matrix("own", spill)
    dyes = [fk.Dimension(name, "own", "logicle") for name in ("FITC", "PE")]
    raw = [fk.Dimension(name) for name in ("A-A", "B-A")]
    dividers = [fk.QuadrantDivider(f"d{n[0]}", n, "uncompensated", [150]) for n in ("A-A", "B-A")]
    quadrants = [
        gates.Quadrant("high", ["dA", "dB"], [(150, None), (150, None)]),
        gates.Quadrant("low", ["dA", "dB"], [(None, 150), (None, 150)]),
    ]
    operands = [
        {"ref": "polygon", "path": ("root", "range"), "complement": False},
        {"ref": "ellipse", "path": ("root",), "complement": True},
    ]
    for gate, above in [
        (gates.RectangleGate("range", [fk.Dimension("A-A", "FCS", range_min=50)]), ()),
        (gates.PolygonGate("polygon", dyes, [[0.3, 0.3], [0.9, 0.4], [0.5, 0.8]]), ("range",)),
        (gates.EllipsoidGate("ellipse", raw, [150, 150], [[9000, 100], [100, 9000]], 1), ()),
        (gates.QuadrantGate("cross", dividers, quadrants), ("range",)),
        (
            gates.RectangleGate("under", [fk.Dimension("y", range_max=300)]),
            ("range", "cross", "high"),
        ),
        (
            gates.RectangleGate("skew", [fk.RatioDimension("ratio", "uncompensated", None, 1, 9)]),
            (),
        ),
        (gates.BooleanGate("both", "and", operands), ()),
    ]:
        strategy.add_gate(gate, ("root", *above))
    oracle = strategy.gate_sample(fk.Sample(path)).report.set_index("gate_name")["count"]
    found = members(export(strategy, tmp_path / "gates.xml"), path)
    assert {name: len(rows) for name, rows in found.items()} == oracle.to_dict()
    assert len(oracle) == 8 and oracle.between(1, 1999).all()


def test_gated_b_cells_respond_to_receptor_cross_linking(data, tmp_path):
    folder = data / "studies/cytof_small_fcs/bcrxl"
    strategy = fk.GatingStrategy()
    axes = [
        fk.Dimension("CD20(Sm147)Dd", range_min=20),
        fk.Dimension("CD3(110:114)Dd", range_max=10),
    ]
    strategy.add_gate(fk.gates.RectangleGate("B", axes), ("root",))
    gates = export(strategy, tmp_path / "gates.xml")
    inputs = FeatureInputs((folder,), folder / "samples.csv", min_cells=5, gates=gates)
    table = build_features(inputs).table
    assert list(table.index) == ["Patient1", "Patient2", "Patient3", "Patient4"]
    assert (table["B|unstim|pS6"].round(1) <= 1.0).all()
    assert (table["B|unstim|pS6"] + table["B|BCRXL|pS6"]).round(1).between(3.4, 4.1).all()


def test_clustering_within_a_gate_sees_only_its_cells(data):
    folder = data / "studies/flowsom_gated_fcs"
    inputs = FeatureInputs((folder,), gates=folder / "gating.wsp", cluster=True, within="T cells")
    row = build_features(inputs).table.iloc[0]
    # Here every cell has CD3 and none NK1.1, so neither marker may be split in two.
    assert row["T cells|unstim|frequency"] > 97
    assert row["CD4 T cells|unstim|frequency"] == pytest.approx(100 * 7482 / 10747, abs=3)


def test_a_file_that_the_workspace_lacks_is_refused(data, tmp_path):
    path = write_fcs(tmp_path / "other.fcs", [[1]], ["A-A"])
    with pytest.raises(DataError, match=r"no gates for 'other\.fcs'"):
        members(data / "studies/flowsom_gated_fcs/gating.wsp", path)


@pytest.mark.parametrize("text", ["", "<Workspace><Gro", "<Workspace/>", "<other/>"])
def test_a_damaged_gate_file_is_refused(tmp_path, text):
    (tmp_path / "g.wsp").write_text(text)
    with pytest.raises(DataError, match="FlowJo 10 workspace or Gating-ML"):
        members(tmp_path / "g.wsp", write_fcs(tmp_path / "a.fcs", [[1]], ["A-A"]))
