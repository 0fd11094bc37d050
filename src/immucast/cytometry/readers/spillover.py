"""Compensation: undoing the light that each dye spills into other detectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from immucast.arrays import Floats
from immucast.cytometry.readers.channels import COMPENSATED, FLOW_COFACTOR, is_technical
from immucast.cytometry.readers.fcs import Events, FcsFile
from immucast.errors import DataError, a_few
from immucast.notes import setting

BLOCK_EVENTS = 2**14
TRIAL_EVENTS, FEWEST_EVENTS = 5_000, 200
BRIGHT_SHARE = 0.05


@dataclass(frozen=True, slots=True, eq=False)
class Spillover:
    """`matrix` is dyes × `detectors`; the dyes' own detectors come first, in order."""

    detectors: tuple[str, ...]
    matrix: Floats

    def rows(self, names: Sequence[str], path: Path) -> list[int]:
        """Return the detectors' places among a file's channels."""
        position = channel_positions(names)
        if absent := [name for name in self.detectors if name not in position]:
            raise unusable(path, f"names {a_few(absent)}, but the file has no such channel")
        return [position[name] for name in self.detectors]

    def shows_in(self, file: FcsFile) -> bool:
        """Say whether a file's events can hold this spill, as no keyword tells.

        A dye's brightest cells give another detector at least the dye's spill, since other dyes
        only add to it. Once compensated, they give many detectors next to nothing.
        """
        events = file.read_events(TRIAL_EVENTS)[self.rows(file.names, file.path)]
        events = events[:, np.isfinite(events).all(axis=0)]
        if events.shape[1] < FEWEST_EVENTS:
            return True
        n_bright = int(BRIGHT_SHARE * events.shape[1])
        brightest = np.argsort(-events[: len(self.matrix)])[:, :n_bright]
        seen = np.median(events[:, brightest], axis=2).T  # Dyes × detectors, like the matrix.
        spill = self.matrix * seen.diagonal()[:, None]
        noise = np.maximum(-np.quantile(events, 0.01, axis=1), FLOW_COFACTOR)
        telling = spill > noise
        np.fill_diagonal(telling, False)
        return bool(4 * np.sum(telling & (seen < spill / 2)) <= telling.sum())

    def compensate(self, events: Events, names: Sequence[str], path: Path) -> None:
        """Replace each dye's detector in `events` by the dye's own signal."""
        rows = self.rows(names, path)
        n_dyes = len(self.matrix)
        if not np.isfinite(self.matrix).all() or np.linalg.matrix_rank(self.matrix) < n_dyes:
            raise unusable(path, "cannot be inverted")
        unmix = np.linalg.pinv(self.matrix).T
        for start in range(0, events.shape[1], BLOCK_EVENTS):
            block = events[:, start : start + BLOCK_EVENTS]
            block[rows[:n_dyes]] = unmix @ block[rows]


def unusable(path: Path, fault: str) -> DataError:
    return DataError(
        f"{path}: the spillover matrix {fault}. Export the file again, or pass "
        f"{setting('compensate', False)} if its values are compensated already."
    )


def channel_positions(names: Sequence[str]) -> dict[str, int]:
    """Find channels by their own names and by FlowJo's, which has "_" for "/"."""
    exact = {name: index for index, name in enumerate(names)}
    return {name.replace("/", "_"): index for name, index in exact.items()} | exact


def is_compensated(file: FcsFile) -> bool:
    return any(COMPENSATED.match(name) for name in file.names)


def spillover_keyword(file: FcsFile) -> str | None:
    return next((key for key in ("spillover", "spill", "comp") if file.keywords.get(key)), None)


def file_spillover(file: FcsFile) -> Spillover | None:
    """Return the file's own matrix, unless there is nothing left for it to do."""
    key = spillover_keyword(file)
    if key is None or is_compensated(file):
        return None
    count, *fields = (field.strip() for field in file.keywords[key].rstrip(",").split(","))
    try:
        n = int(count)
        if len(fields) == n:  # MACSQuant lists the channels even where it has no matrix.
            return None
        matrix = np.array(fields[-n * n :], dtype=float).reshape(n, n)
    except ValueError:
        raise unusable(file.path, "is not a count, channel names and a square matrix") from None
    # In FCS 3.0's $COMP, negative values record what the instrument has subtracted already.
    if key == "comp" and matrix.sum() < matrix.trace():
        return None
    if np.array_equal(matrix, np.eye(n)):
        return None
    if not (listed := fields[: -n * n]):  # $COMP is for all channels, or for those of the dyes.
        listed = [name for name in file.names if n == len(file.names) or not is_technical(name)]
    if len(listed) != n:
        raise unusable(file.path, f"does not say which {n} channels it is for")
    # Some instruments list the channels by number.
    numbered = {str(index): name for index, name in enumerate(file.names, 1)}
    detectors = (name if name in file.names else numbered.get(name, name) for name in listed)
    return Spillover(tuple(detectors), matrix)
