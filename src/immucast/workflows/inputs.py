"""The first step of `fit`, `compare` and `robustness`: read a study, and audit it."""

from immucast.audit.priors import refuse_learned_priors
from immucast.prepare.from_files import LoadedStudy, StudyInputs, read_study
from immucast.study import Study


def load_study(inputs: StudyInputs) -> Study:
    return load_inputs(inputs).study


def load_inputs(inputs: StudyInputs) -> LoadedStudy:
    loaded = read_study(inputs)
    if loaded.study.priors:
        refuse_learned_priors(loaded.study)
    return loaded
