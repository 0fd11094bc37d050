"""`immucast plan`: the size of the next study, from a fitted model or from stated figures."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pandas as pd

from immucast.errors import DataError, counted
from immucast.evaluate.metrics import LABELS
from immucast.evaluate.thresholds import check_share
from immucast.interpret import study_size
from immucast.interpret.study_size import Need
from immucast.io.jsontext import json_text
from immucast.notes import Note, setting, warning

if TYPE_CHECKING:
    from immucast.workflows.fitted import Fit
    from immucast.workflows.saved import SavedFit

FACTORS = (1.5, 2, 4)
NARROWEST, WIDEST = 0.001, 0.5
RATES = ("sensitivity", "specificity")


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class StudySize:
    """Two tables, each with its answer in a sentence.

    `validation` has a row per measure. `training` has one per size of the training set, and is
    empty where nothing can be said.
    """

    validation: pd.DataFrame
    validation_answer: str
    training: pd.DataFrame
    training_answer: str
    notes: tuple[Note, ...]

    def __repr__(self) -> str:
        return f"{self.validation_answer}\n{self.training_answer}"


@dataclass(frozen=True, slots=True)
class Score:
    metric: str
    score: float | None
    optimism: float | None = None
    variance: float | None = None


@dataclass(frozen=True, slots=True)
class Figures:
    """What a plan starts from, under the names that summary.json has."""

    planning: Score
    n_subjects: int | None = None
    prevalence: float | None = None
    verdict: str = "better"
    model: str = ""
    models: dict[str, dict[str, float | None]] | None = None


def plan(
    model: "Path | str | Fit | SavedFit | None" = None,
    *,
    width: float = 0.1,
    auroc: float | None = None,
    prevalence: float | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    r2: float | None = None,
    subjects: int | None = None,
) -> StudySize:
    """Say how many subjects a validation study needs, and what more training subjects would gain.

    Parameters
    ----------
    model : path or result, optional
        What `fit` or `load` returned, or a fit's folder. It supplies what is not stated.
    width : float
        The width of the 95% intervals. Those of calibration are twice as wide.
    auroc, prevalence, sensitivity, specificity : float, optional
        What is expected of a model for two classes. The first two are needed.
    r2 : float, optional
        What is expected of a model for a measurement.
    subjects : int, optional
        How many subjects the model was trained on.

    Returns
    -------
    StudySize
        With the tables `.validation` and `.training`, an answer for each, and `.notes`.

    Examples
    --------
    >>> import immucast
    >>> immucast.plan(auroc=0.8, prevalence=0.17).validation_answer
    'To know AUROC within ±0.05 takes 534 subjects, about 91 of them in the positive class.'
    """
    given = {"auroc": auroc, "r2": r2, "prevalence": prevalence}
    given |= {"sensitivity": sensitivity, "specificity": specificity}
    stated = {name: value for name, value in given.items() if value is not None}
    _check(stated, width, subjects)
    figures = _stated(stated) if model is None else _fitted(model, stated)
    own, held_out = figures.planning, (figures.models or {}).get(figures.model, {})
    known = {name: value for name, value in held_out.items() if value is not None} | stated
    if prevalence := prevalence or figures.prevalence:
        rates = {name: known[name] for name in RATES if name in known}
        needs = study_size.needs_of_classes(known["auroc"], prevalence, rates, width)
    elif "r2" in known:
        needs = study_size.needs_of_measurement(known["r2"], width)
    else:
        needs = [
            study_size.need_by_resampling(own.metric, own.score or 0, width, own.variance or 0)
        ]
    training, training_answer = _training(figures, subjects or figures.n_subjects)
    validation = pd.DataFrame(map(asdict, needs))
    return StudySize(
        validation, _answer(needs[0], prevalence), training, training_answer, _doubts(figures)
    )


def _check(stated: dict[str, float], width: float, subjects: int | None) -> None:
    for name, value in stated.items():
        check_share(name, value)
    if not NARROWEST <= width <= WIDEST:
        raise DataError(
            f"{setting('width')} is {width:g}. Give {NARROWEST} to {WIDEST}, as in 0.1."
        )
    if subjects is not None and subjects < 1:
        raise DataError(f"{setting('subjects')} is {subjects}. Give the size of the training set.")


def _stated(stated: dict[str, float]) -> Figures:
    if stated.keys() == {"r2"}:
        return Figures(Score("r2", stated["r2"]))
    if {"auroc", "prevalence"} <= stated.keys() and "r2" not in stated:
        return Figures(Score("auroc", stated["auroc"]))
    raise DataError(
        f"Give a folder that `immucast fit` wrote, or state {setting('auroc')} and "
        f"{setting('prevalence')} for two classes, or {setting('r2')} alone for a measurement."
    )


def _fitted(model: Any, stated: dict[str, float]) -> Figures:
    folder = Path(model if isinstance(model, Path | str) else getattr(model, "folder", ""))
    path = (folder.parent if folder.is_file() else folder) / "summary.json"
    try:
        text = path.read_bytes() if isinstance(model, Path | str) else json_text(model.facts)
        figures = msgspec.json.decode(text, type=Figures)
        scores = (figures.models or {})[figures.model]
        own = figures.planning
        if own.metric not in LABELS or not own.score or own.variance is None:
            raise KeyError(own.metric)
    except (OSError, KeyError, AttributeError, msgspec.MsgspecError) as error:
        raise DataError(
            f"{path} is missing, or lacks the scores that a plan needs. Give a folder that this "
            f"version's `immucast fit` wrote, or state the figures, as in {setting('auroc', 0.8)}."
        ) from error
    fitting = {"auroc", "prevalence", *RATES} if figures.prevalence else {"r2"} & scores.keys()
    if unfit := sorted(stated.keys() - fitting):
        raise DataError(f"{setting(unfit[0])} does not suit this model's outcome. Leave it out.")
    return figures


def _answer(first: Need, prevalence: float | None) -> str:
    name = first.measure.replace("Concordance", "concordance").replace("Ordinal", "ordinal")
    cases = prevalence and math.ceil(first.subjects * prevalence)
    among = f", about {cases:,} of them in the positive class" if cases else ""
    subjects = counted(first.subjects, "subject")
    return f"To know {name} within ±{first.width / 2:g} takes {subjects}{among}."


def _training(figures: Figures, subjects: int | None) -> tuple[pd.DataFrame, str]:
    own, label = figures.planning, LABELS[figures.planning.metric]
    if subjects is None:
        return pd.DataFrame(), f"To see that, state their number now with {setting('subjects')}."
    if figures.verdict == "confounded":
        return pd.DataFrame(), "Nothing: more subjects from the same design stay confounded."
    if not own.score or not study_size.explained(own.metric, own.score):
        return pd.DataFrame(), "That cannot be said: the model does no better than chance so far."
    factors = (1, *FACTORS)
    table = pd.DataFrame({"subjects": [round(subjects * one) for one in factors]})
    ends = {"likely": own.optimism} if own.optimism is not None else {}
    for name, optimism in (ends | {"at_best": None}).items():
        table[name] = [
            study_size.with_more_subjects(own.metric, own.score, one, optimism) for one in factors
        ]
    doubled = table.iloc[factors.index(2)]
    reach = f"{'about' if ends else 'at best'} {doubled.iloc[1]:.2f}"
    return table, (
        f"With {2 * subjects:,} subjects in place of {subjects:,}, the held-out score ({label}) "
        f"would go from {own.score:.2f} to {reach}. That is an extrapolation, and may be no gain."
    )


def _doubts(figures: Figures) -> tuple[Note, ...]:
    if figures.verdict == "better":
        return ()
    cause = "confounded" if figures.verdict == "confounded" else "not clearly above its baseline"
    text = f"In its own study this model was {cause}, so the scores planned for here are doubtful."
    return (warning("verdict", text),)
