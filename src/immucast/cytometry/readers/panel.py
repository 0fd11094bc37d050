"""The antibody panel: what each channel measures, and whether it marks lineage or state."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from immucast.cytometry.readers.channels import marker_name, marker_names, why_not_a_readout
from immucast.cytometry.readers.columns import plain, require_filled
from immucast.errors import DataError, a_few
from immucast.io.tables import find_column, read_table
from immucast.notes import setting

CLASSES = {
    **dict.fromkeys(("type", "lineage", "phenotype", "surface"), "type"),
    **dict.fromkeys(("state", "functional", "function", "signalling", "signaling"), "state"),
    **dict.fromkeys(("none", ""), "none"),
}


@dataclass(frozen=True, slots=True)
class Marker:
    """A measured channel. Its role is `type`, `state`, or `any` where no panel says."""

    name: str
    position: int
    role: str


@dataclass(frozen=True, slots=True)
class AntibodyPanel:
    """Maps a channel's name in lower case to its marker and role."""

    path: Path
    entries: dict[str, tuple[str, str]]


def read_panel(path: Path | None) -> AntibodyPanel | None:
    if path is None:
        return None
    table = read_table(path)
    marker = find_column(table, "antigen", "marker", "markername", "target")
    channel = find_column(table, "fcscolname", "channel", "channelname", "detector") or marker
    role = find_column(table, "markerclass", "class", "role")
    if channel is None:
        raise DataError(
            f"{path}: a panel needs a column `channel` or `marker`, and may have `class`. "
            f"Its columns are {a_few(table.columns)}."
        )
    require_filled(table, channel, path)
    entries: dict[str, tuple[str, str]] = {}
    for line, row in table.fillna("").iterrows():
        if role and plain(row[role]) not in CLASSES:
            raise DataError(
                f"{path}, line {line}: the class {row[role]!r} is none of type, state and none."
            )
        name = marker_name(row[marker] if marker else "", row[channel])
        entry = (name, CLASSES[plain(row[role])] if role else "any")
        if entries.setdefault(row[channel].casefold(), entry) != entry:
            raise DataError(f"{path}, line {line}: {row[channel]!r} is listed twice. Keep one row.")
    return AntibodyPanel(path, entries)


def choose_markers(
    labels: Sequence[str], channels: Sequence[str], panel: AntibodyPanel | None, source: Path
) -> tuple[list[Marker], dict[str, str]]:
    """Return the channels worth summarising, and for each of the others the reason."""
    names = marker_names(labels, channels)
    roles = ["any"] * len(names)
    reasons = [why_not_a_readout(name) for name in names]
    if panel:
        spellings = zip(channels, labels, names, strict=True)
        entries = [
            next(filter(None, (panel.entries.get(text.casefold()) for text in texts)), None)
            for texts in spellings
        ]
        names = marker_names(
            [e[0] if e else n for e, n in zip(entries, names, strict=True)], channels
        )
        roles = [entry[1] if entry else "none" for entry in entries]
        reasons = ["no type or state marker in the panel" if r == "none" else None for r in roles]
    markers = [Marker(name, at, roles[at]) for at, name in enumerate(names) if not reasons[at]]
    if not markers:
        raise DataError(
            f"{source}: none of the channels {a_few(channels)} is a marker. List the markers in "
            f"{panel.path if panel else 'a ' + setting('panel')}."
        )
    if len({marker.name for marker in markers}) < len(markers):
        raise DataError(f"{source}: two channels have the same name and label. Rename one.")
    return markers, {name: why for name, why in zip(names, reasons, strict=True) if why}
