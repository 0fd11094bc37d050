"""Each option that a refusal advises, applied, gets the command through."""

import shlex

import pytest

from tests.cytometry.test_clustering import SAVED, write_blood
from tests.fcs_files import write_fcs
from tests.workspaces import sample, write_workspace

TABLES = {
    "long.csv": "who,what,pg ; a,IL6,1 ; b,IL6,2",
    "twice.csv": "sample,when,with,marker,value ; a,1,saline,IL6,1 ; a,2,LPS,IL6,2",
    "stim.csv": "sample,stim,marker,value ; a,saline,IL6,1 ; a,LPS,IL6,2",
    "visits.csv": "file,donor,when,stim,T|count,B|count ; a,D,1,US,30,9 ; b,D,1,LPS,30,9 ; "
    "c,D,2,US,30,9 ; d,D,2,LPS,30,9",
    "olink.csv": "SampleID,Assay,NPX,day ; a,IL6,1,0 ; a,IL6,2,7",
    "msd.csv": "Plate Name,Sample,Assay,Calc. Concentration ; P1,a,IL6,1 ; P2,a,IL6,2",
    "medians.csv": "file,T|pS6|median ; a,30",
    "few.csv": "file,T|count,T|Eu153Di|median ; a,3,30",
    "percent.csv": ",T | Freq. of Parent ; a,30",
    "counts.csv": ",L | Count,L/T | Count ; a,90,30",
    "rerun.csv": "file,A|count,B|count ; D1_unstim,30,10 ; D1_LPS,20,20 ; D2_LPS_rerun,50,30",
    "rerun_sheet.csv": "file,sample,stimulation ; D1_unstim,D1,unstim ; D1_LPS,D1,LPS",
    "cells.csv": " ; ".join(["sample,kind,Eu153Di", *(f"a,T,{n}.5" for n in range(30))]),
    "summaries.csv": "sample,population,what,pg ; a,T,IL6,1 ; a,B,IL6,2",
    "only_a.csv": "file,donor ; a.fcs,D1",
    "gated.csv": "file,sample,population ; a.fcs,D1,T",
    "by_channel.csv": "channel,marker ; A,CD4 ; B,CD8",
    "by_marker.csv": "marker ; CD4 ; CD8",
    "scatter.csv": "channel ; FSC-A",
    "lineage.csv": "channel,marker ; A,CD3 ; B,CD19",
    "types.csv": "cell_type,markers ; bright,A+",
    "renamed.csv": "channel,marker ; Nd142Di,CD3 ; Nd143Di,CD4 ; Nd144Di,CD8 ; Nd145Di,CD19",
}
CASES = [
    # The refused arguments, the words of the refusal's advice, and the arguments that follow it.
    ("long.csv", "--marker and --value", "+ --marker what --value pg --sample who"),
    ("long.csv --value pg --sample who", "--marker or", "+ --marker what"),
    ("long.csv --value pg --marker what", "with --sample", "+ --sample who"),
    ("twice.csv", "--average", "+ --average"),
    ("twice.csv", "--sample or", "+ --sample sample --sample when"),
    ("twice.csv --unstimulated saline", "--stimulation", "+ --stimulation with"),
    ("stim.csv", "--unstimulated", "+ --unstimulated saline"),
    ("visits.csv", "--sample donor --sample visit", "+ --sample donor --sample when"),
    ("olink.csv", "--sample or", "+ --sample SampleID --sample day"),
    ("msd.csv", "--average", "+ --average"),
    ("msd.csv", "--sample or", "+ --sample Sample --sample 'Plate Name'"),
    ("medians.csv", "--cofactor 5", "+ --cofactor 5"),
    ("few.csv", "--min-cells", "+ --min-cells 3"),
    ("percent.csv --frequency-of L", "Drop --frequency-of", "percent.csv"),
    ("counts.csv --frequency-of l", "'L', 'T'", "counts.csv --frequency-of L"),
    ("counts.csv --cluster", "Drop --cluster", "counts.csv"),
    ("rerun.csv", "--samples", "+ --samples rerun_sheet.csv"),
    ("cells.csv", "--population", "+ --population kind"),
    ("summaries.csv", "--marker and --value", "+ --marker what --value pg"),
    ("plain --sample donor", "--samples", "+ --samples only_a.csv"),
    (
        "plain --samples gated.csv --cluster",
        "drop --gates and --cluster",
        "plain --samples gated.csv",
    ),
    ("plain --cluster", "--panel", "+ --panel lineage.csv"),
    ("plain --cluster", "--cell-types", "+ --cell-types types.csv"),
    ("scatter.fcs", "--panel", "+ --panel scatter.csv"),
    ("swapped.fcs --panel by_channel.csv", "--override-labels", "+ --override-labels"),
    ("swapped.fcs --panel by_channel.csv", "remove the panel's column", "+ --panel by_marker.csv"),
    ("singular.fcs", "--no-compensate", "+ --no-compensate"),
    ("one_matrix", "--no-compensate", "+ --no-compensate"),
    ("one_matrix", "out of --samples", "+ --samples only_a.csv"),
    ("one_matrix", "(--gates)", "+ --gates both.wsp"),
    ("one_dim", "--cofactor", "+ --cofactor 150"),
    ("one_dim", "out of --samples", "+ --samples only_a.csv"),
    ("plain --gates stale.wsp", "--accept-counts", "+ --accept-counts"),
    ("one_dim --cofactor 5 --gates a.wsp", "out of --samples", "+ --samples only_a.csv"),
    ("blood.fcs --cofactor 150 --clustering saved.json", "--cofactor 5", "+ --cofactor 5"),
    ("blood.fcs --cluster --clustering saved.json", "Drop", "blood.fcs --clustering saved.json"),
    ("unlabelled.fcs --clustering saved.json", "--panel", "+ --panel renamed.csv"),
    (
        "plain --panel lineage.csv --cluster --gates a.wsp",
        "--gates and --within",
        "+ --within gate",
    ),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("remedies")
    for name, text in TABLES.items():
        (home / name).write_text(text.replace(" ; ", "\n"))
    bright = [[10 * n, 1000 - 10 * n] for n in range(100)]
    for name in ("plain/a.fcs", "one_matrix/b.fcs", "one_dim/a.fcs"):
        write_fcs(home / name, bright, ["A", "B"])
    write_fcs(home / "one_matrix/a.fcs", bright, ["A", "B"], (), {"SPILL": "2,A,B,1,0.1,0,1"})
    write_fcs(home / "singular.fcs", bright, ["A", "B"], (), {"SPILL": "2,A,B,1,1,1,1"})
    write_fcs(home / "one_dim/b.fcs", [[1, 2]] * 100, ["A", "B"])
    write_fcs(home / "swapped.fcs", bright, ["A", "B"], ["CD8", "CD4"])
    write_fcs(home / "scatter.fcs", bright, ["FSC-A", "Time"])
    write_fcs(home / "unlabelled.fcs", bright * 2, [f"Nd{142 + n}Di" for n in range(4)])
    write_blood(home / "blood.fcs", [30, 30, 30])
    (home / "saved.json").write_bytes(SAVED.read_bytes())
    write_workspace(home / "a.wsp", sample("a.fcs", "A", 100))
    write_workspace(home / "stale.wsp", sample("a.fcs", "A", 100, count=5))
    write_workspace(home / "both.wsp", *(sample(f"{n}.fcs", "A", 100, spill=0.1) for n in "ab"))
    return home


@pytest.mark.parametrize(("refused", "advice", "mended"), CASES)
def test_a_refusal_s_advice_works(cli, folder, monkeypatch, refused, advice, mended):
    if ".wsp" in refused + mended:
        pytest.importorskip("flowkit")
    monkeypatch.chdir(folder)
    command = ["features", "--out", "out.csv"]
    assert advice in " ".join(cli(*command, *shlex.split(refused), fails=True).err.split())
    assert "Wrote out.csv" in cli(*command, *shlex.split(mended.replace("+", refused))).out
