"""The part of a summary.json that says what was run on what, so that it can be run again."""

import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from immucast.evaluate.settings import Settings
from immucast.io.atomic import file_hash
from immucast.notes import Note
from immucast.prepare.from_files import StudyInputs
from immucast.priors.load import prior_files
from immucast.study import Study

PACKAGES = ("immucast", "numpy", "scipy", "numba", "pandas", "scikit-learn")


def study_facts(study: Study) -> dict[str, Any]:
    return {
        "n_samples": len(study.profiles.samples),
        "n_subjects": study.n_subjects,
        "n_features": len(study.profiles.features),
        "family": study.outcome.family.name,
        "target": study.outcome.name,
        "target_transform": study.outcome.family.transform,
    }


def note_facts(notes: Sequence[Note]) -> dict[str, Any]:
    warnings = [{"kind": note.kind, "text": note} for note in notes if note.level == "warning"]
    return {"warnings": warnings, "notes": notes}


def provenance(settings: Settings, inputs: StudyInputs | None) -> dict[str, Any]:
    """`inputs` is None for a study that came from memory."""
    options, files = asdict(settings), []
    if inputs is not None:
        options |= asdict(inputs) | {"id_map": inputs.id_map and str(inputs.id_map)}
        files = [*inputs.files, *prior_files(inputs.priors)]
    return {
        "seed": settings.seed,
        "options": options,
        "input_hashes": {str(file): file_hash(file) for file in files},
        "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
    }
