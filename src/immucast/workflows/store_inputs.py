"""A store in place of the files of `fit`, `check`, `compare` and `predict`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from immucast.audit.trained import Trained
from immucast.errors import DataError, a_few
from immucast.io.sources import Source
from immucast.notes import Note, setting
from immucast.prepare.assemble.roles import named_columns
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.assemble.selection import check_conditions, selected_rows
from immucast.prepare.from_files import LoadedStudy, StudyInputs, read_study
from immucast.prepare.new_cohort import NewCohort, load_cohort
from immucast.store.as_study import StoreStudy, read_new_cohorts, read_store
from immucast.store.reader import StoreReader, as_matrix, subject_facts
from immucast.store.store import Store


def store_tables(inputs: StudyInputs, more: Sequence[str] = ()) -> StoreStudy:
    """Read the store once, for the one target or the many that it and `more` name."""
    if {*inputs.outcome} - {*inputs.features} or inputs.id_map:
        raise DataError(
            f"A store holds its own outcomes and ids. Leave out {setting('outcome')} and "
            f"{setting('id_map')}, and load any further column with the subject table."
        )
    columns = [name for _, name in named_columns(own_cohorts(inputs))]
    store = Store.open(inputs.features[0])
    return read_store(
        store,
        inputs.target,
        columns,
        inputs.assays,
        inputs.days,
        inputs.keep_doubtful,
        chosen_cohorts(store, inputs),
        more,
    )


def chosen_cohorts(store: Store, inputs: StudyInputs) -> set[str]:
    """Return the cohorts that `only` and `exclude` leave, as far as the subject table tells."""
    subjects = subject_facts(store).astype("str")
    check_conditions([as_matrix(Source(store.root), subjects[[]], subjects)], inputs.schema)
    return set(subjects["cohort"][selected_rows(subjects, inputs.only, inputs.exclude)])


def own_cohorts(inputs: StudyInputs) -> StudyInputs:
    """Take the store's cohorts as the cohorts, unless the inputs say otherwise."""
    if inputs.cohort:
        return replace(inputs, cohort=None if inputs.cohort.lower() == "none" else inputs.cohort)
    taken = inputs.fold_column or inputs.target.lower() == "cohort"
    return inputs if taken else replace(inputs, cohort="cohort")


def load_store_study(inputs: StudyInputs) -> LoadedStudy:
    tables = store_tables(inputs)
    if len(tables.targets) > 1:
        raise DataError(
            f"{inputs.target!r} names {len(tables.targets):,} readouts "
            f"({a_few(tables.targets, 3)}). Choose one, or use `immucast screen`."
        )
    return target_study(inputs, tables, tables.targets[0])


def target_study(inputs: StudyInputs, tables: StoreStudy, target: str) -> LoadedStudy:
    """Return one target's study, in which the readout's own day 0 is the baseline to beat."""
    files = replace(tables.files, notes=list(tables.files.notes))
    inputs = replace(
        inputs, target=target, subject=inputs.subject or "subject", independent_samples=False
    )
    if baseline := tables.baselines.get(target):
        inputs = replace(inputs, covariates=(*inputs.covariates, *baseline))
        text = f"The baseline to beat is the readout on day 0, unpenalised: {a_few(baseline)}."
        files.notes.append(Note("covariate", text))
    loaded = read_study(own_cohorts(inputs), files)
    cohorts = tuple(sorted(set(files.sheet.loc[loaded.study.profiles.samples, "cohort"])))
    return replace(loaded, schema=replace(loaded.schema, units=tables.units, cohorts=cohorts))


def load_store_cohort(
    schema: Schema,
    root: Path,
    outcome: Sequence[Path | str],
    needed: Collection[str] | None = None,
    trained: Trained | None = None,
) -> NewCohort:
    """Read all of a store's subjects for a model that was fitted on a store."""
    if not schema.cohorts:
        raise DataError(
            f"The model was fitted on files, so it cannot read the store {root}. Give it files "
            "like those, or fit it on a store."
        )
    if any(Path(path).resolve() != root.resolve() for path in outcome):
        raise DataError(
            f"A store holds its own outcomes. To score them, give {setting('outcome', root)}."
        )
    store = Store.open(root)
    reader = StoreReader(
        store, list(store.cohorts), keep_doubtful=None, units=dict(schema.units or {})
    )
    return store_cohort(schema, reader, bool(outcome), needed, trained)


def store_cohort(
    schema: Schema,
    reader: StoreReader,
    scored: bool = False,
    needed: Collection[str] | None = None,
    trained: Trained | None = None,
) -> NewCohort:
    files, root = read_new_cohorts(reader, schema, scored), reader.store.root
    return load_cohort(schema, root, root if scored else None, needed, files=files, trained=trained)
