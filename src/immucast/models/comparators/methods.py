"""The registry of methods that `compare` can run, and the way to add a scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from immucast.arrays import Floats
from immucast.errors import DataError
from immucast.evaluate.learner import Learned, Learner, Predict, Training
from immucast.evaluate.settings import Settings
from immucast.families import BINOMIAL, FAMILIES, GAUSSIAN, Family
from immucast.models.blend.learner import BlendLearner
from immucast.models.cohorts.learner import across_cohorts
from immucast.models.ien.learner import IENLearner
from immucast.models.names import BLEND, ELASTIC_NET, IEN
from immucast.models.registry import Registry
from immucast.study import Profiles, Study

ANY_OUTCOME = tuple(FAMILIES.values())
NUMBERS = tuple(one for one in ANY_OUTCOME if one.numeric)
CLASSES = tuple(one for one in ANY_OUTCOME if one.categorical)
NUMBER_OR_TWO_CLASSES = (GAUSSIAN, BINOMIAL)
LEAST_COUNT = 0.01  # Of the training mean: a predicted count of 0 has infinite deviance.
OWN = "own"


@dataclass(frozen=True)
class SelfTuning(Learner):
    """A function from a training set to a predictor, as a learner. Its one model is `OWN`."""

    function: Callable[[Training], Predict]

    def fit(self, training: Training, tuning: None, new: Profiles) -> Learned:
        seeds = np.random.SeedSequence([training.settings.seed, *training.place])
        settings = Settings(recipe=training.settings.recipe, seed=int(seeds.generate_state(1)[0]))
        predicted = self.function(Training(training.study, settings))(new)
        if training.outcome.family.whole:
            predicted = np.maximum(predicted, LEAST_COUNT * training.outcome.values.mean())
        return Learned({OWN: predicted})


@dataclass(frozen=True)
class Method:
    """A method that `compare` can run.

    Parameters
    ----------
    label : str
        Its name in tables and figures.
    fit : callable
        Takes a `Training`, and returns a function from new `Profiles` to their predictions.
    families : tuple of Family, optional
        The outcomes that it has a form for. By default, all.
    quick : bool, optional
        Whether it runs by default.

    Examples
    --------
    >>> def median(training):
    ...     middle = np.median(training.outcome.values)
    ...     return lambda profiles: np.full(len(profiles.samples), middle)
    >>> Method("Training median", median).label
    'Training median'
    """

    label: str
    fit: Callable[..., Any]
    families: tuple[Family, ...] = ANY_OUTCOME
    quick: bool = True

    model = OWN  # Which of its learner's models it is.

    def learner(self, study: Study, settings: Settings) -> Learner:
        return SelfTuning(self.fit)

    @classmethod
    def from_estimator(cls, label: str, estimator: Any) -> "Method":
        """Wrap a scikit-learn regressor or classifier. A `cv` in it gets subject-wise folds."""
        from sklearn.base import is_classifier

        if not all(hasattr(estimator, name) for name in ("fit", "predict", "get_params")):
            raise DataError(f"{label!r} is not a scikit-learn regressor or classifier.")
        if isinstance(estimator, type):
            raise DataError(f"{label!r} is a class. Give an instance: {estimator.__name__}().")
        families = CLASSES if is_classifier(estimator) else NUMBERS
        return cls(label, partial(fit_estimator, estimator), families)

    @property
    def built_in(self) -> bool:
        return getattr(self.fit, "func", None) is fit_named


@dataclass(frozen=True)
class Searched(Method):
    """One `model` of a learner that the nested loop tunes. `fit` makes that learner."""

    model: str = IEN
    built_in = True

    def learner(self, study: Study, settings: Settings) -> Learner:
        return across_cohorts(self.fit(study, settings), study, settings)


def fit_named(name: str, training: Training) -> Predict:
    """Import a method only when it runs, since scikit-learn and the kernels are slow to load."""
    return resolve_name(f"{__package__}.{name}")(training)


def fit_estimator(estimator: Any, training: Training) -> Predict:
    from sklearn.base import clone

    from immucast.models.comparators.svm import platt

    def fit(part: Training) -> Any:
        model = clone(estimator)
        parameters = model.get_params()
        owners = [name[:-2] for name in parameters if name.rpartition("__")[2] == "cv"]
        # These folds index this training set, so they suit the outermost search alone.
        outermost = [f"{one}cv" for one in owners if sum(map(one.startswith, owners)) == 1]
        for name, value in parameters.items():
            if name in outermost:
                model.set_params(**{name: list(part.inner_splits())})
            elif name.endswith("random_state") and value is None:
                model.set_params(**{name: part.settings.seed % 2**32})
        values = part.outcome.values
        return model.fit(part.X, values.astype(int) if part.outcome.family.categorical else values)

    def held_out_margins(part: Training) -> Predict:
        model = fit(part)
        return lambda profiles: model.decision_function(part.matrix(profiles))[None]

    model, family = fit(training), training.outcome.family
    if not family.categorical:
        return lambda profiles: np.ravel(model.predict(training.matrix(profiles)))
    if not hasattr(model, "predict_proba") and hasattr(model, "decision_function"):
        margins, targets = training.cross_predict(held_out_margins)
        link = platt(margins[0], targets, family.binary)
        return lambda profiles: link(model.decision_function(training.matrix(profiles)))

    def probabilities(profiles: Profiles) -> Floats:
        X = training.matrix(profiles)
        if hasattr(model, "predict_proba"):
            shares = model.predict_proba(X)
        else:
            shares = np.eye(len(training.outcome.classes))[model.predict(X)]
        return shares[:, 1] if family.binary else shares

    return probabilities


def _ours(label: str, name: str, families: tuple[Family, ...], quick: bool = True) -> Method:
    return Method(label, partial(fit_named, name), families, quick)


METHODS: Registry[Method] = Registry(
    "method",
    {
        IEN: Searched("iEN", IENLearner.of),
        ELASTIC_NET: Searched("Elastic net", IENLearner.of, model=ELASTIC_NET),
        BLEND: Searched("Blend", BlendLearner.of, model=BLEND),
        "lasso": _ours("Lasso", "lasso:fit_lasso", ANY_OUTCOME),
        "knn": _ours("KNN", "neighbours:fit_knn", NUMBERS + CLASSES),
        "svm": _ours("SVM", "svm:fit_svm", NUMBERS + CLASSES),
        "random_forest": _ours("Random forest", "forest:fit_forest", NUMBERS + CLASSES),
        "super_learner": _ours(
            "Super Learner", "super_learner:fit_super_learner", NUMBERS + CLASSES, quick=False
        ),
        "know_grrf": _ours(
            "Know-GRRF", "know_grrf:fit_know_grrf", NUMBER_OR_TWO_CLASSES, quick=False
        ),
        "graper": _ours("graper", "graper:fit_graper", NUMBER_OR_TWO_CLASSES),
        "stabl": _ours("Stabl", "stabl:fit_stabl", ANY_OUTCOME),
    },
)
