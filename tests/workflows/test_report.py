"""The report of `fit`, as a reader meets it in a browser."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from immucast.evaluate.settings import Settings
from immucast.interpret.groups import structured_names
from immucast.io.output import write_table
from immucast.prepare.from_files import StudyInputs
from immucast.simulate.profiles import Simulation, simulate_study
from immucast.workflows.fit import fit
from tests.browser import checked_page, chromium

QUICK = Settings(l1_ratios=(0.1, 0.9), phis=(1, 4), n_lambdas=8, folds=5, repeats=2)
SCRIPT = "<script>alert(1)</script>"
ODD_NAMES = [SCRIPT, r"$\frac{x$ & y", "_A VERY LONG NAME " * 9 + "!", "=細胞+1"]
ALWAYS = {"scores", "signature", "coefficients", "tuning", "network", "samples"}
OWN_FIGURES = {
    "gaussian": {"predictions"},
    "poisson": {"predictions"},
    "binomial": {"roc", "groups", "calibration", "decision_curve"},
    "multinomial": {"roc", "confusion", "calibration"},
    "cox": {"survival", "groups"},
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def figures(folder):
    """Name the figures, each of which must be there in both formats."""
    names = {path.stem for path in (folder / "figures").glob("*.svg")}
    assert names == {path.stem for path in (folder / "figures").glob("*.pdf")}
    return names


def simulated(family, **options):
    plan = {"subjects": 66, "strong": 4, "moderate": 0, "null": 76, "noise": 0.2} | options
    return simulate_study(Simulation(family=family, **plan), 0)


def tables_of(study):
    """The features, with the predictive ones oddly named, and the outcome file."""
    profiles, outcome = study.profiles, study.outcome
    names = profiles.features.astype(object)
    strong = np.flatnonzero(study.priors[0].scores == 1)
    names[strong] = ODD_NAMES[: len(strong)]
    features = pd.DataFrame(profiles.values, pd.Index(profiles.samples, name="sample"), names)
    labels = np.array(["<i>$mild$", "_severe and lasting a very long time", "none"])
    values = labels[outcome.values.astype(int)] if outcome.classes else outcome.values
    sheet = pd.DataFrame({"sample": profiles.samples, "subject": profiles.subjects, "<b>y": values})
    return features, sheet if outcome.event is None else sheet.assign(event=outcome.event)


def saved(frame, path):
    write_table(frame, path)
    return str(path)


def fit_with_everything(family, folder):
    """Two blocks, experts and suggestions, a covariate, batches, left-out and new samples."""
    study = simulated(family, subjects=90)
    features, sheet = tables_of(study)
    rng, row = np.random.default_rng(0), np.arange(len(sheet))
    sheet = sheet.assign(age=rng.normal(size=len(row)), run=row % 2, late=row % 10 == 0)
    experts = [
        pd.DataFrame({"feature": features.columns, "prior": scores})
        for scores in np.clip(study.priors[0].scores + rng.normal(0, 0.1, (2, 80)), 0, 1)
    ]

    def cohort(name, rows):
        (folder / name).mkdir()
        blocks = {"cells": features[rows].iloc[:, :60], "plasma": features[rows].iloc[:, 60:]}
        files = [saved(x.reset_index(), folder / name / f"{b}.csv") for b, x in blocks.items()]
        return files, saved(sheet[rows], folder / name / "outcome.csv")

    sheet.loc[len(sheet) - 1, "<b>y"] = None
    inputs = StudyInputs(
        *cohort("old", row < 70),
        "<b>y",
        priors=(*(saved(one, folder / f"{k}.csv") for k, one in enumerate(experts)), "suggest"),
        covariates=("age",),
        family=family,
        positive="<i>$mild$" if family == "binomial" else None,
        event="event" if family == "cox" else None,
        exclude=("late=True",),
        batch="run",
    )
    validation, outcome = cohort("new", row >= 70)
    fit(inputs, folder / "out", QUICK, validation=validation, validation_outcome=[outcome], jobs=1)
    return folder / "out"


@pytest.mark.parametrize("family", OWN_FIGURES)
def test_a_study_with_everything_gets_every_panel_and_names_stay_text(family, browser, tmp_path):
    out = fit_with_everything(family, tmp_path)
    others = {"phi", "overlap", "heat_map", "blocks", "controls", "feature_groups"}
    assert figures(out) == ALWAYS | OWN_FIGURES[family] | others
    with checked_page(browser, out / "report.html") as page:
        assert page.inner_text("h1") == "Predicting <b>y"
        assert SCRIPT in page.locator("#figure-coefficients text").all_text_contents()
        assert page.get_by_role("cell", name=SCRIPT, exact=True).count() >= 1
        network = page.inner_text("#figure-network")
        for panel in ("Block", "(model-labelled)", "SD of the experts' scores", "Coefficient"):
            assert panel in network
        text = page.inner_text("main")
        for words in (
            "beside its controls",
            "Validation",
            "Left out",
            "The sources of priors",
            "ComBat",
        ):
            assert words in text


def test_a_bare_study_gets_only_the_panels_that_apply(browser, tmp_path):
    features, sheet = tables_of(simulated("gaussian", strong=0, null=3, subjects=12))
    features.columns = ["CRP", "IL6", "TNF"]
    files = saved(features.reset_index(), tmp_path / "x.csv"), saved(sheet, tmp_path / "y.csv")
    settings = replace(QUICK, repeats=1, folds=4, seed=7, rule="best")
    fit(StudyInputs(*files, "<b>y"), tmp_path / "out", settings, jobs=1)
    assert figures(tmp_path / "out") | {"coefficients"} == ALWAYS - {"network"} | {"predictions"}
    with checked_page(browser, tmp_path / "out" / "report.html") as page:
        assert "Priors" not in page.locator("section > h2").all_inner_texts()
        methods = page.inner_text("blockquote")
        assert "Confounding could not be checked" in page.inner_text(".answers")
    assert "nested 4-fold cross-validation (seed 7)" in methods
    assert "α = 0.1 and 0.9; and 8 values of λ" in methods
    assert "The setting with the best inner deviance" in methods
    assert "φ" not in methods


def test_a_report_on_cohorts_has_them_in_every_part(browser, tmp_path):
    features, sheet = tables_of(simulated("binomial", null=6))
    sheet["site"] = np.resize(["north", "south", "west"], len(sheet))
    files = saved(features.reset_index(), tmp_path / "x.csv"), saved(sheet, tmp_path / "y.csv")
    inputs = StudyInputs(*files, "<b>y", cohort="site")
    fit(inputs, tmp_path / "out", QUICK, jobs=1, blend=False, signature_size=1)
    assert {"cohorts", "directions"} <= figures(tmp_path / "out")
    with checked_page(browser, tmp_path / "out" / "report.html") as page:
        assert "no plate, batch, site or date besides the cohorts" in page.inner_text(".answers")
        assert "north" in page.locator("#figure-samples text").all_text_contents()


def test_the_ltp_report_shows_the_pregnancy_signal(data, browser, tmp_path):
    ltp = data / "ltp"
    files = ltp / "features.csv", ltp / "outcome.csv"
    inputs = StudyInputs(*files, "gestational_age", "subject", (str(ltp / "priors.csv"),))
    fit(inputs, tmp_path, QUICK, jobs=1)
    assert figures(tmp_path) == ALWAYS | {
        "predictions",
        "phi",
        "overlap",
        "heat_map",
        "feature_groups",
    }
    assert (tmp_path / "report.html").stat().st_size < 5e6

    known = "CD4+Tcells_naive.Unstim.STAT5"
    tests = pd.read_csv(tmp_path / "univariate.csv", index_col="feature")
    features, outcome = (pd.read_csv(path, index_col="sample") for path in files)
    oracle = stats.spearmanr(features[known], outcome.gestational_age[features.index])
    assert tests.effect[known] == pytest.approx(oracle.statistic)
    assert tests.fdr[known] < 0.01

    with checked_page(browser, tmp_path / "report.html") as page:
        assert page.locator(".answers h2").count() == 5
        assert "Nat Mach Intell 2:619-628" in page.inner_text("blockquote")
        heat_map = page.locator("#figure-heat_map")
        heat_map.scroll_into_view_if_needed()
        column = heat_map.get_by_text("STAT5", exact=True).last.bounding_box()
        row = heat_map.get_by_text("CD4+Tcells_naive", exact=True).bounding_box()
        page.wait_for_timeout(100)  # Scrolling hides the tip.
        page.mouse.move(column["x"] + column["width"] / 2, row["y"] + row["height"] / 2)
        assert page.inner_text("#tip") == known


def test_gene_symbols_are_not_read_as_cell_types_and_markers():
    profiles = simulated("gaussian", strong=0, null=4).profiles
    assert len(structured_names(profiles)) == 4
    genes = replace(profiles, features=np.array(["CD4", "STAT1", "IL6", "STAT3-AS1"]))
    assert structured_names(genes) == {}
