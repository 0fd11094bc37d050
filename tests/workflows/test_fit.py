import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import immucast
from immucast.workflows import results

QUICK = ("--repeats", 1, "--n-lambdas", 10, "--l1-ratios", "0.2,0.9", "--no-report")
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(autouse=True)
def base(tmp_path, monkeypatch):
    """Forty samples in which feature a drives every outcome."""
    monkeypatch.chdir(tmp_path)
    i = np.arange(1, 41)
    samples = pd.Index([f"S{n:02}" for n in i], name="sample")
    features = pd.DataFrame({"a": np.sin(i), "b": np.cos(2 * i), "c": np.sin(3 * i + 1)}, samples)
    a, noise = features["a"], np.cos(7 * i)
    outcome = pd.DataFrame(
        {
            "y": 3 * a + 0.1 * noise,
            "label": np.where(a + 0.5 * noise > 0, "case", "control"),
            "grade": pd.cut(a + 0.1 * noise, [-2, -0.5, 0.5, 2], labels=["low", "mid", "high"]),
            "count": np.round(np.exp(1.5 + a + 0.2 * noise)).astype(int),
            "days": np.round(100 * np.exp(-a + 0.3 * noise)),
            "died": (i % 4 > 0).astype(int),
            "age": 40 + 10 * noise,
        }
    )
    features.to_csv("features.csv")
    outcome.to_csv("outcome.csv")
    return features


@pytest.fixture
def fit(cli):
    def call(*options, target="y", features=("features.csv",), out="model", fails=False):
        inputs = (*features, "--outcome", "outcome.csv", "--target", target)
        return cli("fit", *inputs, "--out", out, *QUICK, *options, fails=fails)

    return call


@pytest.fixture
def predict(cli):
    def call(*arguments, model="model"):
        call.printed = cli("predict", model, *arguments, "--out", "new.csv").out
        return pd.read_csv("new.csv", index_col="sample")

    return call


def summary(folder="model"):
    return json.loads(Path(folder, "summary.json").read_text(encoding="utf-8"))


def test_the_summary_holds_the_score_of_the_written_predictions(fit):
    fit("--repeats", 2)
    table = pd.read_csv("model/predictions.csv")
    assert list(table)[:5] == ["sample", "repeat", "fold", "observed", "predicted"]
    errors = (table.predicted - table.observed).pow(2).groupby(table["repeat"]).mean() ** 0.5
    assert summary()["models"]["ien"]["rmse"] == pytest.approx(errors.mean())
    assert list(summary()["models"]) == ["ien", "elastic_net", "baseline", "blend"]


@pytest.mark.parametrize(
    ("target", "options", "family", "metric", "least"),
    [
        ("y", (), "gaussian", "r2", 0.95),
        ("label", (), "binomial", "auroc", 0.85),
        ("grade", ("--folds", 5), "multinomial", "accuracy", 0.7),
        ("count", ("--family", "poisson"), "poisson", "spearman", 0.9),
        ("days", ("--event", "died"), "cox", "concordance", 0.8),
    ],
)
def test_each_family_fits_predicts_and_scores(fit, predict, target, options, family, metric, least):
    fit(*options, target=target)
    assert summary()["family"] == family
    assert summary()["models"]["ien"][metric] > least
    assert "a" in set(pd.read_csv("model/signature.csv").feature)
    table = predict("features.csv", "--outcome", "outcome.csv")
    assert table.columns[0] == "predicted"
    assert table.observed.notna().all()
    assert "Training error on 40 samples" in predict.printed


def test_columns_are_matched_by_name_and_a_missing_one_is_named(fit, predict, cli, base):
    fit()
    base[["c", "a", "b"]].iloc[::-1].to_csv("reordered.csv")
    assert predict("reordered.csv").equals(predict("features.csv"))
    base[["b", "c"]].to_csv("short.csv")
    assert "'a'" in cli("predict", "model", "short.csv", "--out", "x.csv", fails=True).err


def test_a_cohort_on_another_scale_is_pointed_out(fit, predict, base):
    fit()
    predict("features.csv")
    assert "scale" not in predict.printed
    (base * 100 + 500).to_csv("other.csv")
    predict("other.csv")
    assert "another scale" in predict.printed


@pytest.mark.parametrize(
    ("table", "column", "options"),
    [("signature", "in_signature", ["--signature"]), ("coefficients", "coefficient", [])],
)
def test_a_spreadsheet_recomputes_the_predictions(fit, predict, base, table, column, options):
    np.exp(4 * base).mask(np.eye(40, 3, dtype=bool)).to_csv("features.csv")
    fit("--covariate", "age")
    terms = pd.read_csv(f"model/{table}.csv", index_col="feature")
    assert set(terms["transform"]) == {"log"}
    new = np.exp(5 * base[terms.index]).mask(np.eye(40, len(terms), dtype=bool))
    new = new.dropna(how="all")
    new.to_csv("cohort.csv")
    values = np.log(new.clip(lower=terms.transform_constant, axis=1))
    values = values.clip(terms.lower, terms.upper, axis=1).fillna(terms.fill)
    age = pd.read_csv("outcome.csv", index_col=0).age[new.index]
    by_hand = values @ terms.coefficient + terms.intercept.iloc[0]
    by_hand += age * pd.read_csv("model/covariates.csv")[column][0]
    assert_allclose(predict("cohort.csv", "--outcome", "outcome.csv", *options).predicted, by_hand)


def test_renaming_the_positive_class_changes_nothing(fit):
    fit("--positive", "case", target="label")
    Path("outcome.csv").write_text(Path("outcome.csv").read_text().replace("case", "sick"))
    printed = fit("--positive", "sick", target="label", out="renamed").out
    first, second = (pd.read_csv(f"{name}/predictions.csv") for name in ("model", "renamed"))
    assert first.predicted.equals(second.predicted)
    assert summary("renamed")["positive"] == "sick"
    assert "a: raises the chance of 'sick'" in printed


def test_an_absent_block_is_met_by_a_model_trained_without_it(fit, predict, base):
    base[["b", "c"]].assign(d=base.a + base.b).to_csv("cells.csv")
    base[["a"]].to_csv("serum.csv")
    fit(features=("cells.csv", "serum.csv"))
    fit(features=("cells.csv",), out="cells")
    expected = predict("cells.csv", model="cells")
    assert_allclose(predict("cells.csv")[["predicted", "lower"]], expected[["predicted", "lower"]])
    assert f"is {summary('cells')['models']['ien']['rmse']:.3f}" in predict.printed


def test_max_features_caps_the_signature(fit, base):
    base.sum(axis=1).rename("y").to_csv("outcome.csv")
    assert "falls short" in fit("--max-features", 2).out
    assert len(pd.read_csv("model/signature.csv")) == 2


def test_noise_gives_an_empty_signature(fit, cli, base):
    pd.Series(np.random.default_rng(0).normal(size=40), base.index, name="y").to_csv("outcome.csv")
    assert "no better than predicting the mean" in fit().out
    assert pd.read_csv("model/signature.csv").empty
    arguments = "predict", "model", "features.csv", "--signature", "--out", "x.csv"
    assert "signature is empty" in cli(*arguments, fails=True).err


def test_an_interrupted_run_leaves_the_earlier_folder_as_it_was(fit, monkeypatch):
    fit()
    Path("model/notes.txt").write_text("mine")
    before = {file: file.read_bytes() for file in Path("model").iterdir()}

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(results, "write_table", interrupt)
    fit("--seed", 1, fails=True)
    assert {file: file.read_bytes() for file in Path("model").iterdir()} == before


def test_a_full_disk_gets_one_error_that_names_the_output(fit, monkeypatch):
    def fill_up(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(results, "write_table", fill_up)
    assert "model: The disk is full" in fit(fails=True).err
    assert sorted(file.name for file in Path().iterdir()) == ["features.csv", "outcome.csv"]


def test_a_table_is_not_written_under_another_format_s_name(fit, cli):
    fit()
    assert ".xlsx" in cli("predict", "model", "features.csv", "--out", "new.xls", fails=True).err
    assert not Path("new.xls").exists()


def test_predict_never_overwrites_its_input(fit, cli):
    fit()
    for out in ("features.csv", "model/model.json"):
        assert "input" in cli("predict", "model", "features.csv", "--out", out, fails=True).err


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "not a whole immucast model"),
        (lambda text: "[1, 2]", "not a whole immucast model"),
        (lambda text: text.replace('"format_version": 2', '"format_version": 99'), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_model_gets_one_error(fit, cli, damage, message):
    fit()
    file = Path("model/model.json")
    file.write_text(damage(file.read_text()))
    assert message in cli("predict", "model", "features.csv", "--out", "x.csv", fails=True).err


def test_a_model_of_format_1_predicts_as_it_did(predict):
    shutil.copytree(FIXTURES / "model-1", "model")
    table = predict("model/cells.csv", "model/serum.csv", "--outcome", "model/outcome.csv")
    expected = pd.read_csv("model/expected.csv", index_col="sample")
    assert_allclose(table[expected.columns], expected)


@pytest.mark.parametrize(
    ("study", "target", "most"),
    [("ltp", "gestational_age", 5.3), ("studies/labor_expert_priors", "days_to_labor", 22.5)],
)
def test_real_studies_reach_their_error(cli, data, study, target, most):
    files = {name: data / study / f"{name}.csv" for name in ("features", "outcome", "priors")}
    inputs = "--outcome", files["outcome"], "--target", target, "--priors", files["priors"]
    printed = cli("fit", files["features"], *inputs, "--no-report", "--out", "model").out
    found = summary()
    assert "'subject'" in printed
    assert found["n_subjects"] < found["n_samples"]
    assert found["models"]["ien"]["rmse"] <= most
    assert 0 < found["signature"]["n_features"] <= 20
    assert found["signature"]["rmse"] <= 1.1 * found["models"]["ien"]["rmse"]


@pytest.mark.parametrize("signal", [0, 1])
def test_stabl_warns_of_a_list_that_it_takes_to_be_half_false(signal):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(40, 12))
    y = signal * X[:, :4].sum(axis=1) + 0.3 * rng.normal(size=40)
    result = immucast.fit(X, y, stabl=True, blend=False, repeats=1, folds=3, jobs=1)
    assert (result.biomarkers["estimated_fdp"].iloc[0] >= 0.5) == (not signal)
    assert ("biomarkers" in [note.kind for note in result.notes]) == (not signal)
