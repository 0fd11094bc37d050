import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import immucast
from immucast import DataError, Settings, StudyInputs
from immucast.evaluate.learner import Learned, Learner
from immucast.evaluate.nested import Nested

pytestmark = pytest.mark.filterwarnings("ignore:.*The model was trained on the subjects")
QUICK = Settings(l1_ratios=(0.5,), n_lambdas=6, repeats=1, folds=4)


def tables(k=4, n=30, signal=1.0, level=0.0, drift=0.0, seed=0):
    """`level` moves a cohort's outcome and its feature f5 together; `drift` moves all features."""
    rng = np.random.default_rng(seed)
    cohort = np.arange(k).repeat(n)
    X = rng.normal(size=(k * n, 12))
    y = signal * (X[:, 0] - X[:, 1]) + level * cohort + rng.normal(size=k * n)
    X[:, 5] += level * cohort
    X = (X + drift * rng.normal(size=(k, 12))[cohort]) * (1 + drift * cohort)[:, None]
    ids = pd.Index([f"s{at:03}" for at in range(k * n)], name="sample")
    sheet = pd.DataFrame(
        {"y": y, "cohort": 2020 + cohort, "arm": np.resize(["a", "b"], k * n)}, ids
    )
    return pd.DataFrame(X, ids).add_prefix("f"), sheet


def save(folder, features, sheet, name="", **options):
    paths = folder / f"features{name}.csv", folder / f"outcome{name}.csv"
    features.to_csv(paths[0])
    sheet.to_csv(paths[1])
    return StudyInputs(*paths, "y", **options)


def fit(inputs, folder, **options):
    options = {"report": False, "blend": False} | options
    return immucast.fit(inputs, folder / "model", QUICK, jobs=1, **options)


def summary(folder):
    return json.loads((folder / "model" / "summary.json").read_text())


def test_a_cohorts_own_level_is_not_credited_to_the_features(tmp_path):
    result = fit(save(tmp_path, *tables(signal=0, level=3), cohort="cohort"), tmp_path)
    assert result.transfer.mixed.low > 0.7
    assert result.trust.verdict == "unclear"
    assert result.assessment.headline().low < 0 < result.assessment.headline().high
    assert abs(result.coefficients.set_index("feature")["standardised"]["f5"]) < 0.2


def test_the_headline_pools_each_cohorts_own_score(tmp_path):
    features, sheet = tables(level=2)
    inputs = save(tmp_path, features, sheet, cohort="cohort")
    result = fit(inputs, tmp_path, report=True, blend=True, by="arm")
    table = pd.read_csv(tmp_path / "model" / "cohorts.csv", index_col="cohort")
    held = pd.read_csv(tmp_path / "model" / "predictions.csv").groupby("fold")
    own = held.apply(lambda one: one["observed"].corr(one["predicted"]))
    assert table["score"].to_dict() == pytest.approx(own.to_dict())
    facts = summary(tmp_path)
    assert (facts["metric"], facts["verdict"]) == ("pearson", "better")
    assert facts["models"]["ien"]["pearson"] == pytest.approx(table["score"] @ table["weight"])
    assert facts["cohorts"]["new_cohort_range"][0] <= facts["intervals"]["ien"]["pearson"][0]
    assert result.short.set_index("feature")["cohorts_agreeing"][["f0", "f1"]].tolist() == [4, 4]
    assert not result.settings.recipe.within_cohort
    assert not result.trust.suspects
    for name in ("cohorts", "directions", "subgroups"):
        assert (tmp_path / "model" / "figures" / f"{name}.svg").exists()


@pytest.mark.parametrize("k", [2, 4])
def test_a_drifting_assay_is_scored_within_cohorts_and_needs_company(tmp_path, k):
    features, sheet = tables(k, drift=5)
    result = fit(save(tmp_path, features, sheet, cohort="cohort"), tmp_path)
    assert result.settings.recipe.within_cohort
    assert result.assessment.headline() == result.transfer.ways["scores within each cohort"]
    assert result.assessment.headline().value > result.transfer.ways["measured values"].value
    new, truth = tables(1, seed=1)
    given = save(tmp_path, 100 * new + 50, truth, "_new")
    found = immucast.predict(tmp_path / "model", given.features, outcome=given.outcome)
    assert found.scores["pearson"].value > 0.6
    assert not found.training_error  # Its ids start from s000 again.
    with pytest.raises(DataError, match="at least 10 samples"):
        immucast.predict(tmp_path / "model", save(tmp_path, new[:5], truth, "_few").features)


def test_robustness_tests_the_model_that_fit_chose_for_a_drifting_assay(tmp_path):
    inputs = save(tmp_path, *tables(drift=5), cohort="cohort")
    trials = immucast.robustness(inputs, None, QUICK, analyses="learning").trials
    whole = trials.query("kind == 'real' or level == 1")["ien"].tolist()
    assert whole == pytest.approx([fit(inputs, tmp_path).assessment.headline().value] * 2, abs=1e-4)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "ordinal", "poisson", "cox"])
def test_every_family_is_scored_across_cohorts(tmp_path, family):
    features, sheet = tables(3, signal=1.5)
    y = sheet["y"]
    sheet["y"] = {
        "binomial": y > 0,
        "multinomial": pd.qcut(y, 3, list("ABC")),
        "ordinal": pd.qcut(y, 3, [1, 2, 3]),
        "poisson": np.floor(np.exp(y / 3 + 1)),
        "cox": np.exp(-y),
    }[family]
    event = {"event": "dead"} if family == "cox" else {}
    sheet["dead"] = np.resize([1, 1, 0], len(y))
    inputs = save(
        tmp_path, features, sheet, cohort="cohort", family=family, covariates="arm", **event
    )
    result = fit(inputs, tmp_path, by="f3", blend=True)
    assert result.trust.verdict == "better"
    assert result.short["cohorts_agreeing"][0] == 3
    assert (result.groups["score"] > result.groups["baseline"]).all()


def test_a_constant_baseline_has_no_interval_across_cohorts(tmp_path):
    features, sheet = tables(3)
    sheet["y"] = sheet["y"] > 0
    chance = fit(save(tmp_path, features, sheet, cohort="cohort"), tmp_path).assessment.scores
    auroc = chance["baseline"]["auroc"]
    assert (auroc.low, auroc.value, auroc.high) == pytest.approx([0.5] * 3)


def test_a_subject_of_two_cohorts_is_never_on_both_sides(tmp_path):
    features, sheet = tables()
    sheet["subject"] = [f"p{at % 110}" for at in range(len(sheet))]
    study = immucast.load_study(save(tmp_path, features, sheet, cohort="cohort", subject="subject"))
    splits = []

    class Spy(Learner):
        tunes = True

        def candidates(self, training, new):
            splits.append((training.study.profiles, new))

        def fit(self, training, tuning, new):
            self.candidates(training, new)
            return Learned({"none": np.zeros(len(new.samples))})

    Nested(study, QUICK, Spy()).repeat(np.arange(4).repeat(30))
    assert len(splits) >= 4 + 6
    for kept, held in splits:
        assert set(kept.subjects).isdisjoint(held.subjects)
        assert set(kept.cohorts).isdisjoint(held.cohorts)


def test_cohorts_that_cannot_be_scored_are_refused(tmp_path):
    features, sheet = tables()
    sheet["y"] = sheet["cohort"] % 2
    with pytest.raises(DataError, match="cannot be told apart"):
        fit(save(tmp_path, features, sheet, cohort="cohort"), tmp_path)


def test_a_test_cohort_leaves_no_trace_in_the_model(tmp_path):
    features, sheet = tables(3)
    result = fit(save(tmp_path, features, sheet), tmp_path, test="cohort=2022")
    table = pd.read_csv(tmp_path / "model" / "validation.csv")
    assert table["sample"].tolist() == sheet.index[60:].tolist()
    facts = summary(tmp_path)
    errors = table["predicted"] - table["observed"]
    assert facts["validation"]["rmse"] == pytest.approx(np.sqrt((errors**2).mean()))
    plain = sheet["y"][60:] - sheet["y"][:60].mean()
    assert facts["validation_baseline"] == pytest.approx(np.sqrt((plain**2).mean()))
    assert facts["validation_gain"]["low"] > 0
    alone = fit(save(tmp_path, features[:60], sheet[:60]), tmp_path)
    pd.testing.assert_frame_equal(result.coefficients, alone.coefficients)


def test_a_test_needs_subjects_of_its_own(tmp_path):
    features, sheet = tables(2)
    sheet["subject"] = np.tile(np.arange(30), 2)
    inputs = save(tmp_path, features, sheet, subject="subject")
    with pytest.raises(DataError, match="no subject to test on"):
        fit(inputs, tmp_path, test="cohort=2021")
    with pytest.raises(DataError, match=r"no row has '2050'.*`test`"):
        fit(inputs, tmp_path, test="cohort=2050")


def test_the_same_files_validate_only_on_their_other_subjects(tmp_path):
    features, sheet = tables(2, n=40)
    inputs = save(tmp_path, features, sheet, only=("arm=a", "cohort=2020"))
    same = {"validation": inputs.features, "validation_outcome": inputs.outcome}
    (found, _) = fit(inputs, tmp_path, **same).others
    assert found.table["sample"][found.rows].tolist() == sheet.index[40::2].tolist()
    fit(replace(inputs, only=()), tmp_path, **same)
    assert summary(tmp_path)["validation"] is None
    assert any("training error" in one["text"] for one in summary(tmp_path)["warnings"])


def test_predict_scores_a_new_cohort_by_the_conditions_that_it_can_meet(tmp_path):
    features, sheet = tables(2, n=40)
    fit(save(tmp_path, features, sheet, only=("cohort=2020", "arm=a")), tmp_path)
    new = save(tmp_path, features[40:], sheet[40:], "_new")
    found = immucast.predict(tmp_path / "model", new.features, outcome=new.outcome)
    assert found.table["sample"][found.rows].tolist() == sheet.index[40::2].tolist()


@pytest.mark.parametrize("disguise", ["renamed", "rounded", "reprocessed", "later visit"])
def test_training_subjects_are_known_in_disguise(tmp_path, disguise):
    features, sheet = tables(1, n=40)
    sheet["subject"] = [f"p{at}" for at in range(40)]
    fit(save(tmp_path, features, sheet, subject="subject"), tmp_path)
    if disguise == "rounded":
        features = features.round(1)
    else:
        features, sheet = (one.rename(lambda name: f"x{name}") for one in (features, sheet))
    if disguise == "reprocessed":
        features = (1.02 * features + 0.1).round(2)
    if disguise in ("renamed", "reprocessed"):
        sheet = sheet.drop(columns="subject")
    if disguise == "later visit":
        features[:] = tables(1, n=40, seed=5)[0].to_numpy()
    again = save(tmp_path, features, sheet, "_again")
    assert immucast.predict(
        tmp_path / "model", again.features, outcome=again.outcome
    ).training_error


def test_subgroups_differ_only_where_the_signal_does(tmp_path):
    features, sheet = tables(1, n=160, signal=2)
    sheet["y"] = sheet["y"].where(sheet["arm"] == "a", tables(1, n=160, seed=9)[1]["y"])
    sheet["age"] = np.random.default_rng(3).integers(20, 80, 160)
    inputs = save(tmp_path, features, sheet)
    result = fit(inputs, tmp_path, by=["arm", "age"])
    table = pd.read_csv(tmp_path / "model" / "groups.csv").set_index(["column", "group"])
    held = result.search.predictions[::2]
    assert table["score"]["arm", "a"] == pytest.approx(held["observed"].corr(held["predicted"]))
    assert table["p_difference"]["arm"].max() < 0.001 < 0.05 < table["p_difference"]["age"].min()
    with pytest.raises(DataError, match="no file has a column 'sex'"):
        fit(inputs, tmp_path, by="sex")


def test_compare_judges_the_same_ien_as_fit(tmp_path):
    inputs = save(tmp_path, *tables(3, drift=5), cohort="cohort")
    compared = immucast.compare(inputs, settings=QUICK, methods="knn", jobs=1)
    assert compared.headline("ien") == fit(inputs, tmp_path).assessment.headline()


def test_several_new_cohorts_are_scored_within_each(tmp_path):
    features, sheet = tables(6, signal=0.2, level=3)
    sheet["part"] = np.where(sheet["cohort"] > 2022, "late", "early")
    sheet["cohort"] = sheet["cohort"].astype("Int64").mask(sheet.index == "s179")
    result = fit(save(tmp_path, features, sheet, cohort="cohort"), tmp_path, test="part=late")
    (found,) = result.others
    held = found.table.groupby(sheet["cohort"][90:].to_numpy())
    own = held.apply(lambda one: one["observed"].corr(one["predicted"]))
    assert found.scores["pearson"].value == pytest.approx(own.mean(), abs=0.02)
    assert found.baseline == 0


def test_a_stores_cohorts_are_left_out_unless_told_otherwise(booster_store, tmp_path):
    inputs = StudyInputs(booster_store.root, target="Monocytes@1", assays="cells")
    result = fit(inputs, tmp_path, test="cohort=2022")
    assert result.transfer.table["cohort"].tolist() == ["2020", "2021"]
    assert result.frozen.schema.cohorts == ("2020", "2021")
    assert result.others[0].baseline > 0.3
    assert immucast.load_study(replace(inputs, cohort="none")).profiles.cohorts is None
