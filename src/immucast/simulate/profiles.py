"""Studies with a known truth. The defaults are the simulation of the iEN paper."""

from dataclasses import dataclass
from itertools import product
from math import ceil
from typing import Literal, get_args

import numpy as np

from immucast.arrays import Floats, Ints, Texts
from immucast.errors import DataError
from immucast.families import FAMILIES, family_named
from immucast.study import Prior, Profiles, Study

PriorKind = Literal["true", "shuffled", "uniform", "none"]

FEATURE_SD = 15.0
SUBJECT_SHARE = 0.5  # Of the variance of features and noise, where a subject has several visits.
CELL_TYPES = (
    *("Bcells", "CD4Tnaive", "CD4Tmem", "CD8Tnaive", "CD8Tmem", "Tregs", "NK", "cMCs", "ncMCs"),
    *("mDCs", "pDCs", "Granulocytes", "intMCs", "gdTcells", "NKT", "MDSCs", "Th1", "Basophils"),
)
STIMULATIONS = ("unstim", "IFNa", "IL2_IL6", "LPS")
MARKERS = ("STAT1", "STAT3", "STAT5", "ERK", "P38", "MAPKAPK2", "S6", "CREB", "NFkB", "IkB")


@dataclass(frozen=True, slots=True)
class Simulation:
    """What to simulate. The defaults are the simulation of the iEN paper.

    Parameters
    ----------
    subjects, visits : int
        A subject's visits resemble each other.
    strong, moderate, null : int
        Features with weights of ±1, of ±`moderate_weight` and of 0.
    moderate_weight : float
    noise : float
        The SD of what is added to the weighted sum, whose own SD is 1. Classes, counts and times
        have noise of their own, and a smaller value makes the sum's effect on them steeper.
    correlation, block_size
        Features correlate so much within runs of this length.
    family : str
    priors : {"true", "shuffled", "uniform", "none"}
        True priors score the three kinds of feature 1, 0.5 and 0.

    Examples
    --------
    >>> Simulation(strong=5, moderate=0, null=95).n_features
    100
    """

    subjects: int = 100
    visits: int = 1
    strong: int = 50
    moderate: int = 200
    null: int = 450
    moderate_weight: float = 0.2
    noise: float = 0.5
    correlation: float = 0.0
    block_size: int = 10
    family: str = "gaussian"
    priors: PriorKind = "true"

    def __post_init__(self) -> None:
        least = {"subjects": 2, "visits": 1, "strong": 0, "moderate": 0, "null": 0, "block_size": 1}
        for name, bound in least.items():
            if getattr(self, name) < bound:
                raise DataError(f"{name} is {getattr(self, name)}, but must be {bound} or more.")
        if self.n_features == 0:
            raise DataError("There are no features to simulate. Raise strong, moderate or null.")
        if self.subjects * self.visits * self.n_features > 3e8:
            raise DataError("That is over 300 million values. Use fewer subjects or features.")
        for name in ("correlation", "moderate_weight"):
            if not 0 <= getattr(self, name) <= 1:
                raise DataError(f"{name} is {getattr(self, name)}, but must be from 0 to 1.")
        if not 0 < self.noise < np.inf:
            raise DataError(f"noise is {self.noise}, but must be a number above 0.")
        for name, kinds in (("family", FAMILIES), ("priors", get_args(PriorKind))):
            if getattr(self, name) not in kinds:
                raise DataError(f"{name} must be one of: {', '.join(kinds)}.")

    @property
    def n_features(self) -> int:
        return self.strong + self.moderate + self.null


@dataclass(frozen=True, slots=True, eq=False)
class Truth:
    """The population that simulated subjects come from.

    `weights` is per unit of each feature, and features × 3 for three classes. `relevance` is 1
    for a strong feature, 0.5 for a moderate one and 0 for the others.
    """

    simulation: Simulation
    features: Texts
    means: Floats
    weights: Floats
    relevance: Floats
    priors: tuple[Prior, ...]

    def signal(self, values: Floats) -> Floats:
        """The weighted sum behind the outcome, which no model can improve on."""
        return (values - self.means) @ self.weights

    def draw(self, subjects: int | None = None, seed: int = 0, prefix: str = "S") -> Study:
        """Draw a study. Another `seed` or `prefix` gives new subjects."""
        plan = self.simulation
        count = plan.subjects if subjects is None else subjects
        rng = np.random.default_rng([1, seed, *prefix.encode()])
        runs = _runs(plan)
        shared = _visit_normals(rng, count, plan.visits, runs[-1] + 1)[:, runs]
        own = _visit_normals(rng, count, plan.visits, plan.n_features)
        scores = np.sqrt(plan.correlation) * shared + np.sqrt(1 - plan.correlation) * own
        values = self.means + FEATURE_SD * scores
        people = _numbered(prefix, count)
        visits = _numbered("_v", plan.visits) if plan.visits > 1 else [""]
        profiles = Profiles(
            samples=np.array([person + visit for person in people for visit in visits]),
            subjects=np.repeat(people, plan.visits),
            features=self.features,
            blocks=np.full(plan.n_features, "features"),
            values=values,
            covariate_names=(),
            covariates=np.empty((len(values), 0)),
        )

        def normals() -> Floats:
            return _visit_normals(rng, count, plan.visits, 1)[:, 0]

        outcome = family_named(plan.family).draw(self.signal(values), plan.noise, normals, rng)
        return Study(profiles, outcome, self.priors, subjects_known=True)


def simulate_truth(simulation: Simulation, seed: int = 0) -> Truth:
    """Decide which features matter and how much. The number of subjects plays no part."""
    rng = np.random.default_rng([0, seed])
    sizes = [simulation.strong, simulation.moderate, simulation.null]
    relevance = rng.permutation(np.repeat([1.0, 0.5, 0.0], sizes))
    size = np.select([relevance == 1, relevance == 0.5], [1.0, simulation.moderate_weight])
    columns = 3 if family_named(simulation.family).per_class else 1
    weights = size[:, None] * rng.choice([-1.0, 1.0], (len(size), columns)) + 0.0  # No −0.
    run_sums = np.add.reduceat(weights, np.arange(0, len(size), simulation.block_size))
    variance = simulation.correlation * np.sum(run_sums**2, axis=0)
    variance += (1 - simulation.correlation) * np.sum(weights**2, axis=0)
    weights /= FEATURE_SD * np.sqrt(np.where(variance > 0, variance, 1))
    means = rng.normal(0, FEATURE_SD, len(size))
    scores = {
        "true": relevance,
        "shuffled": rng.permutation(relevance),
        "uniform": rng.uniform(size=len(size)),
    }.get(simulation.priors)
    return Truth(
        simulation,
        _feature_names(len(size)),
        means,
        weights if columns > 1 else weights[:, 0],
        relevance,
        () if scores is None else (Prior("priors", scores),),
    )


def simulate_study(simulation: Simulation | None = None, seed: int = 0) -> Study:
    """Draw one study. `simulate_truth` with the same arguments gives the truth behind it.

    Parameters
    ----------
    simulation : Simulation, optional
    seed : int

    Returns
    -------
    Study

    Examples
    --------
    >>> simulate_study(Simulation(subjects=20, visits=2)).profiles.values.shape
    (40, 700)
    """
    return simulate_truth(simulation or Simulation(), seed).draw(seed=seed)


def _runs(simulation: Simulation) -> Ints:
    return np.arange(simulation.n_features) // simulation.block_size


def _visit_normals(rng: np.random.Generator, subjects: int, visits: int, columns: int) -> Floats:
    lasting = np.repeat(rng.standard_normal((subjects, columns)), visits, axis=0)
    if visits == 1:
        return lasting
    passing = rng.standard_normal(lasting.shape)
    return np.sqrt(SUBJECT_SHARE) * lasting + np.sqrt(1 - SUBJECT_SHARE) * passing


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1)]


def _feature_names(count: int) -> Texts:
    needed = ceil(count / (len(STIMULATIONS) * len(MARKERS)))
    cells = [*CELL_TYPES, *_numbered("cluster", max(needed - len(CELL_TYPES), 0))]
    names = [".".join(parts) for parts in product(cells[:needed], STIMULATIONS, MARKERS)]
    return np.sort(names[:count])
