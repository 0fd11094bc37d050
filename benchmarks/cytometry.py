"""Features from cytometry

Each time is that of a whole command, start-up included, on simulated blood cells with 45
channels. The FCS files hold 500,000 events each and are hard links to two distinct files, so
both sides read from the page cache, not from a disk. The peers are the loops that a user would
write with FlowKit, pandas and scikit-learn. The plain FlowKit loop is timed on 20 files and
scaled to 200, less its start-up; `python -m benchmarks.cytometry` runs it on all 200.
"""

import sys
from array import array
from pathlib import Path
from tempfile import TemporaryDirectory

import flowio
import numpy as np
import pandas as pd

from benchmarks.harness import IMMUCAST, Row, Run, time_command

EVENTS = 500_000
CELL_TYPES = {
    "CD3 CD4 CD7 CD45RA": 0.2,
    "CD3 CD4 CD7": 0.2,
    "CD3 CD8 CD7 CD45RA CD27": 0.2,
    "CD19 CD20 HLADR IgD CD45RA": 0.1,
    "CD56 CD7 CD16": 0.1,
    "CD14 CD11c CD33 HLADR": 0.19,
    "CD123 HLADR": 0.01,
}
LINEAGE = sorted({marker for markers in CELL_TYPES for marker in markers.split()})
MARKERS = LINEAGE + [f"p{number}" for number in range(45 - len(LINEAGE))]
CHANNELS = [f"Nd{130 + number}Di" for number in range(45)]

LOAD = f"""
import sys, numpy as np, pandas as pd
from pathlib import Path
files, markers, lineage = sorted(Path(sys.argv[1]).glob("*.fcs")), {MARKERS}, {LINEAGE}
"""
MEDIANS = """
import flowkit
rows = [np.arcsinh(np.median(flowkit.Sample(f).get_events("raw"), axis=0) / 5) for f in files]
"""
GATES = """
import flowkit
strategy = flowkit.parse_gating_xml(sys.argv[2])
for file in files:
    sample = flowkit.Sample(file)
    result, events = strategy.gate_sample(sample), sample.get_events("raw")
    for name, _ in strategy.get_gate_ids():
        np.arcsinh(np.median(events[result.get_gate_membership(name)], axis=0) / 5)
"""
CLUSTERS = """
import flowkit
from sklearn.cluster import MiniBatchKMeans
frames = [pd.DataFrame(flowkit.Sample(f).get_events("raw"), columns=markers) for f in files]
cells = np.arcsinh(pd.concat(frames, keys=range(len(files))) / 5)
labels = MiniBatchKMeans(100, random_state=0).fit_predict(cells[lineage])
cells.drop(columns=lineage).groupby([cells.index.get_level_values(0), labels]).median()
"""
CELL_TABLE = """
np.arcsinh(pd.read_csv(sys.argv[1]).groupby(["sample", "population"]).median() / 5)
"""


def simulate_cells(n: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    levels = np.array(
        [
            [4 * (m in high.split()) if m in LINEAGE else 1.5 for m in MARKERS]
            for high in CELL_TYPES
        ],
        np.float32,
    )
    kinds = rng.choice(len(levels), n, p=list(CELL_TYPES.values()))
    noise = 0.6 * rng.standard_normal((n, len(MARKERS)), np.float32)
    return 5 * np.sinh(np.maximum(levels[kinds] + noise, 0)), kinds


def write_sources(home: Path) -> None:
    for seed in range(2):
        events = array("f", simulate_cells(EVENTS, seed)[0].tobytes())
        with (home / f"{seed}.fcs").open("wb") as file:
            flowio.create_fcs(file, events, CHANNELS, MARKERS)


def linked(home: Path, count: int) -> Path:
    folder = home / f"{count} files"
    if not folder.exists():
        folder.mkdir()
        for number in range(count):
            (folder / f"S{number}.fcs").hardlink_to(home / f"{number % 2}.fcs")
    return folder


def write_gates(path: Path) -> None:
    import flowkit

    strategy = flowkit.GatingStrategy()
    strategy.add_transform("asinh", flowkit.transforms.AsinhTransform(10_000, 4, 0))
    corners = [[0.45, -1], [2, -1], [2, 0.4], [0.45, 0.4]]
    for name, high, low, above in [
        ("T", "CD3", "CD19", ()),
        ("CD4T", "CD4", "CD8", ("T",)),
        ("CD8T", "CD8", "CD4", ("T",)),
        ("naive", "CD45RA", "CD56", ("T", "CD4T")),
        ("B", "CD19", "CD3", ()),
        ("NK", "CD56", "CD3", ()),
        ("monocytes", "CD14", "CD3", ()),
        ("pDC", "CD123", "CD14", ()),
    ]:
        axes = [
            flowkit.Dimension(CHANNELS[MARKERS.index(marker)], transformation_ref="asinh")
            for marker in (high, low)
        ]
        strategy.add_gate(flowkit.gates.PolygonGate(name, axes, corners), ("root", *above))
    with path.open("wb") as file:
        flowkit.export_gatingml(strategy, file)


def ours(data: Path, *options: object) -> Run:
    return time_command([*IMMUCAST, "features", data, *options, "--out", data.parent / "out.csv"])


def peer(script: str, *arguments: object) -> Run:
    return time_command([sys.executable, "-c", LOAD + script, *arguments])


def beside(work: str, run: Run, name: str, other: Run) -> Row:
    note = f"the peer takes {other.peak_mb:,.0f} MB"
    return Row(work, run.seconds, name, other.seconds, run.peak_mb, note)


def medians_row(home: Path, peer_files: int) -> Row:
    run = ours(linked(home, 200))
    start_up = peer(MEDIANS, linked(home, 0)).seconds
    loop = peer(MEDIANS, linked(home, peer_files)).seconds - start_up
    return Row(
        "Medians of 200 FCS files",
        run.seconds,
        "FlowKit loop",
        start_up + loop * 200 / peer_files,
        run.peak_mb,
    )


def measure(peer_files: int = 20) -> list[Row]:
    with TemporaryDirectory() as name:
        home = Path(name)
        write_sources(home)
        rows = [medians_row(home, peer_files)]

        few, gates = linked(home, 6), home / "gates.xml"
        write_gates(gates)
        run = ours(few, "--gates", gates)
        rows.append(beside("8 gates on 6 FCS files", run, "FlowKit loop", peer(GATES, few, gates)))

        run, other = ours(linked(home, 2), "--cluster"), peer(CLUSTERS, linked(home, 2))
        rows.append(beside("Clustering 1 million cells", run, "FlowKit, MiniBatchKMeans", other))
        run = ours(linked(home, 20), "--cluster")
        work = "Clustering 10 million cells"
        rows.append(Row(work, run.seconds, peak_mb=run.peak_mb))

        values, kinds = simulate_cells(200_000, 2)
        cells = pd.DataFrame(values.round(3), columns=MARKERS)
        cells = cells.assign(sample=[f"S{row % 20}" for row in cells.index], population=kinds)
        cells.to_csv(table := home / "cells.csv", index=False)
        run, other = ours(table, "--cofactor", 5), peer(CELL_TABLE, table)
        rows.append(beside("A CSV of 200,000 labelled cells", run, "pandas", other))
    return rows


if __name__ == "__main__":
    print(*measure(peer_files=200), sep="\n")
