"""What may add to a subject's own baseline, each with a prior on how much."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.models.vaccine.baseline import Baseline
from immucast.models.vaccine.cubes import AssayCube, divide, mean, normal_scores, robust_scores
from immucast.models.vaccine.mcia import MCIA

# Prior SDs of a term's partial correlation with the outcome.
LIKELY, PLAUSIBLE, DOUBTFUL = 0.1, 0.05, 0.015
N_FACTORS = 3
PATTERN_PENALTY = 2.0
FLOOR_SCALE = 3.0  # Brings a 0/1 marker of a few subjects near unit variance.


@dataclass(frozen=True, slots=True)
class Term:
    """A `response` term acts only as far as the vaccine moves the readout. A `general` one is
    about measurement, so what one assay shows of it carries over to the others."""

    name: str
    prior_sd: float
    response: bool = False
    general: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class TermValues:
    """`values` is subjects × readouts × terms, with what the baseline explains taken out.

    `stand_in` is the baseline that the subject's other data suggests, for those who lack it.
    """

    terms: tuple[Term, ...]
    values: Floats
    stand_in: Floats

    @classmethod
    def of(cls, assay: str, baselines: Mapping[str, Baseline], context: "Context") -> Self:
        own = baselines[assay]
        start = own.cube.by_cohort(normal_scores, own.profile)
        terms, columns = [], []
        for term, raw in _candidates(assay, baselines, context):
            spread = np.broadcast_to(raw, start.shape).astype(float)
            column = own.cube.by_cohort(_beyond, spread, start)
            if raw.dtype == bool:
                column *= FLOOR_SCALE
            else:
                column = own.cube.by_cohort(_to_unit_size, column, start)
                column *= own.noise_kept if term.general else 1
            if np.abs(column).max() > 1e-6:
                terms.append(term)
                columns.append(column)
        values = np.stack(columns, axis=-1) if columns else np.empty((*start.shape, 0))
        fitted = _kernel_ridge(np.mean(list(context.kernels.values()), axis=0), own.profile)
        return cls(tuple(terms), values, fitted)

    def gated(self, responding: Floats) -> Floats:
        gates = np.where([term.response for term in self.terms], responding[:, None], 1.0)
        return self.values * gates


@dataclass(frozen=True, slots=True, eq=False)
class Context:
    """What describes a subject as a whole, and the subjects' similarity by each source."""

    traits: dict[Term, Floats]
    kernels: dict[str, Floats]

    @classmethod
    def of(
        cls, baselines: Mapping[str, Baseline], clinical: pd.DataFrame, modules: pd.DataFrame
    ) -> Self:
        by_cohort = next(iter(baselines.values())).cube.by_cohort
        facts = np.nan_to_num(by_cohort(robust_scores, clinical.to_numpy(dtype=float)))
        traits = {}
        for name, column in zip(clinical, facts.T, strict=True):
            traits[Term(name, PLAUSIBLE, response=True)] = column
            if name.startswith("priming"):  # Priming lasts, so it marks who a subject is.
                traits[Term(name, PLAUSIBLE)] = column
        for name, column in modules.items():
            traits[Term(f"module {name}", DOUBTFUL, response=True)] = column.fillna(0).to_numpy()
        blocks = {name: np.nan_to_num(own.profile) for name, own in baselines.items()}
        blocks = {name: block for name, block in blocks.items() if block.any()}
        if blocks:
            factors = MCIA(N_FACTORS, "centered_only", "inertia").fit(blocks).scores_
            for k, column in enumerate(factors.to_numpy().T, 1):
                traits[Term(f"omics factor {k}", DOUBTFUL, response=True)] = column
        sources = blocks | {"clinical": facts}
        return cls(traits, {name: X @ X.T / max(X.shape[1], 1) for name, X in sources.items()})


def _candidates(
    assay: str, baselines: Mapping[str, Baseline], context: Context
) -> Iterator[tuple[Term, np.ndarray]]:
    own = baselines[assay]
    cube, profile = own.cube, np.nan_to_num(own.profile)
    yield Term("specimen's overall level", LIKELY, general=True), mean(own.profile, 1)[:, None]
    yield Term("visit-to-visit pattern", LIKELY, general=True), _visit_pattern(cube, profile)
    related = cube.by_cohort(_from_other_readouts, own.profile)
    yield Term("related readouts", PLAUSIBLE, general=True), related
    yield Term("related readouts", PLAUSIBLE, response=True), related
    yield Term("limit of detection", LIKELY, general=True), own.floor
    yield Term("limit of detection", LIKELY, response=True), own.floor
    for key, family in cube.families.items():
        kin = family.to_numpy()[:, None] == family.to_numpy()
        np.fill_diagonal(kin, False)
        yield Term(f"same {key}", LIKELY, response=True), divide(profile @ kin, kin.sum(axis=0))

    others = [name for name in baselines if name != assay and name in context.kernels]
    if others:
        kernel = np.mean([context.kernels[name] for name in others], axis=0)
        yield Term("other assays", DOUBTFUL, general=True), _kernel_ridge(kernel, own.profile)
        twins = [
            pd.DataFrame(baselines[name].profile, columns=baselines[name].cube.readouts)
            .reindex(columns=cube.readouts)
            .to_numpy()
            for name in others
        ]
        yield Term("same readout in another assay", PLAUSIBLE, general=True), mean(np.array(twins))
    for term, column in context.traits.items():
        yield term, column[:, None]


def _beyond(term: Floats, start: Floats) -> Floats:
    """Return the residuals of a term on the baseline; 0 for those who lack the baseline."""
    term = np.where(np.isnan(start), np.nan, term)
    term = term - mean(term)
    return np.nan_to_num(term - start * divide(mean(term * start), mean(start**2)))


def _to_unit_size(term: Floats, start: Floats) -> Floats:
    """Scale a term to unit variance over the assay, and to no more in any one readout."""
    squares = np.where(np.isnan(start), np.nan, term**2)
    return divide(term, np.sqrt(np.maximum(mean(squares), mean(squares, axis=(0, 1)))))


def _from_other_readouts(profile: Floats) -> Floats:
    """Predict each value from the subject's other readouts, by ridge on the other subjects."""
    X = np.nan_to_num(profile)
    n = max(X.any(axis=1).sum(), 1)
    # With P = (XᵀX / n + I)⁻¹, the prediction is x - P x / diag(P); a rank-one update drops x.
    XP = n * np.linalg.solve(X @ X.T + n * np.eye(len(X)), X)
    free = 1 - (X * XP).sum(axis=1, keepdims=True) / n
    diagonal = 1 - (X * XP).sum(axis=0) / n + XP**2 / (n * free)
    return X - XP / free / diagonal


def _kernel_ridge(kernel: Floats, profile: Floats) -> Floats:
    """Predict every subject's profile from the others', scaled by how well that works."""
    known = ~np.isnan(profile).all(axis=1)
    Y = np.nan_to_num(profile[known])
    inverse = np.linalg.inv(kernel[np.ix_(known, known)] + np.eye(len(Y)))
    dual = inverse @ Y
    fitted = kernel[:, known] @ dual
    left_out = fitted[known] = Y - dual / np.diag(inverse)[:, None]
    return fitted * divide((left_out * Y).sum(axis=0), (left_out**2).sum(axis=0)).clip(0.1, 1)


def _visit_pattern(cube: AssayCube, profile: Floats) -> Floats:
    """Predict how a subject's other visits differ from this one, from the whole specimen.

    This learns which patterns are a bad day's or a bad sample's, and which are the subject's own.
    A subject's own visits take no part in their prediction.
    """
    scores = np.array([cube.by_cohort(robust_scores, visit) for visit in cube.values])
    breadth = np.sum(~np.isnan(scores), axis=2)
    usable = breadth > breadth.max(axis=0) / 2
    usable &= usable.sum(axis=0) > 1
    if not usable.any():
        return np.zeros_like(profile)
    subjects = np.nonzero(usable)[1]
    visits = usable.sum(axis=0)[subjects, None]
    X = np.nan_to_num(scores[usable])
    Y = (np.nansum(scores * usable[..., None], axis=0)[subjects] - X) / (visits - 1)
    Y -= X * divide((X * Y).sum(axis=0), (X**2).sum(axis=0))
    # Each subject weighs the same, however many visits they made.
    X, Y = X / np.sqrt(visits * X.shape[1]), Y / np.sqrt(visits)
    solved = np.linalg.solve(X.T @ X + PATTERN_PENALTY * np.eye(X.shape[1]), X.T)
    coefficients = solved @ Y
    predicted, residuals = profile @ coefficients, Y - X @ coefficients
    for subject in np.unique(subjects):
        own = subjects == subject
        left_out = np.linalg.solve(np.eye(own.sum()) - X[own] @ solved[:, own], residuals[own])
        predicted[subject] -= profile[subject] @ solved[:, own] @ left_out
    return predicted
