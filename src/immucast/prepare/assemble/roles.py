"""Find the columns that the settings name."""

from dataclasses import dataclass

from immucast.errors import DataError
from immucast.io.blocks import Files
from immucast.notes import setting
from immucast.prepare.assemble.inputs import StudyInputs
from immucast.prepare.assemble.schema import split_condition

_NEVER_THE_OUTCOME = ("event", "covariates", "categorical", "batch", "cohort", "visits_as_blocks")


@dataclass(frozen=True, slots=True)
class Roles:
    """Columns as the files spell them. `columns` has all that any setting names."""

    target: str
    event: str | None
    covariates: list[str]
    categorical: set[str]
    subject: str | None
    folds: str | None
    batch: str | None
    cohort: str | None
    columns: list[str]


def named_columns(inputs: StudyInputs) -> list[tuple[str, str]]:
    """Return each setting that names a column, with the name as the user typed it."""
    single = ("target", "event", "subject", "fold_column", "batch", "cohort", "visits_as_blocks")
    named = [(keyword, getattr(inputs, keyword)) for keyword in single]
    named += [("covariates", name) for name in inputs.covariates]
    named += [("categorical", name) for name in inputs.categorical]
    conditions = {"only": inputs.only, "exclude": inputs.exclude}
    for keyword, given in (*conditions.items(), ("baseline", [inputs.baseline_visit])):
        named += [(keyword, split_condition(one, keyword)[0]) for one in given if one]
    return [(keyword, name) for keyword, name in named if name]


def find_roles(inputs: StudyInputs, files: Files) -> Roles:
    found = [(key, files.require(name, setting(key))) for key, name in named_columns(inputs)]
    one = dict(found)
    for key, column in found:
        for outcome in {"target", "event"} - {key}:
            if key in _NEVER_THE_OUTCOME and column == one.get(outcome):
                raise DataError(
                    f"Column {column!r} is both {setting(outcome)} and {setting(key)}, which "
                    "would give the answer away. Use it once."
                )
    return Roles(
        target=one["target"],
        event=one.get("event"),
        covariates=sorted(
            {column for key, column in found if key in ("covariates", "categorical")}
        ),
        categorical={column for key, column in found if key == "categorical"},
        subject=one.get("subject"),
        folds=one.get("fold_column"),
        batch=one.get("batch"),
        cohort=one.get("cohort"),
        columns=[column for _, column in found],
    )
