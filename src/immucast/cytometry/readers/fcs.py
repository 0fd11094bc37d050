"""List-mode FCS 2.0 to 3.2 files: keywords through FlowIO, events straight into NumPy."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from flowio import FlowData
from numpy.typing import NDArray

from immucast.errors import DataError, a_few
from immucast.io.sources import Source, check_size, readable
from immucast.notes import Note

Events = NDArray[np.float32]
"""Channels × events."""

MAX_DATA_BYTES = 8 * 2**30
MAX_TEXT_BYTES = 16 * 2**20
MAX_CHANNELS = 2_000
HEADER_BYTES = 58
BLOCK_BYTES = 2**19  # Transposing is several times faster in blocks that fit the CPU's cache.
NUMBER_TYPES = {"F": ("f", (32,)), "D": ("f", (64,)), "I": ("u", (8, 16, 24, 32, 64))}


@dataclass(frozen=True, slots=True)
class Channel:
    """A detector: its name ($PnN), its label ($PnS), and how stored values become linear ones."""

    name: str
    label: str
    number_type: str
    range: float
    decades: float
    at_zero: float
    gain: float


@dataclass(frozen=True, slots=True)
class FcsFile:
    """`keywords` are named as FlowIO names them: in lower case, without the dollar sign."""

    path: Path
    keywords: dict[str, str]
    channels: tuple[Channel, ...]
    n_events: int
    data_start: int
    notes: tuple[Note, ...]

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    @property
    def labels(self) -> list[str]:
        return [channel.label for channel in self.channels]

    def read_events(self, limit: int | None = None) -> Events:
        """Return the linear, uncompensated values of all events, or of the first `limit`.

        FlowIO's own reader would make a command on large files take twice as long with
        floating-point values, and ten times as long with integers. It cannot read 24 bits.
        """
        record = record_type(self.channels)
        uniform = len({channel.number_type for channel in self.channels}) == 1
        n_events = min(self.n_events, limit or self.n_events)
        events = np.empty((len(self.channels), n_events), np.float32)
        step = max(1, BLOCK_BYTES // record.itemsize)
        buffer = np.empty(step, record)
        with self.path.open("rb") as file, np.errstate(all="ignore"):
            file.seek(self.data_start)
            for start in range(0, n_events, step):
                block = buffer[: n_events - start]
                if file.readinto(block.view(np.uint8).data) != block.nbytes:
                    raise DataError(f"{self.path}: the file got shorter while it was being read.")
                target = events[:, start : start + step]
                if uniform and record[0].kind == "f":
                    target[:] = block.view(record[0]).reshape(len(block), -1).T
                else:
                    for index, channel in enumerate(self.channels):
                        target[index] = without_flag_bits(block[f"f{index}"], channel)
            for row, channel in zip(events, self.channels, strict=True):
                if channel.decades > 0:
                    row[:] = channel.at_zero * 10 ** (channel.decades * row / channel.range)
                elif channel.gain != 1:
                    row /= channel.gain
        return events


def record_type(channels: tuple[Channel, ...]) -> np.dtype:
    """NumPy has no 24-bit integer, so those are three bytes."""
    types = ("3u1" if c.number_type[-1] == "3" else c.number_type for c in channels)
    return np.dtype([(f"f{index}", number_type) for index, number_type in enumerate(types)])


def without_flag_bits(stored: np.ndarray, channel: Channel) -> np.ndarray:
    """Integers use only the bits that $PnR needs; instruments keep flags in the others."""
    if stored.dtype.kind == "f":
        return stored
    if stored.ndim > 1:
        places = np.array([1, 2**8, 2**16], np.uint32)
        stored = stored @ (places[::-1] if channel.number_type[0] == ">" else places)
    bits = min((math.ceil(channel.range) - 1).bit_length(), 8 * stored.itemsize)
    return stored & ((1 << bits) - 1)


def open_fcs(path: Path) -> FcsFile:
    """Read and check all but the events."""
    size = path.stat().st_size
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
        fields = [header[at : at + 8].strip() or b"0" for at in range(10, 42, 8)]
        if header[:3] != b"FCS" or not all(field.isdigit() for field in fields):
            raise DataError(f"{path}: this is not an FCS file, as it has no FCS header.")
        text_start, text_end, data_start, data_end = map(int, fields)
        if len(header) < HEADER_BYTES or text_end >= size:
            raise truncated(path, size, max(text_end + 1, HEADER_BYTES))
        if text_end <= text_start:
            raise DataError(f"{path}: the file has no TEXT segment. Export it again.")
        check_size(text_end - text_start, MAX_TEXT_BYTES, "bytes of keywords", path)
        file.seek(text_start)
        text = closed(file.read(text_end - text_start + 1))
        keywords, notes = parse_keywords(text, path)
        start, end = (int(number(keywords, key, path, 0)) for key in ("$BEGINSTEXT", "$ENDSTEXT"))
        if text_start != start and 0 < start < end < min(size, start + MAX_TEXT_BYTES):
            file.seek(start)
            # Some makers keep other things than keywords in the supplemental TEXT segment.
            if (more := closed(file.read(end - start + 1)))[:1] == text[:1]:
                with suppress(DataError):
                    keywords = parse_keywords(text + more[1:], path)[0] | keywords
    if keywords.get("mode", "L").upper() != "L":
        raise DataError(f"{path}: the file holds histograms, not events. Export it in list mode.")
    n_channels = int(number(keywords, "$PAR", path))
    if not 0 < n_channels <= MAX_CHANNELS:
        raise DataError(f"{path}: $PAR is {n_channels}; 1 to {MAX_CHANNELS:,} channels are read.")
    channels = tuple(parse_channel(keywords, n, path) for n in range(1, n_channels + 1))
    n_events = int(number(keywords, "$TOT", path))
    length = n_events * record_type(channels).itemsize
    check_size(length, MAX_DATA_BYTES, "bytes of events", path)
    if n_events:
        in_text = tuple(int(number(keywords, key, path, 0)) for key in ("$BEGINDATA", "$ENDDATA"))
        data_start = locate_data((data_start, data_end), in_text, text_end, length, path, notes)
        if data_start + length > size:
            raise truncated(path, size, data_start + length)
    if number(keywords, "$NEXTDATA", path, 0):
        notes.append(Note("fcs", "Only the first of the file's data sets was read."))
    return FcsFile(path, keywords, channels, n_events, data_start, tuple(notes))


def closed(text: bytes) -> bytes:
    """Return a TEXT segment without its padding, and ending in its delimiter."""
    return text.rstrip(b" \0\r\n").removesuffix(text[:1]) + text[:1]


def parse_keywords(text: bytes, path: Path) -> tuple[dict[str, str], list[Note]]:
    """Have FlowIO parse a TEXT segment on its own, so that it trips over no other segment.

    FlowIO takes any run of delimiters for part of a value. So a value that ends in a delimiter
    gets a space, and a keyword with no value, which many programs write, is taken out.
    """
    mark = text[:1]
    ends_in_mark, no_value = (
        re.compile(pattern.replace(b"~", re.escape(mark)))
        for pattern in (rb"(?<!~)((?:~~)+)(~)(?!~)", rb"(?<=~)([^~]+)~( *)~(?=\$\w+~|\Z)")
    )
    text = ends_in_mark.sub(rb"\1 \2", text)
    notes = []
    if empty := [name.decode("latin-1") for name, space in no_value.findall(text) if not space]:
        notes.append(Note("fcs", f"Keywords without a value were read as blank: {a_few(empty)}."))
    text = no_value.sub(b"", text) + b"BEGINANALYSIS~0~ENDANALYSIS~0~".replace(b"~", mark)
    header = b"FCS2.0    %8d%8d" % (HEADER_BYTES, HEADER_BYTES + len(text) - 1) + 4 * b"       0"
    with readable(Source(path), "an FCS file"):
        parsed = FlowData(BytesIO(header + text), only_text=True, nextdata_offset=0).text
    # A maker's own keyword that follows one without a value comes back joined to it.
    keys = (key.rpartition(chr(mark[0]))[2].strip() for key in parsed)
    return dict(zip(keys, map(str.strip, parsed.values()), strict=True)), notes


def locate_data(
    in_header: tuple[int, ...],
    in_text: tuple[int, ...],
    text_end: int,
    length: int,
    path: Path,
    notes: list[Note],
) -> int:
    """Return where the events start: at the one pair of offsets that spans their length."""
    pairs = {pair for pair in (in_header, in_text) if pair[0] and pair[1]}
    starts = {start for start, end in pairs if end - start + 1 == length}
    if not starts and len({start for start, _ in pairs}) == 1:
        # Several instruments give the byte after the last as the end.
        starts = {start for start, end in pairs if end - start == length}
    if text_end + 1 in starts:  # Of two that would do, this one leaves no bytes unexplained.
        starts = {text_end + 1}
    offsets = (
        f"HEADER puts the data at bytes {in_header[0]}-{in_header[1]} and TEXT ($BEGINDATA, "
        f"$ENDDATA) at {in_text[0]}-{in_text[1]}"
    )
    if len(starts) != 1:
        raise DataError(
            f"{path}: {offsets}, while the events take {length:,} bytes, so their place is not "
            "certain. Export the file again."
        )
    if len(pairs) > 1:
        notes.append(Note("fcs", f"{offsets}; the events were read from byte {min(starts)}."))
    return starts.pop()


def parse_channel(keywords: dict[str, str], n: int, path: Path) -> Channel:
    kind = keywords.get(f"p{n}datatype", keywords["datatype"]).upper()
    bits = int(number(keywords, f"$P{n}B", path))
    order = keywords.get("byteord", "").replace(" ", "")
    endian = {"1,2,3,4": "<", "1,2": "<", "4,3,2,1": ">", "2,1": ">"}.get(order)
    letter, widths = NUMBER_TYPES.get(kind, ("", ()))
    if bits not in widths or endian is None:
        raise DataError(
            f"{path}: channel {n} is stored as $DATATYPE {kind!r} in {bits} bits with $BYTEORD "
            f"{order!r}, which immucast does not read. Export the file as FCS 3.1."
        )
    decades = at_zero = full_range = 0.0
    if kind == "I":  # Floating-point values are linear, whatever $PnE says.
        with readable(Source(path), "an FCS file"):
            decades, at_zero = map(float, keywords.get(f"p{n}e", "0,0").split(","))
        full_range = number(keywords, f"$P{n}R", path) or 2.0**bits
    name = keywords.get(f"p{n}n") or f"P{n}"
    # Time has no amplifier, though some instruments repeat $TIMESTEP as its gain.
    gain = 1.0 if name.lower() == "time" else number(keywords, f"$P{n}G", path, 1)
    return Channel(
        name=name,
        label=keywords.get(f"p{n}s", ""),
        number_type=f"{endian}{letter}{bits // 8}",
        range=full_range,
        decades=decades,
        at_zero=at_zero or 1.0,  # The standard reads "4,0" as "4,1".
        gain=gain or 1.0,
    )


def number(keywords: dict[str, str], key: str, path: Path, default: float | None = None) -> float:
    text = keywords.get(key[1:].lower(), "")
    if not text and default is not None:
        return default
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        found = f"is {text[:40]!r}, not a number of 0 or more" if text else "is missing"
        raise DataError(f"{path}: the keyword {key} {found}. Export the file again.")
    return value


def truncated(path: Path, size: int, needed: int) -> DataError:
    return DataError(
        f"{path}: the file is truncated: it has {size:,} bytes of at least {needed:,}. "
        "Copy or export it again."
    )
