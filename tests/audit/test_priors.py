import numpy as np
import pandas as pd
import pytest
from scipy import stats

from immucast.audit.priors import refuse_learned_priors
from immucast.errors import DataError
from immucast.priors.load import load_priors
from immucast.study import Outcome, Profiles, Study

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
    return profiles, Outcome("y", "binomial", labels)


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
