"""The part of a summary.json that says what was run on what, so that it can be run again."""

import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from immucast.evaluate.settings import Settings
from immucast.io.atomic import file_hash
from immucast.io.memory import InMemory
from immucast.notes import Note
from immucast.prepare.from_files import StudyInputs
from immucast.priors.earlier_studies import FIT_TABLES
from immucast.priors.load import prior_files
from immucast.store.manifest import MANIFEST
from immucast.study import Study

PACKAGES = ("immucast", "numpy", "scipy", "numba", "pandas", "scikit-learn")


def study_facts(study: Study) -> dict[str, Any]:
    return {
        "n_samples": len(study.profiles.samples),
        "n_subjects": study.n_subjects,
        "n_features": study.profiles.n_measured,
        "family": study.outcome.family.name,
        "target": study.outcome.name,
        "target_transform": study.outcome.family.transform,
    }


def note_facts(notes: Sequence[Note]) -> dict[str, Any]:
    warnings = [{"kind": note.kind, "text": note} for note in notes if note.level == "warning"]
    return {"warnings": warnings, "notes": notes}


def files_read(inputs: StudyInputs) -> tuple[str, ...]:
    """Return each input's path. A store or an earlier fit goes by its folder."""
    files = [*inputs.files, *(prior_files(inputs.priors))]
    inside = (MANIFEST, FIT_TABLES[0])
    return tuple(str(file.parent if file.name in inside else file) for file in files)


def provenance(settings: Settings, inputs: StudyInputs | Study | None) -> dict[str, Any]:
    """A table in memory is recorded by its name and its hash."""
    options, hashes = asdict(settings), {}
    if isinstance(inputs, StudyInputs):
        paths = {"id_map": inputs.id_map, "annotations": inputs.annotations}
        options |= asdict(inputs) | {name: path and str(path) for name, path in paths.items()}
        tables = (*inputs.features, *inputs.outcome, *paths.values(), *inputs.priors)
        hashes = {str(one): one.digest for one in tables if isinstance(one, InMemory)}
        files = [*inputs.files, *prior_files(inputs.priors)]
        hashes |= {str(file): file_hash(file) for file in files}
    return {
        "seed": settings.seed,
        "options": options,
        "input_hashes": hashes,
        "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
    }
