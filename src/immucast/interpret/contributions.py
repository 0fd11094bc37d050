"""Why a sample has its prediction: what each input adds to the average sample's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints, Texts
from immucast.errors import counted
from immucast.evaluate.learner import Predictor
from immucast.families import Family
from immucast.prepare.pipeline import Preparation
from immucast.study import Profiles

AVERAGE = "(average sample)"
MOST_ROWS = 5_000_000
CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True, slots=True, eq=False)
class Contributions:
    """Each sample's inputs, the weightiest first, as positions in `names`, and their `parts`.

    `parts` is samples × inputs × columns, where `labels` names any columns. With `average` and
    `rest`, the sum of the inputs that are not listed, they add up to the linear predictor.
    `values` holds the listed inputs as measured, and `standardised` as the model sees them.
    """

    samples: Texts
    names: Texts
    labels: tuple[str, ...]
    average: Floats
    inputs: Ints
    parts: Floats
    rest: Floats
    values: Floats
    standardised: Floats

    def table(self) -> pd.DataFrame:
        """Return a row per sample and input, led by one for the average sample."""
        n, listed, width = self.parts.shape
        names = [*self.names.tolist(), AVERAGE]
        codes = [np.full((n, 1), len(self.names)), self.inputs]
        parts = [np.broadcast_to(self.average, (n, 1, width)), self.parts]
        if unlisted := len(self.names) - listed:
            codes.append(np.full((n, 1), len(names)))
            names.append(f"({counted(unlisted, 'other feature')})")
            parts.append(self.rest[:, None])
        features = np.array(names, object)[np.hstack(codes)].repeat(width, axis=0)
        columns = {"sample": self.samples.astype(object).repeat(features.shape[1] * width)}
        columns["feature"] = features.ravel()
        columns["contribution"] = np.hstack(parts).transpose(0, 2, 1).ravel() + 0.0
        if self.labels:
            columns["class"] = np.tile(np.array(self.labels, object).repeat(features.shape[1]), n)
        return pd.DataFrame(columns)


def explain_samples(
    predictor: Predictor,
    preparation: Preparation,
    profiles: Profiles,
    rows: Ints,
    family: Family,
    classes: tuple[str, ...],
) -> Contributions:
    """Explain some `rows`. The cohort is prepared whole, as it was for its predictions."""
    X, covariates = (one[rows] for one in preparation.apply(profiles))
    columns = predictor.columns
    names = np.array([*profiles.features[columns].tolist(), *profiles.covariate_names], str)
    labels = classes if family.per_class else ()
    width = len(labels) or 1
    listed = max(1, MOST_ROWS // (len(rows) * width or 1))
    pieces = []
    for some in np.array_split(np.arange(len(rows)), 1 + X.size * width // CELLS_AT_ONCE):
        average, parts = predictor.explain(X[some], covariates[some])
        # Ordered levels share their contributions. The first column is that of the lowest cut.
        average, parts = average[:width], parts[:, :, :width]
        order = np.argsort(-np.abs(parts).max(axis=2), axis=1, kind="stable")
        parts = np.take_along_axis(parts, order[:, :, None], axis=1)
        rest = parts[:, listed:].sum(axis=1)
        pieces.append((order[:, :listed].copy(), parts[:, :listed].copy(), rest))
    inputs, parts, rest = (np.concatenate(one) for one in zip(*pieces, strict=True))
    measured = preparation.measured(profiles)[np.ix_(rows, columns)], profiles.covariates[rows]
    values, standardised = (
        np.take_along_axis(np.hstack(both), inputs, axis=1)
        for both in (measured, (X[:, columns], covariates))
    )
    return Contributions(
        profiles.samples[rows], names, labels, average, inputs, parts, rest, values, standardised
    )
