"""What a fitted model must remember of its input files in order to read a new cohort."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from immucast.prepare.assemble.encoding import Covariate, Target


@dataclass(frozen=True, slots=True)
class Schema:
    """`blocks` and `baseline_blocks` give each block's columns as its file names them.

    `baseline_visit`, `only` and `exclude` are conditions on the outcome file: COLUMN=VALUE.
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

    def features(self) -> list[tuple[str, str, str]]:
        """Return each feature's name, block and column, sorted by name.

        A column whose name several blocks share becomes `block:column`.
        """
        uses = Counter(column for columns in self.blocks.values() for column in columns)
        return sorted(
            (f"{block}:{column}" if uses[column] > 1 else column, block, column)
            for block, columns in self.blocks.items()
            for column in columns
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Schema":
        values = _tuples(stored)
        values["target"] = Target(**values["target"])
        values["covariates"] = tuple(Covariate(**_tuples(c)) for c in values["covariates"])
        return cls(**values)


def _tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tuples(item) for key, item in value.items()}
    return tuple(value) if isinstance(value, list) else value
