"""Skewed measurements and ordered levels, from files to predictions."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import somersd

import immucast
from immucast import DataError, Settings, StudyInputs, study_from_arrays
from immucast.evaluate.metrics import headline
from immucast.families import LOG_GAUSSIAN, ORDINAL, Outcome
from immucast.models.ien.search import fit_ien
from immucast.prepare.assemble.levels import evident_order
from immucast.prepare.assemble.skew import suits_logarithm

QUICK = {"repeats": 1, "folds": 5, "n_lambdas": 8, "l1_ratios": (0.5,)}


@pytest.fixture
def files(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 12)), [f"s{n:02}" for n in range(60)]).add_prefix("f")
    signal = X["f0"] - X["f1"] + rng.normal(0, 0.5, 60)
    grade = pd.cut(signal, [-9, -0.7, 0.7, 9], labels=["mild", "moderate", "severe"])
    y = pd.DataFrame({"titre": (40 * np.exp(signal)).round(3), "grade": grade})
    y["logged"] = np.log(y["titre"])
    X.to_csv(tmp_path / "x.csv", index_label="sample")
    y.to_csv(tmp_path / "y.csv", index_label="sample")
    return tmp_path, X, y


def fit(folder, target, preset="robust", **options):
    inputs = StudyInputs(folder / "x.csv", folder / "y.csv", target, **options)
    settings = Settings.from_preset(preset, **QUICK)
    return immucast.fit(inputs, folder / target, settings, report=False, jobs=1)


def spreadsheet_sum(table, X):
    clipped = X[table["feature"]].clip(table["lower"].to_numpy(), table["upper"].to_numpy())
    return clipped.to_numpy() @ table["coefficient"].to_numpy()


def test_a_titre_is_fitted_as_its_logarithm_and_predicted_in_its_own_unit(files):
    folder, X, y = files
    ours, plain = fit(folder, "titre"), fit(folder, "logged")
    assert_allclose(ours.search.scores, plain.search.scores, rtol=1e-5)
    held_out = pd.read_csv(folder / "titre/predictions.csv")
    assert held_out["observed"].tolist() == y["titre"].tolist()
    for model in ("predicted", "baseline", "blend"):
        assert_allclose(np.log(held_out[model]), plain.search.predictions[model], rtol=1e-4)
    new, logs = (immucast.predict(folder / one, folder / "x.csv") for one in ("titre", "logged"))
    columns = ["predicted", "lower", "upper"]
    assert_allclose(new.table[columns], np.exp(logs.table[columns]), rtol=1e-5)
    table = pd.read_csv(folder / "titre/coefficients.csv")
    by_hand = np.exp(spreadsheet_sum(table, X) + table["intercept"][0])
    assert_allclose(new.table["predicted"], by_hand, rtol=1e-6)
    summary = json.loads((folder / "titre/summary.json").read_text())
    assert summary["target_transform"] == table["target_transform"][0] == "log"
    assert "RMSE on the log scale" in summary["answers"][0]["verdict"]
    assert any("median" in note for note in new.notes)
    assert pickle.loads(pickle.dumps(LOG_GAUSSIAN)) is LOG_GAUSSIAN


def test_a_new_outcome_without_a_logarithm_is_predicted_but_not_scored(files):
    folder, X, y = files
    fit(folder, "titre")
    (X + 0.01).rename("n{}".format).to_csv(folder / "new.csv", index_label="sample")
    y.iloc[:2, 0] = 0, -1
    y.rename("n{}".format).to_csv(folder / "known.csv", index_label="sample")
    new = immucast.predict(folder / "titre", folder / "new.csv", outcome=folder / "known.csv")
    assert (new.table["lower"] > 0).sum() == 60
    assert len(new.outcome.values) == 58
    assert np.isfinite(new.scores["rmse"].value)
    assert any("no logarithm" in note for note in new.notes)


def test_the_estimators_and_the_papers_preset_keep_the_target(files):
    folder, X, y = files
    assert fit(folder, "titre", "paper").study.outcome.values.max() == y["titre"].max()
    assert fit(folder, "titre", "paper", target_transform="log").study.outcome.family.on_scale
    model = immucast.IENRegressor(n_lambdas=8, jobs=1).fit(X, y["titre"])
    assert model.predict(X).mean() == pytest.approx(y["titre"].mean())


def test_only_a_positive_wide_and_skewed_outcome_suits_the_logarithm():
    normal = np.random.default_rng(0).normal(size=200)
    skewed = np.exp(normal)
    assert suits_logarithm(skewed)
    assert suits_logarithm(10 * 2 ** np.rint(1.5 * normal))
    for other in (normal + 4, skewed + 20, np.r_[0, skewed], -skewed, np.linspace(0.1, 90, 99)):
        assert not suits_logarithm(other)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 1, 2, 9], {"target_transform": "log"}, "zero or negative in 1 sample"),
        ([1, 2, 1, 2], {"target_transform": "log"}, "is for a numeric outcome"),
        ([1, 2, 3, 9], {"target_transform": "sqrt"}, "Choose"),
        (list("abca"), {"family": "ordinal"}, "order of the levels"),
        (list("abca"), {"levels": ["c", "a"]}, "holds 'b'"),
        (list("abca"), {"levels": list("abca")}, "exactly once"),
        (list("abca"), {"levels": list("abc"), "family": "multinomial"}, "not multinomial"),
    ],
)
def test_a_scale_or_an_order_that_does_not_fit_is_refused(y, options, message):
    with pytest.raises(DataError, match=message):
        study_from_arrays(np.eye(4), y, **options)


@pytest.mark.parametrize(
    "levels",
    [
        "-1,0,0.5,2,10",
        "Low,Middle,HIGH",
        "non-responder,low responder,high responder",
        "none,mild,moderate,severe,life-threatening",
        "Stage 0,Stage I,Stage IIA,Stage IIB,Stage IV,Stage IX",
        "grade 2,grade 3a,grade 10",
        "0,1+,2+",
        "1: well,2: ill,3: dead",
        "PD,SD,PR,CR",
    ],
)
def test_levels_are_ordered_by_their_numbers_or_words(levels):
    assert evident_order(sorted(levels.split(","))[::-1]) == tuple(levels.split(","))


@pytest.mark.parametrize(
    "levels", ["a,b,c", "5 days,2 weeks,1 year", "<10,10-40,>40", "low,high,unknown", "I,II,X"]
)
def test_no_order_is_guessed(levels):
    assert not evident_order(levels.split(","))


def test_given_levels_come_first_and_two_levels_are_two_classes():
    given = study_from_arrays(
        np.eye(4), ["Hot", "cold", "warm", "Hot"], levels=["cold", "warm", "hot"]
    )
    assert (given.outcome.family, given.outcome.values.tolist()) == (ORDINAL, [2, 0, 1, 2])
    two = study_from_arrays(np.eye(4), ["severe"] * 3 + ["mild"], family="ordinal").outcome
    assert (two.family.name, two.classes) == ("binomial", ("mild", "severe"))


def test_ordinal_concordance_is_somers_d_on_the_scale_of_a_share():
    rng = np.random.default_rng(1)
    y = rng.integers(4, size=50).astype(float)
    score = np.rint(y + rng.normal(size=50))
    chances = ORDINAL.respond(score[:, None] + [1.0, 0.0, -2.0])
    found = headline(ORDINAL)(Outcome("y", ORDINAL, y, tuple("abcd")), chances)
    assert found == pytest.approx((somersd(y, score).statistic + 1) / 2)


def test_grades_have_one_coefficient_per_feature_and_a_threshold_per_step(files):
    folder, X, _ = files
    result = fit(folder, "grade", family="ordinal")
    assert result.trust.verdict == "better"
    assert set(result.short["feature"][:2]) == {"f0", "f1"}
    table = pd.read_csv(folder / "grade/coefficients.csv")
    thresholds = table[["intercept_above_mild", "intercept_above_moderate"]].to_numpy()[0]
    above = expit(spreadsheet_sum(table, X)[:, None] + thresholds)
    new = immucast.predict(folder / "grade", folder / "x.csv").table
    assert_allclose(new["probability_severe"], above[:, 1], rtol=1e-6)
    assert_allclose(new["probability_mild"], 1 - above[:, 0], rtol=1e-6)
    assert_allclose(new.filter(like="probability_").sum(axis=1), 1)


def test_influenza_responses_get_the_fit_of_clm(data):
    home = data / "studies/influenza_sdy80"
    X = pd.read_csv(home / "flow_day7.csv", index_col="subject")
    y = pd.read_csv(home / "outcome.csv", index_col="subject")["adjMFC_class"][X.index]
    study = study_from_arrays(X.iloc[:, :3], y, family="ordinal", covariates=X[["plasmablast"]])
    training, models = fit_ien(study, Settings(**QUICK))
    model = models["baseline"].in_own_units(training.preparation)
    # ordinal 2022.11.16: clm(factor(adjMFC_class) ~ plasmablast), whose thresholds are for y ≤ k.
    assert_allclose(model.covariates, 2.883773475, rtol=1e-4)
    assert_allclose(-model.intercept, [-0.176812903, 2.716155714], atol=1e-4)


@pytest.mark.parametrize("target", [{"target": "grade", "family": "ordinal"}, {"target": "titre"}])
def test_the_methods_beside_the_ien_predict_grades_and_titres(files, target):
    inputs = StudyInputs(files[0] / "x.csv", files[0] / "y.csv", **target)
    settings = Settings(**QUICK | {"folds": 2})
    result = immucast.compare(inputs, settings=settings, methods="lasso,knn,stabl", jobs=1)
    assert not result.left_out
    assert result.ranking[-1] == "baseline"
