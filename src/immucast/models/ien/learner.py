"""The iEN as a learner: solve a grid on each training set, and average its models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from immucast.arrays import Bools, Floats, Ints
from immucast.evaluate.held_out import BASELINE
from immucast.evaluate.learner import Learned, Learner, Training
from immucast.evaluate.settings import Settings
from immucast.evaluate.thresholds import Aim
from immucast.families import Outcome
from immucast.models.blend.residuals import working_residuals
from immucast.models.ien.linear import Linear
from immucast.models.ien.reduction import reduce_model, topped_up
from immucast.models.ien.space import ELASTIC_NET, IEN, Space
from immucast.models.ien.tuning import Criterion, contenders, weigh
from immucast.solver import Problem, solve_baseline, solve_grid
from immucast.study import Profiles, Study

if TYPE_CHECKING:
    from immucast.models.blend.learner import Mixture

# How loose a fit may be that is only scored. An average of the grid hardly feels such errors, but
# the best point would, so the paper's rule gets exact fits, as every final model does.
INNER_LOOSENESS, OUTER_LOOSENESS = 1e-3, 1e-4


@dataclass(frozen=True, slots=True, eq=False)
class FoldScores:
    """What the criterion keeps of one fold, and for two classes each one's sum of log odds.

    Each sample's `log_odds` are large to keep, and only a threshold with an aim needs them.
    """

    kept: Floats
    class_sums: Floats | None
    log_odds: NDArray[np.float32] | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Tuning:
    """A score for each point of the scales × α × λ grid, and a two-class model's threshold.

    `blend` is what a blend around the iEN has chosen for itself.
    """

    scores: Floats
    threshold: float
    blend: "Mixture | None" = None


def short_name(model: str, size: int) -> str:
    return f"{model}, at most {size}"


def problem_of(training: Training) -> Problem:
    (X, covariates), outcome = training.centred, training.outcome
    family, classes = outcome.family.name, len(outcome.classes)
    return Problem(X, outcome.values, family, covariates, event=outcome.event, classes=classes)


def fit_baseline(problem: Problem) -> Linear:
    """Fit the model that has the covariates, and no features."""
    intercept, covariates = solve_baseline(problem)
    return Linear(intercept, covariates, np.zeros((problem.X.shape[1], len(intercept))))


@dataclass(frozen=True, eq=False)
class IENLearner(Learner):
    """Fits every model of a `Space`, the baseline, and short models of the given `sizes`."""

    space: Space
    criterion: Criterion
    rule: str
    sizes: tuple[int, ...] = ()
    aim: Aim | None = None
    exact: bool = False  # Whether the largest size must be reached, however sparse the fit.
    lengths: Ints | None = None  # Scales × α: how many lambdas of each path can still get weight.

    tunes = True

    @classmethod
    def of(cls, study: Study, settings: Settings, sizes: Sequence[int] = ()) -> Self:
        criterion = Criterion.named(settings.tune_by, study.outcome.family)
        return cls(Space.of(study, settings), criterion, settings.rule, tuple(sizes), settings.aim)

    def candidates(self, training: Training, new: Profiles) -> Floats:
        problem, prepared = problem_of(training), training.prepare(new)
        loose = INNER_LOOSENESS * (self.rule == "average")
        fit = solve_grid(problem, self.space.grid, *prepared, lengths=self.lengths, loose=loose)
        return fit.predictions

    def judge(self, outcome: Outcome, candidates: Floats, rows: slice) -> FoldScores:
        linear, class_sums = candidates[..., rows, :], None
        if outcome.family.binary:
            class_sums = linear[..., 0] @ np.eye(2)[outcome.values.astype(int)]
        log_odds = linear[..., 0].astype(np.float32) if self.aim else None
        return FoldScores(self.criterion.keep(outcome, linear), class_sums, log_odds)

    def scores(self, outcome: Outcome, n_subjects: int, judged: Sequence[FoldScores]) -> Floats:
        scores = self.criterion.scores(outcome, [one.kept for one in judged], self.fitted)
        scores *= n_subjects / len(outcome.values)  # A subject counts once, whatever its visits.
        return scores.reshape(self.space.grid.shape)

    @property
    def fitted(self) -> Bools | None:
        """Mark the grid points within `lengths`."""
        if self.lengths is None:
            return None
        return (np.arange(self.space.grid.shape[2]) < self.lengths[:, :, None]).ravel()

    @property
    def races(self) -> bool:
        """An early lead proves little for a correlation, or for counts with their long tails."""
        criterion = self.criterion
        return self.rule == "average" and criterion.is_loss and not criterion.family.whole

    def reach(
        self, outcome: Outcome, n_subjects: int, judged: Sequence[FoldScores], whole: Outcome
    ) -> Ints:
        if outcome.family.numeric:
            # A lead counts relative to all the errors, so an outlier still to come can erase it.
            # Let every point do no better than the mean on the rows that are left.
            mean = whole.values.mean()
            left = self.criterion.loss(whole, mean) - self.criterion.loss(outcome, mean)
            rest = FoldScores(np.full_like(judged[0].kept, left), None)
            n_subjects = round(n_subjects * len(whole.values) / len(outcome.values))
            outcome, judged = whole, [*judged, rest]
        return contenders(self.scores(outcome, n_subjects, judged), self.space.models.values())

    def within(self, reach: Ints | None) -> Self:
        return self if reach is None else replace(self, lengths=reach)

    def tune(self, outcome: Outcome, n_subjects: int, judged: Sequence[FoldScores]) -> Tuning:
        scores = self.scores(outcome, n_subjects, judged)
        if not outcome.family.binary:
            return Tuning(scores, np.nan)
        if self.aim:
            weights = self.weights(scores)
            odds = [np.tensordot(weights, np.asarray(one.log_odds), 3) for one in judged]
            return Tuning(scores, self.aim.threshold(outcome.values == 1, np.concatenate(odds)))
        # Midway between the classes' mean log odds, sensitivity plus specificity is largest if
        # both are normal with one variance. Trying every cut on a few dozen rows adds noise.
        sums = np.sum([np.asarray(one.class_sums) for one in judged], axis=0)
        counts = np.bincount(outcome.values.astype(int), minlength=2)
        means = np.tensordot(self.weights(scores), sums, 3)[counts > 0] / counts[counts > 0]
        if means[-1] <= means[0]:  # No signal: the midpoint would only reflect the folds' balance.
            return Tuning(scores, float(outcome.values.mean() + 1e-6))
        return Tuning(scores, float(expit(means.mean())))

    def weights(self, scores: Floats, model: str = IEN) -> Floats:
        """Return one named model's weights over the grid."""
        return weigh(scores, self.space.models[model], self.rule)

    def fit(self, training: Training, tuning: Tuning, new: Profiles) -> Learned:
        problem, prepared = problem_of(training), training.prepare(new)
        mixes = np.array([self.weights(tuning.scores, name) for name in self.space.models])
        loose = OUTER_LOOSENESS * (self.rule == "average" and training.only_scored)
        grid = self.space.grid
        fit = solve_grid(problem, grid, *prepared, mixes, lengths=self.lengths, loose=loose)
        models = {name: Linear.from_mix(fit, mix) for mix, name in enumerate(self.space.models)}
        models[BASELINE] = fit_baseline(problem)
        if self.sizes:
            dense = (IEN, *[ELASTIC_NET] * self.space.guided, *self.space.subsets)
            models |= self.shorten(training, models, dense)
        respond = training.outcome.family.respond
        predicted = {name: respond(model(*prepared)) for name, model in models.items()}
        return Learned(predicted, dict(models), fit.predictions)

    def shorten(
        self, training: Training, models: dict[str, Linear], names: Sequence[str]
    ) -> dict[str, Linear]:
        """Return the named models at each size, by their short names."""
        (X, covariates), blocks = training.centred, training.study.profiles.blocks
        found: dict[str, Linear] = {}
        largest = max(self.sizes)
        for name in names:
            dense = models[name]
            if self.exact and len(dense.columns) < largest:
                residuals = working_residuals(training.outcome, dense(X, covariates))
                allowed = np.isin(blocks, self.space.subsets.get(name, blocks))
                dense = topped_up(dense, X, residuals, allowed, largest)
            short = reduce_model(dense, X, covariates, self.sizes)
            found |= {short_name(name, n): one for n, one in zip(self.sizes, short, strict=True)}
        return found
