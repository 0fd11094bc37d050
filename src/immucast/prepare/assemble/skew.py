"""Decide whether a numeric outcome is fitted on the log scale."""

import numpy as np

from immucast.arrays import Floats
from immucast.errors import DataError, counted
from immucast.notes import Note, setting

TARGET_TRANSFORMS = ("auto", "none", "log")
VERY_SKEWED = 1.0
LEAST_SPAN = 10.0  # Largest over smallest. On a narrower range the logarithm is nearly a line.


def skewness(values: Floats) -> float:
    return float((((values - values.mean()) / values.std()) ** 3).mean())


def suits_logarithm(values: Floats) -> bool:
    return bool(
        0 < LEAST_SPAN * values.min() <= values.max()
        and skewness(values) > max(VERY_SKEWED, abs(skewness(np.log(values))))
    )


def choose_transform(
    values: Floats, asked: str, column: str, place: object
) -> tuple[str, list[Note]]:
    """Return "log" or "none" for a measurement, and what to tell the user."""
    if asked == "log" and (unfit := int((values <= 0).sum())):
        raise DataError(
            f"{place}: {column!r} is zero or negative in {counted(unfit, 'sample')}, and has no "
            "logarithm there. Give them a value such as half the detection limit, or leave out "
            f"{setting('target_transform', 'log')}."
        )
    if asked == "none" or not (asked == "log" or suits_logarithm(values)):
        positive = values[values > 0]
        if asked == "auto" and values.min() == 0 and suits_logarithm(positive):
            text = (
                f"{column!r} is very skewed, but its zeros rule out the log scale. If they are "
                "below a detection limit, replace them by half that limit."
            )
            return "none", [Note("target-transform", text)]
        return "none", []
    text = (
        f"{column!r} is fitted and judged on the natural log scale. Predictions are medians, in "
        "its own unit."
    )
    if asked == "auto":
        text += (
            f" It is positive and very skewed ({values.min():,.4g} to {values.max():,.6g}, "
            f"skewness {skewness(values):.1f}); {setting('target_transform', 'none')} fits it as "
            "it is."
        )
    return "log", [Note("target-transform", text)]
