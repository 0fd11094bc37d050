"""The few kinds of calculation behind the published models. Each gives one score per subject."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from immucast.models.vaccine.components import gram_axes, leading_signs
from immucast.models.vaccine.literature.cohort import DayZero, standardised
from immucast.models.vaccine.literature.tables import packaged, rows_of, signs

N_COMPONENTS = 5
UNDERFLOW = -42  # Below this log density the authors' tables hold 0, which they count as 0.001.
RESPONDER_ODDS = 14 / 20  # In the cohort of Bartholomeus et al.


@dataclass(frozen=True, slots=True, eq=False)
class SignatureScores:
    """`scores` is empty where the cohort lacks what the model needs."""

    scores: pd.Series
    remarks: tuple[str, ...] = ()


Method = Callable[[str, pd.DataFrame, DayZero], SignatureScores]
"""Takes the model's name, the cohort's values on the model's scale, and the cohort."""


def nothing(reason: str) -> SignatureScores:
    return SignatureScores(pd.Series(dtype=float), (reason,))


def over_genes(
    combine: Callable[[pd.DataFrame, pd.Series], pd.Series],
    weights: pd.Series,
    values: pd.DataFrame,
) -> SignatureScores:
    """Combine those of a signature's genes that the cohort has."""
    found = weights[weights.index.isin(values.columns)]
    if found.empty or len(values) < 2 or not np.ptp(values[found.index].to_numpy(), axis=0).any():
        return nothing("none of its genes is measured and varies")
    usable = f"it uses {len(found)} of its {len(weights)} genes; the others are absent or too low"
    return SignatureScores(
        combine(values[found.index], found), (usable,) * (len(found) < len(weights))
    )


def module_mean(values: pd.DataFrame, weights: pd.Series) -> pd.Series:
    return values.mean(axis=1)


def module_difference(values: pd.DataFrame, weights: pd.Series) -> pd.Series:
    """The mean z-score of the genes that go up, minus that of those that go down."""
    z = standardised(values)
    sides = weights[z.columns]
    return z @ (sides / sides.groupby(sides).transform("size"))


def signed_sum(values: pd.DataFrame, weights: pd.Series) -> pd.Series:
    """The paper's gene-set z-score: up minus down, in standard errors of the cohort's mean."""
    total = values @ weights
    return (total - total.mean()) / total.sem()


def signature(combine: Callable[[pd.DataFrame, pd.Series], pd.Series]) -> Method:
    return lambda name, values, cohort: over_genes(
        combine, signs(name, cohort.problem.replay), values
    )


def naive_bayes(name: str, values: pd.DataFrame, cohort: DayZero) -> SignatureScores:
    probes = rows_of("naive_bayes", name).set_index("ensembl_id")
    probes = probes[probes["submitted"] == 1] if cohort.problem.replay else probes

    def log_odds(genes: pd.DataFrame, weights: pd.Series) -> pd.Series:
        z = standardised(genes)
        known = probes[probes.index.isin(z.columns)]

        def log_density(group: str) -> np.ndarray:
            centre, sd = known[f"mean_{group}"].to_numpy(), known[f"sd_{group}"].to_numpy()
            return (-np.log(sd) - ((z[known.index].to_numpy() - centre) / sd) ** 2 / 2).sum(axis=1)

        return pd.Series(np.log(1 / 2) + log_density("responder") - log_density("poor"), z.index)

    return over_genes(log_odds, pd.Series(1.0, probes.index.unique()), values)


def cell_types(terms: pd.DataFrame, values: pd.DataFrame, prefix: str = "") -> pd.DataFrame | None:
    """Match a study's populations to finely gated types or, failing that, to coarse ones."""
    for panel in ("fine", "coarse"):
        if terms[prefix + panel].isin(values.columns).all():
            return values[terms[prefix + panel]]
    return None


def logistic(name: str, values: pd.DataFrame, cohort: DayZero) -> SignatureScores:
    terms = rows_of("logistic", name)
    if (cells := cell_types(terms, values)) is None:
        return nothing("its cell types are not measured")
    log_odds = cells.dropna() @ terms["coefficient"].to_numpy() + terms["intercept"].iloc[0]
    unsent = "the authors computed these scores but submitted an empty file"
    return SignatureScores(log_odds, (unsent,) * cohort.problem.replay)


def dlda(name: str, values: pd.DataFrame, cohort: DayZero) -> SignatureScores:
    terms = rows_of("dlda", name)
    if (cells := cell_types(terms, values, "submitted_" * cohort.problem.replay)) is None:
        return nothing("its cell types are not measured")
    first, second = (
        (cells - terms[f"centroid_{k}"].to_numpy()) ** 2 @ (1 / terms["variance"].to_numpy())
        + terms[f"offset_{k}"].iloc[0]
        for k in (1, 2)
    )
    return SignatureScores(expit((first - second) / 2))


def pca_naive_bayes(name: str, values: pd.DataFrame, cohort: DayZero) -> SignatureScores:
    z = standardised(values).to_numpy()
    vectors, sizes = gram_axes(z @ z.T, N_COMPONENTS)
    if len(sizes) < N_COMPONENTS:
        return nothing(f"it needs {N_COMPONENTS} principal components, and there are fewer")
    components = pd.DataFrame(vectors * sizes * leading_signs(z.T @ vectors), values.index)
    if cohort.problem.replay:
        for row in packaged("submitted_orientation").astype({"cohort": str}).itertuples():
            if row.cohort == cohort.name and (subject := str(row.subject_id)) in values.index:
                k = row.component - 1
                components[k] *= row.sign * np.sign(components.loc[subject, k])
    log_odds = np.full(len(z), np.log(RESPONDER_ODDS))
    for curve in packaged("component_densities").to_dict("records"):
        heights = np.array(curve["log_densities"].split(), dtype=float)
        knots = np.linspace(curve["first"], curve["last"], len(heights))
        density = np.interp(components[curve["component"] - 1], knots, heights)
        if cohort.problem.replay:
            density[density < UNDERFLOW] = np.log(0.001)
        log_odds += density if curve["class"] else -density
    arbitrary = "its components are this cohort's, not the study's, so their signs are arbitrary"
    return SignatureScores(pd.Series(expit(log_odds), values.index), (arbitrary,))


METHODS: dict[str, Method] = {
    "module_mean": signature(module_mean),
    "gene_set_zscore": signature(module_difference),  # All of its genes go up.
    "module_difference": signature(module_difference),
    "signed_sum": signature(signed_sum),
    "naive_bayes": naive_bayes,
    "logistic": logistic,
    "dlda": dlda,
    "pca_naive_bayes": pca_naive_bayes,
    "age": lambda name, values, cohort: SignatureScores(values["age"]),
}
