"""`immucast predict`: a frozen model on a new cohort's files."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from immucast.audit.checks import warn_of
from immucast.errors import DataError, a_few
from immucast.io.atomic import refuse_overwriting
from immucast.io.output import write_table
from immucast.models.apply import Predicted, apply_model, with_scores
from immucast.models.frozen import MODEL_FILE, FrozenModel, Variant
from immucast.models.names import SIGNATURE
from immucast.models.recalibrated import Recalibrated
from immucast.notes import Note, setting, warning
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.from_memory import cohort_tables, given_rows, is_named, plain_table
from immucast.prepare.new_batch import adjust_to_training
from immucast.prepare.new_cohort import NewCohort, Paths, listed, load_cohort
from immucast.report.numbers import with_interval
from immucast.store.manifest import MANIFEST
from immucast.workflows.explain import ExplanationFiles, explained
from immucast.workflows.prediction import Prediction
from immucast.workflows.recalibrate import check_model_folder, recalibrated, write_model

if TYPE_CHECKING:
    from immucast.models.result import FitResult
    from immucast.workflows.saved import SavedFit

FIT_FILES = ("summary.json", "predictions.csv", "coefficients.csv", "signature.csv", MODEL_FILE)
ADJUSTED = (
    "The features were given the training data's mean and spread. That also removes any real "
    "difference between these subjects and the training ones, such as a higher overall risk."
)
DOUBTS = {
    "unclear": "In its own study this model was not clearly better than its baseline, so its "
    "features may add nothing to these predictions.",
    "confounded": "In its own study this model was confounded: it may predict how a sample was "
    "handled, and not its outcome. Its report says with what.",
}


def predict(
    model: "Path | str | FitResult | SavedFit | FrozenModel",
    features: Any,
    out: Path | str | None = None,
    *,
    outcome: Any = (),
    signature: bool = False,
    horizon: float | None = None,
    explain: Path | str | bool | None = None,
    recalibrate: bool = False,
    adjust_batch: bool = False,
    feature_map: Any = None,
    id_map: Any = None,
    missing: Sequence[str] = (),
    real: Sequence[str] = (),
    average_repeats: bool = False,
) -> Prediction:
    """Predict a new cohort with a fitted model, and score it where outcomes are given.

    Parameters
    ----------
    model : path or result
        What `fit` or `load` returned, or a folder that `fit` wrote.
    features : paths or tables
        As in `StudyInputs`. Tables in memory keep their order and index in `.table`.
    out : path, optional
        The table to write.
    outcome : paths or tables, optional
        Covariates, and outcomes to score.
    signature : bool
        Use the short model. The files then need only its columns.
    horizon : float, optional
        For survival, the time by which to give each `risk`. By default, that of the fit.
    explain : path or True, optional
        A table to write of each feature's contribution. A page of charts goes beside it.
        With True, the table is `.contributions`.
    recalibrate : bool
        Refit level and slope on these outcomes. The new model goes to the folder `out`.
    adjust_batch : bool
        Give this cohort's features the training data's mean and spread.
    feature_map : path, optional
        Two columns: this cohort's name for a feature, and the model's.
    id_map, missing, real, average_repeats : optional
        As in `StudyInputs`.

    Returns
    -------
    Predicted
        With `.table`, `.scores`, `.notes` and any `.recalibration`.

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
    if not isinstance(out, Path | str | None):
        raise DataError("Give outcomes by keyword: predict(model, features, outcome=...).")
    frozen, place = open_model(model)
    given, schema = features, frozen.schema
    if not (is_named(features) and is_named(outcome)):
        features, outcome = cohort_tables(features, outcome, frozen.target, schema.id_column)
    id_map, feature_map = plain_table(id_map, "id_map"), plain_table(feature_map, "feature_map")
    explanations = ExplanationFiles.named(explain) if isinstance(explain, Path | str) else None
    read = [*listed(features), *listed(outcome or ()), *filter(None, [id_map, feature_map])]
    check_outputs(place, read, out, explanations, recalibrate)
    preparation = frozen.preparation
    used = np.flatnonzero(preparation.usable)
    if signature and not len(used := frozen.variants[SIGNATURE].predictor.columns):
        raise DataError(
            f"{place or frozen.target}: the signature is empty, because the features did not "
            f"clearly predict. Leave out {setting('signature')} to use the full model."
        )
    needed = preparation.features[preparation.needs(used)].tolist()
    cohort = load_new_cohort(
        schema,
        features,
        outcome or None,
        needed,
        id_map,
        missing=missing,
        real=real,
        average_repeats=average_repeats,
        feature_map=feature_map,
        trained=frozen.trained,
    )
    if adjust_batch:
        frozen = replace(frozen, preparation=adjust_to_training(preparation, cohort.profiles))
        cohort = replace(cohort, notes=(*cohort.notes, Note("batch", ADJUSTED)))
    predicted = predict_cohort(frozen, cohort, signature, horizon)
    variant = choose_variant(frozen, cohort.absent_blocks, signature)
    if recalibrate:
        predicted = recalibrated(frozen, variant, cohort, predicted, horizon)
    else:
        predicted = with_scores(predicted, frozen, variant, cohort.profiles, horizon)
    if scale := frozen.family.on_scale:
        text = f"{frozen.target!r} was fitted{scale}. Each prediction is a median, in its own unit."
        text += f" The scores are{scale}." * bool(predicted.scores)
        predicted = replace(predicted, notes=(*predicted.notes, Note("target-transform", text)))
    if frozen.verdict in DOUBTS:
        doubt = warning("verdict", DOUBTS[frozen.verdict])
        predicted = replace(predicted, notes=(doubt, *predicted.notes))
    found = predicted.recalibration
    basis = frozen, found.variant if found else variant, cohort.profiles, predicted
    if explanations:
        explanations.write(*basis)
    if out is not None and found:
        write_model(found, predicted.table, out)
    elif out is not None:
        write_table(predicted.table, out)
    warn_of(predicted.notes)
    contributions = explained(*basis).table() if explain is True else None
    result = Prediction.of(predicted, target=frozen.target, contributions=contributions)
    rows = given_rows(given, tuple(listed(features)), result.table["sample"])
    return result.in_order(*rows) if rows else result


def open_model(model: Any) -> tuple[FrozenModel, Path | None]:
    """Return the model, and where it is stored if it is."""
    if isinstance(model, Path | str):
        return FrozenModel.load(Path(model)), Path(model)
    if not isinstance(frozen := getattr(model, "frozen", model), FrozenModel):
        raise DataError(
            "`predict` starts with what `fit` or `load` returned, or with a fit's folder, and not "
            f"with a {type(model).__name__}. An estimator has its own .predict(X)."
        )
    return frozen, getattr(model, "folder", None)


def load_new_cohort(
    schema: Schema,
    features: Paths,
    outcome: Paths | None = None,
    needed: Collection[str] | None = None,
    id_map: Path | str | None = None,
    **options: Any,
) -> NewCohort:
    """Like `load_cohort`, but a store's folder may stand in for the files."""
    paths = listed(features)
    if len(paths) == 1 and Path(paths[0], MANIFEST).is_file():
        from immucast.workflows.store_inputs import load_store_cohort

        trained = options.pop("trained", None)
        if given := [name for name, value in {"id_map": id_map, **options}.items() if value]:
            raise DataError(
                f"{setting(given[0])} applies to files, and {paths[0]} is a store, whose names and "
                "values were settled when it was loaded. Leave that out."
            )
        return load_store_cohort(schema, Path(paths[0]), listed(outcome or ()), needed, trained)
    return load_cohort(schema, features, outcome, needed, id_map, **options)


def check_outputs(
    model: Path | None,
    read: Sequence[Path | str],
    out: Path | str | None,
    explanations: ExplanationFiles | None,
    recalibrate: bool,
) -> None:
    """Refuse to write over the model's files, or over those that are `read`."""
    folder = None
    if model is not None:
        folder = model if model.is_dir() else model.parent
        read = [model, *(folder / name for name in FIT_FILES), *read]
    if out is not None:
        refuse_overwriting(out, read)
        if recalibrate:
            check_model_folder(out, folder)
    if explanations:
        explanations.check(read, out)


def choose_variant(model: FrozenModel, absent: Collection[str], signature: bool) -> Variant:
    if not signature:
        return model.variant_without(absent)
    if lacking := [block for block in model.variants[SIGNATURE].blocks if block in absent]:
        raise DataError(f"The signature needs block {a_few(lacking)}. Give its file too.")
    return model.variants[SIGNATURE]


def variant_notes(model: FrozenModel, variant: Variant, horizon: float | None) -> Iterator[Note]:
    changed = [one for one in model.variants.values() if isinstance(one.predictor, Recalibrated)]
    if changed and variant not in changed:
        yield warning(
            "recalibration",
            "These files and options call for another of the model's predictors than the one that "
            f"was recalibrated. Run {setting('recalibrate')} with the same blocks and options.",
        )
    if horizon and horizon != variant.risks.horizon:
        yield Note(
            "horizon",
            f"Risks by {horizon:g} have no interval, because the model was not judged at that "
            f"time. For one, fit with {setting('horizon', f'{horizon:g}')}.",
        )


def predict_cohort(
    model: FrozenModel, cohort: NewCohort, signature: bool = False, horizon: float | None = None
) -> Predicted:
    notes, absent = cohort.notes, cohort.absent_blocks
    variant = choose_variant(model, absent, signature)
    if horizon is not None:
        variant.risks.check_horizon(model.family, horizon)
    notes += tuple(variant_notes(model, variant, horizon))
    if absent and not signature:
        text = (
            f"Block {a_few(absent)} is absent, so these predictions come from a linear model "
            f"trained on {a_few(variant.blocks, 12)} alone. That model's held-out score "
            f"({model.metric.label}) is {with_interval(variant.score)}."
        )
        notes += (Note("absent-block", text),)
    predicted = apply_model(
        model, variant, cohort.profiles, cohort.outcome, cohort.scored, horizon=horizon
    )
    return replace(predicted, notes=notes + predicted.notes)
