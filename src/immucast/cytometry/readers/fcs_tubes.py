"""A study's FCS files as tubes: found, compensated and gated."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from immucast.cytometry.inputs import FeatureInputs
from immucast.cytometry.readers.channels import FLOW_COFACTOR, suitable_cofactor
from immucast.cytometry.readers.columns import plain
from immucast.cytometry.readers.fcs import FcsFile, open_fcs
from immucast.cytometry.readers.gates import Gating, read_gates
from immucast.cytometry.readers.panel import Marker, choose_markers, read_panel
from immucast.cytometry.readers.spillover import Spillover, file_spillover
from immucast.cytometry.readers.statistics import ALL_CELLS, GatePath, name_populations
from immucast.cytometry.readers.tubes import Cells, Tube, Tubes, left_out_channels
from immucast.errors import DataError, a_few, counted
from immucast.notes import Note, setting, warning


def is_fcs(path: Path) -> bool:
    return path.suffix.lower() == ".fcs"


def find_fcs_files(paths: Sequence[Path]) -> dict[str, Path]:
    """Name each file, with as many of its folders as it takes to tell all of them apart."""
    files = set()
    for path in paths:
        found = [path]
        if path.is_dir():  # macOS leaves a hidden "._" file beside each one that it copies.
            found = [f for f in path.rglob("*") if is_fcs(f) and not f.name.startswith(".")]
        if not found:
            raise DataError(f"{path} holds no .fcs file. Check the folder.")
        files |= {Path(os.path.normpath(file.absolute())) for file in found}
    depth = 1
    while len({file.parts[-depth:] for file in files}) < len(files):
        depth += 1
    return dict(sorted(("/".join(file.parts[-depth:]), file) for file in files))


def read_fcs_tubes(paths: Mapping[str, Path], design: pd.DataFrame, inputs: FeatureInputs) -> Tubes:
    """Check every file's keywords now, and leave its events for later."""
    gates, panel = inputs.gates, read_panel(inputs.panel)
    files = [open_fcs(path) for path in paths.values()]
    gatings: Sequence[Gating | None] = read_gates(gates, files) if gates else [None] * len(files)
    gate_paths = ((ALL_CELLS, *path) for gating in gatings if gating for path in gating.paths)
    names, parents = name_populations([(ALL_CELLS,), *gate_paths])
    tubes = []
    reasons: dict[str, str] = {}
    spelling: dict[str, str] = {}
    remarks = defaultdict(list)
    for name, file, gating in zip(paths, files, gatings, strict=True):
        labels = [channel.label for channel in file.channels]
        markers, left_out = choose_markers(labels, file.names, panel, file.path)
        markers = spelt_alike(markers, spelling)
        reasons |= left_out
        spillover = None
        if inputs.compensate:
            spillover = (gating and gating.spillover) or file_spillover(file)
        if spillover:
            origin = "the gates'" if gating and gating.spillover else "the file's own"
            note = Note("compensation", f"Compensated with {origin} spillover matrix.")
            remarks[note].append(name)
        for note in file.notes:
            remarks[note].append(name)
        population = design.at[name, "population"] or ALL_CELLS
        load = partial(load_cells, file, markers, population, spillover, gating, names)
        n_bytes = 4 * file.n_events * len(file.channels) * (3 if gating else 1)
        tubes.append(Tube(name, markers, n_bytes, load))
    notes = [
        Note(note.kind, f"{note} ({counted(len(hit), 'file')}: {a_few(hit, 2)})", note.level)
        for note, hit in remarks.items()
    ]
    every = [{marker.name for marker in tube.markers} for tube in tubes]
    if partly := sorted(set.union(*every) - set.intersection(*every)):
        text = (
            f"Only some files have {a_few(partly)}. If one marker is labelled in several "
            f"ways, name its channel with {setting('panel')}."
        )
        notes.append(warning("channels", text))
    cofactors = {file_cofactor(file) for file in files}
    cofactor = cofactors.pop() if len(cofactors) == 1 else None
    return Tubes(tubes, design, parents, cofactor, notes + left_out_channels(reasons))


def spelt_alike(markers: list[Marker], spelling: dict[str, str]) -> list[Marker]:
    """Spell `HLA-DR`, `HLADR` and `hla_dr` as the first file to have the marker does."""
    keys = [plain(marker.name) for marker in markers]
    return [
        Marker(spelling.setdefault(key, marker.name), marker.position, marker.role)
        if keys.count(key) == 1
        else marker
        for key, marker in zip(keys, markers, strict=True)
    ]


def file_cofactor(file: FcsFile) -> float:
    names = [*file.names, *(channel.label for channel in file.channels)]
    return suitable_cofactor(names, file.keywords.get("cyt", "")) or FLOW_COFACTOR


def load_cells(
    file: FcsFile,
    markers: list[Marker],
    population: str,
    spillover: Spillover | None,
    gating: Gating | None,
    names: Mapping[GatePath, str],
) -> Cells:
    events = file.read_events()
    gated = gating.members(file, events) if gating else {}
    if spillover:
        spillover.compensate(events, file.names, file.path)
    members = {names[ALL_CELLS, *path]: rows for path, rows in gated.items()}
    values = {marker.name: events[marker.position] for marker in markers}
    return Cells(values, {population: None, **members}, file.n_events)
