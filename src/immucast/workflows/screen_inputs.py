"""Read a study once for many targets, from files or from a store."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from immucast.audit.checks import audit_study
from immucast.audit.leaks import without_outcome_copies
from immucast.errors import DataError, a_few
from immucast.io.blocks import Files
from immucast.io.identifiers import may_be_ids
from immucast.io.tables import find_column, read_table, try_numbers
from immucast.models.screen.learner import ScreenedOutcome
from immucast.notes import setting
from immucast.prepare.assemble import encoding
from immucast.prepare.assemble.covariates import Covariate
from immucast.prepare.assemble.gaps import refuse_coded_cells, refuse_coded_features
from immucast.prepare.assemble.labels import has_value
from immucast.prepare.assemble.roles import named_columns
from immucast.prepare.assemble.samples import read_samples
from immucast.prepare.from_files import StudyInputs, read_study
from immucast.prepare.modules import with_modules
from immucast.study import Study
from immucast.workflows.inputs import check_store_options
from immucast.workflows.provenance import files_read

ANY = "any of the targets"


def load_targets(
    inputs: StudyInputs, more: Sequence[str]
) -> tuple[Study, list[ScreenedOutcome], dict[str, str]]:
    """Return the samples that have any target, the targets, and why others cannot be read."""
    check_store_options(inputs)
    if inputs.store:
        from immucast.workflows.store_inputs import own_cohorts, store_tables

        tables = store_tables(inputs, more)
        files, names, baselines = tables.files, list(tables.targets), tables.baselines
        subject = inputs.subject or "subject"
        asked = replace(own_cohorts(inputs), subject=subject, independent_samples=False)
        if any(baselines.values()):
            files.note("covariate", "Each readout's baseline to beat is its own value on day 0.")
    else:
        names, baselines, asked = matching_columns(inputs, [inputs.target, *more]), {}, inputs
        files = read_files(inputs, names)
    names = list(dict.fromkeys(files.require(name, setting("target")) for name in names))
    study = shared_study(asked, files, names)
    targets, refused = [], {}
    for name in names:
        try:
            targets.append(read_target(study, files, inputs, name, baselines.get(name, ())))
        except DataError as error:
            refused[name] = str(error)
    return study, targets, refused


def matching_columns(inputs: StudyInputs, typed: Sequence[str]) -> list[str]:
    """Replace each pattern with * by the outcome files' columns that match it and have no role."""
    if not inputs.outcome:
        raise DataError(f"Name the file that holds the targets with {setting('outcome')}.")
    if not any("*" in one for one in typed):
        return list(typed)
    columns = [str(name) for path in inputs.outcome for name in read_table(path).columns[1:]]
    roles = [name for key, name in named_columns(inputs) if key != "target"]
    free = [
        name
        for name in columns
        if name and not find_column([*roles, inputs.id_column or ""], name) and not may_be_ids(name)
    ]
    names = []
    for one in typed:
        pattern = re.compile(".*".join(map(re.escape, one.split("*"))), re.IGNORECASE)
        found = [one] if one in columns or "*" not in one else [*filter(pattern.fullmatch, free)]
        if not found:
            raise DataError(
                f"No column of the outcomes matches {one!r}. They are {a_few(columns, 12)}."
            )
        names += found
    return names


def read_files(inputs: StudyInputs, names: Sequence[str]) -> Files:
    first = replace(inputs, target=names[0])
    schema = first.schema  # As covariates, the other targets are read as outcomes are.
    schema = replace(schema, covariates=(*schema.covariates, *map(Covariate, names[1:])))
    labels = [*(name for _, name in named_columns(first)), *names]
    return read_samples(
        inputs.features, inputs.outcome, schema, inputs.id_map, labels, inputs.independent_samples
    )


def shared_study(inputs: StudyInputs, files: Files, names: Sequence[str]) -> Study:
    """Assemble and audit the features once, with a made-up outcome where any target is known."""
    sheet, place = files.sheet, files.origins[names[0]]
    for key, column in named_columns(inputs):
        if key in ("covariates", "categorical", "cohort", "batch") and find_column(names, column):
            raise DataError(f"Column {column!r} is both a target and {setting(key)}. Use it once.")
    made_up = pd.Series(np.random.default_rng(0).normal(size=len(sheet)), sheet.index)
    sheet[ANY] = made_up.astype("str").where(sheet[list(names)].notna().any(axis=1))
    files.origins[ANY] = place
    plain = replace(
        inputs,
        target=ANY,
        family="gaussian",
        positive=None,
        event=None,
        target_transform="none",
        levels=(),
    )
    loaded = read_study(plain, files)
    study = loaded.study
    if not inputs.store:
        places = {block: str(matrix.source) for block, matrix in files.blocks.items()}
        refuse_coded_features(study.profiles, loaded.schema, places)
        for column in (*names, *(one.column for one in loaded.schema.covariates)):
            cells = sheet.loc[study.profiles.samples]
            refuse_coded_cells(cells, column, loaded.schema.codes, files.origins[column])
    features = np.flatnonzero(~np.isin(study.profiles.features, [*names, inputs.event or ""]))
    if not len(features):
        raise DataError("Every numeric column is a target, which leaves no features.")
    rest = None if study.sheet is None else study.sheet.drop(columns=list(names), errors="ignore")
    study = replace(study.select(features), sheet=rest, files=files_read(inputs))
    study = audit_study(study, inputs.independent_priors, any_outcome=True)
    blocks = sorted({inputs.block_named(one, "module_scores") for one in inputs.module_scores})
    return with_modules(study, blocks)[0] if blocks else study


def read_target(
    study: Study, files: Files, inputs: StudyInputs, name: str, baseline: Sequence[str]
) -> ScreenedOutcome:
    sheet, place = files.sheet, files.origins[name]
    event = inputs.event and files.require(inputs.event, setting("event"))
    columns = [*filter(None, (name, event))]
    sheet = sheet.loc[study.profiles.samples, [*columns, *baseline]]
    known = [has_value(sheet[[one]], one, place, as_labels=False) for one in columns]
    rows = np.flatnonzero(np.all(known, axis=0))
    sheet = sheet.iloc[rows]
    if not len(rows):
        raise DataError("None of the samples has it.")
    coding, _ = encoding.learn_target(
        sheet,
        name,
        place,
        inputs.family,
        inputs.positive,
        event,
        inputs.target_transform,
        inputs.levels,
    )
    outcome = encoding.encode_outcome(sheet, coding, place)
    own = np.array([try_numbers(sheet, one)[0] for one in baseline]).reshape(-1, len(rows)).T
    copies = np.arange(0)
    if not inputs.store:  # A store refuses the target's own assay from that day on.
        kept = without_outcome_copies(replace(study.take(rows), outcome=outcome)).profiles.features
        copies = np.flatnonzero(~np.isin(study.profiles.features, kept))
    return ScreenedOutcome(outcome, rows, own, copies)
