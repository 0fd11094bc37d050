import numpy as np
import pandas as pd
import pytest

from immucast.cytometry.build import build_features
from immucast.cytometry.inputs import FeatureInputs
from immucast.errors import DataError

MSD = "Plate_2BL1 ; Sample,Assay,Well,Concentration,Signal,Mean,Calc. Concentration"


def values(path, **options):
    return build_features(FeatureInputs((path,), **options)).table.to_dict("index")


def test_msd_gives_the_mean_concentration_of_each_unknown_s_wells(write):
    rows = "S001,IL6,A1,500,9000,9000,498 ; U1,IL6,A3,,300,310,4 ; U1,IL6,A4,,320,310,5"
    assert values(write(f"{MSD} ; {rows}")) == {"U1": {"IL6": 4.5}}
    assert values(write(f"{MSD} ; {rows}"), value="Signal") == {"U1": {"IL6": 310}}
    raw = write("Sample,Assay,Well,Spot,Signal,Mean ; U1,IL6,A1,1,300,0 ; U1,IL6,A2,1,320,0")
    assert values(raw) == {"U1": {"IL6": 310}}


def test_msd_s_signal_tells_on_which_side_of_the_curve_a_gap_lies(write):
    wells = [("low", 90, "NaN"), ("high", 9e5, "NaN"), ("half", 95, "NaN"), ("half", 300, 4)]
    rows = [f"{name},IL6,A1,,{light},0,{found}" for name, light, found in wells]
    found = {name: row["IL6"] for name, row in values(write(" ; ".join([MSD, *rows]))).items()}
    assert found == {"low": -np.inf, "high": np.inf, "half": 4}


def test_msd_s_groups_ranges_and_exclusions_count(write):
    path = write(
        "Sample,Sample Group,Assay,Excluded,Detection Range,Calc. Concentration ; "
        "C1,Controls,IL6,False,In Detection Range,50 ; S001,Unknowns,IL6,False,,4 ; "
        "S001,Unknowns,IL6,True,,400 ; S002,Unknowns,IL6,False,Below Fit Curve Range,NaN"
    )
    assert values(path) == {"S001": {"IL6": 4}, "S002": {"IL6": -np.inf}}


def test_olink_in_pg_per_ml_is_read_alike_long_and_wide(write):
    long = write(
        "SampleID,OlinkID,Assay,Plate_LOD,LLOQ,Quantified_value,Unit ; A,OID1,IL8,1,1,5.1,pg/mL ; "
        "B,OID1,IL8,1,1,> ULOQ,pg/mL ; C,OID1,IL8,1,1,< LLOQ,pg/mL"
    )
    wide = write(
        "Project,NPX Signature 1.7.1, ; Quantified data,, ; Panel,Target 48,Target 48 ; "
        "Assay,IL8,Plate ID ; Uniprot ID,P10145, ; OlinkID,OID1, ; Unit,pg/mL, ; ,, ; A,5.1,P1 ; "
        "B,> ULOQ,P1 ; C,< LLOQ,P1 ; ,, ; Assay warning,Pass,P1 ; "
        "Lowest quantifiable level,0.2,P1 ; Plate LOD,0.1,P1 ; LLOQ,0.2, ; ULOQ,3900, ; "
        "Missing Data freq.,0%, ; Normalization,Calibrator Normalized,",
        "wide.csv",
    )
    expected = {"A": {"IL8": 5.1}, "B": {"IL8": np.inf}, "C": {"IL8": -np.inf}}
    assert values(long) == values(wide) == expected


@pytest.mark.parametrize("options", [{}, {"value": "NPX"}, {"marker": "Assay", "value": "NPX"}])
def test_explore_ht_loses_its_control_assays_and_samples(write, options):
    path = write(
        "SampleID,SampleType,OlinkID,Assay,AssayType,Count,ExtNPX,NPX ; "
        "A,SAMPLE,O1,IL6,assay,1668,0,1.5 ; A,SAMPLE,O2,Ext 1,ext_ctrl,1668,0,2 ; "
        "SC1,SAMPLE_CONTROL,O1,IL6,assay,1668,0,9"
    )
    assert values(path, **options) == {"A": {"IL6": 1.5}}


def test_marks_beyond_a_limit_reach_the_written_table(cli, write, tmp_path):
    path = write("sample,analyte,value ; a,IL6,<LOD ; b,IL6,OOR > ; c,IL6,<0.5 ; d,IL6,3")
    cli("features", path, "--out", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["IL6"].tolist() == ["<LOD", ">ULOQ", "0.25", "3.0"]


def test_a_response_over_an_undetected_baseline_is_a_number(write):
    rows = "a,unstim,IL6,<LOD ; a,LPS,IL6,100 ; b,unstim,IL6,4 ; b,LPS,IL6,>ULOQ"
    assert values(write(f"sample,stim,analyte,value ; {rows}")) == {
        "a": {"LPS|IL6": 98, "unstim|IL6": -np.inf},
        "b": {"LPS|IL6": 96, "unstim|IL6": 4},
    }


@pytest.mark.parametrize("name", ["example_data10.adat", "Chul_IgG3_1.csv"])
def test_somascan_and_xponent_files_are_sent_on_to_fit(data, name):
    with pytest.raises(DataError, match=r"(ADAT|xPONENT)\)\. Give it to `immucast fit`"):
        values(data / "formats" / name)
