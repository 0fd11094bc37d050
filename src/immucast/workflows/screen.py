"""`immucast screen`: which of many targets the same features say something of."""

from collections.abc import Sequence
from pathlib import Path

from immucast.errors import DataError
from immucast.evaluate.checkpoint import announce_compiling
from immucast.evaluate.settings import Settings
from immucast.io.atomic import atomic_folder, check_folder
from immucast.io.jsontext import json_text
from immucast.io.output import write_table
from immucast.models.ien.search import check_model
from immucast.models.screen.screening import Screened, screen_targets
from immucast.notes import setting
from immucast.parallel import start_workers
from immucast.prepare.from_files import StudyInputs
from immucast.progress import Progress, silent
from immucast.workflows.inputs import as_preset
from immucast.workflows.provenance import note_facts, provenance
from immucast.workflows.screen_inputs import load_targets

TABLE = "screen.csv"
QUICK = Settings(l1_ratios=(0.1, 0.9), phis=(2.0,), n_lambdas=10, folds=5, repeats=1)


def screen(
    inputs: StudyInputs,
    out: Path | str | None = None,
    settings: Settings | None = None,
    *,
    targets: Sequence[str] = (),
    model: str = "ien",
    fdr: float = 0.05,
    report: bool = True,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
) -> Screened:
    """Cross-validate many targets on the same features and folds, with a false-discovery rate.

    Parameters
    ----------
    inputs : StudyInputs
        Its `target` may be a pattern with *, such as "IgG_*" or a store's "antibodies:*@14".
    out : path, optional
        The folder for screen.csv, summary.json and the report.
    settings : Settings, optional
        By default a small grid, and one repeat of five folds.
    targets : sequence of str, optional
        Further targets or patterns.
    model : {"ien", "blend"}
        The model to screen with.
    fdr : float
        The share of false discoveries to allow.
    report, jobs, cluster, progress : optional
        As in `fit`.

    Returns
    -------
    Screened
        With `.table` and `.notes`.

    Examples
    --------
    >>> import immucast
    >>> from immucast.workflows.simulate import simulate
    >>> _ = simulate("study", immucast.Simulation(subjects=60, strong=2, moderate=0, null=20))
    >>> inputs = immucast.StudyInputs("study/features.csv", "study/outcome.csv", "out*")
    >>> immucast.screen(inputs).table[["target", "verdict"]].to_numpy().tolist()
    [['outcome', 'better']]
    """
    check_model(model)
    if not 0 < fdr < 1:
        raise DataError(f"{setting('fdr')} is {fdr}. Give a share between 0 and 1, as in 0.05.")
    if out is not None:
        check_folder(out, [TABLE, "summary.json", *["report.html"] * report], mark=TABLE)
    more = [targets] if isinstance(targets, str) else list(targets)
    inputs = as_preset(inputs, settings)
    study, found, refused = load_targets(inputs, more)
    settings = (settings or QUICK).preparing(inputs.recipe)
    with start_workers(jobs, cluster) as workers:
        announce_compiling(progress)
        result = screen_targets(study, found, refused, settings, fdr, workers, progress, model)
    if out is not None:
        facts = {
            "targets": [inputs.target, *more],
            "model": model,
            "fdr": fdr,
            "verdicts": result.table["verdict"].value_counts().to_dict(),
            **note_facts(result.notes),
            **provenance(settings, inputs),
        }
        with atomic_folder(out, mark=TABLE) as folder:
            write_table(result.table, folder / TABLE)
            (folder / "summary.json").write_text(json_text(facts), encoding="utf-8")
            if report:
                from immucast.report.screen import write_screen_page

                write_screen_page(result, folder)
    return result
