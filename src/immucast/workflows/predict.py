"""`immucast predict`: a frozen model on a new cohort's files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from immucast.errors import DataError, a_few
from immucast.io.atomic import refuse_overwriting
from immucast.io.output import write_table
from immucast.models.apply import apply_model
from immucast.models.frozen import MODEL_FILE, SIGNATURE, FrozenModel
from immucast.models.result import Predicted
from immucast.notes import Note, setting, warning
from immucast.prepare.new_cohort import NewCohort, Paths, listed
from immucast.report.numbers import with_interval
from immucast.workflows.inputs import load_new_cohort

FIT_FILES = ("summary.json", "predictions.csv", "coefficients.csv", "signature.csv", MODEL_FILE)
DOUBTS = {
    "unclear": "In its own study this model was not clearly better than its baseline, so its "
    "features may add nothing to these predictions.",
    "confounded": "In its own study this model was confounded: it may predict how a sample was "
    "handled, and not its outcome. Its report says with what.",
}


def predict(
    model: Path | str,
    features: Paths,
    out: Path | str | None = None,
    *,
    outcome: Paths = (),
    signature: bool = False,
    id_map: Path | str | None = None,
    missing: Sequence[str] = (),
    real: Sequence[str] = (),
    average_repeats: bool = False,
) -> Predicted:
    """Predict a new cohort with a fitted model, and score it where outcomes are given.

    Parameters
    ----------
    model : path
        A folder that `fit` wrote.
    features : path or sequence of paths
    out : path, optional
        The table to write.
    outcome : path or sequence of paths, optional
        Covariates, and outcomes to score.
    signature : bool
        Use the short model. The files then need only its columns.
    id_map, missing, real, average_repeats : optional
        As in `StudyInputs`.

    Returns
    -------
    Predicted
        With `.table`, `.scores` and `.notes`.

    Examples
    --------
    >>> import immucast
    >>> from immucast.workflows.simulate import simulate
    >>> _ = simulate("study", immucast.Simulation(subjects=30, strong=2, moderate=0, null=20))
    >>> inputs = immucast.StudyInputs("study/features.csv", "study/outcome.csv", "outcome")
    >>> quick = immucast.Settings(repeats=1, folds=5)
    >>> _ = immucast.fit(inputs, "model", quick, report=False)
    >>> list(immucast.predict("model", "study/features.csv").table)[:4]
    ['sample', 'predicted', 'lower', 'upper']
    """
    frozen = FrozenModel.load(Path(model))
    if out is not None:
        folder = Path(model) if Path(model).is_dir() else Path(model).parent
        read = [model, *(folder / name for name in FIT_FILES), *listed(features), *listed(outcome)]
        refuse_overwriting(out, [*read, *filter(None, [id_map])])
    preparation = frozen.preparation
    used = np.flatnonzero(preparation.usable)
    if signature and not len(used := frozen.variants[SIGNATURE].predictor.columns):
        raise DataError(
            f"{model}: the signature is empty, because the features did not clearly predict. "
            f"Leave out {setting('signature')} to use the full model."
        )
    needed = preparation.features[preparation.needs(used)].tolist()
    cohort = load_new_cohort(
        frozen.schema,
        features,
        outcome or None,
        needed,
        id_map,
        missing=missing,
        real=real,
        average_repeats=average_repeats,
        trained=frozen.trained,
    )
    predicted = predict_cohort(frozen, cohort, signature)
    if frozen.verdict in DOUBTS:
        doubt = warning("verdict", DOUBTS[frozen.verdict])
        predicted = replace(predicted, notes=(doubt, *predicted.notes))
    if out is not None:
        write_table(predicted.table, out)
    return predicted


def predict_cohort(model: FrozenModel, cohort: NewCohort, signature: bool = False) -> Predicted:
    notes, absent = cohort.notes, cohort.absent_blocks
    if signature:
        variant = model.variants[SIGNATURE]
        if lacking := [block for block in variant.blocks if block in absent]:
            raise DataError(f"The signature needs block {a_few(lacking)}. Give its file too.")
    else:
        variant = model.variant_without(absent)
        if absent:
            text = (
                f"Block {a_few(absent)} is absent, so these predictions come from a linear model "
                f"trained on {a_few(variant.blocks, 12)} alone. That model's held-out score "
                f"({model.metric.label}) is {with_interval(variant.score)}."
            )
            notes += (Note("absent-block", text),)
    predicted = apply_model(model, variant, cohort.profiles, cohort.outcome, cohort.scored)
    return replace(predicted, notes=notes + predicted.notes)
