"""The options of a nested search, and the two presets."""

from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np

from immucast.errors import DataError
from immucast.evaluate.thresholds import Aim
from immucast.prepare.pipeline import Recipe

Preset = Literal["robust", "paper"]
MOST_GRID_POINTS = 1_000_000
MOST_REPEATS = 10_000
PAPER: dict[str, Any] = {
    "l1_ratios": np.linspace(0, 1, 10),
    "phis": np.geomspace(1, 100, 9),
    "n_lambdas": 100,
    "tune_by": "paper",
    "rule": "best",
    "weigh_blocks": False,
    "log_skewed_target": False,
    "recipe": Recipe(clip=0, transform="none"),
}


@dataclass(frozen=True, slots=True)
class Settings:
    """What is searched, and how. docs/method.md gives the reason for each default.

    Parameters
    ----------
    l1_ratios, phis : sequence of float, optional
        The values of α and φ to search.
    n_lambdas, lambda_min_ratio : optional
        The number of values of λ, and the smallest over the largest.
    tune_by : str, optional
        "deviance", "squared-error", "auroc", "wilcoxon", "pearson" or "spearman".
    rule : {"average", "best"}
        Average the grid's models by their inner scores, or take the best one.
    weigh_blocks : bool
        Whether to try the blocks balanced, each alone and each left out.
    log_skewed_target : bool
        Whether `target_transform="auto"` may put the outcome on the log scale.
    recipe : Recipe
        How features are prepared.
    folds : int, optional
        By default ten, or fewer for a study too small for ten.
    repeats, seed : int
        How often the folds are drawn afresh, and from which seed.
    sensitivity, specificity : float, optional
        The one that the inner folds' threshold between two classes aims for.

    Examples
    --------
    >>> Settings(phis=(2, 1)).phis
    (0.0, 1.0, 2.0)
    >>> Settings.from_preset("paper", repeats=1).rule
    'best'
    """

    l1_ratios: tuple[float, ...] = (0.02, 0.1, 0.3, 0.6, 0.95)
    phis: tuple[float, ...] = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0)
    n_lambdas: int = 20
    lambda_min_ratio: float = 0.01
    tune_by: str = "deviance"
    rule: Literal["average", "best"] = "average"
    weigh_blocks: bool = True
    recipe: Recipe = field(default_factory=Recipe)
    folds: int | None = None
    repeats: int = 5
    seed: int = 0
    log_skewed_target: bool = True
    sensitivity: float | None = None
    specificity: float | None = None

    def __post_init__(self) -> None:
        ratios = tuple(sorted(set(np.ravel(self.l1_ratios).astype(float).tolist())))
        phis = tuple(sorted({0.0, *np.ravel(self.phis).astype(float).tolist()}))
        object.__setattr__(self, "l1_ratios", ratios)
        object.__setattr__(self, "phis", phis)
        rules = {
            "l1_ratios": (ratios and all(0 <= a <= 1 for a in ratios), "between 0 and 1"),
            "phis": (all(0 <= phi < np.inf for phi in phis), "0 or more"),
            "n_lambdas": (whole(self.n_lambdas, 1), "a whole number, 1 or more"),
            "lambda_min_ratio": (0 < self.lambda_min_ratio <= 1, "above 0 and at most 1"),
            "rule": (self.rule in ("average", "best"), "'average' or 'best'"),
            "folds": (self.folds is None or whole(self.folds, 2), "a whole number, 2 or more"),
            "repeats": (whole(self.repeats, 1, MOST_REPEATS), f"from 1 to {MOST_REPEATS:,}"),
            "seed": (whole(self.seed, 0), "a whole number, 0 or more"),
        }
        for name, (holds, rule) in rules.items():
            if not holds:
                raise DataError(f"{name} is {getattr(self, name)!r}, but must be {rule}.")
        if len(ratios) * len(phis) * self.n_lambdas > MOST_GRID_POINTS:
            raise DataError(f"The grid has over {MOST_GRID_POINTS:,} points. Use fewer values.")
        Aim.of(self.sensitivity, self.specificity)

    @property
    def aim(self) -> Aim | None:
        return Aim.of(self.sensitivity, self.specificity)

    def aiming(self, sensitivity: float | None, specificity: float | None) -> Self:
        """Set another aim for the threshold, if one is given."""
        if sensitivity is None and specificity is None:
            return self
        return replace(self, sensitivity=sensitivity, specificity=specificity)

    @classmethod
    def from_preset(cls, preset: Preset = "robust", **options: Any) -> Self:
        """Start from a preset, and change the options that are not None."""
        if preset not in ("robust", "paper"):
            raise DataError(f"There is no preset {preset!r}. Choose 'robust' or 'paper'.")
        given = {name: value for name, value in options.items() if value is not None}
        return cls(**(PAPER if preset == "paper" else {}) | given)

    def preparing(self, asked: Recipe) -> Self:
        """Add the steps that a study's inputs ask for to this search's own preparation."""
        plain = Recipe()
        changes = {
            one.name: value
            for one in fields(Recipe)
            if (value := getattr(asked, one.name)) != getattr(plain, one.name)
        }
        return replace(self, recipe=replace(self.recipe, **changes))


def whole(value: Any, least: int, most: float = np.inf) -> bool:
    return isinstance(value, Integral) and least <= int(value) <= most
