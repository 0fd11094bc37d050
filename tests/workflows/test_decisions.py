"""From files to a decision: thresholds, horizons, explanations, recalibration and respelt names."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.special import expit, logit, softmax

import immucast
from immucast.errors import DataError
from immucast.interpret import contributions
from tests.browser import checked_page, chromium

pytestmark = pytest.mark.filterwarnings("ignore::immucast.ImmucastWarning")

QUICK = immucast.Settings(repeats=1, folds=5, n_lambdas=6, l1_ratios=(0.5,))
NAMES = ["IL-6", "TNF alpha", "cMCs.LPS.pCREB", "CD4+ T cells", "<b>x</b>"]
MODELS = {
    "class": ({"target": "class"}, {"sensitivity": 0.9, "report": True}),
    "blend": ({"target": "class"}, {"specificity": 0.9, "model": "blend", "blend": True}),
    "days": ({"target": "days", "event": "died", "covariates": ["age"]}, {"horizon": 50}),
    "value": ({"target": "value"}, {}),
    "titre": ({"target": "titre"}, {}),
    "kind": ({"target": "grade"}, {}),
    "grade": ({"target": "level", "family": "ordinal"}, {}),
}


def cohort(n, seed, prefix, shift=0.0, slope=1.0):
    rng = np.random.default_rng(seed)
    index = pd.Index([f"{prefix}{at}" for at in range(n)], name="sample")
    features = pd.DataFrame(rng.normal(size=(n, len(NAMES))), index, NAMES)
    signal = shift + slope * (2 * features["IL-6"] - features["TNF alpha"])
    level = np.digitize(signal + rng.logistic(size=n), [-1, 1])
    time, followed = rng.exponential(100 * np.exp(-signal / 2)), rng.exponential(200, n)
    outcome = {
        "class": np.where(signal + rng.logistic(size=n) > 1, "ill", "well"),
        "days": np.minimum(time, followed),
        "died": (time <= followed).astype(int),
        "value": signal + rng.normal(size=n),
        "titre": np.exp(signal + rng.normal(size=n)),
        "level": level,
        "grade": np.array(["a", "b", "c"])[level],
        "age": rng.normal(50, 10, n),
    }
    return features, pd.DataFrame(outcome, index)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Return the folder of a named model, which is fitted once."""
    home = tmp_path_factory.mktemp("decisions")
    for table, name in zip(cohort(120, 0, "T"), "xy", strict=True):
        table.to_csv(home / f"{name}.csv")

    @cache
    def folder(name):
        reading, options = MODELS[name]
        reading = reading | ({"positive": "ill"} if reading["target"] == "class" else {})
        inputs = immucast.StudyInputs(home / "x.csv", home / "y.csv", **reading)
        immucast.fit(
            inputs, home / name, QUICK, **{"report": False, "blend": False} | options, jobs=1
        )
        return home / name

    return folder


@pytest.fixture(autouse=True)
def new(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    features, outcome = cohort(500, 1, "N")
    features.to_csv("new.csv")
    outcome.to_csv("known.csv")
    return features


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def answer(folder):
    return next(one for one in summary(folder)["answers"] if "acting" in one["question"])


@pytest.mark.parametrize(("name", "rate"), [("class", "sensitivity"), ("blend", "specificity")])
@pytest.mark.parametrize("signature", [False, True])
def test_the_aim_holds_in_a_new_cohort(fitted, name, rate, signature):
    found = immucast.predict(fitted(name), "new.csv", outcome="known.csv", signature=signature)
    table = found.table
    assert found.scores[rate].value == approx(0.9, abs=0.07)
    assert ((table["lower"] <= table["predicted"]) & (table["predicted"] <= table["upper"])).all()
    assert 0.05 < (table["upper"] - table["lower"]).mean() < 0.4


def test_held_out_calls_and_the_decision_curve_follow_from_the_predictions(fitted):
    folder = fitted("class")
    table, facts = pd.read_csv(folder / "predictions.csv"), summary(folder)
    ill, called = table["observed"] == 1, table["predicted_class"] == "ill"
    assert facts["models"]["ien"]["sensitivity"] == approx(called[ill].mean())
    curve = pd.read_csv(folder / "decision_curve.csv", index_col="threshold")
    treated = table["predicted"] >= 0.2
    assert curve.loc[0.2, "net_benefit"] == approx((treated * np.where(ill, 1, -0.25)).mean())
    assert "treating everyone" in answer(folder)["verdict"]
    assert (folder / "figures/decision_curve.svg").exists()


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_no_outcome_of_a_fold_reaches_its_own_calls_or_risks(family):
    features, outcome = cohort(80, 2, "S")
    outcome["fold"] = np.arange(80) % 5
    features.to_csv("x.csv")
    reading, options = MODELS["class" if family == "binomial" else "days"]
    inputs = immucast.StudyInputs("x.csv", "y.csv", fold_column="fold", **reading)
    own, found = outcome["fold"] == 0, []
    for _ in range(2):
        outcome.to_csv("y.csv")
        result = immucast.fit(inputs, "model", QUICK, **options | {"report": False}, jobs=1)
        table = pd.read_csv("model/predictions.csv").assign(limit=result.search.thresholds[0])
        found.append(table.set_index("fold")["limit" if family == "binomial" else "risk"])
        outcome.loc[own, ["class", "days", "died"]] = "ill", 1.0, 1
    assert_allclose(found[0][0], found[1][0])
    assert not np.allclose(found[0][1], found[1][1])


def test_risks_by_any_horizon_are_calibrated_in_a_new_cohort(fitted):
    folder = fitted("days")
    assert summary(folder)["models"]["ien"]["auc_at_horizon"] > 0.7
    assert "Over the covariates alone" in answer(folder)["details"][0]
    usual, later = (
        immucast.predict(folder, "new.csv", outcome="known.csv", horizon=one) for one in (None, 120)
    )
    assert (later.table["risk"] > usual.table["risk"]).all()
    assert ("lower" in usual.table, "lower" in later.table) == (True, False)
    for found in (usual, later):
        assert abs(found.scores["calibration_intercept"].value) < 0.5
    with pytest.raises(DataError, match="beyond the model's follow-up"):
        immucast.predict(folder, "new.csv", outcome="known.csv", horizon=1e5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("class --sensitivity 90", "--sensitivity is 90. Give a share"),
        ("class --sensitivity .9 --specificity .9", "cannot fix both"),
        ("value --specificity .9", "between two classes"),
        ("class --horizon 5", "is for survival"),
        ("days --event died --horizon 0", "above 0"),
        ("days --event died --horizon 1e6", "0 samples still in follow-up"),
    ],
)
def test_a_request_that_the_outcome_cannot_serve_is_refused(cli, options, words):
    command = f"fit new.csv --outcome known.csv --out model --jobs 1 --target {options}"
    assert words in cli(*command.split(), fails=True).err
    assert not Path("model").exists()


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("recalibrate", [False, True])
def test_contributions_sum_to_the_linear_predictor(fitted, new, name, recalibrate):
    new[:60].to_csv("new.csv")
    table = immucast.predict(
        fitted(name),
        "new.csv",
        "p.csv",
        outcome="known.csv",
        explain="why.csv",
        recalibrate=recalibrate,
    ).table.set_index("sample")
    why = pd.read_csv("why.csv")
    assert list(why)[:3] == ["sample", "feature", "contribution"]
    total = why.groupby("sample")["contribution"].sum()[table.index]
    if name == "kind":
        total = why.pivot_table("contribution", "sample", "class", "sum").loc[table.index]
        assert_allclose(softmax(total, axis=1), table.filter(like="probability_"))
    elif name == "grade":
        assert_allclose(expit(total), 1 - table["probability_0"])
    else:
        link = {"class": logit, "blend": logit, "titre": np.log}.get(name, np.asarray)
        assert_allclose(total, link(table["predicted"]), atol=1e-9)
    if recalibrate:
        again = immucast.predict("p", "new.csv", outcome="known.csv")
        pd.testing.assert_frame_equal(again.table.set_index("sample")[list(table)], table)
        assert again.training_error


def test_explanations_show_annotated_names_and_module_scores(cli):
    Path("names.csv").write_text("feature,name\nIL-6,Interleukin six\n")
    command = "fit new.csv --outcome known.csv --target value --repeats 1 --folds 3 --n-lambdas 4"
    command += " --no-report --no-blend --jobs 1 --out model"
    cli(*command.split(), "--annotations", "names.csv")
    immucast.predict("model", "new.csv", explain="why.csv")
    assert (
        pd.read_csv("why.csv").query("feature == 'IL-6'")["name"].eq("Interleukin six").sum() == 500
    )
    assert "Interleukin six" in Path("why.html").read_text(encoding="utf-8")

    genes = pd.concat([pd.read_csv("new.csv", index_col=0)] * 2, axis=1)
    genes += np.random.default_rng(0).normal(size=genes.shape)
    genes.set_axis([f"G{at}" for at in range(10)], axis=1).to_csv("new.csv")
    Path("sets.gmt").write_text("first\t\tG0\tG5\tG2\tG3\tG4\nsecond\t\tG1\tG6\tG7\tG8\tG9\n")
    cli(*command.split(), "--gene-sets", "sets.gmt", "--module-scores", "new")
    for adjust in (False, True):
        table = immucast.predict("model", "new.csv", explain="why.csv", adjust_batch=adjust).table
        total = pd.read_csv("why.csv").groupby("sample")["contribution"].sum()
        assert_allclose(total[table["sample"]], table["predicted"], atol=1e-9)
        assert "<small>missing" not in Path("why.html").read_text(encoding="utf-8")


def test_a_huge_table_sums_its_smallest_contributions(fitted, monkeypatch):
    monkeypatch.setattr(contributions, "MOST_ROWS", 1000)
    monkeypatch.setattr(contributions, "CELLS_AT_ONCE", 1000)
    table = immucast.predict(fitted("value"), "new.csv", explain="why.csv").table
    why = pd.read_csv("why.csv").groupby("sample")["contribution"]
    assert set(why.size()) == {4}
    assert_allclose(why.sum()[table["sample"]], table["predicted"], atol=1e-9)


def test_the_page_is_small_sound_and_searchable(fitted, new):
    new.loc["N7"] *= 1000
    new.to_csv("new.csv")
    immucast.predict(fitted("class"), "new.csv", explain="why.csv")
    assert Path("why.html").stat().st_size < 600_000
    assert "N7" not in set(pd.read_csv("why.csv")["sample"])
    with chromium() as browser, checked_page(browser, Path("why.html")) as page:
        assert page.locator("article").count() == 500
        assert "<b>x</b>" in page.inner_text("main")
        page.fill("input", "cannot be")
        assert page.locator("article:visible h2").all_inner_texts() == ["N7"]


def test_a_cohort_with_no_prediction_has_empty_explanations(fitted, new):
    (new[:9] * 1000).to_csv("new.csv")
    immucast.predict(fitted("kind"), "new.csv", explain="why.html")
    assert pd.read_csv("why.csv").empty


def test_nothing_of_the_users_or_the_models_is_overwritten(fitted):
    folder, known = fitted("class"), {"outcome": "known.csv", "recalibrate": True}
    for out, options, words in (
        ("p.csv", {"explain": "new.csv"}, "one of the inputs"),
        ("p.csv", {"explain": "p.csv"}, "different files"),
        ("p.csv", {"explain": folder / "report.csv"}, "another page"),
        (folder, known, "would replace"),
        (f"{fitted('value')}.csv", known, "another command"),
        ("p.csv", {"recalibrate": True}, "Give their outcomes"),
    ):
        with pytest.raises(DataError, match=words):
            immucast.predict(folder, "new.csv", out, **options)
    assert sorted(path.name for path in Path().iterdir()) == ["known.csv", "new.csv"]


@pytest.mark.parametrize("name", ["value", "class", "days"])
def test_recalibration_mends_another_level_and_slope(fitted, cli, name):
    for table, file in zip(cohort(300, 3, "R", 2.5, 0.5), ("x.csv", "y.csv"), strict=True):
        table.to_csv(file)
    run = cli(
        "predict",
        fitted(name),
        *["x.csv", "--outcome", "y.csv", "--recalibrate", "--out", "mended"],
    )
    facts = json.loads(Path("mended/recalibration.json").read_text())
    assert "the error clearly falls" in run.out
    assert facts["slope"] == approx(0.55, abs=0.25)
    if name == "value":
        assert facts["level"][0] == approx(2.5, abs=0.25)
        table = pd.read_csv("mended/predictions.csv")
        assert table["observed"].between(table["lower"], table["upper"]).mean() == approx(
            0.95, abs=0.02
        )
        assert facts["after"]["rmse"]["value"] > (table["observed"] - table["predicted"]).std(
            ddof=0
        )
    else:
        assert abs(facts["after"]["calibration_intercept"]["value"]) < 0.1


def test_recalibration_never_turns_a_model_round_or_uses_its_training_rows(fitted):
    folder = fitted("value")
    cohort(500, 1, "N", slope=-1)[1].to_csv("known.csv")
    found = immucast.predict(folder, "new.csv", outcome="known.csv", recalibrate=True)
    assert found.recalibration.slope == 0
    assert "cannot mend" in found.notes[-1]
    with pytest.raises(DataError, match="trained on all of these"):
        immucast.predict(
            folder, folder.parent / "x.csv", outcome=folder.parent / "y.csv", recalibrate=True
        )


def test_a_batch_in_other_units_is_adjusted_on_request(fitted, new):
    folder = fitted("value")
    plain = immucast.predict(folder, "new.csv").table["predicted"]
    (new * 1000 + 500).to_csv("new.csv")
    assert immucast.predict(folder, "new.csv").table["predicted"].isna().all()
    options = {"outcome": "known.csv", "adjust_batch": True}
    adjusted = immucast.predict(folder, "new.csv", **options).table
    assert (adjusted["predicted"] - plain).abs().mean() < 0.2 * plain.std()
    assert (adjusted["flag"] != "").mean() < 0.02
    mended = immucast.predict(folder, "new.csv", "mended", recalibrate=True, **options).table
    assert_allclose(immucast.predict("mended", "new.csv").table["predicted"], mended["predicted"])


@pytest.mark.parametrize("turned", [False, True])
def test_respelt_and_mapped_names_predict_alike(fitted, new, turned):
    folder = fitted("value")
    plain = immucast.predict(folder, "new.csv").table["predicted"]
    new.columns = ["il6", "TNF_alpha", "LPS_classical monocytes_CREB", "CD4pos T cells", "probe 7"]
    (new.T.rename_axis("feature") if turned else new).to_csv("new.csv")
    with pytest.raises(DataError, match="lacks 1 column"):
        immucast.predict(folder, "new.csv")
    for text in ("probe 7,<b>x</b>\n", "model;unit;ours\n<b>x</b>;%;probe\xa07\nother;%;probe 8\n"):
        Path("map.csv").write_text(text, encoding="utf-8")
        found = immucast.predict(folder, "new.csv", feature_map="map.csv")
        assert_allclose(found.table["predicted"], plain)
        assert any("'il6' as 'IL-6'" in note for note in found.notes)


def test_a_name_that_may_mean_something_else_is_not_guessed(fitted, new):
    folder = fitted("value")
    for names in ({"CD4+ T cells": "CD4- T cells"}, {"IL-6": "IL-16"}, {"IL-6": "IL6R"}):
        new.rename(columns=names).to_csv("new.csv")
        with pytest.raises(DataError, match="lacks 1 column"):
            immucast.predict(folder, "new.csv")
    new.rename(columns={"IL-6": "IL6"}).assign(IL_6=1.5).to_csv("new.csv")
    with pytest.raises(DataError, match="lacks 1 column"):
        immucast.predict(folder, "new.csv")
    for text, words in (
        ("IL6,IL-6\nIL_6,IL-6\n", "all stand for 'IL-6'"),
        ("IL6,IL-6\nIL6,TNF alpha\n", "line 2: 'IL6' stands for both"),
        ("a,b\n", "no row pairs"),
        ("a,IL-6\n", "no row pairs"),
    ):
        Path("map.csv").write_text(text)
        with pytest.raises(DataError, match=words):
            immucast.predict(folder, "new.csv", feature_map="map.csv")


@pytest.mark.parametrize("name", MODELS)
def test_a_plan_starts_from_any_model(fitted, name):
    wide, narrow = (immucast.plan(fitted(name), width=one) for one in (0.1, 0.05))
    assert narrow.validation["subjects"][0] == approx(4 * wide.validation["subjects"][0], rel=0.05)
    curve = wide.training
    assert curve["likely"][0] == approx(summary(fitted(name))["planning"]["score"])
    assert curve["likely"].is_monotonic_increasing
    assert (curve["likely"] <= curve["at_best"] + 1e-9).all()


def test_on_the_infection_study_the_model_does_not_beat_treating_everyone(data):
    home = data / "studies/surgical_site_infection"
    inputs = immucast.StudyInputs(home / "Proteomics.csv", home / "outcome.csv", "model1b")
    result = immucast.fit(inputs, "model", QUICK, sensitivity=0.9, report=False, jobs=1)
    assert result.assessment.calls["specificity"].value < 0.4
    assert "better than treating everyone" in answer(Path("model"))["verdict"]
