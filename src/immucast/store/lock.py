"""Holding a store for one load, and clearing away the files that no reader needs."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from immucast.errors import DataError
from immucast.store.manifest import MANIFEST, PARTS, Manifest

LOCK = "load.lock"
REPLACED_FILES_STAY = 7 * 24 * 3600  # Seconds; a reader that opened the store earlier needs them.


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """Make the store's folder if need be, and keep other loads out of it."""
    ours = (root / MANIFEST).exists() or (root / LOCK).exists()
    if root.exists() and not ours and (root.is_file() or any(root.iterdir())):
        raise DataError(f"{root} exists and is not a store. Name a new or empty folder.")
    root.mkdir(parents=True, exist_ok=True)
    (root / LOCK).touch()
    try:
        with FileLock(root / LOCK, timeout=0):
            (root / PARTS).mkdir(exist_ok=True)
            try:
                yield
            finally:
                sweep(root)
    except Timeout:
        raise DataError(f"Another load is writing to {root}. Try again when it ends.") from None
    except DataError:
        if not (root / MANIFEST).exists():
            with suppress(OSError):
                (root / PARTS).rmdir()
                (root / LOCK).unlink(missing_ok=True)
                root.rmdir()
        raise


def current(root: Path) -> Manifest:
    return Manifest.read(root) if (root / MANIFEST).exists() else Manifest()


def sweep(root: Path) -> None:
    """Remove what failed or killed loads left, and replaced files that have had their time."""
    for scratch in root.glob(".immucast-*"):
        shutil.rmtree(scratch)
    keep = {part.id for part in current(root).parts}
    for marker in (root / PARTS).glob("*.replaced"):
        if time.time() - marker.stat().st_mtime < REPLACED_FILES_STAY:
            keep.add(marker.stem)
    for path in (root / PARTS).iterdir():
        if path.name.partition(".")[0] not in keep and path.is_file():
            path.unlink()
