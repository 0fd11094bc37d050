import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

QUICK = ("--repeats", 1, "--folds", 5, "--n-lambdas", 6, "--l1-ratios", 0.5, "--jobs", 1)
STUDY = ("cells.csv", "genes.csv", "--outcome", "outcome.csv", "--no-report", *QUICK)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Both outcomes follow the distance of cell `a` from its mean, and so does the plate."""
    monkeypatch.chdir(tmp_path)
    rng, samples = np.random.default_rng(0), pd.Index([f"S{n:03}" for n in range(120)], name="id")
    cells = pd.DataFrame(rng.normal(size=(120, 3)), samples, list("abc"))
    cells.to_csv("cells.csv")
    pd.DataFrame(rng.normal(size=(120, 3)), samples, list("def")).to_csv("genes.csv")
    y = cells["a"].abs() + 0.2 * rng.normal(size=120)
    pd.DataFrame({"y": y, "label": np.where(y > 1, "case", "control")}).to_csv("outcome.csv")
    return cells


def read(name, folder="model"):
    return json.loads(Path(folder, f"{name}.json").read_text(encoding="utf-8"))


def test_the_default_fit_judges_the_blend_and_freezes_no_profile(cli):
    out = cli("fit", *STUDY, "--target", "y", "--out", "model").out
    assert "do better?\n  Yes: " in out and "fit with --model blend" in out
    summary, table = read("summary"), pd.read_csv("model/predictions.csv")
    assert summary["blend"]["better"] and summary["verdict"] == "unclear"
    error = np.sqrt(np.mean((table["blend"] - table["observed"]) ** 2))
    assert_allclose(summary["models"]["blend"]["rmse"], error)
    assert not any("members" in one for one in read("model")["predictors"].values())
    assert "do better?" not in cli("fit", *STUDY, "--target", "y", "--out", "b", "--no-blend").out
    assert read("model", "b") == read("model")
    assert pd.read_csv("b/predictions.csv").equals(table.drop(columns="blend"))


def test_a_frozen_blend_predicts_with_its_own_interval(cli):
    out = cli("fit", *STUDY, "--target", "y", "--out", "model", "--model", "blend").out
    assert "holds the ranked profiles of all 120 training samples" in out
    assert read("summary")["verdict"] == "better"
    cli("predict", "model", "cells.csv", "genes.csv", "--out", "both.csv")
    assert "from a linear model" in cli("predict", "model", "cells.csv", "--out", "one.csv").out
    both, one, y = (pd.read_csv(f"{name}.csv") for name in ("both", "one", "outcome"))
    assert y["y"].between(both["lower"], both["upper"]).mean() > 0.9
    assert (both["upper"] - both["lower"]).mean() < 0.6 * (one["upper"] - one["lower"]).mean()


def test_the_blend_and_its_linear_stand_ins_call_classes_by_their_own_thresholds(cli):
    cli("fit", *STUDY, "--target", "label", "--out", "linear", "--no-blend")
    cli("fit", *STUDY, "--target", "label", "--out", "model", "--model", "blend")
    assert read("summary")["models"]["blend"]["sensitivity"] > 0.75
    cli("predict", "model", "cells.csv", "genes.csv", "--out", "new.csv")
    table, threshold = pd.read_csv("new.csv"), read("summary")["threshold"]
    assert threshold != read("summary", "linear")["threshold"]
    assert ((table["predicted_class"] == "case") == (table["predicted"] > threshold)).all()
    for name in ("linear", "model"):
        cli("predict", name, "cells.csv", "--out", f"{name}.csv")
    assert pd.read_csv("linear.csv").equals(pd.read_csv("model.csv"))


@pytest.mark.parametrize("model", ["ien", "blend"])
def test_a_plate_that_only_the_blend_can_see_is_no_finding(cli, files, model):
    rng, second = np.random.default_rng(1), np.arange(120) % 2
    (files.mul(1 + 5 * second, axis=0)).to_csv("cells.csv")  # The second plate is noisier.
    sheet = {"y": 2 * second + 0.3 * rng.normal(size=120), "plate": np.array(["P1", "P2"])[second]}
    pd.DataFrame(sheet, files.index).to_csv("outcome.csv")
    out = cli("fit", *STUDY, "--target", "y", "--out", "model", "--model", model).out
    found = read("summary")["blend"]
    assert found["gain"]["low"] > 0 and found["confounded"] and not found["better"]
    assert "do better?\n  That cannot be told" in out


def test_compare_and_robustness_run_the_blend(cli):
    cli("compare", *STUDY, "--target", "y", "--out", "compared", "--methods", "blend")
    cli("fit", *STUDY, "--target", "y", "--out", "model")
    asked = ("--model", "blend", "--analyses", "permutation,learning", "--permutations", 3)
    cli("robustness", *STUDY, "--target", "y", "--out", "tested", *asked)
    expected, trials = read("summary")["models"]["blend"]["rmse"], pd.read_csv("tested/trials.csv")
    assert_allclose(trials["blend"][0], expected)
    assert_allclose(trials["gain"], trials["baseline"] - trials["blend"])
    assert read("summary", "tested")["permuted_outcome"]["p_value"] == 0.25
    assert_allclose(read("summary", "compared")["models"]["blend"]["rmse"], expected)


@pytest.mark.parametrize(
    ("options", "cause"),
    [(("--model", "forest"), "no model 'forest'"), (("--model", "blend", "--no-blend"), "skips")],
)
def test_an_impossible_model_is_refused(cli, options, cause):
    assert cause in cli("fit", *STUDY, "--target", "y", "--out", "m", *options, fails=True).err


def test_a_screen_by_the_blend_finds_what_a_linear_one_misses(cli):
    sheet = pd.read_csv("outcome.csv", index_col=0)
    sheet.assign(noise=np.cos(7 * np.arange(120)), y=sheet["y"][7:]).to_csv("outcome.csv")
    for model, verdict in (("ien", "unclear"), ("blend", "better")):
        cli("screen", *STUDY, "--target", "*", "--out", model, "--model", model)
        found = pd.read_csv(f"{model}/screen.csv", index_col="target")["verdict"].to_dict()
        assert found == {"y": verdict, "label": verdict, "noise": "unclear"}


@pytest.mark.parametrize("target", ["y", "label"])
def test_a_frozen_blend_explains_each_prediction_exactly(cli, target):
    cli("fit", *STUDY, "--target", target, "--out", "model", "--model", "blend")
    cli("predict", "model", "cells.csv", "genes.csv", "--out", "new.csv", "--explain", "why.csv")
    parts, predicted = pd.read_csv("why.csv"), pd.read_csv("new.csv")["predicted"]
    linear = predicted if target == "y" else np.log(predicted / (1 - predicted))
    assert_allclose(parts.groupby("sample")["contribution"].sum(), linear, atol=1e-8)
    assert parts.groupby("feature")["contribution"].std().idxmax() == "a"
