"""The files and options of `immucast features`."""

import math
from dataclasses import dataclass
from pathlib import Path

from immucast.errors import DataError
from immucast.notes import setting


@dataclass(frozen=True, slots=True)
class FeatureInputs:
    """Each field is the option of that name. Several `sample` columns together name a sample."""

    data: tuple[Path, ...]
    samples: Path | None = None
    sample: tuple[str, ...] = ()
    stimulation: str | None = None
    unstimulated: str | None = None
    population: str | None = None
    marker: str | None = None
    value: str | None = None
    cofactor: float | None = None
    min_cells: int = 20
    frequency_of: str | None = None
    average: bool = False
    panel: Path | None = None
    override_labels: bool = False
    gates: Path | None = None
    accept_counts: bool = False
    compensate: bool = True
    cluster: bool = False
    cell_types: Path | None = None
    clustering: Path | None = None
    within: str | None = None

    def __post_init__(self) -> None:
        if not self.data:
            raise DataError("Give an export, a table of cells, FCS files or a folder of them.")
        if not 0 <= (self.cofactor or 0) < math.inf or self.min_cells < 1:
            raise DataError(
                f"{setting('cofactor')} must be 0 or more, and {setting('min_cells')} 1 or more."
            )
        if self.clustering and (self.cluster or self.cell_types):
            raise DataError(
                f"{setting('clustering')} applies a saved clustering. Drop {setting('cluster')} "
                f"and {setting('cell_types')}."
            )
        if bool(self.within) != bool(self.gates and self.uses_clusters):
            raise DataError(
                f"To cluster the cells of one gate, give {setting('cluster')}, "
                f"{setting('gates')} and {setting('within')}."
            )

    @property
    def uses_clusters(self) -> bool:
        return bool(self.cluster or self.cell_types or self.clustering)

    @property
    def source(self) -> Path:
        """The input that a message about the data as a whole names."""
        return self.data[0]
