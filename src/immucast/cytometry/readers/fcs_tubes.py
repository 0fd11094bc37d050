"""A study's FCS files as tubes: found, compensated and gated."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from immucast.arrays import Ints
from immucast.cytometry.inputs import FeatureInputs
from immucast.cytometry.readers.channels import FLOW_COFACTOR, suitable_cofactor
from immucast.cytometry.readers.comparable import (
    are_transformed,
    find_markers,
    find_spillovers,
    per_file,
)
from immucast.cytometry.readers.fcs import FcsFile, open_fcs
from immucast.cytometry.readers.gates import Gating, read_gates
from immucast.cytometry.readers.statistics import ALL_CELLS, GatePath, name_populations
from immucast.cytometry.readers.tubes import Cells, Tube, Tubes
from immucast.errors import DataError
from immucast.notes import setting


def is_fcs(path: Path) -> bool:
    return path.suffix.lower() in (".fcs", ".lmd")


def find_fcs_files(paths: Sequence[Path]) -> dict[str, Path]:
    """Name each file, with as many of its folders as it takes to tell all of them apart."""
    files = set()
    for path in paths:
        found = [path]
        if path.is_dir():  # macOS leaves a hidden "._" file beside each one that it copies.
            found = [f for f in path.rglob("*") if is_fcs(f) and not f.name.startswith(".")]
            converted = {f.with_suffix("") for f in found if f.suffix.lower() == ".fcs"}
            found = [
                f for f in found if f.suffix.lower() == ".fcs" or f.with_suffix("") not in converted
            ]
        if not found:
            raise DataError(f"{path} holds no .fcs or .lmd file. Check the folder.")
        files |= {Path(os.path.normpath(file.absolute())) for file in found}
    depth = 1
    while len({file.parts[-depth:] for file in files}) < len(files):
        depth += 1
    return dict(sorted(("/".join(file.parts[-depth:]), file) for file in files))


def read_fcs_tubes(paths: Mapping[str, Path], design: pd.DataFrame, inputs: FeatureInputs) -> Tubes:
    """Check that the files can be compared, and leave their events for later."""
    files = {name: open_fcs(path) for name, path in paths.items()}
    gatings = {}
    if inputs.gates:
        gatings = dict(zip(files, read_gates(inputs.gates, list(files.values())), strict=True))
    gate_paths = ((ALL_CELLS, *path) for gating in gatings.values() for path in gating.paths)
    names, parents = name_populations([(ALL_CELLS,), *gate_paths])
    notes = per_file({name: file.notes for name, file in files.items()})
    markers = find_markers(files, inputs, notes)
    transformed = are_transformed(files, markers, inputs, notes)
    # Compensation comes before the transform, so a matrix left in such a file is spent.
    spillovers = (
        find_spillovers(files, gatings, notes) if inputs.compensate and not transformed else {}
    )
    miscounts: dict[str, str] = {}

    def load(name: str) -> Cells:
        file, events = files[name], files[name].read_events()
        gated = gatings[name].members(file, events) if gatings else {}
        if gatings and (wrong := miscounted(gatings[name], file, gated, inputs)):
            miscounts[name] = wrong
        if spillover := spillovers.get(name):
            spillover.compensate(events, file.names, file.path)
        members = {names[ALL_CELLS, *path]: rows for path, rows in gated.items()}
        values = {marker.name: events[marker.position] for marker in markers[name]}
        whole = design.at[name, "population"] or ALL_CELLS
        return Cells(values, {whole: None, **members}, file.n_events)

    value_bytes = 12 if gatings else 4  # Gating holds a compensated copy, and its axes.
    tubes = [
        Tube(name, markers[name], value_bytes * f.n_events * len(f.channels), partial(load, name))
        for name, f in files.items()
    ]
    cofactors = {0.0 if transformed else file_cofactor(file) for file in files.values()}
    cofactor = cofactors.pop() if len(cofactors) == 1 else None
    return Tubes(tubes, design, parents, cofactor, notes, miscounts)


def miscounted(
    gating: Gating, file: FcsFile, gated: Mapping[GatePath, Ints], inputs: FeatureInputs
) -> str:
    """Compare each count with the one that FlowJo stored, and stop unless the user accepts it."""
    counts = {(): file.n_events} | {path: len(rows) for path, rows in gated.items()}
    wrong = gating.sample.miscounts(counts) if gating.sample else []
    text = "; ".join(wrong[:3]) + (f"; and {len(wrong) - 3} more differ" if wrong[3:] else "")
    if wrong and not inputs.accept_counts:
        raise DataError(
            f"{file.path}: its counts differ from those that FlowJo stored in {gating.source}: "
            f"{text}. Check that this is the file that was gated, and save the workspace again in "
            f"FlowJo, or export FlowJo's own table. {setting('accept_counts')} goes on with these "
            "counts."
        )
    return text


def file_cofactor(file: FcsFile) -> float:
    names = [*file.names, *file.labels]
    return suitable_cofactor(names, file.keywords.get("cyt", "")) or FLOW_COFACTOR
