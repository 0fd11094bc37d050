import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from immucast.errors import DataError
from immucast.evaluate.settings import Settings
from immucast.models.comparators import know_grrf
from immucast.models.comparators.methods import METHODS
from immucast.models.ien.search import nested_search
from immucast.simulate.profiles import Simulation, simulate_study
from immucast.workflows.compare import compare
from immucast.workflows.simulate import write_study
from tests.browser import check_page

QUICK = Settings(l1_ratios=(0.5,), phis=(2,), n_lambdas=8, folds=3, repeats=2)


def small(**options):
    return simulate_study(
        Simulation(**{"subjects": 30, "strong": 3, "moderate": 0, "null": 12} | options)
    )


@pytest.fixture(autouse=True)
def small_forests_and_few_inner_folds(monkeypatch):
    monkeypatch.setattr(know_grrf, "SELECTING_TREES", 10)
    monkeypatch.setattr("immucast.evaluate.folds.USUAL_FOLDS", 3)


def test_the_ien_and_elastic_net_are_those_of_fit_on_the_same_folds():
    study, settings = small(), replace(QUICK, folds=12)
    result = compare(study, settings=settings, methods="elastic_net")
    search = nested_search(study, settings)
    assert_array_equal(result.folds, search.folds)
    for model in ("ien", "elastic_net", "baseline"):
        assert_allclose(result.predicted[model], search.predicted[model])


def test_no_method_sees_the_outcome_or_the_other_rows_of_its_test_fold():
    study = replace(small(), folds=(np.arange(30) % 2).astype(str))
    y, X = study.outcome.values.copy(), study.profiles.values.copy()
    y[::2] += 100
    X[2::2] *= 5
    outcome, profiles = replace(study.outcome, values=y), replace(study.profiles, values=X)
    before, after = (
        compare(one, settings=QUICK, methods="all", jobs=jobs).predicted
        for one, jobs in ((study, 1), (replace(study, outcome=outcome, profiles=profiles), 2))
    )
    assert set(before) == {*METHODS, "baseline"}
    for name in before:
        assert_allclose(before[name][0, 0], after[name][0, 0], err_msg=name)
        assert before[name][0, 1] != after[name][0, 1]


def test_copies_of_a_subject_fool_neither_the_outer_nor_the_inner_folds():
    study = small(strong=0, null=60, subjects=24).take(np.repeat(np.arange(24), 3))
    tuned = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 21]}, cv=5)
    result = compare(study, settings=QUICK, methods="knn,svm", estimators={"tuned": tuned})
    for name in ("knn", "svm", "tuned"):
        # One neighbour, which a split subject would make the best, has an R² near −1.
        assert -0.5 < result.estimates[name]["r2"].value < 0.15


def test_a_users_estimators_are_scored_and_paired_with_the_ien(tmp_path):
    ridge = make_pipeline(FunctionTransformer(lambda X: X), Ridge())
    estimators = {"ridge": ridge, "<script>alert(1)</script>": DummyRegressor()}
    estimators["nested"] = GridSearchCV(RidgeCV(), {"fit_intercept": [True]})
    result = compare(small(subjects=60), tmp_path, QUICK, methods="ien", estimators=estimators)
    scores, dummy = result.scores.set_index("method"), list(estimators)[1]
    assert_allclose(result.predicted[dummy], result.predicted["baseline"])
    assert_allclose(scores.ien_gain[dummy], scores.rmse[dummy] - scores.rmse["ien"])
    assert scores.against_ien[dummy] == "worse" and scores.r2["ridge"] > 0.5
    assert dummy in check_page(tmp_path / "report.html")


def test_a_classifier_without_probabilities_gets_them_and_a_regressor_is_left_out():
    estimators = {"linear": LinearSVC(), "ridge": Ridge()}
    study = small(family="binomial", subjects=60, noise=0.2)
    result = compare(study, settings=QUICK, methods="ien", estimators=estimators)
    assert result.headline("linear").value > 0.8 and result.headline("baseline").value == 0.5
    linear = result.repeats.query("method == 'linear'")
    assert_allclose(linear.auroc.mean(), result.headline("linear").value)
    assert (linear.delong_low < linear.auroc).all() and (linear.rank_sum_p < 1e-4).all()
    assert result.left_out == {"ridge": "It has no form for two classes."}


@pytest.mark.parametrize("estimators", [{"lasso": Ridge()}, {"x": Ridge}, {"x": len}])
def test_an_unusable_estimator_is_refused(estimators):
    with pytest.raises(DataError, match=next(iter(estimators))):
        compare(small(), estimators=estimators)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_all_methods_bear_the_least_cohort_with_constant_features_and_a_covariate(family):
    study = small(family=family, subjects=6, strong=1, null=1)
    outcome = replace(study.outcome, values=np.arange(6.0) % 2)
    flat = replace(study.profiles, values=np.ones((6, 2)))
    aged = replace(flat, covariate_names=("age",), covariates=np.arange(6.0)[:, None])
    for profiles in (flat, aged):
        least = replace(study, outcome=outcome, profiles=profiles)
        result = compare(least, settings=replace(QUICK, repeats=1), methods="all")
        assert set(result.left_out) == ({"super_learner"} if outcome.classes else set())
        assert all(np.isfinite(one).all() for one in result.predicted.values())


def test_an_interrupted_run_resumes_only_for_the_same_study(tmp_path):
    def stop_in_knn(stage, done, total):
        if stage == "KNN" and done > total / 2:
            raise KeyboardInterrupt

    def run(study, out, **options):
        return compare(study, out, QUICK, methods="knn", report=False, **options)

    for study, reused in ((small(), ["3 finished steps"]), (small(noise=1), [])):
        with pytest.raises(KeyboardInterrupt):
            run(small(), tmp_path / "out", progress=stop_in_knn)
        resumed = run(study, tmp_path / "out")
        assert [note.split("reusing ")[1][:-1] for note in resumed.notes] == reused
        pd.testing.assert_frame_equal(resumed.predictions, run(study, None).predictions)
        assert [path.name for path in tmp_path.iterdir()] == ["out"]
        assert not list(tmp_path.rglob("*.npy"))


def test_the_command_says_which_methods_have_no_form_for_survival(cli, tmp_path):
    write_study(small(family="cox", subjects=40), tmp_path)
    words = ["compare", tmp_path / "features.csv", "--outcome", tmp_path / "outcome.csv"]
    words += ["--target=outcome", "--event=event", "--repeats=1", "--out", tmp_path / "out"]
    assert "Choose from: ien" in cli(*words, "--methods=boosting", fails=True).err
    said = cli(*words, "--methods=Lasso, Know-GRRF", "--no-report").out
    assert "Know-GRRF is left out. It has no form for censored times." in said
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert set(summary["models"]) == {"ien", "lasso", "baseline"}
    assert len(pd.read_csv(tmp_path / "out/predictions.csv")) == 3 * 40
    assert "results of another command" in cli("robustness", *words[1:], fails=True).err
    assert all(name in cli("compare", "--help").out for name in list(METHODS)[1:])
