"""The search space: each way to weigh the features, and the models that draw on them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from immucast.arrays import Bools, Floats, Texts
from immucast.evaluate.settings import Settings
from immucast.models.names import ELASTIC_NET, IEN
from immucast.solver import Grid
from immucast.study import Study

ALL_SOURCES = "all sources"
UNEVEN_BLOCKS = 2.0  # From this ratio of sizes on, a large block may drown a small one.
PLAIN_SHARE = 1 / 3  # The weight that φ = 0 starts with, which bounds the harm of bad priors.


@dataclass(frozen=True, slots=True)
class Weighting:
    """One set of column scales: a source of priors at some φ, on some of the blocks."""

    source: str | None
    phi: float
    blocks: tuple[str, ...]
    balanced: bool


@dataclass(frozen=True, slots=True, eq=False)
class Space:
    """A grid, and for each named model the weight that each row of scales starts with.

    Besides iEN and the elastic net there is a model for each source of priors alone, named in
    `sources`, and one for each subset of blocks, named in `subsets`. All share the grid's fits.
    """

    grid: Grid
    weightings: tuple[Weighting, ...]
    models: dict[str, Floats]
    sources: dict[str, str]
    subsets: dict[str, tuple[str, ...]]

    @classmethod
    def of(cls, study: Study, settings: Settings) -> Self:
        blocks = study.profiles.blocks
        scores = {prior.name: prior.scores for prior in study.priors if np.ptp(prior.scores) > 0}
        alone = list(scores) if len(scores) > 1 else []
        if alone:
            scores[ALL_SOURCES] = np.mean(list(scores.values()), axis=0)
        phis = settings.phis[1:]
        guided = [(source, phi) for source in scores for phi in phis]
        weightings = tuple(
            Weighting(source, phi, *choice)
            for choice in block_choices(blocks, settings.weigh_blocks)
            for source, phi in [(None, 0.0), *guided]
        )
        grid = Grid(
            np.array([scales(one, blocks, scores) for one in weightings]),
            np.array(settings.l1_ratios),
            np.geomspace(1, settings.lambda_min_ratio, settings.n_lambdas),
        )

        def start(allowed: Bools) -> Floats:
            plain = np.array([one.source is None for one in weightings])
            return PLAIN_SHARE * share(allowed & plain) + (1 - PLAIN_SHARE) * share(
                allowed & ~plain
            )

        def guided_by(*sources: str) -> Floats:
            return start(np.array([one.source in (None, *sources) for one in weightings]))

        sources = {f"priors: {source}": source for source in alone}
        subsets = {
            f"blocks: {' + '.join(one.blocks)}": one.blocks
            for one in weightings
            if one.blocks != weightings[0].blocks
        }
        models = {
            IEN: guided_by(*scores),
            ELASTIC_NET: guided_by(),
            **{name: guided_by(source) for name, source in sources.items()},
            **{
                name: start(np.array([set(one.blocks) <= set(subset) for one in weightings]))
                for name, subset in subsets.items()
            },
        }
        return cls(grid, weightings, models, sources, subsets)

    @property
    def guided(self) -> bool:
        """Whether any priors tell features apart."""
        return any(one.source is not None for one in self.weightings)


def share(members: Bools) -> Floats:
    return members / max(members.sum(), 1)


def block_choices(blocks: Texts, weigh: bool) -> list[tuple[tuple[str, ...], bool]]:
    """All blocks as they are and balanced by size, each alone, and all but each."""
    distinct, sizes = np.unique(blocks, return_counts=True)
    names = tuple(distinct.tolist())
    choices = [(names, False)]
    if weigh and len(names) > 1:
        if sizes.max() >= UNEVEN_BLOCKS * sizes.min():
            choices.append((names, True))
        choices += [((name,), False) for name in names]
        choices += [(tuple(other for other in names if other != name), False) for name in names]
    return list(dict.fromkeys(choices))


def scales(weighting: Weighting, blocks: Texts, scores: dict[str, Floats]) -> Floats:
    """Return exp(-φ (1 - prior)) times the block's weight, with the largest scale at 1.

    λ is a fraction of λ_max, so a common factor changes little, and this one cannot underflow.
    """
    used = np.isin(blocks, weighting.blocks)
    exponent = np.zeros(len(blocks))
    if weighting.source is not None:
        exponent += weighting.phi * scores[weighting.source]
    if weighting.balanced:
        _, block, sizes = np.unique(blocks, return_inverse=True, return_counts=True)
        exponent -= np.log(sizes[block]) / 2  # Every block then has the same total variance.
    return np.exp(np.where(used, exponent, -np.inf) - exponent[used].max())
