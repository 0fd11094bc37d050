import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from immucast.evaluate.stats import pearson
from immucast.families import FAMILIES
from immucast.prepare.from_files import StudyInputs
from immucast.simulate.experiment import minus_log10_p
from immucast.simulate.profiles import Simulation, simulate_study
from immucast.workflows.inputs import load_study
from tests.browser import check_page

SMALL = ["--strong=10", "--moderate=10", "--null=100"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_written_study_reads_back_as_it_was_drawn(cli, tmp_path, family):
    said = cli("simulate", *SMALL, "--visits=2", "--seed=3", "--family", family, "--out", tmp_path)
    _, _, features, *rest = shlex.split(said.out.splitlines()[-1])
    options = {flag[2:]: value for flag, value in zip(rest[:-2:2], rest[1::2], strict=False)}
    read = load_study(StudyInputs(features, **options))
    drawn = simulate_study(Simulation(strong=10, moderate=10, null=100, visits=2, family=family), 3)
    assert read.outcome.family.name == family and read.n_subjects == 100
    assert_allclose(read.profiles.values, drawn.profiles.values, atol=1e-4)
    assert_allclose(read.outcome.values, drawn.outcome.values, atol=1e-6)
    assert_allclose(read.priors[0].scores, drawn.priors[0].scores)
    kinds = pd.read_csv(tmp_path / "truth.csv").kind
    assert kinds.value_counts().to_dict() == {"noise": 100, "strong": 10, "moderate": 10}


def test_priors_gain_most_and_find_features_sooner_in_small_cohorts(cli, tmp_path):
    cli("simulate", "--experiment", *SMALL, "--sizes=30,200", "--repeats=3", "--out", tmp_path)
    curves = pd.read_csv(tmp_path / "curves.csv").set_index(["model", "subjects"])
    gain = curves.score["elastic_net"] - curves.score["ien"]
    assert gain[30] > 2 * gain[200] > 0
    assert curves.found["ien", 30] > curves.found["elastic_net", 30] + 0.2
    assert "elastic net from 200 subjects" in check_page(tmp_path / "report.html")


def test_the_log_p_value_is_pearsons_and_does_not_underflow():
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    test = pearson(x, x + noise)
    assert_allclose(minus_log10_p(test.statistic, 60), -np.log10(test.p_value))
    assert 800 < minus_log10_p(0.99, 1000) < 900


def test_a_longitudinal_study_comes_with_its_challenge(cli, tmp_path):
    cli("simulate", "--longitudinal", "--subjects=8", "--out", tmp_path)
    assert (tmp_path / "challenge.toml").exists()
    assert len(pd.read_table(tmp_path / "2020LD_subject.tsv")) == 8


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--sizes=50", "--sizes needs --experiment"),
        ("--experiment --subjects=50", "give --sizes"),
        ("--experiment --sizes=50.5", "whole number"),
        ("--longitudinal --noise=1", "--noise does not go with --longitudinal"),
        ("--subjects=100000000", "fewer subjects"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(cli, tmp_path, words, cause):
    assert cause in cli("simulate", *words.split(), "--out", tmp_path / "out", fails=True).err
    assert not list(tmp_path.iterdir())
