"""The kinds of outcome. All that differs between them is here, or in the solver.

A linear predictor has one column or several on its last axis. A prediction is on the outcome's
scale: a value or its log, a mean count, a log relative hazard, the positive class's probability,
or a probability for each class.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax, xlogy

from immucast.arrays import Floats, Ints
from immucast.errors import DataError
from immucast.notes import setting

LARGEST_LOG_COUNT = 50.0  # Far past any count, and its square is still finite.
LOGISTIC_SD = np.pi / np.sqrt(3)
CORRELATIONS = ("deviance", "squared-error", "pearson", "spearman")


@dataclass(frozen=True, slots=True, eq=False)  # Arrays have no scalar ==.
class Outcome:
    """What is predicted, one value per sample.

    `values` holds a measurement on its family's scale, a count, a follow-up time or a position
    in `classes`.
    Of two classes the second is the positive one.
    """

    name: str
    family: "Family"
    values: Floats
    classes: tuple[str, ...] = ()
    event: Floats | None = None

    def take(self, rows: Ints) -> Self:
        event = None if self.event is None else self.event[rows]
        return replace(self, values=self.values[rows], event=event)

    @property
    def targets(self) -> Floats:
        """The numbers that a perfect model would predict."""
        return self.family.targets(self)


class Family(ABC):
    """One kind of outcome: its encoding, link, loss, metrics, output columns and wording."""

    name: str
    transform = "none"  # What the outcome goes through before it is fitted and judged.
    # Wording: the outcome, its model, what a model must beat, and what a coefficient moves.
    noun: str
    model: str
    rival = "predicting the mean"
    moves = "predicted {name}"
    linear_scale = "{name}"
    # Names in evaluate.metrics, the headline first, and those that the terminal adds to it.
    metrics: tuple[str, ...]
    quoted_metrics: tuple[str, ...] = ()
    criteria: tuple[str, ...] = ("deviance",)  # What tuning may go by.
    test = "spearman"  # Of a single feature; a name in interpret.univariate.
    figures: tuple[str, ...] = ("predictions", "scores")  # Names in report.fit.sections.

    numeric = False  # Predictions are in the outcome's unit, and have an interval.
    categorical = False  # The outcome has classes.
    binary = False  # There are two, and a threshold makes the call.
    per_class = False  # Each class has coefficients of its own.
    ordered = False  # The classes are levels, which share coefficients but not intercepts.
    censored = False  # The outcome is a time, with a column that marks events.
    on_request = False  # Its values alone never suggest it.
    least = -np.inf  # The smallest value that the outcome can have,
    whole = False  # and whether it must be a whole number.

    def __str__(self) -> str:
        return self.name + self.on_scale

    def __reduce__(self) -> tuple[Callable[[str, str], "Family"], tuple[str, str]]:
        return family_named, (self.name, self.transform)

    @property
    def on_scale(self) -> str:
        """The words that follow a score, where the outcome is transformed."""
        return "" if self.transform == "none" else f" on the {self.transform} scale"

    def from_own_unit(self, measured: Floats) -> Floats:
        """Put measurements on the scale of the fit, with NaN for those that have no place on it."""
        return measured

    def in_own_unit(self, values: Floats) -> Floats:
        return values

    @property
    def smooth_metric(self) -> str:
        """The metric by which near-equal models are told apart."""
        return self.metrics[0]

    def respond(self, linear: Floats) -> Floats:
        """Turn linear predictors into predictions."""
        return linear[..., 0]

    def targets(self, outcome: Outcome) -> Floats:
        return outcome.values

    def deviances(self, outcome: Outcome, predicted: Floats) -> Floats:
        """Return each sample's deviance. Predictions may have leading axes."""
        return (predicted - outcome.values) ** 2

    def log_likelihood(self, deviance: Floats, n: int) -> Floats:
        """Turn the total deviances of some models on n samples into log-likelihoods."""
        return -deviance / 2

    def coefficient_unit(self, outcome: Outcome) -> float:
        """Return the size that counts as 1 on the linear predictor's scale."""
        return 1.0

    def error_scale(self, predicted: Floats) -> Floats:
        """Say how a prediction's error grows with its size."""
        return np.ones_like(predicted)

    def interval_columns(self, predicted: Floats, margin: float) -> dict[str, Floats]:
        half = margin * self.error_scale(predicted)
        ends = {"lower": np.maximum(predicted - half, self.least), "upper": predicted + half}
        return {name: self.in_own_unit(end) for name, end in ends.items()}

    def as_number(self, predicted: Floats) -> Floats:
        """Return one number for each prediction, by which samples are ranked."""
        return predicted

    def strata(self, outcome: Outcome) -> tuple[Ints, tuple[str, ...]]:
        """Return each sample's stratum, and names for the first ones, which training needs."""
        return np.zeros(len(outcome.values), np.int64), ()

    def class_probabilities(self, predicted: Floats) -> dict[int, Floats]:
        """Return the probabilities of each class that is judged against the rest."""
        return {}

    def observed_columns(self, outcome: Outcome) -> dict[str, Any]:
        return {"observed": outcome.values}

    def predicted_columns(
        self, predicted: Floats, classes: tuple[str, ...], threshold: Floats | float | None = None
    ) -> dict[str, Any]:
        return {"predicted": self.in_own_unit(predicted)}

    def words(self, template: str, outcome: Outcome, column: int = -1) -> str:
        """Fill in `moves` or `linear_scale`, for one column of coefficients."""
        label = outcome.classes[column if self.per_class else -1] if self.categorical else None
        return template.format(name=outcome.name, label=label)

    @abstractmethod
    def draw(
        self, signal: Floats, noise: float, normals: Callable[[], Floats], rng: np.random.Generator
    ) -> Outcome:
        """Simulate an outcome from a signal of SD 1. `normals` draws each sample's own noise."""


class Gaussian(Family):
    name, noun, model = "gaussian", "a numeric outcome", "linear"
    metrics, quoted_metrics = ("rmse", "mae", "r2", "pearson", "spearman"), ("pearson", "r2")
    criteria = CORRELATIONS
    numeric = True

    def log_likelihood(self, deviance: Floats, n: int) -> Floats:
        return -n / 2 * np.log(np.maximum(deviance, 1e-300))

    def coefficient_unit(self, outcome: Outcome) -> float:
        return float(outcome.values.std())

    def draw(
        self, signal: Floats, noise: float, normals: Callable[[], Floats], rng: np.random.Generator
    ) -> Outcome:
        return Outcome("outcome", self, signal + noise * normals())


class LogGaussian(Gaussian):
    """A positive measurement. Its values and predictions are logarithms, except in tables."""

    transform, model = "log", "log-linear"
    rival, linear_scale = "predicting the geometric mean", "the natural log of {name}"

    def from_own_unit(self, measured: Floats) -> Floats:
        return np.log(np.where(measured > 0, measured, np.nan))

    def in_own_unit(self, values: Floats) -> Floats:
        return np.exp(values)

    def observed_columns(self, outcome: Outcome) -> dict[str, Any]:
        # Rounded, so that a titre of 40 does not come back as 39.99999999999999.
        return {"observed": np.char.mod("%.14g", np.exp(outcome.values)).astype(float)}


class Poisson(Family):
    name, noun, model = "poisson", "counts", "Poisson"
    linear_scale = "the log of {name}"
    metrics, criteria = ("deviance", "rmse", "mae", "spearman"), CORRELATIONS
    numeric, on_request, least, whole = True, True, 0.0, True

    def respond(self, linear: Floats) -> Floats:
        return np.exp(np.minimum(linear[..., 0], LARGEST_LOG_COUNT))

    def deviances(self, outcome: Outcome, predicted: Floats) -> Floats:
        y = outcome.values
        return 2 * (xlogy(y, y) - y * np.log(np.maximum(predicted, 1e-300)) - y + predicted)

    def log_likelihood(self, deviance: Floats, n: int) -> Floats:
        dispersion = max(1.0, deviance.min() / n)
        return -deviance / (2 * dispersion)

    def error_scale(self, predicted: Floats) -> Floats:
        return np.sqrt(predicted + 1)

    def draw(
        self, signal: Floats, noise: float, normals: Callable[[], Floats], rng: np.random.Generator
    ) -> Outcome:
        rate = np.exp(1.5 + signal * min(0.25 / noise, 2))
        return Outcome("outcome", self, rng.poisson(rate).astype(float))


class Categorical(Family):
    moves = "chance of {label!r}"
    categorical = True

    def strata(self, outcome: Outcome) -> tuple[Ints, tuple[str, ...]]:
        return outcome.values.astype(np.int64), tuple(f"class {c!r}" for c in outcome.classes)


class Binomial(Categorical):
    name, noun, model = "binomial", "two classes", "logistic"
    rival, linear_scale = "chance", "the log odds of {label!r}"
    metrics = ("auroc", "auprc", "log_loss", "brier")
    criteria = (*CORRELATIONS, "auroc", "wilcoxon")
    test, figures = "rank-sum", ("roc", "scores", "groups", "calibration")
    binary = True

    def respond(self, linear: Floats) -> Floats:
        return expit(linear[..., 0])

    def deviances(self, outcome: Outcome, predicted: Floats) -> Floats:
        likelihood = np.where(outcome.values == 1, predicted, 1 - predicted)
        return -2 * np.log(np.maximum(likelihood, 1e-15))

    def class_probabilities(self, predicted: Floats) -> dict[int, Floats]:
        return {1: predicted}

    def observed_columns(self, outcome: Outcome) -> dict[str, Any]:
        return {"observed": outcome.values.astype(int)}  # 0 and 1, beside a probability.

    def predicted_columns(
        self, predicted: Floats, classes: tuple[str, ...], threshold: Floats | float | None = None
    ) -> dict[str, Any]:
        if threshold is None:
            return {"predicted": predicted}
        called = np.where(predicted > threshold, classes[1], classes[0])
        return {"predicted": predicted, "predicted_class": called}

    def draw(
        self, signal: Floats, noise: float, normals: Callable[[], Floats], rng: np.random.Generator
    ) -> Outcome:
        case = rng.uniform(size=len(signal)) < expit(signal * LOGISTIC_SD / noise)
        return Outcome("outcome", self, case.astype(float), ("0", "1"))


class Multinomial(Categorical):
    name, noun, model = "multinomial", "more than two classes", "multinomial logistic"
    rival, linear_scale = "naming the commonest class", "each class's linear predictor"
    metrics: tuple[str, ...] = ("accuracy", "balanced_accuracy", "auroc", "log_loss")
    quoted_metrics: tuple[str, ...] = ("balanced_accuracy",)
    test, figures = "kruskal-wallis", ("roc", "scores", "confusion", "calibration")
    per_class = True

    @property
    def smooth_metric(self) -> str:
        return "log_loss"  # Accuracy moves in jumps.

    def respond(self, linear: Floats) -> Floats:
        return softmax(linear, axis=-1)

    def targets(self, outcome: Outcome) -> Floats:
        return np.eye(len(outcome.classes))[outcome.values.astype(int)]

    def deviances(self, outcome: Outcome, predicted: Floats) -> Floats:
        likelihood = predicted[..., np.arange(len(outcome.values)), outcome.values.astype(int)]
        return -2 * np.log(np.maximum(likelihood, 1e-15))

    def class_probabilities(self, predicted: Floats) -> dict[int, Floats]:
        return dict(enumerate(np.moveaxis(predicted, -1, 0)))

    def observed_columns(self, outcome: Outcome) -> dict[str, Any]:
        return {"observed": np.array(outcome.classes)[outcome.values.astype(int)]}

    def predicted_columns(
        self, predicted: Floats, classes: tuple[str, ...], threshold: Floats | float | None = None
    ) -> dict[str, Any]:
        probabilities = {f"probability_{name}": predicted[:, k] for k, name in enumerate(classes)}
        return {"predicted": np.array(classes)[predicted.argmax(axis=1)], **probabilities}

    def draw(
        self, signal: Floats, noise: float, normals: Callable[[], Floats], rng: np.random.Generator
    ) -> Outcome:
        below = self.respond(signal * LOGISTIC_SD / noise).cumsum(axis=1)[:, :-1]
        passed = rng.uniform(size=(len(signal), 1)) > below
        return Outcome("outcome", self, passed.sum(axis=1).astype(float), ("A", "B", "C"))


class Ordinal(Multinomial):
    """Levels in order. Column k of the linear predictor is the log odds of a level above k."""

    name, noun, model = "ordinal", "ordered levels", "proportional-odds"
    rival, moves, linear_scale = "chance", "level of {name}", "the log odds of a higher {name}"
    metrics, quoted_metrics = ("ordinal_concordance", "accuracy", "log_loss"), ("accuracy",)
    test, figures = "spearman", ("groups", "scores", "confusion", "calibration")
    per_class, ordered, on_request = False, True, True

    @property
    def smooth_metric(self) -> str:
        return self.metrics[0]

    def respond(self, linear: Floats) -> Floats:
        return np.maximum(-np.diff(expit(linear), prepend=1.0, append=0.0), 0.0)

    def as_number(self, predicted: Floats) -> Floats:
        """Return the expected level, counted from 0."""
        return (predicted * np.arange(predicted.shape[-1])).sum(axis=-1)

    def draw(
        self, signal: Floats, noise: float, normals: Callable[[], Floats], rng: np.random.Generator
    ) -> Outcome:
        latent = signal / noise + rng.logistic(size=len(signal)) / LOGISTIC_SD
        thirds = 0.43 * np.hypot(1, 1 / noise) * np.array([-1, 1])
        levels = np.digitize(latent, thirds).astype(float)
        return Outcome("outcome", self, levels, ("low", "middle", "high"))


class Cox(Family):
    name, noun, model = "cox", "censored times", "Cox proportional-hazards"
    rival, moves, linear_scale = "chance", "risk", "the log hazard"
    metrics = ("concordance",)
    test, figures = "log-rank", ("survival", "scores", "groups")
    censored, least = True, 0.0

    def targets(self, outcome: Outcome) -> Floats:
        """Return the log-rank scores: each sample's event minus the events expected of it."""
        event = np.asarray(outcome.event)
        _, time, leaving = np.unique(outcome.values, return_inverse=True, return_counts=True)
        hazard = np.bincount(time, event) / leaving[::-1].cumsum()[::-1]
        return event - hazard.cumsum()[time]

    def strata(self, outcome: Outcome) -> tuple[Ints, tuple[str, ...]]:
        return (np.asarray(outcome.event) == 0).astype(np.int64), ("the event",)

    def observed_columns(self, outcome: Outcome) -> dict[str, Any]:
        return {"observed": outcome.values, "event": np.asarray(outcome.event, int)}

    def draw(
        self, signal: Floats, noise: float, normals: Callable[[], Floats], rng: np.random.Generator
    ) -> Outcome:
        time = rng.exponential(np.exp(-signal * min(0.5 / noise, 4)))
        followed = rng.exponential(3, len(signal))
        days = np.ceil(365 * np.minimum(time, followed))
        return Outcome("outcome", self, days, event=(time <= followed).astype(float))


GAUSSIAN, BINOMIAL, MULTINOMIAL = Gaussian(), Binomial(), Multinomial()
POISSON, COX, ORDINAL, LOG_GAUSSIAN = Poisson(), Cox(), Ordinal(), LogGaussian()
FAMILIES = {one.name: one for one in (GAUSSIAN, BINOMIAL, MULTINOMIAL, ORDINAL, POISSON, COX)}


def family_named(name: str, transform: str = "none") -> Family:
    if name.lower() not in FAMILIES:
        raise DataError(f"There is no family {name!r}. Use one of {', '.join(FAMILIES)}.")
    family = FAMILIES[name.lower()]
    if transform == family.transform:
        return family
    if (family, transform) != (GAUSSIAN, LOG_GAUSSIAN.transform):
        raise DataError(
            f"{setting('target_transform', transform)} is for a numeric outcome, and this one is "
            f"{family}. Leave it out."
        )
    return LOG_GAUSSIAN


def evident_family(distinct_values: int, numbers: bool, has_event: bool) -> Family:
    """Return the family of an outcome whose user has named none."""
    if has_event:
        return COX
    return BINOMIAL if distinct_values == 2 else GAUSSIAN if numbers else MULTINOMIAL
