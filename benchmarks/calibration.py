"""Do the intervals and verdicts of `fit` hold on simulations with a known truth?

Run `python -m benchmarks.calibration [RUNS]`; docs/method.md sums it up. Each run draws a
new truth and a study, fits it as `fit` does with two repeats, and tests the final model on
1,000 new subjects.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

from immucast.evaluate.settings import Settings
from immucast.models.fitting import fit_study
from immucast.models.ien.space import ELASTIC_NET, IEN
from immucast.parallel import serial, start_workers
from immucast.prepare.assemble.encoding import Target
from immucast.prepare.assemble.schema import Schema
from immucast.progress import silent
from immucast.simulate.profiles import Simulation, simulate_truth

SMALL = Simulation(subjects=50, strong=8, moderate=32, null=160, correlation=0.5)
SCENARIOS = {
    "The paper's, n = 100, true priors": Simulation(),
    "The paper's, n = 100, shuffled priors": Simulation(priors="shuffled"),
    "n = 50, true priors": SMALL,
    "n = 50, shuffled priors": replace(SMALL, priors="shuffled"),
    "n = 25, uniform priors": replace(SMALL, subjects=25, priors="uniform"),
    "20 subjects × 3 visits, shuffled priors": replace(
        SMALL, subjects=20, visits=3, priors="shuffled"
    ),
    "Two classes, n = 50, true priors": replace(SMALL, family="binomial"),
    "Two classes, n = 50, shuffled priors": replace(SMALL, family="binomial", priors="shuffled"),
    "Counts, n = 50, no priors": replace(SMALL, family="poisson", priors="none"),
    "Survival, n = 50, no priors": replace(SMALL, family="cox", priors="none"),
    "Pure noise, n = 50, uniform priors": replace(SMALL, strong=0, moderate=0, priors="uniform"),
    "Pure noise, two classes, n = 50": replace(
        SMALL, strong=0, moderate=0, family="binomial", priors="none"
    ),
}


def one_run(simulation: Simulation, seed: int) -> dict[str, float]:
    truth = simulate_truth(simulation, seed)
    study, new = truth.draw(seed=seed), truth.draw(1000, seed, prefix="N")
    schema = Schema({}, Target(study.outcome.name, simulation.family))
    result = fit_study(study, schema, Settings(repeats=2, seed=seed), serial, silent)
    assessment, margin = result.assessment, result.frozen.variants[IEN].margin
    prepared = result.training.preparation.apply(new.profiles)
    ours, plain = (
        new.outcome.family.respond(result.models[m](*prepared)) for m in (IEN, ELASTIC_NET)
    )
    metric, claimed = assessment.metric, assessment.headline()
    true, helped = metric(new.outcome, ours), assessment.prior_gain
    errors = np.abs(ours - new.outcome.values) / new.outcome.family.error_scale(ours)
    return {
        "Score interval covers": claimed.low <= true <= claimed.high,
        "Prediction interval covers": np.nan if margin is None else np.mean(errors <= margin),
        "Priors said to help": np.nan if helped is None else helped.above_zero,
        "Better than the elastic net by": metric.sign * (true / metric(new.outcome, plain) - 1),
        "Empty signature": len(result.short) == 0,
    }


def main(runs: int) -> None:
    with start_workers() as workers:
        for at, (name, simulation) in enumerate(SCENARIOS.items()):
            count = runs // 3 if simulation.n_features > SMALL.n_features else runs
            means = pd.DataFrame(workers(one_run, simulation, range(count))).astype(float).mean()
            if at == 0:
                print("| Simulation | Runs |", " | ".join(means.index), "|\n|" + " --- |" * 7)
            cells = ["" if np.isnan(value) else f"{value:.1%}" for value in means]
            print(f"| {name} | {count} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 120)
