"""What a fitted model must remember of its input files in order to read a new cohort."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from immucast.errors import DataError
from immucast.io.codes import Codes
from immucast.notes import setting
from immucast.prepare.assemble.covariates import Covariate
from immucast.prepare.assemble.encoding import Target


@dataclass(frozen=True, slots=True)
class Schema:
    """`blocks` and `baseline_blocks` give each block's columns as its file names them.

    `baseline_visit`, `only` and `exclude` are conditions on rows: COLUMN=VALUE. `row_keys` are
    the columns that told an id's rows apart, and `leaks` the features that restated the outcome.
    Before any file is read, a schema has no blocks and says what the user asks for.
    """

    blocks: dict[str, tuple[str, ...]]
    target: Target
    covariates: tuple[Covariate, ...] = ()
    subject: str | None = None
    batch: str | None = None
    within_subject: bool = False
    baseline_visit: str | None = None
    baseline_blocks: dict[str, tuple[str, ...]] | None = None
    only: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    id_column: str | None = None
    average_repeats: bool = False
    row_keys: tuple[str, ...] = ()
    visits_as_blocks: str | None = None
    missing: tuple[str, ...] = ()
    real: tuple[str, ...] = ()
    leaks: tuple[str, ...] = ()
    units: dict[str, str] | None = None  # Of a store's blocks and readouts.
    cohorts: tuple[str, ...] = ()  # The store's cohorts that were fitted.
    cohort: str | None = None  # The column whose cohorts were left out in turn.
    modules: dict[str, str] | None = None  # The block of each module that is scored from genes.
    names: dict[str, str] | None = None  # What to show for the features that were annotated.

    @property
    def codes(self) -> Codes:
        return Codes(self.missing, self.real, self.blocks | (self.baseline_blocks or {}))

    @property
    def modelled(self) -> list[str]:
        """The columns of the outcome and the covariates."""
        target = self.target
        return [*filter(None, (target.column, target.event)), *(c.column for c in self.covariates)]

    @property
    def all_conditions(self) -> list[tuple[str, str]]:
        """Each condition on rows, after the name of its setting."""
        given = {"only": self.only, "exclude": self.exclude, "baseline": [self.baseline_visit]}
        return [
            (keyword, one) for keyword, conditions in given.items() for one in conditions if one
        ]

    @property
    def conditions(self) -> list[str]:
        """The columns by which rows are chosen."""
        return [split_condition(one, keyword)[0] for keyword, one in self.all_conditions]

    @property
    def required_keys(self) -> list[str]:
        """The columns whose different values are never averaged together."""
        visit = self.baseline_visit and split_condition(self.baseline_visit)[0]
        return [*filter(None, (self.visits_as_blocks, visit)), *self.row_keys]

    @property
    def named_columns(self) -> list[str]:
        others = filter(None, (self.subject, self.batch, self.cohort, self.visits_as_blocks))
        return [*self.modelled, *others, *self.conditions]

    def features(self) -> list[tuple[str, str, str]]:
        """Return each feature's name, block and column, sorted by name.

        A column whose name several blocks share becomes `block:column`.
        """
        uses = Counter(column for columns in self.blocks.values() for column in columns)
        named = (
            (f"{block}:{column}" if uses[column] > 1 else column, block, column)
            for block, columns in self.blocks.items()
            for column in columns
        )
        leaks = set(self.leaks)
        return sorted(feature for feature in named if feature[0] not in leaks)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Schema":
        values = _tuples(stored)
        values["target"] = Target(**values["target"])
        values["covariates"] = tuple(Covariate(**_tuples(c)) for c in values["covariates"])
        return cls(**values)


def split_condition(condition: str, keyword: str = "only") -> tuple[str, str]:
    column, equals, value = condition.partition("=")
    if not equals or not column.strip():
        raise DataError(
            f"{setting(keyword, condition)} is not COLUMN=VALUE, as in "
            f"{setting(keyword, 'visit=2')}."
        )
    return column.strip(), value.strip()


def _tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tuples(item) for key, item in value.items()}
    return tuple(value) if isinstance(value, list) else value
