"""A study's FCS files as tubes: found, compensated and gated."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from immucast.cytometry.readers.channels import FLOW_COFACTOR, suitable_cofactor
from immucast.cytometry.readers.columns import plain
from immucast.cytometry.readers.fcs import FcsFile, open_fcs
from immucast.cytometry.readers.gates import Gating, read_gates
from immucast.cytometry.readers.panel import Marker, Panel, choose_markers
from immucast.cytometry.readers.spillover import Spillover, file_spillover
from immucast.cytometry.readers.statistics import ALL_CELLS, GatePath, name_populations
from immucast.cytometry.readers.tubes import Cells, Tube, Tubes, left_out_channels
from immucast.errors import DataError, a_few, counted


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


def read_fcs_tubes(
    paths: Mapping[str, Path],
    populations: Mapping[str, str],
    panel: Panel | None,
    gates: Path | None,
    compensate: bool,
) -> Tubes:
    """Check every file's keywords now, and leave its events for later.

    `populations` says which population a file holds; "" stands for all cells.
    """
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
        if compensate:
            spillover = (gating and gating.spillover) or file_spillover(file)
        if spillover:
            origin = "the gates'" if gating and gating.spillover else "the file's own"
            remarks[f"Compensated with {origin} spillover matrix."].append(name)
        for note in file.notes:
            remarks[note].append(name)
        load = partial(load_cells, file, markers, populations[name], spillover, gating, names)
        n_bytes = 4 * file.n_events * len(file.channels) * (3 if gating else 1)
        tubes.append(Tube(name, markers, n_bytes, load))
    notes = [
        f"{note} ({counted(len(hit), 'file')}: {a_few(hit, 2)})" for note, hit in remarks.items()
    ]
    every = [{marker.name for marker in tube.markers} for tube in tubes]
    if partly := sorted(set.union(*every) - set.intersection(*every)):
        notes.append(
            f"Only some files have {a_few(partly)}. If one marker is labelled in several ways, "
            "name its channel with --panel."
        )
    cofactors = {file_cofactor(file) for file in files}
    cofactor = cofactors.pop() if len(cofactors) == 1 else None
    return Tubes(tubes, parents, cofactor, notes + left_out_channels(reasons))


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
    return suitable_cofactor(names, file.keywords.get("$CYT", "")) or FLOW_COFACTOR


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
    return Cells(values, {population or ALL_CELLS: None, **members}, file.n_events)
