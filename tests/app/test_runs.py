"""A run's life: guessed, fitted, repeated, cancelled, and found again after a crash."""

import html
import io
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest

from immucast.app.guesses import guess_columns, guess_roles
from immucast.app.plan import Plan
from immucast.app.runs import Run
from immucast.app.survey import survey_file
from immucast.io.output import write_table
from tests.app.running import running, tiny_study

QUICK = {"repeats": "1", "folds": "3", "blend": "on"}
ENDLESS = {"target": "response", "repeats": "200"}


def tiny_files():
    features, sheet = tiny_study()
    return {"cells.csv": features.to_csv(), "clinic.csv": sheet.to_csv()}


def flowjo_export(features):
    headers = [
        "Live/{} | Median (PE-A :: {})".format(*name.split("|")[::2]) for name in features.columns
    ]
    return (100 + 20 * features).set_axis(headers, axis=1).rename_axis("").to_csv()


def start_endless_fit(app):
    run = app.new_run(tiny_files())
    app.submit(run, "check", **ENDLESS)
    app.client.post(run, data={"step": "fit", **ENDLESS})
    while app.client.get(f"{run}/status").json()["total"] <= 1:
        time.sleep(0.1)
    return run


@pytest.fixture(scope="module")
def fitted(app):
    """A run from a FlowJo export, whose names a shell would take for commands."""
    features, sheet = tiny_study()
    target = "it's $(touch ran)"
    sheet = sheet.rename(columns={"response": target})
    run = app.new_run({"-`touch ran`.csv": flowjo_export(features), "clinic.csv": sheet.to_csv()})
    form = QUICK | {"target": target, "covariates": "age", "missing": "-999", "cofactor": "150"}
    assert "Fit the model" in app.submit(run, "fit", **form), "the audit comes first"
    assert "<iframe" in app.submit(run, "fit", **form)
    return run


def test_the_command_in_the_zip_repeats_the_run(app, fitted, tmp_path):
    zipfile.ZipFile(io.BytesIO(app.client.get(f"{fitted}/zip").content)).extractall(tmp_path)
    (built,) = (tmp_path / "built").iterdir()
    built.unlink()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "repeat.sh"], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    for name in ("model.json", "predictions.csv", "coefficients.csv", "covariates.csv"):
        assert (tmp_path / "repeated" / name).read_text() == (tmp_path / "fit" / name).read_text()
    assert not (tmp_path / "ran").exists()


def test_a_new_cohorts_export_is_made_into_features_as_the_studys_was(app, fitted, cli, tmp_path):
    features, sheet = tiny_study(6, "N", seed=1)
    (export := tmp_path / "new.csv").write_text(flowjo_export(features))
    sheet[["age"]].to_csv(ages := tmp_path / "ages.csv")
    cohort = app.new_run({f.name: f.read_bytes() for f in (export, ages)}, f"{fitted}/cohorts")
    got = app.client.get(f"{cohort}/files/predicted/predictions.csv").raise_for_status()
    table, out = tmp_path / "table.csv", tmp_path / "out.csv"
    cli("features", export, "--cofactor", 150, "--out", table)
    cli("predict", app.folder(fitted) / "fit", table, "--outcome", ages, "--out", out)
    assert got.content == out.read_bytes()


def test_a_fitted_run_stays_as_it_is_while_its_copy_changes(app, fitted):
    assert app.add(fitted, "clinic.csv", "x").status_code == 409
    assert app.client.post(fitted, data={"remove": "clinic.csv"}).status_code == 409
    before = app.client.get(f"{fitted}/files/data/clinic.csv").text
    copy = app.relative(app.client.post(f"{fitted}/copy").url)
    app.add(copy, "clinic.csv", "x").raise_for_status()
    app.client.post(f"{copy}/delete").raise_for_status()
    assert not app.folder(copy).exists()
    assert app.client.get(f"{fitted}/files/data/clinic.csv").text == before


def test_a_fit_can_be_cancelled(app):
    run = start_endless_fit(app)
    assert app.add(run, "more.csv", "x").status_code == 409
    assert "Fit the model" in app.client.post(f"{run}/cancel").text
    assert not (app.folder(run) / "fit").exists()


def test_another_start_finds_the_runs_of_an_app_that_was_killed(app, fitted, tmp_path):
    home = tmp_path / "runs"
    shutil.copytree(app.folder(fitted), home / app.folder(fitted).name)
    with running(home) as other:
        assert "it's $(touch ran)" in html.unescape(other.client.get("/").text)
        run = start_endless_fit(other)
        other.process.kill()
        assert other.process.stdout.read().startswith("Keep"), "the pipe ends with the last child"
    shutil.move(other.folder(run), app.home)
    assert "stopped before its end" in app.settled(run)
    report = Path("fit", "report.html")
    assert (other.folder(fitted) / report).read_bytes() == (
        app.folder(fitted) / report
    ).read_bytes()


def test_a_second_app_on_one_folder_is_refused(app, cli):
    said = cli("app", "--no-browser", "--folder", app.home, fails=True)
    assert "Another immucast app" in said.err


def test_one_table_can_hold_everything(app):
    features, sheet = tiny_study()
    files = {
        "all.csv": features.join(sheet).to_csv(),
        "more.csv": features.add_prefix("x").to_csv(),
    }
    run = app.new_run(files)
    app.submit(run, "check", target="response", covariates="age", **{"role:all.csv": "features"})
    facts = json.loads((app.folder(run) / ".steps" / "check.json").read_text())["facts"]
    assert facts["Features, by block"] == "6 in all, 6 in more"


def test_shifted_visits_are_refused_with_a_map_that_the_page_offers(app):
    features, sheet = tiny_study()
    features.index = [f"P{n}_V{visit}" for n in range(8) for visit in (0, 1, 2)]
    sheet.index = [f"P{n}_V{visit}" for n in range(8) for visit in (1, 2, 3)]
    files = {"cells.csv": features, "clinic.csv": sheet}
    run = app.new_run({name: table.to_csv(index_label="sample") for name, table in files.items()})
    assert 'name="role:proposed_id_map.csv"' in app.submit(run, "check", target="response")
    mapped = app.submit(run, "check", target="response", **{"role:proposed_id_map.csv": "id_map"})
    assert "<dt>Samples</dt><dd>24</dd>" in mapped


@pytest.mark.parametrize("name", ["wide.csv", "wide.parquet"])
def test_a_wide_table_is_described_by_its_ends(tmp_path, name):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 500))).add_prefix("G")
    table.insert(0, "sample", [f"S{n}" for n in range(12)])
    table["response"] = ["yes", "no", None] * 4
    write_table(table, tmp_path / name)
    (found,) = survey_file(tmp_path / name)
    assert (found["role"], found["rows"], found["width"]) == ("features", 12, 502)
    assert found["columns"][-1]["about"] == "no, yes"
    assert guess_columns([found], {name: "features"}) == {"target": ["response"]}


@pytest.mark.parametrize(("column", "event"), [("event", {"event": ["event"]}), ("status", {})])
def test_a_column_of_events_makes_any_numeric_outcome_a_time(tmp_path, column, event):
    sheet = pd.DataFrame({"sample": [*"abcdef"], "y": [1, 2, 3, 4, 6, 9], column: [0, 1] * 3})
    write_table(sheet, tmp_path / "outcome.csv")
    guessed = guess_columns(survey_file(tmp_path / "outcome.csv"), {"outcome.csv": "outcome"})
    assert guessed == {"target": ["y"]} | event


def test_a_run_of_format_1_opens_whole(app):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "run-1", app.home, dirs_exist_ok=True)
    run = "/runs/20270102-120000-0001"
    stored = (app.folder(run) / "run.json").read_bytes()
    assert msgspec.to_builtins(Run(app.folder(run)).choices) == json.loads(stored)
    assert "Booster, first try" in app.client.get("/").text
    app.client.post(f"{run}/read").raise_for_status()
    assert 'value="response" selected' in app.settled(run)
    script = Plan.of(Run(app.folder(run))).script(lambda name, _: f"--{name}")
    assert script == (
        "immucast fit data/cells.csv --outcome data/clinic.csv --priors suggest --target response "
        "--covariates age --exclude sample=S00 --exclude sample=S01 --missing -999 "
        "--family gaussian --folds 3 --repeats 1 --blend --out repeated\n"
    )
    assert (app.folder(run) / "run.json").read_bytes() == stored


@pytest.mark.parametrize(
    ("pattern", "roles", "columns"),
    [
        (
            "labor_expert_priors/*.csv",
            "features outcome priors",
            {"target": "days_to_labor", "subject": "subject"},
        ),
        (
            "breast_tcga/*[ae].csv",
            "validation validation validation_outcome features features outcome",
            {"target": "subtype"},
        ),
        ("breast_tcga_survival/*", "features features", {"target": "OS.time", "event": "OS"}),
        ("vac18/*", "features unused outcome", {"subject": "subject"}),
        ("chi11_stim_cells/*.csv", "data panel", {}),
        ("exports/example_[fs]*", "data samples", {}),
    ],
)
def test_real_studies_are_guessed_right(data, pattern, roles, columns):
    tables = [one for file in sorted(data.glob(f"studies/{pattern}")) for one in survey_file(file)]
    guessed = guess_roles(tables, is_cohort=False)
    assert list(guessed.values()) == roles.split()
    assert guess_columns(tables, guessed) == {name: [one] for name, one in columns.items()}
