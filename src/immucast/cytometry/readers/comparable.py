"""Make a study's FCS files comparable: the same markers, on one scale, compensated alike."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from immucast.cytometry.inputs import FeatureInputs
from immucast.cytometry.readers.channels import LARGEST_TRANSFORMED, transformed_already
from immucast.cytometry.readers.columns import plain
from immucast.cytometry.readers.fcs import FcsFile
from immucast.cytometry.readers.gates import Gating
from immucast.cytometry.readers.panel import AntibodyPanel, Marker, choose_markers, read_panel
from immucast.cytometry.readers.spillover import (
    Spillover,
    file_spillover,
    is_compensated,
    spillover_keyword,
)
from immucast.cytometry.readers.tubes import left_out_channels
from immucast.errors import DataError, a_few, counted
from immucast.notes import Note, setting, warning

PROBE_EVENTS = 1_000
TELLING_EVENTS = 100  # Fewer raw cells than this may all be dim.


def per_file(remarks: Mapping[str, Sequence[Note]]) -> list[Note]:
    """Give each distinct note once, with the files that it concerns."""
    concerned = defaultdict(list)
    for name, notes in remarks.items():
        for note in notes:
            concerned[note].append(name)
    return [
        Note(note.kind, f"{note} ({counted(len(names), 'file')}: {a_few(names, 2)})")
        for note, names in concerned.items()
    ]


def find_markers(
    files: Mapping[str, FcsFile], inputs: FeatureInputs, notes: list[Note]
) -> dict[str, list[Marker]]:
    panel = read_panel(inputs.panel)
    if panel:
        check_labels(files, panel, inputs, notes)
    markers = {}
    reasons: dict[str, str] = {}
    spelling: dict[str, str] = {}
    for name, file in files.items():
        chosen, left_out = choose_markers(file.labels, file.names, panel, file.path)
        markers[name] = spelt_alike(chosen, spelling)
        reasons |= left_out
    every = [{marker.name for marker in chosen} for chosen in markers.values()]
    if partly := sorted(set.union(*every) - set.intersection(*every)):
        text = (
            f"Only some files have {a_few(partly)}. If one marker is labelled in several ways, "
            f"name its channel with {setting('panel')}."
        )
        notes.append(warning("channels", text))
    notes += left_out_channels(reasons)
    return markers


def spelt_alike(markers: list[Marker], spelling: dict[str, str]) -> list[Marker]:
    """Spell `HLA-DR`, `HLADR` and `hla_dr` as the first file to have the marker does."""
    keys = [plain(marker.name) for marker in markers]
    return [
        Marker(spelling.setdefault(key, marker.name), marker.position, marker.role)
        if keys.count(key) == 1
        else marker
        for key, marker in zip(keys, markers, strict=True)
    ]


def check_labels(
    files: Mapping[str, FcsFile], panel: AntibodyPanel, inputs: FeatureInputs, notes: list[Note]
) -> None:
    found = {name: panel.contradiction(file.labels, file.names) for name, file in files.items()}
    if not (odd := [name for name in found if found[name]]):
        return
    text = (
        f"{panel.path} contradicts the labels in {counted(len(odd), 'file')} ({a_few(odd)}): "
        f"{found[odd[0]]}, which the panel has on another channel."
    )
    if not inputs.override_labels:
        raise DataError(
            f"{text} If the labels are right, remove the panel's column of channels and list the "
            f"markers as they are labelled. If the panel is, pass {setting('override_labels')}."
        )
    notes.append(warning("channels", f"{text} The panel was followed."))


def are_transformed(
    files: Mapping[str, FcsFile],
    markers: Mapping[str, list[Marker]],
    inputs: FeatureInputs,
    notes: list[Note],
) -> bool:
    """Tell whether the files hold arcsinh values, and refuse a mixture."""
    largest = {name: largest_value(file, markers[name]) for name, file in files.items()}
    if (top := max(largest.values())) <= LARGEST_TRANSFORMED:
        notes.append(transformed_already(top, inputs.cofactor))
        return not inputs.cofactor
    low = [name for name, value in largest.items() if value <= LARGEST_TRANSFORMED]
    if low := [name for name in low if files[name].n_events >= TELLING_EVENTS]:
        text = (
            f"No value in {a_few(low)} exceeds {LARGEST_TRANSFORMED:g}, as if transformed "
            "already, while other files hold raw values."
        )
        if inputs.cofactor is None:
            raise DataError(
                f"{text} Export all on one scale, or leave these out of {setting('samples')}. If "
                f"they are only dim, state the {setting('cofactor')}."
            )
        notes.append(warning("transform", text))
    return False


def largest_value(file: FcsFile, markers: list[Marker]) -> float:
    """Return the markers' largest value, or sooner one that shows them to be raw."""
    if file.keywords["datatype"].upper() == "I":
        return np.inf
    rows = [marker.position for marker in markers]
    for limit in (PROBE_EVENTS, None):
        largest = np.fmax.reduce(file.read_events(limit), axis=1, initial=0)[rows].max()
        if largest > LARGEST_TRANSFORMED:
            break
    return float(largest)


def find_spillovers(
    files: Mapping[str, FcsFile], gatings: Mapping[str, Gating], notes: list[Note]
) -> dict[str, Spillover]:
    """Return each file's matrix, the gates' before its own. All files need one, or none."""
    spillovers, remarks, spent = {}, {}, []
    for name, file in files.items():
        drawn_on = gatings[name].spillover if gatings else None
        if spillover := drawn_on or file_spillover(file):
            spillovers[name] = spillover
            if not drawn_on and not spillover.shows_in(file):
                spent.append(name)
            origin = "the gates'" if drawn_on else "the file's own"
            remarks[name] = [Note("compensation", f"Compensated with {origin} spillover matrix.")]
        elif spillover_keyword(file) and not is_compensated(file):
            text = "Read uncompensated, as the file's keywords hold no spillover to undo."
            remarks[name] = [Note("compensation", text)]
    if spent:
        raise DataError(
            f"The events of {counted(len(spent), 'file')} ({a_few(spent)}) lack the spill that "
            "their own matrix would take away. If all files are compensated already, pass "
            f"{setting('compensate', False)}. If only some are, export all alike. If the matrix is "
            f"wrong, correct it in a FlowJo workspace ({setting('gates')})."
        )
    without = [
        name
        for name, file in files.items()
        if name not in spillovers and not is_compensated(file) and file.n_events
    ]
    if without and (spillovers or any(map(is_compensated, files.values()))):
        raise DataError(
            f"{a_few(without)} would stay uncompensated for want of a spillover matrix, unlike "
            f"the other files. Export with the matrix, apply one in a FlowJo workspace "
            f"({setting('gates')}), leave the files out of {setting('samples')}, or compensate "
            f"none with {setting('compensate', False)}."
        )
    notes += per_file(remarks)
    return spillovers
