"""Refuse a compressed file that unpacks to too much, before any of it is kept in memory."""

import bz2
import lzma
import re
import sys
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from immucast.errors import DataError
from immucast.io import sources
from immucast.io.sources import Source, check_size, readable


def check_unpacked(source: Source) -> None:
    """Unpack a gzip, bzip2, xz or zip file without keeping it. Other files pass."""
    if not source.file.is_file():  # A pipe can be read only once.
        return
    is_workbook = source.format == "workbook"
    largest = sources.MAX_WORKBOOK_BYTES if is_workbook else sources.MAX_BYTES
    stat = source.file.stat()
    plausible = max(sources.SMALL_BYTES, sources.MAX_EXPANSION * stat.st_size)
    with readable(source, "a workbook" if is_workbook else "a compressed file"):
        size = _unpacked_size(source.file.resolve(), stat.st_mtime_ns, min(largest, plausible))
    check_size(size, largest, "bytes when unpacked", source)
    if size > plausible:
        raise DataError(
            f"{source} unpacks to more than {sources.MAX_EXPANSION} times its size, which is the "
            "limit. If it is the right file, unpack it first, or save it as plain CSV."
        )


@lru_cache(maxsize=64)
def _unpacked_size(file: Path, version: int, enough: int) -> int:
    """Count the bytes until there are more than `enough`. `version` only keys the cache."""
    size = 0
    for stream in _streams(file):
        while size <= enough and (block := stream.read(2**20)):
            size += len(block)
    return size


def _streams(file: Path) -> Iterator[IO[bytes]]:
    from isal import igzip

    with file.open("rb") as raw:
        start = raw.read(10)
    openers: dict[bytes, Any] = {b"\x1f\x8b": igzip, b"BZh[1-9]1AY&SY": bz2, b"\xfd7zXZ": lzma}
    for magic, module in openers.items():
        if re.match(magic, start):
            with module.open(file) as stream:
                yield stream
    if start.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                member.file_size = sys.maxsize  # Count what is there, not what is declared.
                with archive.open(member) as stream:
                    yield stream
