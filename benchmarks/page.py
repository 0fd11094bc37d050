"""docs/benchmarks.md: one section for each area, some with a figure."""

import os
import platform
import re
from pathlib import Path

from benchmarks.harness import ROOT, Row

PAGE = ROOT / "docs" / "benchmarks.md"
HEADINGS = ("Work", "Time", "Peer", "Peer's time", "Ratio", "Error", "Peer's error")
HEADINGS += ("Peak memory", "Note")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 1:
        return f"{seconds * 1000:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 999 else f"{seconds:,.0f} s"


def cells(row: Row) -> list[str]:
    return [
        row.work,
        duration(row.seconds),
        row.peer,
        duration(row.peer_seconds),
        "" if row.ratio is None else f"{row.ratio:,.{1 + (row.ratio < 2)}f}×",
        "" if row.error is None else f"{row.error:.0e}",
        "" if row.peer_error is None else f"{row.peer_error:.0e}",
        "" if row.peak_mb is None else f"{row.peak_mb:,.0f} MB",
        row.note,
    ]


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = model[1] if model else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}"


def section(area: str, about: str, rows: list[Row]) -> str:
    """Return an area's heading, method and table, without the columns that it leaves empty."""
    title, _, method = about.strip().partition("\n")
    columns = [c for c in zip(HEADINGS, *map(cells, rows), strict=True) if any(c[1:])]
    lines = [f"| {' | '.join(line)} |" for line in zip(*columns, strict=True)]
    lines.insert(1, "|" + " --- |" * len(columns))
    command = f"Measured by `python -m benchmarks {area}` on {hardware()}."
    parts = [f"## {title.rstrip('.')}", method.strip(), "\n".join(lines), command]
    return "\n\n".join(part for part in parts if part) + "\n"


def figure(area: str, rows: list[Row], peer: str) -> str:
    """Draw the ratios to one peer, and return the Markdown that shows them."""
    from matplotlib import rc_context

    from immucast.report import style

    rows = [row for row in reversed(rows) if row.peer == peer]
    works, path = [row.work for row in rows], PAGE.parent / "images" / f"{area}.svg"
    with style.styled(), rc_context({"svg.hashsalt": area}):
        drawing = style.new_figure(style.FULL, 0.7 + 0.24 * len(rows))
        axes = drawing.subplots()
        bars = axes.barh(works, [row.ratio for row in rows], height=0.65)
        axes.bar_label(bars, fmt="{:.1f}×", padding=3)
        axes.set_xlabel(f"Times as fast as {peer}")
        axes.margins(x=0.08, y=0.02)
        path.parent.mkdir(exist_ok=True)
        drawing.savefig(path, metadata={"Date": None})
    return f"\n![The speed of each row of the table, relative to {peer}](images/{path.name})\n"


def publish(area: str, text: str) -> None:
    """Replace the area's section of the page, or add it at the end."""
    start, end = f"<!-- {area} -->\n", f"<!-- /{area} -->\n"
    before, found, rest = PAGE.read_text().partition(start)
    after = rest.partition(end)[2]
    PAGE.write_text(before + ("" if found else "\n") + start + text + end + after)
