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

MANIFEST = ".immucast-files.json"
MANIFEST_FORMAT = 1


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
def atomic_folder(path: Path | str, names: Iterable[str] = ()) -> Iterator[Path]:
    """Give a staging folder, whose files enter `path` together if the block succeeds.

    A manifest lists each run's files. An earlier run of which this one rewrites a file goes
    altogether. All other files stay, and one that the user has edited is kept as
    `NAME.edited.EXT`. Pass the `names` that will be written to learn of a clash with the user's
    files before the work, not after it.
    """
    folder = Path(path).resolve()
    check_folder(path, names)
    home = _scratch_home(folder)
    with _scratch(home, path) as scratch:
        staging = scratch / "new"
        staging.mkdir()
        yield staging
        files = sorted(file for file in staging.rglob("*") if file.is_file())
        written = {file.relative_to(staging).as_posix(): file_hash(file) for file in files}
        replaced: dict[str, str] = {}
        runs = [written]
        for run in _read_manifest(folder):
            if run.keys() & written.keys():
                replaced |= run
            elif run:
                runs.append(run)
        manifest = {"format": MANIFEST_FORMAT, "runs": runs}
        (staging / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        if folder.exists():
            check_folder(path, written)
            _exchange(folder, staging, scratch / "old", replaced, written)
        else:
            folder.parent.mkdir(parents=True, exist_ok=True)
            staging.rename(folder)


def check_folder(path: Path | str, names: Iterable[str], mark: str | None = None) -> None:
    """Refuse a folder in which writing `names` would overwrite something of the user's.

    `mark` is a file that only this command writes. An earlier run without it is another
    command's, and must not be replaced either.
    """
    folder, names = Path(path), list(names)
    if folder.exists() and not folder.is_dir():
        raise DataError(f"{path} is a file. Give the name of a folder to write to.")
    runs = _read_manifest(folder)
    for run in runs:
        if mark is not None and mark not in run and run.keys() & names:
            raise DataError(
                f"{path} holds the results of another command ({a_few(run, 3)}), which this one "
                "would replace. Choose another folder for --out."
            )
    ours = {name for run in runs for name in run}
    taken = [name for name in names if name not in ours and os.path.lexists(folder / name)]
    if taken:
        raise DataError(
            f"{path} holds {a_few(taken)}, which immucast did not write there and will not "
            "overwrite. Choose another folder for --out, or move them away."
        )


def refuse_overwriting(out: Path | str, inputs: Iterable[Path | str]) -> None:
    """Refuse an output file that is also an input, which may be written `file#part`."""
    target = Path(out)
    for path in inputs:
        files = (Path(path), Path(str(path).rpartition("#")[0]))
        if target.is_file() and any(file.is_file() and target.samefile(file) for file in files):
            raise DataError(f"--out {out} is one of the inputs. Choose another name.")


def file_hash(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _scratch_home(folder: Path) -> Path:
    """Stage beside the folder where possible, so that even a killed run leaves nothing in it."""
    if folder.exists() and (folder.is_mount() or not os.access(folder.parent, os.W_OK)):
        return folder
    return next(parent for parent in folder.parents if parent.exists())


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


def _read_manifest(folder: Path) -> list[dict[str, str]]:
    """Return, for each earlier run, the hashes of its files that are still in the folder."""
    try:
        runs = [dict(run) for run in json.loads((folder / MANIFEST).read_bytes())["runs"]]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return []
    root = folder.resolve()

    def is_inside(file: Path) -> bool:
        return file.is_file() and root in file.resolve().parents

    return [{name: run[name] for name in run if is_inside(root / name)} for run in runs]


def _exchange(
    folder: Path, staging: Path, old: Path, earlier: dict[str, str], written: Iterable[str]
) -> None:
    """Move the earlier files out and the new ones in; undo every move if one fails."""
    moves = [
        (folder / name, old / name if file_hash(folder / name) == digest else _kept(folder / name))
        for name, digest in earlier.items()
    ]
    if (folder / MANIFEST).exists():
        moves.append((folder / MANIFEST, old / MANIFEST))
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
        _remove_emptied(folder, written)
        raise
    _remove_emptied(folder, earlier)


def _remove_emptied(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):
                (folder / parent).rmdir()


def _kept(file: Path) -> Path:
    names = (file.with_stem(f"{file.stem}.edited{n if n > 1 else ''}") for n in count(1))
    return next(name for name in names if not os.path.lexists(name))
