"""Several experts' opinions on one list of features, and their consensus."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from immucast.arrays import Floats
from immucast.errors import DataError, a_few, counted
from immucast.notes import Note
from immucast.priors.align import NEUTRAL
from immucast.priors.matching import FeatureIndex, Match
from immucast.priors.opinions import MODEL_LABELLED, Opinion

DISAGREEMENT = 0.5
"""Experts disagree on a feature when their highest and lowest scores are this far apart."""


@dataclass(frozen=True, slots=True, eq=False)
class Experts:
    """`scores` is opinions × features, with NaN where an expert gave none."""

    features: Sequence[str]
    opinions: Sequence[Opinion]
    matches: Sequence[Match]
    scores: Floats

    @property
    def model_labelled(self) -> bool:
        return any(opinion.model_labelled for opinion in self.opinions)

    def consensus(self) -> pd.DataFrame:
        """Return each feature's median, SD, count and range. With no opinion, the prior is NaN."""
        scores = pd.DataFrame(self.scores.T)
        table = pd.DataFrame(
            {
                "feature": self.features,
                "prior": scores.median(axis=1).round(15),
                "sd": scores.std(axis=1),
                "count": scores.count(axis=1),
                "lowest": scores.min(axis=1),
                "highest": scores.max(axis=1),
            }
        )
        table["disagree"] = (table["highest"] - table["lowest"]).round(9) >= DISAGREEMENT
        return table.assign(source=MODEL_LABELLED) if self.model_labelled else table

    def notes(self) -> list[Note]:
        notes = [
            note
            for opinion, match in zip(self.opinions, self.matches, strict=True)
            for note in match_notes(opinion.origin, match)
        ]
        return list(dict.fromkeys(notes))


def convene(opinions: Sequence[Opinion], index: FeatureIndex | None = None) -> Experts:
    """Line the opinions up with a study's features or, without one, with each other."""
    index = index or _all_names(opinions)
    matches, rows = [], []
    for opinion in opinions:
        scores = opinion.scores.dropna()
        matches.append(match_source(opinion.origin, scores.index.tolist(), index))
        rows.append(matches[-1].spread(scores.to_numpy()))
    return Experts(index.features, opinions, matches, np.array(rows))


def _all_names(opinions: Sequence[Opinion]) -> FeatureIndex:
    """Gather every feature once, as the first expert to name it spells it."""
    names = opinions[0].scores.index.tolist()
    for opinion in opinions[1:]:
        names += FeatureIndex(names, [""] * len(names)).match(opinion.scores.index.tolist()).unused
    return FeatureIndex(names, [""] * len(names))


def match_source(origin: str, names: Sequence[str], index: FeatureIndex) -> Match:
    """Match a file's names, and refuse the file if it is about other features altogether."""
    match = index.match(names)
    if not match.found.any():
        raise DataError(
            f"{origin}: no name matches a feature. It has {a_few(names, 3)}; the study has "
            f"{a_few(index.features, 3)}. {_doubts(match)}Rename them, or start from "
            "`immucast priors template`."
        )
    return match


def match_notes(origin: str, match: Match) -> list[Note]:
    if not match.unused:
        return []
    text = (
        f"{origin}: {counted(len(match.unused), 'name')} matched no feature: "
        f"{a_few(match.unused)}. {_doubts(match)}`immucast priors check` lists them all."
    )
    return [Note("unmatched-priors", text)]


def _doubts(match: Match) -> str:
    if not match.doubtful:
        return ""
    name, near = next(iter(match.doubtful.items()))
    return f"Doubtful, and not guessed: {len(match.doubtful):,} ({name!r} may be {a_few(near)}). "


def coverage_note(source: str, scores: Floats, index: FeatureIndex) -> str:
    """Say how many features a source scores, and what the others get."""
    missing = np.isnan(scores)
    if not missing.any():
        return f"Priors from {source} cover all {counted(len(scores), 'feature')}."
    bare = pd.Series(missing).groupby(np.array(index.blocks)).all()
    blocks = f", among them all of block {a_few(bare.index[bare])}" if bare.any() else ""
    return (
        f"Priors from {source} cover {(~missing).sum():,} of {len(scores):,} features. The others "
        f"get the neutral {NEUTRAL}{blocks}: {a_few(np.array(index.features)[missing])}."
    )
