"""Predictions as metrics score them and as users read them."""

from typing import Any

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints
from immucast.evaluate.metrics import Metric
from immucast.models.ien.space import BASELINE, ELASTIC_NET, IEN
from immucast.study import Outcome, Study


def as_scored(predicted: Floats, model: str, metric: Metric, study: Study) -> Floats:
    """Return a model's predictions as `metric` should see them.

    The training average ranks nobody. Pooled over folds it would rank against the outcome.
    """
    if model == BASELINE and metric.ranks and not study.profiles.covariate_names:
        return np.zeros_like(predicted)
    return predicted


def observed_columns(outcome: Outcome) -> dict[str, Any]:
    """Two classes are 0 and 1, to stand beside a probability; several go by their names."""
    if outcome.family == "multinomial":
        return {"observed": np.array(outcome.classes)[outcome.values.astype(int)]}
    if outcome.event is not None:
        return {"observed": outcome.values, "event": outcome.event.astype(int)}
    return {"observed": outcome.values.astype(int) if outcome.classes else outcome.values}


def predicted_columns(
    predicted: Floats, classes: tuple[str, ...], threshold: Floats | float | None
) -> dict[str, Any]:
    if predicted.ndim == 2:
        probabilities = {f"probability_{name}": predicted[:, k] for k, name in enumerate(classes)}
        return {"predicted": np.array(classes)[predicted.argmax(axis=1)], **probabilities}
    if classes and threshold is not None:
        called = np.where(predicted > threshold, classes[1], classes[0])
        return {"predicted": predicted, "predicted_class": called}
    return {"predicted": predicted}


def prediction_table(
    study: Study, folds: Ints, predicted: dict[str, Floats], thresholds: Floats
) -> pd.DataFrame:
    classes = study.outcome.classes
    observed = observed_columns(study.outcome)
    tables = []
    for repeat, fold in enumerate(folds):
        first = {
            "sample": study.profiles.samples,
            "repeat": repeat + 1,
            "fold": fold + 1 if study.folds is None else study.folds,
            "observed": observed["observed"],
        }
        ours = predicted_columns(predicted[IEN][repeat], classes, thresholds[repeat])
        others = {
            name: predicted_columns(predicted[name][repeat], classes, None)["predicted"]
            for name in (ELASTIC_NET, BASELINE)
        }
        subjects = {"subject": study.profiles.subjects}
        tables.append(pd.DataFrame(first | ours | observed | subjects | others))
    return pd.concat(tables, ignore_index=True)
