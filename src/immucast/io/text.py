"""Turn a user's text file, which may be gzipped, into UTF-8."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from immucast.errors import DataError
from immucast.io import sources
from immucast.io.packing import check_unpacked
from immucast.io.sources import Source, check_size, readable
from immucast.notes import Note

# In order of preference: Windows-1252 can decode almost anything, and would garble a γ.
ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
BLOCK = 2 * 2**20

_NOT_ASCII = bytes(range(128, 256))


def read_text(path: Path | str | Source) -> str:
    """Return a text file's content, with Unix line ends. It may be in any of `ENCODINGS`."""
    return b"".join(read_blocks(Source.of(path), BLOCK, [])).decode()


def read_start(source: Source) -> str:
    """Return enough of a text to know its format by, from its first line with content."""
    return re.sub(r"\A[\s,;]*\n", "", next(read_blocks(source, 2**14, []), b"").decode())


def read_blocks(source: Source, size: int, notes: list[Note]) -> Iterator[bytes]:
    """Yield the text as UTF-8 with Unix line ends, in pieces of about `size` bytes."""
    from isal import igzip

    check_unpacked(source)
    opener: Any = igzip.open if source.file.suffix.lower() == ".gz" else open
    decoder, total, held = None, 0, b""
    with readable(source, "text"), opener(source.file, "rb") as file:
        while block := file.read(size):
            if not decoder and block[-1] > 127:
                block += file.read(64)  # What follows a byte shows its encoding.
            total += len(block)
            check_size(total, sources.MAX_BYTES, "bytes", source)
            if decoder or not block.isascii():
                # A full block may end within a character.
                sample = block.rstrip(_NOT_ASCII) if len(block) >= size else block
                decoder = decoder or _decoder(sample, source, notes)
                try:
                    block = decoder.decode(block, final=len(block) < size).encode()
                except UnicodeError:
                    raise _not_text(source) from None
            if b"\0" in block:
                raise _not_text(source)
            block, held = block.removeprefix(held), b"\n" * block.endswith(b"\r")
            yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def _decoder(sample: bytes, source: Source, notes: list[Note]) -> codecs.IncrementalDecoder:
    from charset_normalizer import from_bytes

    # Tables are no prose, so no reading is ruled out for looking odd.
    matches = from_bytes(sample, cp_isolation=list(ENCODINGS), threshold=float("inf"))
    possible = {name for match in matches for name in match.could_be_from_charset}
    encoding = next((name for name in ENCODINGS if name in possible), None)
    if encoding is None:
        raise _not_text(source)
    if encoding != "utf_8":
        remedy = "If its names look garbled, save it as 'CSV UTF-8'."
        notes.append(Note("encoding", f"{source} is read as {ENCODINGS[encoding]} text. {remedy}"))
    return codecs.getincrementaldecoder("utf_8_sig" if encoding == "utf_8" else encoding)()


def _not_text(source: Source) -> DataError:
    return DataError(
        f"{source} is not text in one of {', '.join(ENCODINGS.values())}. Save it as 'CSV UTF-8' "
        "or as an Excel workbook, or give it the extension of its format."
    )
