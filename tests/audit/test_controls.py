import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import immucast
from immucast.audit.confounding import predict_from
from immucast.audit.controls import find_controls
from immucast.evaluate.metrics import headline
from immucast.evaluate.settings import Settings
from immucast.families import FAMILIES
from immucast.models.ien.search import nested_search
from immucast.models.verdict import weigh_trust
from immucast.prepare.from_arrays import study_from_arrays
from tests.audit.flaws import frame, with_sheet

QUICK = Settings(l1_ratios=(0.5,), n_lambdas=8, repeats=1, folds=5)
OPTIONS = ("--repeats", 1, "--folds", 5, "--l1-ratios", 0.5, "--jobs", 1)
CASE = np.arange(60) % 2
PLATE = np.where(np.arange(60) < 6, 1 - CASE, CASE)


def trust(study):
    return weigh_trust(nested_search(study, QUICK))


def plated(rng, plate=PLATE):
    return frame(rng.normal(size=(len(plate), 40)) + 2 * rng.normal(size=(3, 40))[plate])


def names(study):
    return [one.label for one in find_controls(study) if not one.clinical]


@pytest.mark.parametrize("family", FAMILIES.values(), ids=str)
def test_features_that_carry_only_the_plate_are_confounded_in_every_family(family):
    rng, plate = np.random.default_rng(0), np.arange(120) % 3
    signal = 2.5 * (np.eye(3)[plate] if family.per_class else (plate - 1) / 2)
    outcome = family.draw(signal, 0.5, lambda: rng.normal(size=120), rng)
    study = with_sheet(plated(rng, plate), np.arange(120.0), plate=plate)
    found = trust(replace(study, outcome=outcome))
    assert found.verdict == "confounded" and not found.supports_a_signature
    assert [one.control.column for one in found.suspects] == ["plate"]


def test_a_signal_beyond_a_plate_that_predicts_is_better_with_a_warning():
    rng = np.random.default_rng(0)
    X = plated(rng)
    X["IL6"] = rng.normal(size=60)
    found = trust(with_sheet(X, X["IL6"] + 2 * PLATE + rng.normal(0, 0.3, 60), plate=PLATE))
    assert found.verdict == "better"
    assert [(note.kind, note.level) for note in found.notes] == [("control", "warning")]


def test_a_clinical_variable_is_shown_and_changes_no_verdict():
    found = trust(with_sheet(plated(np.random.default_rng(0)), CASE, age=30 + 20 * PLATE))
    assert found.verdict == "better"
    assert [(note.kind, note.level) for note in found.notes] == [("clinical", "note")]


@pytest.mark.parametrize(
    ("column", "is_control"),
    [
        *((name, True) for name in ("Plate ID", "seqRun", "study_site", "Operator", "cohort")),
        *((name, True) for name in ("date", "CollectionDate", "assay_date", "lot", "Centre")),
        *(
            (name, False)
            for name in ("tumour_site", "platelets", "last_visit_date", "age", "runny")
        ),
        *((name, False) for name in ("date_of_death", "follow-up date", "central_line", "arm")),
    ],
)
def test_design_columns_are_told_from_clinical_ones(column, is_control):
    study = with_sheet(plated(np.random.default_rng(0)), CASE, **{column: PLATE})
    assert names(study) == [column] * is_control


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"])
def test_cases_sampled_later_than_controls_are_confounded_with_the_date(form):
    rng, day = np.random.default_rng(0), np.arange(60)
    dates = (pd.Timestamp("2021-01-01") + pd.to_timedelta(5 * day, "D")).strftime(form)
    X = frame(rng.normal(size=(60, 40)) + day[:, None] / 15 * rng.normal(size=40))
    assert trust(with_sheet(X, (day >= 30) * 1, sampling_date=dates)).verdict == "confounded"


def test_a_panel_that_controls_lack_is_a_control_and_scattered_gaps_are_not():
    rng = np.random.default_rng(0)
    X = frame(rng.normal(size=(60, 30)) + 1.5 * CASE[:, None])
    assert names(study_from_arrays(X.mask(X < 0.3), CASE)) == []
    X.iloc[PLATE == 0, :10] = np.nan
    X = X.mask(rng.uniform(size=X.shape) < 0.03)
    assert names(study_from_arrays(X, CASE)) == [
        "Absence of a panel of 10 features ('f0' and 9 more)"
    ]


def test_a_control_that_is_already_a_covariate_is_not_scored_again():
    study = with_sheet(plated(np.random.default_rng(0)), CASE, plate=PLATE)
    profiles = replace(study.profiles, covariate_names=("plate",), covariates=PLATE[:, None] * 1.0)
    assert names(replace(study, profiles=profiles)) == []


def test_a_controls_score_uses_no_outcome_of_its_own_fold():
    outcome, folds = study_from_arrays(np.eye(60), CASE).outcome, np.arange(60)[None] // 12
    predicted = predict_from(outcome, np.eye(60), folds)[0]
    assert headline(outcome.family)(outcome, predicted) == pytest.approx(0.5, abs=0.1)


def test_a_block_that_controls_lack_leads_the_terminal_the_report_and_predict(cli, tmp_path):
    rng = np.random.default_rng(0)
    frame(rng.normal(size=(60, 10))).assign(y=CASE).to_csv(cells := tmp_path / "cells.csv")
    frame(rng.exponential(size=(60, 60)) - 1, prefix="p")[PLATE == 1].to_csv(
        olink := tmp_path / "olink.csv"
    )
    out = tmp_path / "out"
    said = cli("fit", cells, olink, "--outcome", cells, "--target", "y", *OPTIONS, "--out", out).out
    assert said.index("confounded") < said.index("How well") < said.index("Note:")
    summary = json.loads((out / "summary.json").read_text())
    assert summary["verdict"] == "confounded"
    assert "absence of block 'olink'" in summary["warnings"][0]["text"]
    assert pd.read_csv(out / "signature.csv").empty and (out / "figures/controls.svg").exists()
    assert "confounded" in cli("predict", out, cells, olink, "--out", tmp_path / "new.csv").out


def test_the_file_of_origin_is_a_control(tmp_path):
    X = plated(np.random.default_rng(0)).rename_axis("sample")
    files = [tmp_path / f"run{at}.csv" for at in (0, 1)]
    for at, file in enumerate(files):
        X[at == PLATE].to_csv(file)
    pd.DataFrame({"y": CASE}, X.index).to_csv(tmp_path / "y.csv")
    (warned,) = immucast.check(immucast.StudyInputs(files, tmp_path / "y.csv", "y")).warnings
    assert "The file that" in warned


def test_combat_on_batches_that_the_folds_hold_out_whole_draws_a_warning(tmp_path):
    table = plated(np.random.default_rng(0)).assign(y=CASE, cohort=np.arange(60) // 20)
    table.to_csv(file := tmp_path / "table.csv")
    inputs = immucast.StudyInputs(file, file, "y", batch="cohort", fold_column="cohort")
    assert "does not adjust 60 held-out samples" in immucast.check(inputs).warnings[0]
