"""One path.

`enet_path` on one core: 100 lambdas down to 0.01 of the largest, on standardised features, best of
several calls. Each peer makes one call (or one warm-started loop, where it has no path function)
at its default tolerance and with its own early stopping. The error is the largest optimality
residual along the path, computed from the coefficients by the same NumPy code for all. Simulated
features correlate at 0.6 in blocks of 20. Beside glmnet stands the fastest of adelie, celer,
scikit-learn and skglm. celer has no logistic elastic net with an intercept.

The Python peers live in an environment of their own, because adelie needs NumPy 1:
`python -m venv .venv-peers && .venv-peers/bin/pip install adelie celer skglm`.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import DATA, ONE_THREAD, ROOT, Row, time_call, time_command
from benchmarks.solver_examples import Example, ltp, simulate
from benchmarks.solver_glmnet import GlmnetPath, run_glmnet
from immucast.solver import enet_path, lambda_sequence

PEERS = ROOT / ".venv-peers" / "bin" / "python"


def cases() -> Iterator[tuple[str, Example, float]]:
    for family in "gaussian", "binomial":
        for ratio in (0.5, 1.0) if DATA.is_dir() else ():
            yield "LTP", ltp(family).standardised(), ratio
        yield "Simulated", simulate(1, 180, 7500, family).standardised(), 0.5
        yield "Simulated", simulate(2, 500, 500, family).standardised(), 1.0


def beside_glmnet(name: str, example: Example, ratio: float) -> Row:
    n, p = example.X.shape
    arguments = example.X, example.y, ratio
    lambdas = lambda_sequence(*arguments, example.family)
    call = partial(enet_path, *arguments, family=example.family)
    paths = [GlmnetPath(-1, -1, 0, ratio)] * (20 if name == "LTP" else 3)
    seconds, error = run_glmnet(example, np.zeros(n, int), np.ones((1, p)), paths)
    return Row(
        f"{name} {n} × {p:,}, {example.family}, α = {ratio:g}",
        time_call(call, repeats=len(paths)),
        "glmnet",
        seconds.min(),
        error=example.path_violation(*call(), lambdas, ratio),
        peer_error=error,
    )


@threadpool_limits.wrap(limits=1)
def measure() -> list[Row]:
    rows = []
    with TemporaryDirectory() as root:
        problems = []
        for number, (name, example, ratio) in enumerate(cases()):
            folder = Path(root, str(number))
            folder.mkdir()
            lambdas = lambda_sequence(example.X, example.y, ratio, example.family)
            given = {"X": example.X, "y": example.y, "family": example.family}
            np.savez(folder / "problem.npz", **given, ratio=ratio, lambdas=lambdas)
            problems.append((folder, name, example, ratio, lambdas))
        time_command([PEERS, Path(__file__).with_name("solver_peers.py"), root], env=ONE_THREAD)

        for folder, name, example, ratio, lambdas in problems:
            ours, others = beside_glmnet(name, example, ratio), []
            for path in sorted(folder.glob("*.fit.npz")):
                with np.load(path) as fit:
                    seconds, intercepts, betas = fit["seconds"], fit["intercepts"], fit["betas"]
                done = len(betas)
                peer = replace(
                    ours,
                    peer=path.name.removesuffix(".fit.npz"),
                    peer_seconds=float(seconds),
                    peer_error=example.path_violation(intercepts, betas, lambdas[:done], ratio),
                    note="" if done == len(lambdas) else f"the peer stopped after {done} lambdas",
                )
                others.append(peer)
            rows += [ours, min(others, key=lambda row: row.peer_seconds)]
    return rows
