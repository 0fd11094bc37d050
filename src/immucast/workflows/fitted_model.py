"""A folder that `fit` wrote from a store, as a model that can enter a challenge."""

from functools import partial
from pathlib import Path

import pandas as pd

from immucast.errors import DataError, a_few
from immucast.models.frozen import MODEL_FILE, FrozenModel
from immucast.models.problem import Forecast, Model, Problem
from immucast.models.vaccine import catalogue
from immucast.notes import Note, setting
from immucast.store.reader import RescalingReader
from immucast.store.readouts import day_of, find_readouts
from immucast.workflows.predict import predict_cohort
from immucast.workflows.store_inputs import store_cohort


def find_models(wanted: str | Path | Model) -> list[Model]:
    """Return a built-in model, a fitted one, or those in a signature or GMT file."""
    if isinstance(wanted, Model) or wanted in catalogue.MODELS:
        return catalogue.find_models(wanted)
    folder = Path(wanted).parent if Path(wanted).name == MODEL_FILE else Path(wanted)
    if not (folder / MODEL_FILE).is_file():
        return catalogue.find_models(wanted)
    frozen, name = FrozenModel.load(folder), folder.resolve().name
    if not frozen.schema.cohorts:
        raise DataError(
            f"{folder} was fitted on files, whose assays and units are unknown. Fit it on the "
            f"store: immucast fit STORE {setting('target', 'IgG_PT@14')}"
        )
    summary = f"fitted to {frozen.schema.target.column}"
    return [Model(name, summary, partial(_forecast, name, frozen))]


def _forecast(name: str, frozen: FrozenModel, problem: Problem) -> Forecast:
    """Rank the task that is the model's target."""
    schema, view = frozen.schema, problem.view
    if problem.test in schema.cohorts:
        raise DataError(
            f"{name} was fitted on the responses of cohort {problem.test}, so it cannot be tested "
            f"on it. Fit it again with {setting('exclude', f'cohort={problem.test}')}."
        )
    read = [*schema.blocks, *(covariate.column for covariate in schema.covariates)]
    if late := [text for text in read if (day := day_of(text)) and day > 0]:
        raise DataError(f"{name} needs {a_few(late)}, and a forecast is made before vaccination.")
    own = [
        (target.assay, [target.feature], target.day, target.kind)
        for target in (readout.task for readout in find_readouts(view, schema.target.column))
    ]
    tasks = [t.name for t in problem.tasks if (t.assay, t.features(view), t.day, t.kind) in own]
    subjects = problem.subjects(problem.test).index
    if not tasks:
        text = f"{name} predicts {schema.target.column}, which is none of the tasks."
        return Forecast(pd.DataFrame(index=subjects), (Note("not-attempted", text),))
    # The problem has already left out whatever is doubtful, unless told to keep it.
    reader = RescalingReader(
        view,
        [problem.test],
        keep_doubtful=True,
        units={**(schema.units or {})},
        chosen=schema.cohorts,
    )
    result = predict_cohort(frozen, store_cohort(schema, reader))
    scores = result.table.set_index("sample")["predicted"].reindex(subjects)
    notes = tuple(note.about(name) for note in result.notes)
    return Forecast(pd.DataFrame(dict.fromkeys(tasks, scores)), notes)
