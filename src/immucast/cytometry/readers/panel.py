"""The antibody panel: what each channel measures, and whether it marks lineage or state."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from immucast.cytometry.readers.channels import (
    label_keys,
    marker_key,
    marker_name,
    marker_names,
    why_not_a_readout,
)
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
    """Maps a channel to its marker and role: by its name in lower case, and by its plain name."""

    path: Path
    entries: dict[str, tuple[str, str]]
    retyped: dict[str, tuple[str, str]]

    def entry(self, *spellings: str) -> tuple[str, str] | None:
        """Look a channel up by its name, label and marker: as they are, and else as retyped."""
        found = [self.entries.get(text.casefold()) for text in spellings]
        return next(
            filter(None, found + [self.retyped.get(plain(s)) for s in spellings if s]), None
        )

    def contradiction(self, labels: Sequence[str], channels: Sequence[str]) -> str | None:
        """Describe a channel whose label is a marker that the panel has on another channel."""
        own = [set(label_keys(marker_name(label))) for label in labels]
        entries = map(self.entry, channels, labels, marker_names(labels, channels))
        given = [marker_key(e[0]) if e and e[1] != "none" else "" for e in entries]
        unconfirmed = {key for key, keys in zip(given, own, strict=True) if key not in keys}
        for channel, label, key, keys in zip(channels, labels, given, own, strict=True):
            # A dye's height may repeat the label of its area, and go unlisted.
            others = (set(given) if key else unconfirmed) - {""}
            if label != channel and (not key or key not in keys) and keys & others:
                return f"{channel} is labelled {label!r}"
        return None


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
    return AntibodyPanel(path, entries, {plain(name): entry for name, entry in entries.items()})


def choose_markers(
    labels: Sequence[str], channels: Sequence[str], panel: AntibodyPanel | None, source: Path
) -> tuple[list[Marker], dict[str, str]]:
    """Return the channels worth summarising, and for each of the others the reason."""
    names = marker_names(labels, channels)
    roles = ["any"] * len(names)
    reasons = list(map(why_not_a_readout, names, channels))
    if panel:
        entries = list(map(panel.entry, channels, labels, names))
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
