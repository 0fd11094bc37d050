"""The iEN under repeated, nested cross-validation, beside the elastic net and the baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints
from immucast.errors import DataError
from immucast.evaluate.checkpoint import announce_compiling
from immucast.evaluate.folds import outer_folds
from immucast.evaluate.held_out import BASELINE, HeldOut
from immucast.evaluate.learner import Learner, Predictor, Training
from immucast.evaluate.metrics import metrics_of
from immucast.evaluate.nested import Nested, Repeat
from immucast.evaluate.settings import Settings
from immucast.models.blend.learner import BLEND, BlendLearner, Mixture
from immucast.models.cohorts.learner import CohortLearner, across_cohorts, settle
from immucast.models.ien.learner import IENLearner, Tuning
from immucast.models.ien.linear import Linear
from immucast.models.names import ELASTIC_NET, IEN
from immucast.notes import Note, setting
from immucast.parallel import Workers, serial
from immucast.progress import Progress, silent
from immucast.study import Study

SEARCHED = (IEN, ELASTIC_NET, BASELINE)
LEARNERS: dict[str, Callable[..., Learner]] = {IEN: IENLearner.of, BLEND: BlendLearner.of}


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Search:
    """The result of a nested cross-validation.

    Attributes
    ----------
    scores : DataFrame
        Each metric as a mean over repeats, with a row per model.
    predictions : DataFrame
        The held-out predictions, with a row per repeat and sample.
    verdict : {"better", "unclear", "confounded"}
        How the model stands to the baseline and to the study's controls.
    notes : tuple of Note
        What was decided on the way, and any warnings.
    model : {"ien", "blend"}
        The model that `verdict` and the column `predicted` are about.

    Examples
    --------
    >>> import immucast
    >>> study = immucast.simulate_study(immucast.Simulation(subjects=20, null=0))
    >>> search = immucast.cross_validate(study.profiles.values, study.outcome.values, repeats=1)
    >>> list(search.scores.index)
    ['ien', 'elastic_net', 'baseline']
    """

    held_out: HeldOut
    settings: Settings
    learner: IENLearner
    repeats: list[Repeat]
    notes: tuple[Note, ...]
    verdict: str | None = None
    labels: pd.Index | None = None  # The caller's own row labels; the study has only their text.
    model: str = IEN

    def __repr__(self) -> str:
        return f"Held-out scores, as means over repeats:\n{self.scores.to_string()}"

    @property
    def study(self) -> Study:
        return self.held_out.study

    @property
    def folds(self) -> Ints:
        return self.held_out.folds

    @property
    def predicted(self) -> dict[str, Floats]:
        return self.held_out.predicted

    @property
    def models(self) -> list[str]:
        """The names of the full models."""
        return [*self.learner.space.models, *self.predicted.keys() & {BLEND}, BASELINE]

    @property
    def thresholds(self) -> Floats:
        """Repeats × samples: the threshold that each sample's inner folds chose."""
        limits = np.array([[*map(self.threshold, each.tunings)] for each in self.repeats])
        return np.take_along_axis(limits, self.folds, axis=1)

    def threshold(self, tuning: Tuning) -> float:
        """Return the threshold that belongs to `model`."""
        return (tuning.blend if tuning.blend and self.model == BLEND else tuning).threshold

    @property
    def tuning(self) -> Tuning:
        """What all repeats' outer folds choose for the final model."""
        tunings = [one.tuning for one in self.repeats]
        scores = np.mean([one.scores for one in tunings], axis=0)
        blend = tunings[0].blend and Mixture.mean([one.blend for one in tunings])
        return Tuning(scores, float(np.mean([one.threshold for one in tunings])), blend)

    @property
    def fold_weights(self) -> Floats:
        """The iEN's weight on each grid point, as a mean over the outer folds."""
        tunings = [one for each in self.repeats for one in each.tunings]
        return np.mean([self.learner.weights(one.scores) for one in tunings], axis=0)

    def selection_frequency(self, model: str) -> Floats:
        """Return the share of outer training sets whose short model held each feature."""
        used = [one[model] for each in self.repeats for one in each.columns]
        counts = np.bincount(np.concatenate(used), minlength=len(self.study.profiles.features))
        return counts / len(used)

    @property
    def predictions(self) -> pd.DataFrame:
        table = self.held_out.table(self.model, self.thresholds)
        table["subject"] = np.tile(self.study.profiles.subjects, len(self.folds))
        beside = [IEN] * (self.model != IEN) + [ELASTIC_NET, BASELINE]
        for name in (*beside, *self.predicted.keys() & {BLEND}):
            table[name] = self.held_out.table(name)["predicted"]
        if self.labels is not None:
            table["sample"] = table["sample"].map({str(label): label for label in self.labels})
            table = table.sort_values(["repeat", "sample"], ignore_index=True)
        return table

    @property
    def scores(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                one.name: {name: self.held_out.by_repeat(name, one).mean() for name in self.models}
                for one in metrics_of(self.study.outcome.family)
            }
        )


def nested_search(
    study: Study,
    settings: Settings,
    *,
    sizes: Sequence[int] = (),
    exact: bool = False,
    model: str = IEN,
    blend: bool = False,
    workers: Workers = serial,
    progress: Progress = silent,
) -> Search:
    """Cross-validate iEN, the elastic net and the baseline, and short models of given `sizes`.

    The blend joins them if it is the `model`, or with `blend`. With cohorts, the search also
    chooses a preparation, which its `settings` then hold.
    """
    check_model(model)
    learner = replace(IENLearner.of(study, settings, sizes), exact=exact)
    whole: Learner = BlendLearner.around(learner, study) if blend or model == BLEND else learner
    whole = across_cohorts(whole, study, settings)
    folds, notes = outer_folds(study, settings)
    announce_compiling(progress)
    repeats = Nested(study, settings, whole).repeats(folds, workers, progress)
    if isinstance(whole, CohortLearner):
        repeats[0], settings = settle(repeats[0], settings)
    predicted = {
        name: np.array([one.predicted[name] for one in repeats]) for name in repeats[0].predicted
    }
    # Without covariates the baseline varies only with the folds, and features must outweigh that.
    drift = 0 if study.profiles.covariate_names else predicted[BASELINE].std(axis=1).mean()
    if (predicted[model] - predicted[BASELINE]).std(axis=1).mean() <= drift + 1e-9 * np.abs(
        predicted[model]
    ).max():
        notes.append(empty_note(study))
    held_out = HeldOut(study, folds, predicted, settings.seed)
    return Search(held_out, settings, learner, repeats, tuple(notes), model=model)


def check_model(model: str, blend: bool = True) -> None:
    if model not in LEARNERS:
        raise DataError(f"There is no model {model!r}. Choose {IEN!r} or {BLEND!r}.")
    if model == BLEND and not blend:
        raise DataError(
            f"{setting('model', BLEND)} needs the blend, which {setting('blend', False)} skips. "
            "Leave one of them out."
        )


def empty_note(study: Study) -> Note:
    text = (
        "Hardly any feature is selected, so each prediction is close to its training set's "
        "average. A score below chance is then an artefact of pooling the folds, not an inverse "
        "signal."
    )
    if study.profiles.covariate_names:
        text = "No feature is selected in any fold, so the covariates alone predict."
    return Note("empty-model", text)


def fit_ien(
    study: Study, settings: Settings, tuning: Tuning | None = None, workers: Workers = serial
) -> tuple[Training, dict[str, Linear]]:
    """Fit the iEN, the elastic net and the baseline on all rows, tuning them first if need be."""
    training, models, _ = fit_final(study, settings, IEN, tuning, workers)
    return training, models


def fit_final(
    study: Study,
    settings: Settings,
    model: str,
    tuning: Tuning | None = None,
    workers: Workers = serial,
) -> tuple[Training, dict[str, Linear], Predictor]:
    """Do as `fit_ien`, and also return the named `model`."""
    nested = Nested(study, settings, LEARNERS[model](study, settings))
    training, fit = nested.fit_all(tuning, workers)
    lines = {name: one for name, one in fit.predictors.items() if isinstance(one, Linear)}
    return training, lines, fit.predictors[model]
