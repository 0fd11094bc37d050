"""Choose the short signature: the smallest model that is as good as the full one within noise."""

from dataclasses import dataclass, replace

import numpy as np

from immucast.arrays import Floats, Ints
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.intervals import Estimate
from immucast.evaluate.learner import Training
from immucast.models.ien.choice import choose, smallest_faithful
from immucast.models.ien.learner import short_name
from immucast.models.ien.linear import Linear
from immucast.models.ien.request import PanelRequest
from immucast.models.ien.search import Search
from immucast.models.names import ELASTIC_NET, IEN

LEAST_GAIN = 1.5  # In standard errors. At 1, noise gets a signature in one run of ten.
STAND_IN_CORRELATION = 0.8
MOST_STAND_INS = 3


@dataclass(frozen=True, slots=True, eq=False)
class Signature:
    """The short model, its held-out predictions and score, and the scores at every size.

    `frequency` is the share of outer training sets whose short model held each feature.
    `stand_ins` gives for each column of the signature the columns most correlated with it.
    `as_good` is False where it is empty, or falls short of the full model.
    Its size is `requested` or chosen. It is `exploratory` unless it clearly beats the baseline.
    """

    model: Linear
    predicted: Floats
    score: Estimate
    frequency: Floats
    stand_ins: dict[int, list[tuple[int, float]]]
    sizes: tuple[int, ...]
    curves: dict[str, list[Estimate]]
    as_good: bool = False
    requested: bool = False
    exploratory: bool = False

    @property
    def columns(self) -> Ints:
        """The features in use, the weightiest first."""
        return self.model.weightiest()


def suggests_a_signal(gain: Estimate) -> bool:
    return gain.above_zero or gain.value > LEAST_GAIN * gain.error


def choose_signature(
    search: Search,
    request: PanelRequest,
    training: Training,
    models: dict[str, Linear],
    has_signal: bool,
    confounded: bool,
) -> Signature:
    """Keep as few blocks, and then features, as match them all, or the size that is asked for."""
    held_out, learner = search.held_out, search.learner
    sizes, blocks = learner.sizes, search.study.profiles.blocks
    X = training.centred[0]

    def curve(model: str) -> list[Estimate]:
        return [*map(held_out.estimate, (BASELINE, *(short_name(model, size) for size in sizes)))]

    curves = {IEN: curve(IEN)}
    curves[ELASTIC_NET] = curve(ELASTIC_NET) if learner.space.guided else curves[IEN]
    empty = Signature(
        model=models[BASELINE],
        predicted=search.predicted[BASELINE],
        score=curves[IEN][0],
        frequency=np.zeros(X.shape[1]),
        stand_ins={},
        sizes=(0, *sizes),
        curves=curves,
    )
    if confounded or not (has_signal or request.exact):
        return empty
    dense = (IEN, *learner.space.subsets)
    final, tried = learner.shorten(training, models, dense), sizes[-1:] if request.exact else sizes
    offers = {
        name: smallest_faithful(held_out, name, [short_name(name, size) for size in tried])
        for name in dense
    }
    if request.exact:  # A small block may not have that many.
        offers = {
            name: short
            for name, short in offers.items()
            if name == IEN or len(final[short].columns) == sizes[-1]
        }

    def burden(name: str, place: tuple[int, int] | None) -> tuple[float, ...]:
        used = search.repeats[place[0]].columns[place[1]][name] if place else final[name].columns
        # A model without features asks for nothing, but is no signature.
        return not len(used), *request.burden(set(blocks[used])), len(used)

    choice = choose(search, offers, burden)
    clear = has_signal and held_out.gain(IEN, BASELINE).above_zero and choice.gain.above_zero
    return replace(
        empty,
        model=final[choice.name],
        predicted=choice.predicted,
        score=choice.score,
        frequency=search.selection_frequency(choice.name),
        stand_ins=stand_ins(X, final[choice.name].columns),
        as_good=choice.as_good,
        requested=request.exact,
        exploratory=not clear,
    )


def stand_ins(X: Floats, columns: Ints) -> dict[int, list[tuple[int, float]]]:
    norms = np.sqrt(np.einsum("ij,ij->j", X, X))
    correlations = X[:, columns].T @ X / np.maximum(np.outer(norms[columns], norms), 1e-300)
    correlations[:, columns] = 0
    return {
        int(column): [
            (int(other), float(row[other]))
            for other in np.argsort(-np.abs(row), kind="stable")[:MOST_STAND_INS]
            if abs(row[other]) >= STAND_IN_CORRELATION
        ]
        for column, row in zip(columns, correlations, strict=True)
    }
