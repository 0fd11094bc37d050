"""The blocks in feature files."""

from immucast.io.formats import block_sources
from immucast.io.sources import Source


def modalities(source: Source) -> list[Source]:
    return block_sources([str(source)])
