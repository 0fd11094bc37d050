"""Print the simulated figures of docs/blend.md: python -m benchmarks.skill_claims [PART...]

The parts are `noise`, `linear` and `time`.
"""

import os
import subprocess
import sys
from dataclasses import replace
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

from benchmarks.harness import IMMUCAST, ONE_THREAD
from benchmarks.skill import skill
from immucast.evaluate.settings import Settings
from immucast.models.blend.judgement import judge_blend
from immucast.models.ien.search import nested_search
from immucast.models.verdict import weigh_trust
from immucast.parallel import serial, start_workers
from immucast.progress import silent
from immucast.simulate.profiles import Simulation, simulate_study
from immucast.workflows.simulate import simulate

DRAWS = 20
NOISE = Simulation(100, strong=0, moderate=0, null=1000, priors="none")
SPARSE = Simulation(80, strong=3, moderate=0, null=297, noise=1.0, priors="none")
LINEAR = {
    "Sparse": SPARSE,
    "Sparse, two classes": replace(SPARSE, family="binomial", noise=0.7),
    "Dense and correlated": Simulation(
        60, strong=20, moderate=80, null=200, correlation=0.5, priors="none"
    ),
    "Tall": Simulation(150, strong=5, moderate=10, null=35, priors="none"),
}
SIZES = ((50, 1000), (500, 1000), (100, 60_000))


def noise() -> None:
    for family in ("gaussian", "binomial"):
        skills = []
        for seed in range(DRAWS):
            study = simulate_study(replace(NOISE, family=family), seed)
            search = nested_search(study, Settings(repeats=1), blend=True)
            predicted = (search.predicted[name][0] for name in ("blend", "ien"))
            skills.append([skill(study.outcome, search.folds[0], one) for one in predicted])
        means, errors = np.mean(skills, axis=0), np.std(skills, axis=0, ddof=1) / DRAWS**0.5
        print(f"Noise, {family}: blend and iEN {means.round(3)} ± {errors.round(3)}", flush=True)


def linear() -> None:
    for name, plan in LINEAR.items():
        found = []
        for seed in range(DRAWS):
            search = nested_search(simulate_study(plan, seed), Settings(repeats=2), blend=True)
            found.append(judge_blend(search, weigh_trust(search), serial, silent))
        better, gain = sum(one.better for one in found), np.mean([one.gain.value for one in found])
        print(f"{name}: better in {better} of {DRAWS}; mean gain {gain:.4f}", flush=True)


def cpu_seconds(*command: str, cwd: str) -> float:
    before = sum(os.times()[2:4])
    subprocess.run(command, cwd=cwd, env=os.environ | ONE_THREAD, check=True, capture_output=True)
    return sum(os.times()[2:4]) - before


def time() -> None:
    """Time one repeat of the search at each size, and the whole command at the smallest."""
    plans = [Simulation(n, strong=10, moderate=0, null=p - 10, priors="none") for n, p in SIZES]
    nested_search(simulate_study(SPARSE), Settings(repeats=1, folds=3), blend=True)  # Loads code.
    for size, plan in zip(SIZES, plans, strict=True):
        study, seconds = simulate_study(plan), []
        for blend in (False, True):
            start = process_time()
            nested_search(study, Settings(repeats=1), blend=blend)
            seconds.append(process_time() - start)
        print(f"Search, {size}: {np.round(seconds, 2)} s", flush=True)
    fit = (*IMMUCAST, "fit", "s/features.csv", "--outcome", "s/outcome.csv", "--target", "outcome")
    with TemporaryDirectory() as folder:
        simulate(f"{folder}/s", plans[0])
        seconds = [
            cpu_seconds(*fit, "--jobs", "1", *options, cwd=folder)
            for options in (("--out", "alone", "--no-blend"), ("--out", "both"))
        ]
    print(f"fit, {SIZES[0]}: {np.round(seconds, 2)} s", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (noise, linear, time)}
    with start_workers(1):
        for part in sys.argv[1:] or parts:
            parts[part]()
