"""Write files and folders whole or not at all, and never over the user's own."""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from immucast.errors import DataError, a_few
from immucast.notes import setting

MANIFEST = ".immucast-files.json"
MANIFEST_FORMAT = 1
LOCK = ".immucast.lock"


@contextmanager
def atomic_file(path: Path | str) -> Iterator[Path]:
    """Give a temporary path of the same name, which replaces `path` if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise DataError(f"{path} is not a regular file. Give the name of a file to write.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with _scratch(target.parent, path) as scratch:
        temporary = scratch / Path(path).name
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)


@contextmanager
def atomic_folder(
    path: Path | str, names: Iterable[str] = (), mark: str | None = None
) -> Iterator[Path]:
    """Give a staging folder, whose files enter `path` together if the block succeeds.

    A manifest lists each run's files. An earlier run of which this one rewrites a file goes
    altogether. All other files stay, and one that the user has edited is kept as
    `NAME.edited.EXT`. Runs that end at the same time take turns. `check_folder` runs on `names`
    before the work, and again on what was written.
    """
    from filelock import FileLock

    folder = Path(path).resolve()
    check_folder(path, names, mark)
    # Stage beside the folder where possible, so that even a killed run leaves nothing in it.
    beside = not folder.is_mount() and os.access(folder.parent, os.W_OK)
    home = next(p for p in (folder, *folder.parents)[beside:] if p.exists())
    with _scratch(home, path) as scratch:
        staging = scratch / "new"
        staging.mkdir()
        yield staging
        files = sorted(file for file in staging.rglob("*") if file.is_file())
        written = {file.relative_to(staging).as_posix(): file_hash(file) for file in files}
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK):
            check_folder(path, written, mark)
            _exchange(folder, staging, scratch / "old", written)


def check_folder(path: Path | str, names: Iterable[str], mark: str | None = None) -> None:
    """Refuse a folder in which writing `names` would overwrite something of the user's.

    `mark` is a file that only this command writes. An earlier run without it is another
    command's, and must not be replaced either.
    """
    folder, names = Path(path), list(names)
    if folder.exists() and not folder.is_dir():
        raise DataError(f"{path} is a file. Give the name of a folder to write to.")
    runs = read_manifest(folder)
    for run in runs:
        if mark is not None and mark not in run and run.keys() & names:
            raise DataError(
                f"{path} holds the results of another command ({a_few(run, 3)}), which this one "
                f"would replace. Choose another folder for {setting('out')}."
            )
    ours = {name for run in runs for name in run}
    taken = [name for name in names if name not in ours and os.path.lexists(folder / name)]
    if taken:
        raise DataError(
            f"{path} holds {a_few(taken)}, which immucast did not write there and will not "
            f"overwrite. Choose another folder for {setting('out')}, or move them away."
        )


def refuse_overwriting(out: Path | str, inputs: Iterable[Path | str]) -> None:
    """Refuse an output file that is also an input, which may be written `file#part`."""
    target = Path(out)
    for path in inputs:
        files = (Path(path), Path(str(path).rpartition("#")[0]))
        if target.is_file() and any(file.is_file() and target.samefile(file) for file in files):
            raise DataError(f"{setting('out', out)} is one of the inputs. Choose another name.")


def file_hash(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _scratch(home: Path, wanted: Path | str) -> Iterator[Path]:
    try:
        scratch = TemporaryDirectory(prefix=".immucast-", dir=home)
    except OSError as error:
        raise DataError(f"Cannot write {wanted}: {error.strerror}. Choose another place.") from None
    with scratch as name:
        try:
            yield Path(name)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise OSError(
                error.errno, "The disk is full, so nothing was written", str(wanted)
            ) from error


def read_manifest(folder: Path) -> list[dict[str, str]]:
    """Return, for each earlier run, the hashes of its files that are still in the folder."""
    try:
        runs = [dict(run) for run in json.loads((folder / MANIFEST).read_bytes())["runs"]]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return []
    root = folder.resolve()
    inside = {n for run in runs for n in run if root in (root / n).resolve().parents}
    return [{n: run[n] for n in run if n in inside and (root / n).is_file()} for run in runs]


def _exchange(folder: Path, staging: Path, old: Path, written: dict[str, str]) -> None:
    """Move the files of the replaced runs out and the new ones in; undo all if a move fails."""
    runs = read_manifest(folder)
    staying = [run for run in runs if run and not run.keys() & written]
    replaced = {name: run[name] for run in runs if run not in staying for name in run}
    manifest = {"format": MANIFEST_FORMAT, "runs": [written, *staying]}
    (staging / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    moves = [
        (folder / name, old / name if file_hash(folder / name) == digest else _kept(folder / name))
        for name, digest in replaced.items()
    ]
    moves += [(folder / MANIFEST, old / MANIFEST)] * (folder / MANIFEST).exists()
    moves += [(staging / name, folder / name) for name in (MANIFEST, *written)]
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.rename(source)
        raise
    finally:
        for name in (*replaced, *written):
            with suppress(OSError):  # Only emptied subfolders go: the lock keeps `folder`.
                os.removedirs((folder / name).parent)


def _kept(file: Path) -> Path:
    names = (file.with_stem(f"{file.stem}.edited{n if n > 1 else ''}") for n in count(1))
    return next(name for name in names if not os.path.lexists(name))
