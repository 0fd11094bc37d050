"""From the files and options of fit, compare and robustness to a study."""

from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path

import numpy as np
import pandas as pd

from immucast.errors import DataError, a_few, counted
from immucast.io.blocks import Files, name_blocks, read_files
from immucast.io.identifiers import names_subjects
from immucast.io.joins import likely_slip
from immucast.io.sources import Source
from immucast.io.stacking import stack_parts
from immucast.io.tables import find_column
from immucast.prepare.assemble import assembly, encoding
from immucast.prepare.assemble.assembly import Assembly, complete_labels, measured_samples
from immucast.prepare.assemble.leaks import feature_columns
from immucast.prepare.assemble.schema import Schema
from immucast.prepare.assemble.subjects import find_subjects
from immucast.prepare.pipeline import Recipe
from immucast.prepare.steps.combat import check_batches
from immucast.prepare.steps.transforms import check_domain
from immucast.study import Profiles, Study


@dataclass(frozen=True, slots=True)
class StudyInputs:
    """The files and options that define a study; `immucast fit --help` explains each.

    `features` and `outcome` take one path or several. `only`, `exclude` and a visit in `baseline`
    are written COLUMN=VALUE, and `transforms` NAME or BLOCK=NAME.
    """

    features: tuple[Path | str, ...]
    outcome: tuple[Path | str, ...]
    target: str
    subject: str | None = None
    priors: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    family: str = "auto"
    positive: str | None = None
    event: str | None = None
    fold_column: str | None = None
    independent_samples: bool = False
    only: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    id_column: str | None = None
    id_map: Path | str | None = None
    average_repeats: bool = False
    transforms: tuple[str, ...] = ()
    baseline: tuple[str, ...] = ()
    within_subject: bool = False
    batch: str | None = None
    reference_batch: str | None = None

    def __post_init__(self) -> None:
        for name in (
            *("features", "outcome", "priors", "covariates"),
            *("only", "exclude", "transforms", "baseline"),
        ):
            given = getattr(self, name) or ()
            items = (given,) if isinstance(given, str | Path) else given
            object.__setattr__(self, name, tuple(map(str, items)))
        if self.subject and self.independent_samples:
            raise DataError("--subject and --independent-samples contradict each other. Give one.")
        if self.reference_batch and not self.batch:
            raise DataError("--reference-batch needs --batch, the column that names the batches.")

    @property
    def recipe(self) -> Recipe:
        default, by_block = "auto", {}
        for choice in self.transforms:
            block, _, name = choice.rpartition("=")
            if block:
                by_block[self.block_named(block, "--transform")] = name
            else:
                default = name
        return Recipe(
            transform=default,
            block_transforms=tuple(by_block.items()),
            within_subject=self.within_subject,
            reference_batch=self.reference_batch,
        )

    @property
    def files(self) -> list[Path]:
        """The feature, outcome and id map files that are read, each once."""
        paths = (*self.features, *self.outcome, *filter(None, [self.id_map]))
        return list(dict.fromkeys(Source.of(path).file for path in paths))

    def block_named(self, typed: str, option: str) -> str:
        """Return the block that the user means by its name or its file."""
        blocks = name_blocks(self.features)
        files = {str(source): name for name, source in blocks.items()}
        found = files.get(str(Path(typed))) or find_column(blocks, typed, Source(Path(typed)).stem)
        if found is None:
            raise DataError(
                f"{option}: no block is named {typed!r}. There are {a_few(blocks, 12)}."
            )
        return found


@dataclass(frozen=True, slots=True, eq=False)
class LoadedStudy:
    """`left_out` has the samples that `only` and `exclude` set aside, if they can be predicted."""

    study: Study
    schema: Schema
    left_out: Profiles | None


def read_study(inputs: StudyInputs) -> LoadedStudy:
    """Read, join and check everything, so that any fault in the input shows before fitting."""
    recipe = inputs.recipe
    visit, baseline_blocks = _baseline_options(inputs)
    files, roles = _read(inputs, visit)
    if parts_named := {*baseline_blocks, *dict(recipe.block_transforms)} - files.blocks.keys():
        raise DataError(
            f"{a_few(sorted(parts_named))} has another file's features for other samples, so it is "
            f"no block of its own. The blocks are {a_few(files.blocks, 12)}."
        )
    notes, target = files.notes, roles["--target"]
    columns, said = feature_columns(files, target, roles.values())
    notes += said
    baselines = {block: columns.pop(block) for block in baseline_blocks}
    if not columns:
        raise DataError("--baseline names every block. Give the later visit's file as well.")
    schema = Schema(
        blocks=columns,
        target=encoding.Target(target, "gaussian"),
        batch=roles.get("--batch"),
        within_subject=inputs.within_subject,
        baseline_visit=visit,
        baseline_blocks=baselines or None,
        only=inputs.only,
        exclude=inputs.exclude,
        id_column=inputs.id_column,
        average_repeats=inputs.average_repeats,
    )
    parts, schema, measured = _assemble(files, schema, inputs, roles)
    samples, aside = _choose_samples(parts, schema, roles, measured)

    sheet = files.sheet.loc[samples]
    place = files.origins[target]
    coding, said = encoding.learn_target(
        sheet, target, place, inputs.family, inputs.positive, roles.get("--event")
    )
    notes += said
    covariates = []
    for column in sorted({roles[f"--covariate {name}"] for name in inputs.covariates}):
        covariate, said = encoding.learn_covariate(sheet, column, files.origins[column])
        covariates.append(covariate)
        notes += said
    schema = replace(schema, target=coding, covariates=tuple(covariates))
    parts = replace(parts, covariates=schema.covariates)
    if schema.subject:
        complete_labels(files, schema.subject, samples)
    profiles = parts.profiles(samples)
    outcome = encoding.encode_outcome(sheet, coding, place)
    folds = roles.get("--fold-column")

    notes += assembly.lacking_notes(measured, samples) + _check_profiles(profiles, schema, recipe)
    if any(present != set(samples) for present in measured.values()):
        notes.append(f"The model uses {counted(len(samples), 'sample')}.")
    fixed = complete_labels(files, folds, samples) if folds else None
    study = Study(profiles, outcome, (), fixed, tuple(dict.fromkeys(notes)))
    if inputs.priors:
        study = _with_priors(study, inputs.priors)
    return LoadedStudy(study, schema, _left_out(parts, aside, schema))


def _with_priors(study: Study, specs: tuple[str, ...]) -> Study:
    from immucast.priors.load import load_priors

    priors, notes = load_priors(specs, study.profiles)
    return replace(study, priors=priors, notes=(*study.notes, *notes))


def _baseline_options(inputs: StudyInputs) -> tuple[str | None, list[str]]:
    visits = [choice for choice in inputs.baseline if "=" in choice]
    if visits and len(inputs.baseline) > 1:
        raise DataError("Give --baseline either once as COLUMN=VALUE, or as one or more blocks.")
    if visits:
        return visits[0], []
    return None, sorted({inputs.block_named(name, "--baseline") for name in inputs.baseline})


def _read(inputs: StudyInputs, visit: str | None) -> tuple[Files, dict[str, str]]:
    """Return the files, and the column that each option names."""
    if not inputs.outcome:
        raise DataError("No outcome file is given. Name it with --outcome.")
    modelled = {
        "--target": inputs.target,
        "--event": inputs.event,
        **{f"--covariate {name}": name for name in inputs.covariates},
    }
    named = modelled | {
        "--subject": inputs.subject,
        "--fold-column": inputs.fold_column,
        "--batch": inputs.batch,
    }
    conditions = {"--only": inputs.only, "--exclude": inputs.exclude, "--baseline": [visit]}
    for option, given in conditions.items():
        named |= {f"{option} {c}": assembly.split_condition(c, option)[0] for c in given if c}
    files = read_files(
        inputs.features,
        inputs.outcome,
        labels=[name for name in named.values() if name],
        id_column=inputs.id_column,
        id_map=inputs.id_map,
        average=inputs.average_repeats,
    )
    files = replace(files, blocks=stack_parts(files.blocks, files.notes))
    roles = {key: files.require(name, key.split()[0]) for key, name in named.items() if name}
    for outcome in ("--target", "--event"):
        for option in (*modelled, "--batch"):
            if option != outcome and option in roles and roles[option] == roles.get(outcome):
                raise DataError(
                    f"Column {roles[option]!r} is both {outcome} and {option.split()[0]}, which "
                    "would give the answer away. Use it once."
                )
    return files, roles


def _assemble(
    files: Files, schema: Schema, inputs: StudyInputs, roles: dict[str, str]
) -> tuple[Assembly, Schema, dict[str, set[str]]]:
    """Place the blocks' columns and find the subjects; also return each block's samples."""
    features, blocks, columns = assembly.feature_arrays(schema)
    placements = {
        block: assembly.place(files.blocks[block], np.where(blocks == block, columns, "").tolist())
        for block in schema.blocks
    }
    measured = {block: measured_samples([placed]) for block, placed in placements.items()}
    subject, subjects = roles.get("--subject"), files.sheet.index.to_series()
    if subject:
        subjects = encoding.labels_of(files.sheet, subject).fillna(subjects)
    elif not inputs.independent_samples:
        taken = [roles["--target"], *filterfalse(names_subjects, roles.values())]
        subject, subjects = find_subjects(files, taken)
    parts = Assembly(
        files=files,
        features=features,
        blocks=blocks,
        placements=list(placements.values()),
        baseline_placements=[
            assembly.place(files.blocks[block], columns) for block in schema.baseline_blocks or ()
        ],
        subjects=subjects,
        batch=schema.batch,
    )
    return parts.with_baseline(schema), replace(schema, subject=subject), measured


def _choose_samples(
    parts: Assembly, schema: Schema, roles: dict[str, str], measured: dict[str, set[str]]
) -> tuple[pd.Index, pd.Index]:
    """Return the samples to fit and those set aside on request, and note all that are left out."""
    files, ids = parts.files, parts.files.sheet.index
    profiled = set().union(*measured.values())
    if unknown := sorted(profiled.difference(ids)):
        files.notes.append(
            f"Left out without a row in {files.place}: "
            f"{counted(len(unknown), 'sample')} ({a_few(unknown, 10)})."
            f"{likely_slip(unknown, set(ids) - profiled)}"
        )
    selected = assembly.selected_rows(files, schema.only, schema.exclude, must_occur=True)
    rules = {"by --only or --exclude": selected, "without features": ids.isin(profiled)}
    rules |= parts.baseline_rules()
    predictable = np.all(list(rules.values())[1:], axis=0)
    kept = assembly.apply_rules(ids, rules, files.notes)
    for column in filter(None, (roles["--target"], roles.get("--event"))):
        place = files.origins[column]
        given = encoding.has_value(files.sheet.loc[kept, [column]], column, place, as_labels=False)
        kept = assembly.apply_rules(kept, {f"without {column!r}": given}, files.notes)
    if len(kept) < 2:
        reasons = " ".join(note for note in files.notes if note.startswith("Left out"))
        raise DataError(f"{files.place}: {counted(len(kept), 'sample')} left to fit. {reasons}")
    return kept, ids[predictable & ~selected]


def _check_profiles(profiles: Profiles, schema: Schema, recipe: Recipe) -> list[str]:
    check_domain(profiles, recipe.transform_of)
    notes = assembly.profile_notes(profiles, schema, count_empty=False)
    if profiles.batches is not None:
        check_batches(profiles.batches, recipe.reference_batch)
    if not (np.fmax.reduce(profiles.values) > np.fmin.reduce(profiles.values)).any():
        raise DataError("Every feature is constant or empty in the samples used. Check the files.")
    return notes


def _left_out(parts: Assembly, samples: pd.Index, schema: Schema) -> Profiles | None:
    """Subjects' means would differ without the fitted visits, so centred samples are not given."""
    if not len(samples) or schema.within_subject:
        return None
    try:
        return parts.profiles(samples)
    except DataError:  # They were set aside, so they need not have usable covariates or batches.
        return None
