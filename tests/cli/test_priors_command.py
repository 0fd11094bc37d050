import openpyxl
import pandas as pd
import pytest

from immucast.io.output import write_table
from immucast.io.tables import read_table

GRID = [
    f"{cell}.{stimulation}.{marker}"
    for cell in ("CD45RA+Tregs", "CD45RA-Tregs", "=cmd cMCs")
    for stimulation in ("IFNa100", "PMA/iono")
    for marker in ("STAT1", "pERK1/2")
]
ODD = ["CD45RA+Tregs.IFNa100.pSTAT1", "cluster 7|drug X|CD69", "Bcells_pS6", "=1+1", "IL6", "#N/A!"]


@pytest.fixture
def features(tmp_path):
    names = GRID + ODD
    table = pd.DataFrame([[row + at / 7 for at in range(len(names))] for row in range(3)])
    table.columns = names
    table.insert(0, "sample", ["S1", "S2", "S3"])
    write_table(table, tmp_path / "cytof.csv")
    return tmp_path / "cytof.csv"


def fill(template, path, scores):
    """Enter the next score in each cell that an expert may fill."""
    book = openpyxl.load_workbook(template)
    for sheet in book.worksheets[1:]:
        (validation,) = sheet.data_validations.dataValidation
        assert (validation.formula1, validation.formula2) == ("0", "1")
        (area,) = validation.sqref.ranges
        for row, column in area.cells:
            if not sheet.cell(row, column).fill.fill_type:
                sheet.cell(row, column, next(scores))
    book.save(path)
    return path


def test_a_filled_template_gives_every_feature_its_own_score(cli, features, tmp_path):
    template, merged = tmp_path / "template.xlsx", tmp_path / "merged.csv"
    cli("priors", "template", features, "--out", template)
    book = openpyxl.load_workbook(template)
    assert {"IFNa100", "PMA iono", "drug X", "No stimulation"} <= set(book.sheetnames)
    assert all(cell.data_type != "f" for sheet in book for row in sheet.rows for cell in row)
    ana = fill(template, tmp_path / "ana.xlsx", (number / 100 for number in range(100)))
    cli("priors", "merge", ana, "--features", features, "--out", merged)
    table = read_table(merged)
    assert sorted(table["feature"]) == sorted(GRID + ODD)
    assert table["prior"].nunique() == len(table)
    assert "\n=" not in merged.read_text()


def test_a_suggested_workbook_reads_back_as_the_suggested_table(cli, features, tmp_path):
    priors = []
    for name in ("suggested.csv", "suggested.xlsx"):
        cli("priors", "suggest", features, "--out", tmp_path / name)
        out = tmp_path / "check.csv"
        run = cli("priors", "check", features, "--priors", tmp_path / name, "--out", out)
        assert "model-labelled" in run.out
        priors.append(pd.read_csv(out).set_index("feature")["prior_in_fit"])
    assert list(read_table(tmp_path / "suggested.csv"))[:3] == ["feature", "prior", "reason"]
    assert priors[0].nunique() > 2
    pd.testing.assert_series_equal(*priors)


def test_merge_gives_median_sd_and_count_and_shows_disagreement(cli, tmp_path):
    (tmp_path / "a.csv").write_text("feature,Ana,Ben\nB.LPS.S6,0,0.2\nNK.LPS.S6,1,\nIL6,,\n")
    (tmp_path / "b.csv").write_text("feature,prior\nLPS_Bcells_pS6,1\nTNF,0.3\n")
    run = cli("priors", "merge", *sorted(tmp_path.iterdir()), "--out", tmp_path / "merged.csv")
    merged = pd.read_csv(tmp_path / "merged.csv", index_col="feature")
    assert merged["count"].to_dict() == {"B.LPS.S6": 3, "NK.LPS.S6": 1, "IL6": 0, "TNF": 1}
    assert merged.loc["B.LPS.S6", ["prior", "sd"]].tolist() == pytest.approx([0.2, 0.28**0.5])
    assert "disagree on 1 feature" in run.out
    assert "B.LPS.S6" in run.out


def test_a_sheet_per_expert_is_an_opinion_each(cli, tmp_path):
    with pd.ExcelWriter(tmp_path / "panel.xlsx") as book:
        for expert, score in {"Ana": 0, "Ben": 0.4, "Cy": 1}.items():
            scores = pd.DataFrame({"feature": ["a", "b"], "prior": score})
            scores.to_excel(book, sheet_name=expert, index=False)
        legend = pd.DataFrame({"score": [0, 1], "meaning": ["never seen", "textbook"]})
        legend.to_excel(book, sheet_name="Legend", index=False)
    cli("priors", "merge", tmp_path / "panel.xlsx", "--out", tmp_path / "merged.csv")
    merged = pd.read_csv(tmp_path / "merged.csv")
    assert merged[["prior", "count"]].to_numpy().tolist() == [[0.4, 3]] * 2


def test_check_lists_doubtful_and_unmatched_names(cli, features, tmp_path):
    (priors := tmp_path / "p.csv").write_text(
        "feature,prior\nil-6,1\nCD45RA Tregs_PMA/iono_STAT1,1\nCRP,0\n"
    )
    run = cli("priors", "check", features, "--priors", priors, "--out", tmp_path / "check.csv")
    status = pd.read_csv(tmp_path / "check.csv").dropna(subset="name").set_index("name")["status"]
    assert status.tolist() == ["respelt", "doubtful", "unmatched"]
    assert "CD45RA+Tregs.PMA/iono.STAT1 or CD45RA-Tregs.PMA/iono.STAT1" in run.out


def test_truncated_and_unfilled_workbooks_get_a_clear_error(cli, features, tmp_path):
    cli("priors", "template", features, "--out", book := tmp_path / "template.xlsx")
    assert "holds no scores" in cli("priors", "check", features, "--priors", book, fails=True).err
    book.write_bytes(book.read_bytes()[:2000])
    assert "cut short" in cli("priors", "check", features, "--priors", book, fails=True).err


@pytest.mark.parametrize("command", ["template", "suggest"])
@pytest.mark.parametrize("name", ["ana.xlsx", "cytof.csv"])
def test_an_experts_workbook_or_an_input_is_never_replaced(cli, features, command, name):
    features.with_name("ana.xlsx").write_text("scores")
    before = (out := features.with_name(name)).read_bytes()
    cli("priors", command, features, "--out", out, fails=True)
    assert out.read_bytes() == before


def test_a_row_per_visit_gives_the_features_that_fit_uses(cli, tmp_path):
    (tmp_path / "serum.csv").write_text("patient,day,Plate,IL6\nA,0,1,2.5\nA,7,1,3\nB,0,2,1.5\n")
    (tmp_path / "cells.csv").write_text("patient,NK\nA,12.5\nB,9.1\n")
    files = tmp_path / "serum.csv", tmp_path / "cells.csv"
    cli("priors", "template", *files, "--out", tmp_path / "template.csv")
    assert (tmp_path / "template.csv").read_text().split() == ["feature,prior", "IL6,", "NK,"]
