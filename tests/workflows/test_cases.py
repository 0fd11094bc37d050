"""Faults that users of similar tools meet, from the command line to the fitted model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import immucast

QUICK = ("--repeats", 1, "--n-lambdas", 10, "--l1-ratios", 0.9, "--no-report", "--jobs", 1)
ROW = np.arange(1, 41)
IDS = pd.Index([f"S{i:02}" for i in ROW], name="sample")
BASE = pd.DataFrame({"a": np.sin(ROW), "b": np.cos(2 * ROW), "c": np.sin(3 * ROW + 1)}, IDS)
NUMBERS = pd.DataFrame({"y": 3 * BASE["a"] + 0.1 * np.cos(7 * ROW)})
LABELS = pd.DataFrame({"y": np.where(BASE["a"] + np.cos(7 * ROW) / 2 > 0, "case", "control")}, IDS)


class Fitted:
    def __init__(self, printed):
        self.printed = printed
        self.summary = json.loads(Path("model/summary.json").read_bytes())
        self.held_out = pd.read_csv("model/predictions.csv", dtype={"sample": str})
        table = pd.read_csv("model/coefficients.csv", index_col="feature")
        self.coefficients = table["coefficient"].sort_index()
        self.scores = self.summary["models"]["ien"]


@pytest.fixture
def fit(cli, tmp_path, monkeypatch):
    """Fit one table or several, and return the results or, with `fails`, the error."""
    monkeypatch.chdir(tmp_path)

    def call(features=BASE, outcome=NUMBERS, *options, folds=5, fails=False):
        blocks = features if isinstance(features, dict) else {"features": features}
        for name, table in (blocks | {"outcome": outcome}).items():
            table.to_csv(f"{name}.csv")
        inputs = (*(f"{name}.csv" for name in blocks), "--outcome", "outcome.csv", "--target", "y")
        run = cli("fit", *inputs, "--out", "model", "--folds", folds, *QUICK, *options, fails=fails)
        assert not fails or not Path("model").exists()
        return run.err if fails else Fitted(run.out)

    return call


@pytest.fixture
def predict(cli):
    def call(table):
        table.to_csv("new.csv")
        cli("predict", "model", "new.csv", "--out", "predicted.csv")
        return pd.read_csv("predicted.csv", dtype={"sample": str}, index_col=0)["predicted"]

    return call


def test_the_order_of_rows_changes_no_fold_or_score(fit):
    ids = pd.Index(ROW, name="sample")
    tidy = fit(BASE.set_axis(ids), NUMBERS.set_axis(ids))
    turned = fit(BASE.set_axis(ids), NUMBERS.set_axis(ids)[::-1])
    assert turned.held_out.equals(tidy.held_out)
    assert turned.scores == tidy.scores and tidy.scores["rmse"] < 0.2


def test_leading_zeros_reach_every_output(fit, predict):
    ids = pd.Index([f"{i:03}" for i in ROW], name="sample")
    assert fit(BASE.set_axis(ids), NUMBERS.set_axis(ids)).held_out["sample"].tolist() == list(ids)
    assert predict(BASE.set_axis(ids)).index.tolist() == list(ids)


def test_a_repeated_value_is_averaged_only_on_request(fit):
    long = BASE.melt(ignore_index=False, var_name="feature")
    first = long[:1]
    twice = pd.concat([first.assign(value=first["value"] + d) for d in (-1, 1)] + [long[1:]])
    assert "'S01' has 'a' more than once, in lines 2 and 3" in fit(twice, fails=True)
    assert_allclose(fit(twice, NUMBERS, "--average-repeats").coefficients, fit().coefficients)


def test_an_absent_block_is_not_taken_for_zeros(fit):
    fitted = fit({"one": BASE[["b", "c"]], "two": BASE[["a"]][10:] + 100})
    assert fitted.summary["n_samples"] == 40 and "'two' lacks 10 of 40" in fitted.printed
    assert fitted.coefficients["a"] == pytest.approx(3, abs=0.5)


def test_a_value_below_the_limit_is_counted_and_is_no_gap(fit):
    fit(BASE.assign(b=[4.2, "<LOD", *BASE["b"][2:]]))
    notes = " ".join(json.loads(Path("model/summary.json").read_text())["notes"])
    assert "marks 1 value as beyond the assay's range" in notes and "Gaps" not in notes


@pytest.mark.parametrize("first", [np.nan, 1.0])
def test_an_empty_column_shifts_no_name(fit, first):
    plain = fit()
    fitted = fit(pd.DataFrame({"d": [first] + [np.nan] * 39}, IDS).join(BASE))
    assert "Unusable" in fitted.printed and "'d'" in fitted.printed
    assert fitted.coefficients.abs().idxmax() == "a"
    assert_allclose(fitted.held_out["predicted"], plain.held_out["predicted"])


def test_collinear_columns_with_gaps_stand_in_for_each_other(fit, predict):
    table = BASE.assign(a=BASE["a"].mask(ROW <= 4), a2=2 * BASE["a"].mask((ROW > 4) & (ROW <= 8)))
    assert fit(table).held_out["predicted"].notna().all()
    assert np.corrcoef(predict(table), NUMBERS["y"])[0, 1] > 0.9


def test_a_feature_constant_within_batches_is_named_and_left_unadjusted(fit):
    batches = NUMBERS.assign(plate=np.where(ROW <= 20, "p", "q"))
    plain = fit(BASE, batches, "--batch", "plate")
    fitted = fit(BASE.assign(e=3 * (ROW > 20)), batches, "--batch", "plate")
    assert any("'e'" in note and "unadjusted" in note for note in fitted.summary["notes"])
    assert_allclose(fitted.coefficients[["a", "b", "c"]], plain.coefficients, atol=0.02)


def test_a_constant_has_no_effect_whatever_it_holds_later(fit, predict):
    fit()
    plain = predict(BASE)
    assert "constant" in fit(BASE.assign(k=0.1)).printed
    assert_allclose(predict(BASE.assign(k=9)), plain)


def test_one_case_is_refused_and_three_are_told_how_many_folds(fit):
    one, three = (LABELS.assign(y=np.where(n >= ROW, "case", "control")) for n in (1, 3))
    error = fit(BASE, one, fails=True)
    assert all(part in error for part in ("'case'", "only 1", "at least 3"))
    assert "Use --folds 3 or fewer" in fit(BASE, three, fails=True)
    fitted = fit(BASE, three, folds=3)
    assert 0 <= fitted.scores["auroc"] <= 1
    assert fitted.held_out.groupby("fold")["observed"].sum().tolist() == [1, 1, 1]


@pytest.mark.parametrize("column", ["subject", "Kennung"])
def test_visits_stay_together_though_no_option_names_the_subject(fit, column):
    rng = np.random.default_rng(0)
    ids, person = pd.Index(rng.permutation(60), name="sample"), np.arange(60) // 3
    visits = pd.DataFrame(rng.normal(size=(20, 200))[person] + rng.normal(0, 0.01, (60, 200)), ids)
    outcome = pd.DataFrame({"y": rng.normal(size=20)[person], column: person + 100}, ids)
    fitted = fit(visits.add_prefix("f"), outcome)
    assert (fitted.held_out.groupby("subject")["fold"].nunique() == 1).all()
    assert fitted.summary["n_subjects"] == 20 and fitted.scores["r2"] < 0.2
    assert fit(visits.add_prefix("f"), outcome, "--independent-samples").scores["r2"] > 0.8


@pytest.mark.parametrize(
    "names", [("sick", "control"), ("1", "0"), ("2", "1"), ("TRUE", "FALSE"), ("Yes", "No")]
)
def test_the_positive_class_is_the_same_however_it_is_coded(fit, names):
    plain = fit(BASE, LABELS)
    coded = fit(BASE, LABELS.replace(dict(zip(("case", "control"), names, strict=True))))
    assert_allclose(coded.held_out["predicted"], plain.held_out["predicted"])
    assert coded.scores["auroc"] > 0.85 and coded.coefficients["a"] > 0
    assert f"positive class is {names[0]!r}" in coded.printed


def test_an_empty_model_under_leave_one_out_claims_nothing(fit):
    labels = LABELS[:20].assign(y=["case", "control"] * 10)
    fitted = fit(BASE, labels, "--n-lambdas", 1, folds=20)
    assert_allclose(fitted.held_out["predicted"], [9 / 19, 10 / 19] * 10)
    assert fitted.scores["auroc"] == 0 and "artefact" in fitted.printed
    # Above 0.5 lie all the controls and no case.
    assert fitted.scores["net_benefit_gain"] == pytest.approx(-0.5, abs=0.001)


def test_predict_gives_the_gain_in_net_benefit_per_hundred(fit, cli):
    fit(BASE, LABELS)
    gain = immucast.predict("model", "features.csv", outcome="outcome.csv").scores
    printed = cli("predict", "model", "features.csv", "--outcome", "outcome.csv", "--out", "p.csv")
    shown = printed.out.split("Gain in net benefit per 100")[1].split()[0]
    assert float(shown) == pytest.approx(100 * gain["net_benefit_gain"].value, rel=0.01)


def test_predict_says_on_what_its_scores_stand(fit):
    outcome = np.exp(NUMBERS).assign(study=ROW % 3)
    fit(BASE, outcome, "--cohort", "study", "--target-transform", "log")
    notes = " ".join(immucast.predict("model", "features.csv", outcome="outcome.csv").notes)
    assert "scores are on the log scale" in notes and "within each cohort" in notes


def test_a_test_cohort_of_one_class_gets_no_verdict(fit):
    outcome = LABELS.assign(late=((LABELS["y"] == "case") & (ROW > 28)).astype(int))
    printed = fit(BASE, outcome, "--test", "late=1").printed
    assert "AUROC cannot be computed" in printed and "undefined" not in printed


def test_files_of_other_samples_fit_as_one_table_does(fit):
    whole = fit()
    parts = fit({"plate1": BASE[:25], "plate2": BASE[25:].iloc[:, ::-1]})
    assert parts.held_out.equals(whole.held_out)


def test_predict_keeps_the_held_out_predictions(fit, cli):
    fit()
    cli("predict", "model", "features.csv", "--out", "model/predictions.csv", fails=True)
    assert "fold" in pd.read_csv("model/predictions.csv")
