"""Study sizes against pmvalsampsize 0.2.1, which rounds its standard errors and simulates."""

import numpy as np
import pytest
from pytest import approx

import immucast


def sizes(**figures):
    return immucast.plan(**figures).validation.set_index("measure")["subjects"]


@pytest.mark.parametrize(
    ("prevalence", "auroc", "expected"),
    [(0.17, 0.8, (534, 1878, 2941)), (0.4, 0.7, (434, 577, 3709))],
)
def test_two_classes_need_what_pmvalsampsize_says(prevalence, auroc, expected):
    # pmvalsampsize("b", prevalence=, cstatistic=, lpcstat=-2.294 or -0.68, tolerance=0.002)
    found = sizes(auroc=auroc, prevalence=prevalence)
    assert found["AUROC"] == expected[0]
    assert found["Observed / expected"] == approx(expected[1], rel=0.004)
    assert found["Calibration slope"] == approx(expected[2], rel=0.01)


def test_rates_need_what_pmvalsampsize_says():
    # The first call above with threshold=0.1, which gives these rates.
    found = sizes(auroc=0.8, prevalence=0.17, sensitivity=0.868, specificity=0.533)
    assert (found["Sensitivity"], found["Specificity"]) == approx((1037, 462), abs=1)


def test_studies_of_the_planned_size_have_the_planned_precision():
    found, rng = sizes(r2=0.4, width=0.2), np.random.default_rng(0)
    for measure, width in (("R²", 0.2), ("Pearson r", 0.2), ("Calibration slope", 0.4)):
        x, noise = rng.normal(size=(2, 3000, found[measure])) * np.sqrt([[[0.4]], [[0.6]]])
        x, y = (one - one.mean(axis=1, keepdims=True) for one in (x, x + noise))
        slope = (x * y).sum(axis=1) / (x * x).sum(axis=1)
        r = slope * x.std(axis=1) / y.std(axis=1)
        values = {"R²": r**2, "Pearson r": r, "Calibration slope": slope}[measure]
        assert np.ptp(np.quantile(values, [0.025, 0.975])) == approx(width, rel=0.06)


def test_stated_figures_give_only_the_most_that_training_could_gain(cli):
    table = immucast.plan(r2=0.25, subjects=50).training.set_index("subjects")
    assert table.to_dict()["at_best"] == approx({50: 0.25, 75: 1 / 3, 100: 0.4, 200: 4 / 7})
    assert (
        "no better than chance"
        in cli(*["plan", "--auroc", ".45", "--prevalence", ".2", "--subjects", "9"]).out
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "state --auroc and --prevalence"),
        ("--auroc 80 --prevalence 0.2", "--auroc is 80. Give a share"),
        ("--r2 0.3 --sensitivity 0.9", "--r2 alone"),
        ("--r2 0.3 --width 0", "--width is 0"),
        ("--r2 0.3 --subjects 0", "--subjects is 0"),
        ("nowhere", "summary.json is missing"),
    ],
)
def test_bad_figures_get_one_message(cli, options, words):
    assert words in cli("plan", *options.split(), fails=True).err


def test_a_fit_in_memory_gives_the_plan_of_its_folder(tmp_path):
    study = immucast.simulate_study(immucast.Simulation(30, strong=2, moderate=0, null=10))
    fitted = immucast.fit(study, tmp_path, repeats=1, folds=5, report=False, blend=False)
    wanted = repr(immucast.plan(tmp_path))
    assert repr(immucast.plan(fitted)) == repr(immucast.plan(immucast.load(tmp_path))) == wanted
