"""The biomarkers that Stabl selects from all of a study's rows."""

import pandas as pd

from immucast.evaluate.learner import Training
from immucast.models.comparators.stabl import select_stable
from immucast.notes import Note, warning
from immucast.parallel import Workers


def biomarker_table(training: Training, workers: Workers) -> pd.DataFrame:
    """Return Stabl's selection, the most stable feature first."""
    profiles, (X, covariates) = training.study.profiles, training.centred
    seed = training.settings.seed
    stability = select_stable(
        X, training.outcome, profiles.subjects, profiles.blocks, seed, covariates, workers
    )
    chosen = stability.selected
    return pd.DataFrame(
        {
            "feature": profiles.features[chosen],
            "block": profiles.blocks[chosen],
            "stability": stability.scores[chosen],
            "threshold": stability.threshold[chosen],
            "estimated_fdp": stability.fdp,
        }
    )


def biomarker_notes(table: pd.DataFrame | None) -> tuple[Note, ...]:
    if table is None or not (table["estimated_fdp"] >= 0.5).any():
        return ()
    text = (
        "By Stabl's own estimate, half or more of its biomarkers are false. Pure noise gives such "
        "lists, so do not rely on this one."
    )
    return (warning("biomarkers", text),)
