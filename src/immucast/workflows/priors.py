"""Priors from start to finish: a template for experts, suggestions, merging and checking."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from immucast.errors import DataError, counted
from immucast.io.atomic import refuse_overwriting
from immucast.io.blocks import name_blocks
from immucast.io.matrix import read_matrix
from immucast.io.metadata import find_metadata
from immucast.io.output import write_table
from immucast.notes import Note, setting
from immucast.prepare.assemble.assembly import feature_arrays
from immucast.prepare.assemble.encoding import Target
from immucast.prepare.assemble.schema import Schema
from immucast.priors.align import NEUTRAL
from immucast.priors.experts import convene
from immucast.priors.knowledge import load_knowledge
from immucast.priors.load import SourceScores, prior_files, read_sources
from immucast.priors.matching import FeatureIndex
from immucast.priors.opinions import MODEL_LABELLED, read_opinions
from immucast.priors.suggest import suggest_priors, suggestion_notes
from immucast.study import Profiles

if TYPE_CHECKING:
    from immucast.priors.workbook import Grids


@dataclass(frozen=True, slots=True, eq=False)
class PriorsResult:
    table: pd.DataFrame
    notes: list[Note]


def write_template(features: Sequence[Path], out: Path) -> PriorsResult:
    """Write a workbook, or a table, for an expert to fill in. The result counts its sheets."""
    _refuse_to_replace(out)
    profiles = _read_profiles(features)
    if _is_workbook(out):
        from immucast.priors.workbook import write_workbook

        sheets = write_workbook(_index(profiles), out)
    else:
        write_table(pd.DataFrame({"feature": profiles.features, "prior": np.nan}), out)
        sheets = {out.name: len(profiles.features)}
    return PriorsResult(pd.DataFrame(sheets.items(), columns=["sheet", "features"]), [])


def write_suggestions(
    features: Sequence[Path], out: Path, knowledge: Sequence[Path] = ()
) -> PriorsResult:
    """Write model-labelled priors with their reasons, as a table or a workbook to correct."""
    refuse_overwriting(out, [*features, *knowledge])
    index = _index(_read_profiles(features))
    table = suggest_priors(index, load_knowledge(knowledge))
    if _is_workbook(out):
        from immucast.priors.workbook import write_workbook

        _refuse_to_replace(out)
        write_workbook(index, out, table)
    else:
        write_table(table.assign(source=MODEL_LABELLED), out)
    return PriorsResult(table, suggestion_notes(table))


def prior_grids(features: Sequence[Path]) -> tuple["Grids", dict[str, float]]:
    """Return the workbook's grids of cell types by markers, and the priors that are suggested."""
    from immucast.priors.workbook import lay_out

    index = _index(_read_profiles(features))
    suggested = suggest_priors(index, load_knowledge(())).query("recognised")
    return lay_out(index)[0], dict(zip(suggested["feature"], suggested["prior"], strict=True))


def merge_priors(files: Sequence[Path], out: Path, features: Sequence[Path] = ()) -> PriorsResult:
    """Write each feature's median, SD and count of opinions, in the study's names if given."""
    refuse_overwriting(out, [*files, *features])
    opinions = [opinion for file in dict.fromkeys(files) for opinion in read_opinions(file)]
    panel = convene(opinions, _index(_read_profiles(features)) if features else None)
    table = panel.consensus()
    write_table(table, out)
    notes = [Note("priors", f"Merged {counted(len(opinions), 'opinion')}."), *panel.notes()]
    if unscored := int((table["count"] == 0).sum()):
        text = (
            f"Nobody scored {counted(unscored, 'feature')}. Their prior is left empty, and "
            f"`fit` gives them the neutral {NEUTRAL}."
        )
        notes.append(Note("priors", text))
    return PriorsResult(table, notes)


def check_priors(
    features: Sequence[Path], specs: Sequence[str], out: Path | None = None
) -> PriorsResult:
    """List, for each source, what every feature gets and every name that found no feature."""
    profiles = _read_profiles(features)
    readings = read_sources(specs, profiles)
    table = pd.concat([_matches(one, profiles) for one in readings], ignore_index=True)
    if out is not None:
        refuse_overwriting(out, [*features, *prior_files(specs)])
        write_table(table, out)
    return PriorsResult(table, [note for reading in readings for note in reading.notes])


def _matches(reading: SourceScores, profiles: Profiles) -> pd.DataFrame:
    features, scores = profiles.features, np.nan_to_num(reading.scores, nan=NEUTRAL)
    if not reading.matches:
        status = np.where(np.isnan(reading.scores), "no prior", "matched")
        return _listing(reading.name, status, "", features, scores)
    listings = []
    for origin, names, match in reading.matches:
        written = np.where(match.found, np.array(names)[match.rows], "")
        status = np.select([~match.found, written == features], ["no prior", "matched"], "respelt")
        listings.append(_listing(origin, status, written, features, scores))
        status = np.where(np.isin(match.unused, list(match.doubtful)), "doubtful", "unmatched")
        near = [" or ".join(match.doubtful.get(name, ())) for name in match.unused]
        if match.unused:
            listings.append(_listing(origin, status, match.unused, near, np.nan))
    return pd.concat(listings)


def _listing(*columns: object) -> pd.DataFrame:
    header = ("source", "status", "name", "feature", "prior_in_fit")
    return pd.DataFrame(dict(zip(header, columns, strict=True)))


def _read_profiles(features: Sequence[Path]) -> Profiles:
    """Read the blocks under the names that `fit` gives their features."""
    frames = {block: _measured(str(source)) for block, source in name_blocks(features).items()}
    columns = {block: tuple(sorted(frame.columns)) for block, frame in frames.items()}
    names, blocks, headers = feature_arrays(Schema(columns, Target("", "gaussian")))
    table = pd.concat(frames, axis=1).reindex(columns=list(zip(blocks, headers, strict=True)))
    samples = table.index.get_level_values(0).to_numpy(dtype=str)
    no_covariates = np.empty((len(samples), 0))
    return Profiles(samples, samples, names, blocks, table.to_numpy(), (), no_covariates)


def _measured(source: str) -> pd.DataFrame:
    """Read a table's features. An id may have a row per visit, so its rows are numbered."""
    matrix = read_matrix(source)
    ids = pd.Series(matrix.samples)
    table = pd.DataFrame(matrix.values, [ids, ids.groupby(ids).cumcount()], matrix.features)
    return table.drop(columns=list(find_metadata(matrix.features, matrix.values)))


def _index(profiles: Profiles) -> FeatureIndex:
    return FeatureIndex(profiles.features.tolist(), profiles.blocks.tolist())


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _refuse_to_replace(out: Path) -> None:
    if out.exists():
        raise DataError(
            f"{out} exists and may hold someone's scores. Delete it, or choose another "
            f"{setting('out')}."
        )
