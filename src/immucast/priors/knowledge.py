"""The table of textbook signalling, which a user's file in the same format extends."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from immucast.errors import DataError, a_few
from immucast.io.text import read_text
from immucast.priors.cells import CellType, CellTypes
from immucast.priors.words import spelling

UNSTIMULATED = "unstimulated"
FREQUENCY = "frequency"


@dataclass(frozen=True, slots=True)
class Stimulus:
    receptors: Sequence[str]
    names: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Receptor:
    """How fully each cell type carries the receptor, and how strongly it drives each pathway."""

    cells: Mapping[str, float]
    pathways: Mapping[str, float]


class Knowledge:
    """The table's sections, with every stimulus and readout indexed by its spellings."""

    def __init__(self, table: Mapping[str, Any]) -> None:
        self.stimuli = {name: Stimulus(**entry) for name, entry in table["stimuli"].items()}
        self.receptors = {name: Receptor(**entry) for name, entry in table["receptors"].items()}
        self.pathways: Mapping[str, Mapping[str, float]] = table["pathways"]
        cell_types = {name: CellType(**entry) for name, entry in table["cells"].items()}
        self._check(cell_types, table["readouts"])
        self.cells = CellTypes(cell_types, table["abbreviations"])
        self.stimulus_spellings = {
            spelling(other): name
            for name, stimulus in self.stimuli.items()
            for other in (name, *stimulus.names)
        }
        self.readout_spellings = {
            prefix + spelling(other): name
            for prefix in ("phospho", "p", "")
            for name, others in table["readouts"].items()
            for other in (name, *others)
        }

    def _check(self, cells: Mapping[str, CellType], readouts: Mapping[str, Any]) -> None:
        lists = [entry.names for entry in (*self.stimuli.values(), *cells.values())]  # type: ignore[attr-defined]
        if any(isinstance(names, str) for names in (*lists, *readouts.values())):
            raise ValueError('names must be a list, as in names = ["one", "two"]')
        for name, stimulus in self.stimuli.items():
            _require(stimulus.receptors, self.receptors, f"stimulus {name!r}", "receptors")
        for name, receptor in self.receptors.items():
            _require_weights(receptor.cells, cells, f"receptor {name!r}", "cells")
            _require_weights(receptor.pathways, self.pathways, f"receptor {name!r}", "pathways")
        for name, weights in self.pathways.items():
            _require_weights(weights, readouts, f"pathway {name!r}", "readouts")
        for name, cell in cells.items():
            line = [name]
            while cell.parent:
                _require([cell.parent], cells, f"cell type {line[-1]!r}", "cells")
                if cell.parent in line:
                    raise ValueError(f"cell type {cell.parent!r} is its own ancestor")
                line.append(cell.parent)
                cell = cells[cell.parent]


def _require(names: Iterable[str], defined: Mapping[str, Any], owner: str, section: str) -> None:
    if unknown := [name for name in names if name not in defined]:
        raise ValueError(f"{owner} names {a_few(unknown)}, which [{section}] does not define")


def _require_weights(
    weights: Mapping[str, float], defined: Mapping[str, Any], owner: str, section: str
) -> None:
    _require(weights.keys(), defined, owner, section)
    for name, weight in weights.items():
        if not isinstance(weight, int | float) or not 0 <= weight <= 1:
            raise ValueError(f"{owner} gives {name!r} {weight!r}, not a number in [0, 1]")


def _built_in_table() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("signalling.toml").read_text("utf-8"))


@cache
def built_in_knowledge() -> Knowledge:
    """Return the model-labelled table of textbook signalling that `suggest_priors` follows.

    Returns
    -------
    Knowledge
        Stimuli, their receptors, the cells that carry those, pathways and readouts.

    Examples
    --------
    >>> built_in_knowledge().stimuli["LPS"].receptors
    ['TLR4']
    """
    return Knowledge(_built_in_table())


def load_knowledge(extensions: Sequence[Path] = ()) -> Knowledge:
    """Return the built-in table with each file's entries added to it, or put in their place."""
    table, knowledge = _built_in_table(), built_in_knowledge()
    for path in extensions:
        text = read_text(path)
        try:
            extension = tomllib.loads(text)
            if unknown := extension.keys() - table.keys():
                raise ValueError(f"{a_few(sorted(unknown))} is not among {a_few(table, 6)}")
            table = _merged(table, extension)
            knowledge = Knowledge(table)
        except (ValueError, TypeError, AttributeError) as error:
            cause = str(error).replace(".__init__()", "").replace("keyword argument", "key")
            raise DataError(
                f"{path}: {cause}. A knowledge file is TOML, laid out as in docs/priors.md."
            ) from error
    return knowledge


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return old + new if isinstance(old, list) and isinstance(new, list) else new
