"""Priors from feature names alone, by textbook signalling."""

from functools import lru_cache
from statistics import fmean

import numpy as np
import pandas as pd

from immucast.errors import a_few, counted
from immucast.notes import Note
from immucast.priors.align import NEUTRAL
from immucast.priors.knowledge import FREQUENCY, UNSTIMULATED, Knowledge, Receptor
from immucast.priors.matching import FeatureIndex
from immucast.priors.names import FeatureName, parse_feature

INDIRECT = 0.1
"""What a missing link is worth: pathways cross-talk, and in blood cells stimulate each other."""

NOT_A_CELL_FEATURE = "not a cell type's frequency or signalling readout"


def suggest_priors(index: FeatureIndex, knowledge: Knowledge) -> pd.DataFrame:
    """Score each feature by how well its name agrees with textbook signalling.

    The scores are model-labelled: no immunologist has reviewed the table behind them.

    Parameters
    ----------
    index : FeatureIndex
        The features, whose names give a cell type, a stimulation and a readout.
    knowledge : Knowledge
        The table of signalling, usually `built_in_knowledge()`.

    Returns
    -------
    pandas.DataFrame
        `feature`, `prior`, `reason` and `recognised`, in the features' order. A name that is not
        recognised gets 0.5.

    Examples
    --------
    >>> from immucast.priors.knowledge import built_in_knowledge
    >>> index = FeatureIndex(["NK cells|IL-12|pSTAT4", "B cells|IL-12|pSTAT4", "albumin"])
    >>> suggest_priors(index, built_in_knowledge())["prior"].tolist()
    [1.0, 0.1, 0.5]
    """
    parsed = [parse_feature(name, knowledge) for name in index.names]
    table = pd.DataFrame([_judge(name, knowledge) for name in parsed], columns=["prior", "reason"])
    # Among genes and proteins, PDC and CD4 are not cell types.
    share = table["prior"].notna().groupby(np.array(index.blocks)).transform("mean")
    bare = np.array([not (name.readout or name.stimuli) for name in parsed])
    table.loc[bare & (share < 0.5), ["prior", "reason"]] = [np.nan, NOT_A_CELL_FEATURE]
    table.insert(0, "feature", index.features)
    return table.assign(recognised=table["prior"].notna(), prior=table["prior"].fillna(NEUTRAL))


def suggestion_notes(table: pd.DataFrame) -> list[Note]:
    unknown = table["feature"][~table["recognised"]]
    notes = [
        f"Suggested priors cover {len(table) - len(unknown):,} of {counted(len(table), 'feature')}."
        " They are model-labelled, from a table of textbook signalling that no expert has reviewed."
    ]
    if len(unknown):
        notes.append(
            f"The neutral prior {NEUTRAL} goes to {counted(len(unknown), 'name')} that the table "
            f"does not know: {a_few(unknown)}."
        )
    return [Note("suggested-priors", text) for text in notes]


def _judge(name: FeatureName, knowledge: Knowledge) -> tuple[float, str]:
    """Return the prior, NaN for a name that is not understood, and the reason."""
    stimuli = tuple(stimulus for stimulus in name.stimuli if stimulus != UNSTIMULATED)
    if name.stimuli and not stimuli and (name.cell or name.marker):
        return 1.0, "unstimulated: the cells' own state"
    if not name.cell_type:
        known = name.readout and name.stimuli
        return np.nan, f"unknown cell type {name.cell!r}" if known else NOT_A_CELL_FEATURE
    if not stimuli:
        if name.unknown and name.readout != FREQUENCY:
            return np.nan, f"unknown stimulation or marker {a_few(name.unknown)}"
        return 1.0, "no stimulation named: the cells' own state"
    if name.readout == FREQUENCY:
        return 0.0, "a brief stimulation does not change a cell type's frequency"
    if not name.readout:
        return np.nan, f"unknown marker {name.marker!r}" if name.marker else "no known marker"
    return _response(knowledge, stimuli, name.cell_type, name.readout)


@lru_cache(maxsize=8192)
def _response(
    knowledge: Knowledge, stimuli: tuple[str, ...], cell: str, readout: str
) -> tuple[float, str]:
    """Score the strongest route from any of the stimuli to the readout."""
    routes = []
    for stimulus in stimuli:
        for name in knowledge.stimuli[stimulus].receptors:
            receptor = knowledge.receptors[name]
            carried = _carried(knowledge, receptor, cell)
            signal, pathway = _signal(knowledge, receptor, readout)
            steps = readout if pathway == readout else f"{pathway} → {readout}"
            start = f"on {cell} ({carried:.2g})" if carried else f"(absent from {cell})"
            end = f" → {steps} ({signal:.2g})" if signal else f"; no pathway to {readout}"
            score = max(carried, INDIRECT) * max(signal, INDIRECT)
            routes.append((round(score, 3), f"{stimulus} → {name} {start}{end}"))
    return max(routes, default=(INDIRECT**2, f"{stimuli[0]} has no receptor"))


def _signal(knowledge: Knowledge, receptor: Receptor, readout: str) -> tuple[float, str]:
    signals = (
        (drive * knowledge.pathways[pathway].get(readout, 0), pathway)
        for pathway, drive in receptor.pathways.items()
    )
    return max(signals, default=(0, ""))


def _carried(knowledge: Knowledge, receptor: Receptor, cell: str) -> float:
    """Take the nearest listed ancestor's weight; for a mixed population, its members' mean."""
    for ancestor in knowledge.cells.lineage(cell):
        if ancestor in receptor.cells:
            return receptor.cells[ancestor]
    members = [name for name, entry in knowledge.cells.types.items() if entry.parent == cell]
    return fmean(_carried(knowledge, receptor, member) for member in members) if members else 0.0
