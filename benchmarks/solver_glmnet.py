"""Run R's glmnet on a list of paths. Only `glmnet` and `predict` are timed."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import ONE_THREAD, time_command
from benchmarks.solver_examples import Example
from immucast.arrays import Floats, Ints


class GlmnetPath(NamedTuple):
    """A path on the rows outside two folds, which predicts the `inner` one."""

    outer: int
    inner: int
    scale: int
    ratio: float
    n_lambdas: int = 100


def run_glmnet(
    example: Example, folds: Ints, scales: Floats, paths: Sequence[GlmnetPath]
) -> tuple[Floats, float]:
    """Return each path's seconds, and the optimality residual of the last."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        example.X.T.tofile(folder / "X.bin")
        scales.tofile(folder / "scales.bin")
        rows = pd.DataFrame({"y": example.y, "event": example.event, "fold": folds})
        rows.to_csv(folder / "rows.csv")
        pd.DataFrame(paths).to_csv(folder / "paths.csv")
        script = Path(__file__).with_suffix(".R")
        time_command(["Rscript", script, folder, example.family], env=ONE_THREAD)
        seconds, lambdas, fit = (
            np.fromfile(folder / f"{n}.bin") for n in ("seconds", "lambdas", "fit")
        )

    last = paths[-1]
    fitted = example.take(np.flatnonzero(~np.isin(folds, last[:2])))
    fitted.X *= scales[last.scale]
    fit = fit.reshape(-1, len(lambdas), 1 + example.X.shape[1]).transpose(1, 2, 0)
    # glmnet divides a gaussian ridge by the spread of y.
    unit = fitted.y.std() if example.family == "gaussian" else 1.0
    return seconds, max(
        fitted.violation(one[0], one[1:], penalty * last.ratio, penalty * (1 - last.ratio) / unit)
        for one, penalty in zip(fit, lambdas, strict=True)
    )
