from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.flags import profiles_of
from benchmarks.own_priors import cohort as simulated
from benchmarks.own_priors import p_values
from immucast.audit.priors import refuse_learned_priors
from immucast.errors import DataError
from immucast.families import FAMILIES
from immucast.prepare.from_files import StudyInputs, read_study
from immucast.priors.load import load_priors
from immucast.study import Outcome, Prior, Profiles, Study

FEATURES = np.array([f"G{number}" for number in range(200)])
RESULTS = {
    "t test": lambda cases, controls: {"p": stats.ttest_ind(cases, controls).pvalue},
    "Welch": lambda cases, controls: {"t": stats.ttest_ind(cases, controls, equal_var=False)[0]},
    "rank sum": lambda cases, controls: {"p": stats.mannwhitneyu(cases, controls).pvalue},
    "difference": lambda cases, controls: {"logFC": cases.mean(0) - controls.mean(0)},
}


def cohort(seed, size):
    """Features of very different scales and strong effects, on which cohorts agree closely."""
    labels = np.arange(size) % 2.0
    noise = np.random.default_rng(seed).normal(size=(size, len(FEATURES)))
    values = (noise + np.outer(labels, np.linspace(0, 3, 200))) * np.logspace(0, 3, 200)
    ids = np.arange(size).astype(str)
    profiles = Profiles(ids, ids, FEATURES, np.full(200, "x"), values, (), np.empty((size, 0)))
    return profiles, Outcome("y", FAMILIES["binomial"], labels)


@pytest.mark.parametrize("size", [40, 500])
@pytest.mark.parametrize("result", RESULTS.values(), ids=RESULTS)
def test_results_from_the_same_samples_are_refused_and_others_are_not(tmp_path, result, size):
    own, other = cohort(0, size), cohort(1, size)
    values = own[0].values
    table = pd.DataFrame({"gene": FEATURES, **result(values[1::2], values[::2])})
    table.to_csv(tmp_path / "results.csv", index=False)
    priors, _ = load_priors([str(tmp_path / "results.csv")], own[0])
    refuse_learned_priors(Study(*other, priors))
    with pytest.raises(DataError, match="'results' rank features just as this study"):
        refuse_learned_priors(Study(*own, priors))


def with_list(values, outcome, listed):
    return Study(profiles_of(values), outcome, (Prior("hits", 1.0 * listed),))


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_own_hits_are_refused_and_true_or_other_cohorts_hits_are_not(family):
    rng = np.random.default_rng(0)
    noise = simulated(family, 0.0, 0, rng)
    own = with_list(*noise, p_values(*noise) < 0.05)
    with pytest.raises(DataError, match=r"own top features.*independent_priors"):
        refuse_learned_priors(own)
    refuse_learned_priors(own, independent_priors=True)
    for n_true in (5, 25):
        effects = 1.0 * (np.arange(500) < n_true)
        here, there = (simulated(family, effects, 0, rng) for _ in range(2))
        refuse_learned_priors(with_list(*here, effects > 0))
        refuse_learned_priors(with_list(*here, p_values(*there) < 0.05))


@pytest.mark.parametrize("kind", ["hits alone", "rounded", "raised only", "one block", "logged"])
def test_own_hits_are_refused_however_they_were_listed(kind):
    values, outcome = simulated(FAMILIES["gaussian"], 0.0, 0, np.random.default_rng(1))
    r, p = stats.pearsonr(values, outcome.values[:, None], axis=0)
    first = np.arange(500) < 350
    scores = {
        "hits alone": np.where(p < 0.04, 1 - 5 * p, 0.5),
        "rounded": 1 - p.round(1),
        "raised only": (p < 0.08) & (r > 0),
        "one block": np.where(first, p < 0.05, 0.5),
        "logged": p < 0.05,
    }[kind]
    if kind == "logged":
        values = np.exp(2 * values + np.linspace(0, 9, 500))
        values[0, :5] = -np.inf
    study = with_list(values, outcome, scores)
    study = replace(study, profiles=replace(study.profiles, blocks=np.where(first, "a", "b")))
    with pytest.raises(DataError, match="learned from these samples"):
        refuse_learned_priors(study)


def test_a_short_list_of_own_hits_is_refused_and_as_many_strong_features_are_not():
    rng, first = np.random.default_rng(2), np.arange(500) < 5
    noise = simulated(FAMILIES["gaussian"], 0.0, 0, rng)
    with pytest.raises(DataError, match="own top features"):
        refuse_learned_priors(with_list(*noise, p_values(*noise).argsort().argsort() < 5))
    refuse_learned_priors(with_list(*simulated(FAMILIES["gaussian"], 0.8 * first, 0, rng), first))


def test_real_gene_sets_pass_although_their_genes_move_as_one(data):
    folder, sets = data / "benchmark/sepsis_children_blood", data / "literature/btm.gmt"
    files = folder / "features.csv.gz", folder / "outcome.csv"
    study = read_study(StudyInputs(*files, "y", priors=[f"each={sets}#T cell surface"])).study
    assert len(study.priors) > 1
    refuse_learned_priors(study)


@pytest.mark.parametrize(
    ("folder", "target"),
    [
        ("ltp", "gestational_age"),
        ("studies/labor_expert_priors", "days_to_labor"),
        ("benchmark/preeclampsia_cytof_priors", "y"),
    ],
)
def test_real_priors_pass(data, folder, target):
    features, priors = next((data / folder).glob("features.csv*")), data / folder / "priors.csv"
    inputs = StudyInputs(
        features, data / folder / "outcome.csv", target, priors=[priors, "suggest"]
    )
    study = read_study(inputs).study
    assert len(study.priors) == 2
    refuse_learned_priors(study)
