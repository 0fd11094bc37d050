"""How often hit lists are refused: those from the study itself, and true ones from elsewhere.

Run `python -m benchmarks.own_priors`. Studies have 60 samples and 500 features, and take the five
families in turn. The lists come from each family's usual test, as SciPy computes it.
"""

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.flags import profiles_of
from immucast.audit.priors import refuse_learned_priors
from immucast.errors import DataError
from immucast.families import FAMILIES
from immucast.study import Prior, Study

N, P, RUNS = 60, 500, 20


def cohort(family, effects, shared, rng):
    """`shared` is the correlation of the noise within groups of 25 features."""
    signal = rng.normal(size=(N, 3 if family.per_class else 1))
    outcome = family.draw(signal.squeeze(), 0.3, lambda: rng.normal(size=N), rng)
    noise = np.sqrt(shared) * rng.normal(size=(N, P // 25)).repeat(25, axis=1)
    noise += np.sqrt(1 - shared) * rng.normal(size=(N, P))
    return noise + signal[:, :1] * effects, outcome


def p_values(values, outcome):
    y = outcome.values
    if outcome.family.censored:  # Cox's score test.
        at_risk = y >= y[outcome.event == 1, None]
        mean, square = (at_risk @ v / at_risk.sum(axis=1)[:, None] for v in (values, values**2))
        score = (values[outcome.event == 1] - mean).sum(axis=0)
        return stats.chi2.sf(score**2 / (square - mean**2).sum(axis=0), 1)
    if outcome.family.categorical:
        groups = [values[y == label] for label in np.unique(y)]
        if outcome.family.binary:
            return stats.ttest_ind(*groups, equal_var=False).pvalue
        return stats.f_oneway(*groups).pvalue
    return stats.pearsonr(values, y[:, None], axis=0).pvalue


def is_refused(values, outcome, listed):
    try:
        refuse_learned_priors(Study(profiles_of(values), outcome, (Prior("x", 1.0 * listed),)))
    except DataError:
        return True
    return False


def trial(family, shared, rng):
    def study(n_true, size):
        effects = np.where(np.arange(P) < n_true, size, 0.0)
        return effects, cohort(family, effects, shared, rng)

    (_, noise), (_, mixed) = study(0, 0), study(20, 0.5)
    own = p_values(*noise)
    found = {
        "own p < 0.05, noise": is_refused(*noise, own < 0.05),
        **{
            f"own top {size}, noise": is_refused(*noise, own.argsort().argsort() < size)
            for size in (20, 10, 5, 3)
        },
        "own p < 0.05, 20 true": is_refused(*mixed, p_values(*mixed) < 0.05),
    }
    for n_true, size in ((3, 0.5), (5, 0.6), (5, 1.0), (10, 0.6), (25, 0.6), (100, 0.4)):
        effects, here = study(n_true, size)
        elsewhere = p_values(*cohort(family, effects, shared, rng)) < 0.05
        found[f"true: {n_true} of effect {size}"] = is_refused(*here, effects > 0)
        found[f"other cohort: {n_true} of effect {size}"] = is_refused(*here, elsewhere)
    return found


def main():
    rng = np.random.default_rng(0)
    table = {
        (shared, name): pd.DataFrame([trial(family, shared, rng) for _ in range(RUNS)]).mean()
        for shared in (0, 0.6)
        for name, family in FAMILIES.items()
    }
    shares = 100 * pd.DataFrame(table)
    shares["all", "mean"] = shares.mean(axis=1)
    print(shares.round(1).to_string())


if __name__ == "__main__":
    main()
