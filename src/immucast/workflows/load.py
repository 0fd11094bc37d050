"""What `immucast data load` does."""

from pathlib import Path

from immucast.progress import Progress, silent
from immucast.store.load import Loaded, load


def load_store(
    folder: Path | str, store: Path | str, force: bool = False, progress: Progress = silent
) -> Loaded:
    """Add a folder's bulk files to a store, which is made if need be."""
    return load(folder, store, force, progress)
