"""The registry of methods that `compare` can run, and the way to add a scikit-learn estimator."""

from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any, get_args

import numpy as np

from immucast.arrays import Floats
from immucast.errors import DataError
from immucast.models.comparators.training import Learner, Predictor, Training
from immucast.models.ien.space import ELASTIC_NET, IEN
from immucast.models.registry import Registry
from immucast.study import Family, Profiles

ANY_OUTCOME: tuple[Family, ...] = get_args(Family)
NUMBERS: tuple[Family, ...] = ("gaussian", "poisson")
CLASSES: tuple[Family, ...] = ("binomial", "multinomial")
NUMBER_OR_TWO_CLASSES: tuple[Family, ...] = ("gaussian", "binomial")
OUTCOME_WORDS: dict[Family, str] = {
    "gaussian": "a numeric outcome",
    "binomial": "two classes",
    "multinomial": "more than two classes",
    "poisson": "counts",
    "cox": "censored times",
}


@dataclass(frozen=True, slots=True)
class Method:
    """A way to learn from a training set, and the outcomes that it has a form for.

    `fit` is None for the models that come from the search that `immucast fit` runs.
    The `quick` methods are the default.
    """

    label: str
    fit: Learner | None
    families: tuple[Family, ...] = ANY_OUTCOME
    quick: bool = True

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
        return self.fit is None or getattr(self.fit, "func", None) is fit_named


def fit_named(name: str, training: Training) -> Predictor:
    """Import a method only when it runs, since scikit-learn and the kernels are slow to load."""
    return resolve_name(f"{__package__}.{name}")(training)


def fit_estimator(estimator: Any, training: Training) -> Predictor:
    from sklearn.base import clone

    from immucast.models.comparators.svm import platt

    def fit(part: Training) -> Any:
        model = clone(estimator)
        parameters = model.get_params()
        owners = [name[:-2] for name in parameters if name.rpartition("__")[2] == "cv"]
        # A search within a search sees other rows than these folds number.
        outermost = [f"{one}cv" for one in owners if sum(map(one.startswith, owners)) == 1]
        for name, value in parameters.items():
            if name in outermost:
                model.set_params(**{name: list(part.inner_splits())})
            elif name.endswith("random_state") and value is None:
                model.set_params(**{name: part.settings.seed % 2**32})
        values = part.outcome.values
        return model.fit(part.X, values.astype(int) if part.outcome.classes else values)

    def held_out_margins(part: Training) -> Predictor:
        model = fit(part)
        return lambda profiles: model.decision_function(part.matrix(profiles))[None]

    model, family = fit(training), training.outcome.family
    if family not in CLASSES:
        return lambda profiles: np.ravel(model.predict(training.matrix(profiles)))
    if not hasattr(model, "predict_proba") and hasattr(model, "decision_function"):
        margins, targets = training.cross_predict(held_out_margins)
        link = platt(margins[0], targets)
        return lambda profiles: link(model.decision_function(training.matrix(profiles)))

    def probabilities(profiles: Profiles) -> Floats:
        X = training.matrix(profiles)
        if hasattr(model, "predict_proba"):
            shares = model.predict_proba(X)
        else:
            shares = np.eye(len(training.outcome.classes))[model.predict(X)]
        return shares[:, 1] if family == "binomial" else shares

    return probabilities


def _ours(label: str, name: str, families: tuple[Family, ...], quick: bool = True) -> Method:
    return Method(label, partial(fit_named, name), families, quick)


METHODS: Registry[Method] = Registry(
    "method",
    {
        IEN: Method("iEN", None),
        ELASTIC_NET: Method("Elastic net", None),
        "lasso": _ours("Lasso", "penalised:fit_lasso", ANY_OUTCOME),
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
