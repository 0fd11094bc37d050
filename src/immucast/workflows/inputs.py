"""The first step of `fit`, `compare` and `robustness`: read a study, and audit it."""

from immucast.audit.checks import audit_study
from immucast.prepare.from_files import LoadedStudy, StudyInputs, read_study
from immucast.study import Study


def load_study(inputs: StudyInputs) -> Study:
    """Read, join and check a study's files.

    Parameters
    ----------
    inputs : StudyInputs

    Returns
    -------
    Study

    Examples
    --------
    >>> import immucast
    >>> from immucast.workflows.simulate import simulate
    >>> _ = simulate("study", immucast.Simulation(subjects=30, strong=2, moderate=0, null=20))
    >>> inputs = immucast.StudyInputs("study/features.csv", "study/outcome.csv", "outcome")
    >>> immucast.load_study(inputs).n_subjects
    30
    """
    return load_inputs(inputs).study


def load_inputs(inputs: StudyInputs) -> LoadedStudy:
    loaded = read_study(inputs)
    return loaded.keeping(audit_study(loaded.study, inputs.independent_priors))
