"""How optimistic is the signature's held-out score?

Run `python -m benchmarks.signature [RUNS]`; docs/method.md sums it up. Each run fits a new
study and tests its signature on 1,000 new subjects. Optimism is the claimed score less that true
one, signed so that positive flatters. The full model's shows what is not due to choosing a size.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

from immucast.evaluate.settings import Settings
from immucast.models.fitting import fit_study
from immucast.models.ien.choice import MOST_GAIN_LOST
from immucast.models.ien.learner import short_name
from immucast.models.ien.space import IEN
from immucast.models.result import FitResult
from immucast.parallel import serial
from immucast.prepare.assemble.encoding import Target
from immucast.prepare.assemble.schema import Schema
from immucast.progress import silent
from immucast.simulate.profiles import Simulation, simulate_truth

SMALL = Simulation(subjects=50, strong=4, moderate=8, null=88, correlation=0.5, priors="none")
SCENARIOS = {
    "RMSE": (SMALL, 1),
    "AUROC": (replace(SMALL, family="binomial"), 1),
    "RMSE, three blocks": (SMALL, 3),
    "AUROC, three blocks": (replace(SMALL, family="binomial"), 3),
}


def best_on_its_score(result: FitResult) -> str:
    """The rule to avoid: the smallest size whose own held-out score is near the full model's."""
    held_out, full = result.search.held_out, result.assessment.headline()
    names = [short_name(IEN, size) for size in result.search.learner.sizes]
    lost = np.array([held_out.gain(IEN, name).value for name in names])
    allowed = min(full.error, MOST_GAIN_LOST * result.assessment.gain.value)
    return names[np.argmax(lost <= max(allowed, lost.min()))]


def one_run(simulation: Simulation, n_blocks: int, seed: int) -> dict[str, float] | None:
    truth = simulate_truth(simulation, seed)
    study, new = truth.draw(seed=seed), truth.draw(1000, seed, prefix="N")
    blocks = (np.arange(simulation.n_features) % n_blocks).astype(str)
    study = replace(study, profiles=replace(study.profiles, blocks=blocks))
    schema = Schema({}, Target(study.outcome.name, simulation.family))
    settings = Settings(repeats=2, seed=seed, l1_ratios=(0.1, 0.6), n_lambdas=10)
    result = fit_study(study, schema, settings, serial, silent, blend=False)
    search, signature, metric = result.search, result.signature, result.assessment.metric
    if not len(signature.columns):
        return None
    prepared, name = result.training.preparation.apply(new.profiles), best_on_its_score(result)
    picked = search.learner.shorten(result.training, result.models, [IEN])[name]
    claims = {
        "Size picked on its score": (picked, search.held_out.estimate(name)),
        "Signature": (signature.model, signature.score),
        "Full model": (result.models[IEN], result.assessment.headline()),
    }
    respond = new.outcome.family.respond
    return {
        text: metric.sign * (claimed.value - metric(new.outcome, respond(model(*prepared))))
        for text, (model, claimed) in claims.items()
    }


def main(runs: int) -> None:
    for at, (name, scenario) in enumerate(SCENARIOS.items()):
        found = pd.DataFrame(filter(None, (one_run(*scenario, seed) for seed in range(runs))))
        if at == 0:
            print("| Metric | Signatures |", " | ".join(found), "|\n|" + " --- |" * 5)
        cells = (f"{found[one].mean():+.3f} ± {found[one].sem():.3f}" for one in found)
        print(f"| {name} | {len(found)} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 80)
