"""Gates from a FlowJo workspace or a Gating-ML 2.0 file.

FlowKit parses the file and tests events against each gate. The walk down the hierarchy is done
here, so that a gate sees only its parent's events and compensation runs once a file.
"""

import warnings
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from immucast.arrays import Floats, Ints
from immucast.cytometry.readers.fcs import Events, FcsFile, number
from immucast.cytometry.readers.spillover import Spillover, channel_positions, file_spillover
from immucast.cytometry.readers.statistics import GatePath
from immucast.cytometry.readers.workspace import WorkspaceSample, keep_samples
from immucast.errors import DataError, import_extra
from immucast.io.sources import Source, check_size, readable

MAX_BYTES = 500 * 2**20


@dataclass(frozen=True, slots=True, eq=False)
class Gating:
    """One FCS file's gates. `spillover` is the matrix that they were drawn on, if any."""

    source: Path
    strategy: Any
    sample: WorkspaceSample | None
    spillover: Spillover | None

    @property
    def paths(self) -> list[GatePath]:
        """The populations. A quadrant gate only holds its quadrants, and is none itself."""
        paths = [(*above[1:], name) for name, above in self.strategy.get_gate_ids()]
        dividers: set[GatePath] = set()
        for path in paths:  # Parents come first.
            if path[:-1] not in dividers and hasattr(self.gate(path), "quadrants"):
                dividers.add(path)
        return [path for path in paths if path not in dividers]

    def gate(self, path: GatePath) -> Any:
        name = self.sample.name if self.sample else None
        return self.strategy.get_gate(path[-1], ("root", *path[:-1]), name)

    def members(self, file: FcsFile, raw: Events) -> dict[GatePath, Ints]:
        """Return the positions of the events in each gate, from uncompensated values."""
        walk = Walk(self, file, raw)
        return {path: walk.inside(path) for path in self.paths}


class Walk:
    """One file's way through its gates, which remembers what it has computed."""

    def __init__(self, gating: Gating, file: FcsFile, raw: Events) -> None:
        self.gating, self.strategy, self.file, self.raw = gating, gating.strategy, file, raw
        labelled = {channel.label: index for index, channel in enumerate(file.channels)}
        self.position = labelled | channel_positions(file.names)
        self.compensated: dict[str | None, Events] = {None: raw, "uncompensated": raw}
        self.found: dict[GatePath, Ints] = {(): np.arange(raw.shape[1])}

    def inside(self, path: GatePath) -> Ints:
        if path not in self.found:
            rows = self.inside(path[:-1])
            if path not in self.found:  # A quadrant comes with its divider.
                self.found[path] = self.apply(path, rows)
        return self.found[path]

    def apply(self, path: GatePath, rows: Ints) -> Ints:
        gate = self.gating.gate(path)
        columns: dict[Any, np.ndarray] = {}
        if hasattr(gate, "gate_refs"):
            for operand in gate.gate_refs:
                members = self.inside((*operand["path"][1:], operand["ref"]))
                columns[operand["ref"], "/".join(operand["path"])] = np.isin(rows, members)
        else:
            columns.update(self.axis(dimension, rows) for dimension in gate.dimensions)
        if hasattr(gate, "quadrants"):
            for name, chosen in gate.apply(pd.DataFrame(columns)).items():
                self.found[*path, name] = rows[np.asarray(chosen)]
            return rows
        return rows[np.asarray(gate.apply(pd.DataFrame(columns)))] if len(rows) else rows

    def axis(self, dimension: Any, rows: Ints) -> tuple[str, Floats]:
        reference = dimension.compensation_ref
        if hasattr(dimension, "ratio_ref"):
            name, ratio = dimension.ratio_ref, self.strategy.get_transform(dimension.ratio_ref)
            x, y = (self.channel(part, reference, rows) for part in ratio.dimensions)
            with np.errstate(all="ignore"):
                values = ratio.param_a * (x - ratio.param_b) / (y - ratio.param_c)
        else:
            name = getattr(dimension, "dimension_ref", dimension.id)
            values = self.channel(name, reference, rows)
        if dimension.transformation_ref is not None and len(rows):
            transform = self.strategy.get_transform(dimension.transformation_ref)
            values = transform.apply(values[:, None]).ravel()
        return name, values

    def channel(self, name: str, reference: str | None, rows: Ints) -> Floats:
        sample, axis = self.gating.sample, name
        if sample:  # In a workspace, only the axis's name says whether it is compensated.
            compensated = axis in sample.compensated
            reference = next(iter(self.strategy.comp_matrices)) if compensated else None
            name = sample.compensated.get(axis, axis)
        matrix = self.strategy.comp_matrices.get(reference)
        if reference not in self.compensated:
            events = self.compensated[reference] = self.raw.copy()
            if spillover := as_spillover(matrix) if matrix else file_spillover(self.file):
                spillover.compensate(events, self.file.names, self.file.path)
        if name not in self.position and name in getattr(matrix, "fluorochromes", ()):
            name = matrix.detectors[matrix.fluorochromes.index(name)]
        if name not in self.position:
            raise DataError(
                f"{self.gating.source}: a gate uses the channel {name!r}, which {self.file.path} "
                "does not have. Use the gates that were drawn for this panel."
            )
        values = self.compensated[reference][self.position[name]][rows].astype(float)
        if name.lower() in ("time", "hdr-t"):
            # FlowJo fits its time axis to the run's clock, which can be far from $TIMESTEP.
            step = number(self.file.keywords, "$TIMESTEP", self.file.path, 1)
            values *= sample.gains.get(axis, step) if sample else step
        return values


def as_spillover(matrix: Any) -> Spillover:
    return Spillover(tuple(matrix.detectors), np.asarray(matrix.matrix, dtype=float))


def read_gates(path: Path, files: list[FcsFile]) -> list[Gating]:
    """Return each file's gates: its own in a workspace, the same for all in Gating-ML."""
    check_size(path.stat().st_size, MAX_BYTES, "bytes", path)
    flowkit, etree = (import_extra(module, "cytometry") for module in ("flowkit", "lxml.etree"))
    with (
        readable(Source(path), "a FlowJo 10 workspace or Gating-ML 2.0"),
        warnings.catch_warnings(action="ignore"),
    ):
        root = etree.fromstring(path.read_bytes(), etree.XMLParser(resolve_entities=False))
        samples = keep_samples(root, files, path) if root.tag == "Workspace" else None
        for matrix in root.iterfind(".//{*}spilloverMatrix"):
            # FlowKit requires this attribute, which FlowJo wrote only once it could unmix.
            matrix.set("spectral", matrix.get("spectral", "0"))
        parse = flowkit.parse_wsp if samples else flowkit.parse_gating_xml
        parsed = parse(BytesIO(etree.tostring(root)))
    if not samples:
        matrices = list(parsed.comp_matrices.values())
        spillover = as_spillover(matrices[0]) if len(matrices) == 1 else None
        return [Gating(path, parsed, None, spillover)] * len(files)
    gatings = []
    for sample in samples:
        own = parsed["samples"][sample.name]
        spillover = own["compensation"] and as_spillover(own["compensation"]["matrix"])
        gatings.append(Gating(path, own["gating_strategy"], sample, spillover))
    return gatings
