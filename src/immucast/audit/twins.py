"""Find samples that are one subject's, from their profiles alone."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from immucast.arrays import Bools, Floats, Ints
from immucast.prepare.steps.order import Ordered
from immucast.prepare.steps.ranks import normal_scores, ranks
from immucast.prepare.steps.step import block_columns
from immucast.study import Profiles

FEWEST_FEATURES = 6
FEWEST_SAMPLES = 12
FEATURES_PER_BLOCK = 2000
LARGEST_SHARE = 1 / 6  # Of the samples. A larger cluster is a batch or a kind of patient.
TAIL = 0.88  # The quantile that sets a sample's scale: far out, but short of its own visits.
COMMON = 0.45  # From this share of samples with a twin, repeats are evidently the design,
LOOSE = 1.5  # and a likeness of this many standard deviations is then enough.
STANDS_APART = 2.0  # A twin's lead over the next sample, in standard deviations.
AGREEMENT = 1 / 3  # The correlation of twins' outcomes.
ALL_APART = 0.75
FEWEST_CLUSTERS = 8  # Fewer are kinds of patient or batches, unless each has one outcome.


@dataclass(frozen=True, eq=False)
class Likeness:
    """How alike each pair of samples is, in standard deviations of the pairs of strangers.

    Disease, time and batch move many features together, while a person shows in all the other
    directions. So `personal` caps the strongest axes. In a study of a few subjects with many
    visits those axes are the subjects, and `overall` sees them.
    """

    personal: Floats
    overall: Floats

    @classmethod
    def of(cls, profiles: Profiles, nuisance: Floats) -> Self | None:
        """Leave out what the `nuisance` columns explain. None means that the table is too small."""
        blocks = (columns for _, columns in block_columns(profiles.blocks))
        chosen = np.concatenate([one[:: 1 + len(one) // FEATURES_PER_BLOCK] for one in blocks])
        scores = normal_scores(profiles.values[:, chosen])
        scores[np.isnan(scores)] = 0
        scores = scores[:, np.ptp(scores, axis=0) > 0]
        if scores.shape[1] < FEWEST_FEATURES or len(scores) < FEWEST_SAMPLES:
            return None
        known = np.column_stack([np.ones(len(scores)), nuisance])
        scores -= known @ (np.linalg.pinv(known, 1e-10) @ scores)
        wide = scores.shape[1] > len(scores)
        squares, axes = np.linalg.eigh(scores @ scores.T if wide else scores.T @ scores)
        sizes = np.sqrt(np.maximum(squares, 1e-12))
        places = axes * sizes if wide else scores @ axes
        cap = sizes[-1 - len(sizes) // 4]
        capped = places * np.minimum(1, cap / sizes)
        return cls(standardised(capped, TAIL), standardised(places, 0.75))

    def twins(self, known: Ints, outcome: Floats, any_outcome: bool = False) -> Ints:
        """Number the groups of near twins. Samples in one `known` group need no finding.

        With `any_outcome`, the groups must serve other outcomes too.
        """
        n = len(known)
        # Among few samples the scale itself is uncertain, so the limit has a floor.
        beyond_chance = max(float(-ndtri(2 / (n * (n - 1)))), 3.0)

        def newly_joined(groups: Ints) -> float:
            return float(np.mean(varies_within(groups, known)))

        personal, overall = Tree(self.personal), Tree(self.overall)
        close = personal.cut(beyond_chance)
        if newly_joined(close) >= COMMON and (any_outcome or self.are_people(close, outcome)):
            return personal.cut(LOOSE)
        apart = overall.cut(beyond_chance, largest=1 / 4)
        one_outcome = not varies_within(apart, outcome).any()
        enough = one_outcome or np.sum(np.bincount(apart) > 1) >= FEWEST_CLUSTERS
        if newly_joined(apart) >= ALL_APART and enough:
            return overall.cut(LOOSE, largest=1 / 4)
        return personal.cut(2 * beyond_chance)

    def are_people(self, groups: Ints, outcome: Floats) -> bool:
        """Tell one person's samples from neighbours in a continuum, such as kindred tumours.

        They stand apart from all others, or else they share the outcome, which is what would leak.
        """
        same = groups[:, None] == groups
        mates = same & ~np.eye(len(groups), dtype=bool)
        inside, outside = (np.where(one, self.personal, -np.inf).max(1) for one in (mates, ~same))
        if np.median((inside - outside)[mates.any(axis=1)]) >= STANDS_APART:
            return True
        ranked = ranks(outcome)
        first, second = np.nonzero(mates)
        return 1 - np.mean((ranked[first] - ranked[second]) ** 2) / (2 * ranked.var()) > AGREEMENT

    @cached_property
    def neighbour_ranks(self) -> list[Floats]:
        return [ranks(-view) for view in (self.personal, self.overall)]

    def nearness(self, pairs: np.ndarray) -> float:
        """Return the mean rank of some pairs among each sample's neighbours; 0.5 is chance."""
        return min(float(view[pairs].mean() / len(view)) for view in self.neighbour_ranks)


class Tree:
    """Average linkage, in which one odd pair cannot chain two subjects together."""

    def __init__(self, likeness: Floats) -> None:
        from scipy.cluster.hierarchy import linkage  # Slow to load, and often not needed.

        self.n, self.top = len(likeness), likeness.max()
        self.merges = linkage(self.top - likeness[~np.tri(self.n, dtype=bool)], "average")

    def cut(self, least: float, largest: float = LARGEST_SHARE) -> Ints:
        """Number the clusters that are at least so alike, splitting any that is too large."""
        groups = np.arange(2 * self.n - 1)
        first, second, distance, size = self.merges.T
        taken = (self.top - distance >= least) & (size <= max(2, largest * self.n))
        for at in np.flatnonzero(taken)[::-1]:
            groups[int(first[at])] = groups[int(second[at])] = groups[self.n + at]
        return groups[: self.n]


def varies_within(groups: np.ndarray, values: np.ndarray) -> Bools:
    """Mark the samples whose group holds more than one value."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    return np.bincount(group, values != values[first][group])[group] > 0


def standardised(places: Floats, tail: float) -> Floats:
    """Return Fisher's z of the samples' cosines, against each sample's own other pairs."""
    unit = places / np.maximum(np.linalg.norm(places, axis=1, keepdims=True), 1e-12)
    z = np.arctanh(np.clip(unit @ unit.T, -0.999999, 0.999999))
    others = z[~np.eye(len(z), dtype=bool)].reshape(len(z), -1)
    middle, high = map(Ordered.of(others.T).quantile, (0.5, tail))
    spread = (high - middle) / ndtri(tail)
    spread = np.sqrt((spread**2 + np.median(spread) ** 2) / 2 + 1e-12)
    return (z - (middle[:, None] + middle) / 2) / np.sqrt(spread[:, None] * spread)


def identical_rows(values: Floats) -> Ints:
    """Number the rows, giving equal ones one number where that cannot be a coincidence."""
    first: dict[bytes, int] = {}
    groups = np.arange(len(values))
    glimpses = [row.tobytes() for row in values[:, :: 1 + values.shape[1] // 100]]
    uses = Counter(glimpses)
    for at in (at for at, glimpse in enumerate(glimpses) if uses[glimpse] > 1):
        groups[at] = first.setdefault(values[at].tobytes(), at)
    for group in np.flatnonzero(np.bincount(groups) > 1):
        # Rows of a few 0s and 1s, or of nothing but gaps, are often equal by chance.
        shares = np.mean(values == values[group], axis=0)
        if -np.log(shares[shares > 0]).sum() < 2 * np.log(len(values)) + 3:
            groups[groups == group] = np.flatnonzero(groups == group)
    return groups
