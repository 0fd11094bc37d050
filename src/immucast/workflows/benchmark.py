"""What `immucast benchmark` does."""

from collections.abc import Sequence
from pathlib import Path

from immucast.challenge.answers import compute_answers, controls, read_answers
from immucast.challenge.definition import Challenge
from immucast.challenge.scoring import Scores, score
from immucast.challenge.submission import Submission
from immucast.io.atomic import atomic_folder, check_folder
from immucast.io.output import write_table
from immucast.models.problem import Model
from immucast.models.vaccine.catalogue import MODELS
from immucast.progress import Progress, silent
from immucast.store.store import Store
from immucast.workflows.fitted_model import find_models
from immucast.workflows.forecast import pose
from immucast.workflows.score import ScoredEntries, check_subjects

FILES = ("scores.tsv", "leaderboard.tsv", "heatmap.svg", "heatmap.pdf")


def benchmark(
    store: Store | Path | str,
    challenge: Challenge | Path | str,
    models: Sequence[Model | Path | str] = (),
    *,
    answers: Path | str | None = None,
    train: Sequence[str] | None = None,
    test: str | None = None,
    resources: Path | str | None = None,
    replay: bool = False,
    keep_doubtful: bool = False,
    out: Path | str | None = None,
    progress: Progress = silent,
) -> ScoredEntries:
    """Run models on a challenge, and score them beside day 0 and age. No model sees the answers.

    Parameters
    ----------
    store : Store or path
    challenge : Challenge, str or path
        A built-in name such as "cmipb-2", or a TOML file.
    models : list of Model, str or path
        As in `forecast`; by default all that are built in.
    answers : path, optional
        A file of answers, where the store lacks them.
    train : list of str, optional
    test : str, optional
        Other cohorts than the challenge's.
    resources : path, optional
        A folder of the literature models' bulk files.
    replay : bool
        Run the literature models as they were submitted, mistakes included.
    keep_doubtful : bool
        Use an assay of a cohort even if its pre-vaccination visits agree only by chance.
    out : path, optional
        A folder for the scores, the leaderboard and the heat map.
    progress : callable, optional
        Called with a label, the models done and their number.

    Returns
    -------
    ScoredEntries
        `scores.table` has a row per model and task, and `scores.leaderboard` one per model.

    Examples
    --------
    >>> from immucast.simulate.longitudinal import example_store
    >>> store, challenge = example_store("example")
    >>> result = benchmark(store, challenge, ["furman_2013_age"])
    >>> sorted(result.scores.leaderboard["submission"])
    ['control: age', 'control: day 0', 'furman_2013_age']
    """
    models = [models] if isinstance(models, Model | Path | str) else models
    chosen = list(dict.fromkeys(m for name in models or MODELS.values() for m in find_models(name)))
    if out:
        check_folder(out, FILES, mark="leaderboard.tsv")
    study = store if isinstance(store, Store) else Store.open(store)
    rules, problem = pose(study, challenge, train, test, resources, replay, keep_doubtful)
    truth = read_answers(answers).of(rules, answers) if answers else compute_answers(rules, study)
    entries, notes = controls(rules, study), [*truth.notes, *problem.notes]
    for control in entries:
        check_subjects(control, truth, Path(rules.name))
    for done, model in enumerate(chosen):
        progress("Running the models", done, len(chosen))
        result = model.forecast(problem)
        entries.append(Submission.from_scores(model.label, result.scores))
        notes += result.notes
    progress("Running the models", len(chosen), len(chosen))
    scores = score(entries, truth, rules.rule, rules.bonus)
    if out:
        _write(scores, out)
    return ScoredEntries(scores, tuple(dict.fromkeys(notes)))


def _write(scores: Scores, out: Path | str) -> None:
    from immucast.report.heatmap import save_heatmap

    with atomic_folder(out, FILES, mark="leaderboard.tsv") as folder:
        write_table(scores.table, folder / "scores.tsv")
        write_table(scores.leaderboard, folder / "leaderboard.tsv")
        for name in ("heatmap.svg", "heatmap.pdf"):
            save_heatmap(scores, folder / name)
