"""What callers hand to the solver, checked once."""

from dataclasses import dataclass, field, fields

import numpy as np
from numpy.typing import ArrayLike

from immucast.arrays import Bools, Floats
from immucast.errors import DataError, a_few

FAMILIES = ("gaussian", "binomial", "multinomial", "poisson", "cox", "ordinal")


def numbers(values: ArrayLike, name: str, *shape: int | None, finite: bool = True) -> Floats:
    """Return an array of the given shape, in which None is any length."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold numbers only ({error}).") from error
    if array.ndim != len(shape) or any(
        wanted not in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    ):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise DataError(f"{name} has the shape {array.shape}, but it must be ({wanted}).")
    if finite and not np.isfinite(array).all():
        raise DataError(f"{name} has missing or infinite values. Remove or fill them first.")
    return array


def require(holds: object, message: str) -> None:
    if not holds:
        raise DataError(message)


class Problem:
    """Features, an outcome and its family, with any unpenalised covariates.

    Parameters
    ----------
    X : array of shape (n, p)
        The features, without missing values.
    y : array of shape (n,)
        Numbers (gaussian), 0 or 1 (binomial), class codes from 0 (multinomial; for ordinal, in
        order), counts (poisson) or times (cox).
    family : {"gaussian", "binomial", "multinomial", "poisson", "cox", "ordinal"}
        The kind of outcome.
    covariates : array of shape (n, c), optional
        Columns that every model includes without a penalty.
    weights : array of shape (n,), optional
        Sample weights. They are scaled to sum to 1.
    event : array of shape (n,), optional
        For cox alone: 1 where the time is an event, and 0 where it is censored.
    classes : int, optional
        The number of multinomial or ordinal classes, for when the last is absent from these rows.

    Examples
    --------
    >>> Problem([[0.2], [1.4], [0.9]], [0, 2, 1], "multinomial").classes
    3
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        family: str,
        covariates: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        event: ArrayLike | None = None,
        classes: int | None = None,
    ) -> None:
        if family not in FAMILIES:
            raise DataError(f"There is no family {family!r}. Choose from {a_few(FAMILIES)}.")
        self.family = family
        self.X = numbers(X, "X", None, None, finite=False)  # The kernels check it as they read it.
        n = len(self.X)
        require(n, "X has no rows.")
        self.y = numbers(y, "y", n)
        self.covariates = (
            np.empty((n, 0)) if covariates is None else numbers(covariates, "covariates", n, None)
        )
        self.weights = np.full(n, 1 / n)
        if weights is not None:
            given = numbers(weights, "The sample weights", n)
            require(given.min() >= 0 < given.max(), "Sample weights must be ≥ 0, and not all 0.")
            self.weights = given / given.sum()

        require((family == "cox") == (event is not None), "Give `event` for cox, and only for cox.")
        self.event = np.empty(0) if event is None else numbers(event, "event", n)
        self.classes = 1
        if family == "cox":
            require(_is_binary(self.event), "event must be 1 (an event) or 0 (censored).")
        elif family == "binomial":
            require(_is_binary(self.y), "For the binomial family, y must be 0 or 1.")
        elif family == "poisson":
            require(self.y.min() >= 0, "For the poisson family, y must not be negative.")
        elif family in ("multinomial", "ordinal"):
            self.classes = classes or max(2, int(self.y.max()) + 1)
            require(
                2 <= self.classes <= (classes or max(n, 2))
                and np.isin(self.y, range(self.classes)).all(),
                f"For the {family} family, y must be class codes: 0, 1, 2 and so on.",
            )


def _is_binary(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())


@dataclass(frozen=True, slots=True, eq=False)
class Grid:
    """The fits that `solve_grid` makes: every combination of scales, L1 ratio and λ.

    Parameters
    ----------
    scales : array of shape (S, p)
        Each row multiplies the columns of X, by 0 to 1. A scale of 0 leaves the column out.
    l1_ratios : array of shape (A,)
        From 0 (ridge) to 1 (lasso).
    fractions : array of shape (L,)
        Falling shares of each path's top λ, the least that selects no feature.

    Examples
    --------
    Three features, first as they are and then weighted by their priors at φ = 2:

    >>> scales = np.exp(-np.outer([0, 2], 1 - np.array([1, 0.5, 0])))
    >>> grid = Grid(scales, np.array([0.1, 0.9]), np.geomspace(1, 0.01, 20))
    >>> grid.scales.round(2).tolist()
    [[1.0, 1.0, 1.0], [1.0, 0.37, 0.14]]
    """

    scales: Floats
    l1_ratios: Floats
    fractions: Floats
    used: Bools = field(init=False, repr=False)  # The columns that some row of scales keeps.
    l1_weights: Floats = field(init=False, repr=False)

    def __post_init__(self) -> None:
        scales = numbers(self.scales, "The scales", None, None)
        ratios = numbers(self.l1_ratios, "The L1 ratios", None)
        fractions = numbers(self.fractions, "The fractions", None)
        require(((scales >= 0) & (scales <= 1)).all(), "Scales must be from 0 to 1.")
        require(((ratios >= 0) & (ratios <= 1)).all(), "L1 ratios must be from 0 to 1.")
        require(
            (fractions > 0).all() and (np.diff(fractions) <= 0).all(),
            "Fractions must fall, to above 0.",
        )
        weights = np.where(scales > 0, 1 / np.maximum(scales, 1e-60), np.inf)
        checked = scales, ratios.copy(), fractions, scales.any(axis=0), weights
        for one, value in zip(fields(self), checked, strict=True):
            object.__setattr__(self, one.name, value)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.scales), len(self.l1_ratios), len(self.fractions)


@dataclass(frozen=True, slots=True, eq=False)
class GridFit:
    """What is kept of a grid's fits.

    K counts the linear predictors: one, one for each multinomial class, or one for each ordinal
    threshold. The k-th of those is the log odds that y > k, and they differ in intercept alone.
    """

    predictions: Floats  # (S, A, L, new rows, K), on the scale of the linear predictor.
    lambdas: Floats  # (S, A, L)
    intercepts: Floats  # (mixes, K)
    covariate_coefficients: Floats  # (mixes, covariates, K)
    coefficients: Floats  # (mixes, p, K), for the columns of X before scaling.
