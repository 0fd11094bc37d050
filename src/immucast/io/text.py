"""Turn a user's text file, which may be gzipped, into UTF-8."""

import codecs
import gzip
from collections.abc import Iterator
from typing import Any

from immucast.errors import DataError
from immucast.io import sources
from immucast.io.sources import Source, check_size, readable


def read_blocks(source: Source, size: int) -> Iterator[bytes]:
    """Yield the text in pieces of about `size` bytes, with Unix line ends."""
    opener: Any = gzip.open if source.file.suffix.lower() == ".gz" else open
    decoder, total, held = codecs.getincrementaldecoder("utf-8-sig")(), 0, b""
    with readable(source, "a text table"), opener(source.file, "rb") as file:
        while block := file.read(size):
            total += len(block)
            check_size(total, sources.MAX_BYTES, "bytes when unpacked", source)
            try:
                block = block if block.isascii() else decoder.decode(block).encode()
            except UnicodeDecodeError:
                block = b"\0"
            if b"\0" in block:
                raise DataError(
                    f"{source} is not UTF-8 text. Save it as 'CSV UTF-8' or as an Excel workbook, "
                    "or give it the extension of its format."
                )
            block, held = block.removeprefix(held), b"\n" * block.endswith(b"\r")
            yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
