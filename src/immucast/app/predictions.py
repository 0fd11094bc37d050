"""A table of predictions as the page shows it."""

import pandas as pd

from immucast.models.frozen import FrozenModel

SHOWN_PREDICTIONS = 500


def for_reading(predictions: pd.DataFrame) -> pd.DataFrame:
    """Put the flags where no narrow screen hides them, and round away negligible chances."""
    shown = predictions.head(SHOWN_PREDICTIONS)
    first = ["sample", "predicted", "flag"]
    shown = shown[[*first, *shown.columns.drop(first)]]
    if shown.columns.str.startswith(("probability", "risk")).any():
        shown = shown.round(3)
    return shown.rename(columns=lambda name: name.replace("_", " "))


def column_meanings(model: FrozenModel, predictions: pd.DataFrame) -> str:
    """Say what the columns hold, which differs with the kind of outcome."""
    family, meaning = model.family, f"the expected {model.target}"
    if family.censored:
        meaning = "the log relative hazard, not a time: higher means an earlier event"
    elif family.binary:
        meaning = (
            f"the chance of {model.classes[1]!r}, which is the “predicted class” above the "
            "model's threshold"
        )
    elif family.categorical:
        meaning = "the class that the model names"
    elif family.on_scale:
        meaning = f"the median {model.target} of such samples"
    sentences = [f"“Predicted” is {meaning}."]
    if "risk" in predictions:
        sentences.append("“Risk” is the chance of the event by the horizon.")
    if "lower" in predictions:
        of = "the risk's" if "risk" in predictions else "its"
        sentences.append(f"“Lower” and “upper” are {of} 95% interval.")
    return " ".join(sentences)
