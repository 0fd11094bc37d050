"""Print the tables behind docs/paper.md: the iEN, the blend and their peers on the same folds.

python -m benchmarks.skill [--repeats N] [--no-peers] [--keep FOLDER] [--table FILE]

The peers need R with glmnet, and scikit-survival. A run resumes from what `--keep` holds, so empty
that folder after changing a method.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import t as student

from benchmarks.harness import ROOT
from benchmarks.paper_studies import markdown
from benchmarks.skill_peers import PEERS, SURVIVAL_PEERS, Fold
from benchmarks.skill_tasks import SEEN, SURVIVAL, UNSEEN, load
from immucast.arrays import Floats, Ints
from immucast.evaluate.checkpoint import announce_compiling
from immucast.evaluate.folds import USUAL_FOLDS, deal_folds, outer_folds
from immucast.evaluate.learner import Training
from immucast.evaluate.metrics import headline
from immucast.evaluate.nested import Nested
from immucast.evaluate.settings import Settings
from immucast.families import Outcome
from immucast.models.ien.search import LEARNERS
from immucast.parallel import start_workers
from immucast.progress import silent
from immucast.study import Study

OURS = {"Blend": "blend", "iEN": "ien"}
FAR = 0.05


def prepared_folds(study: Study, folds: Ints) -> Iterator[Fold]:
    for fold in range(folds.max() + 1):
        training = Training(study.take(np.flatnonzero(folds != fold)), Settings())
        new = training.matrix(study.profiles.take(np.flatnonzero(folds == fold)))
        subjects = training.study.profiles.subjects
        inner = deal_folds(training.outcome, subjects, USUAL_FOLDS, training.rng())
        yield Fold(training.X, training.outcome, inner, new)


def held_out(method: str, study: Study, folds: Ints) -> tuple[Floats, float]:
    """Return a method's predictions, and its CPU seconds. Only ours include the preparation."""
    if method in OURS:
        start, model = time.process_time(), OURS[method]
        nested = Nested(study, Settings(), LEARNERS[model](study, Settings()))
        return nested.repeat(folds).predicted[model], time.process_time() - start
    parts, seconds = (PEERS | SURVIVAL_PEERS)[method](list(prepared_folds(study, folds)))
    return np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))], seconds


def skill(outcome: Outcome, folds: Ints, predicted: Floats) -> float:
    """Return the share of the training mean's squared error that is removed, or the concordance."""
    if outcome.family.censored:
        return float(headline(outcome.family)(outcome, predicted))
    y = outcome.targets
    means = np.array([y[folds != fold].mean(axis=0) for fold in range(folds.max() + 1)])
    return 1 - ((predicted - y) ** 2).sum() / ((means[folds] - y) ** 2).sum()


def results(task: str, repeats: int, peers: bool, keep: Path) -> Iterator[tuple]:
    study = load(task)
    methods = [*OURS, *(SURVIVAL_PEERS if task in SURVIVAL else PEERS)] if peers else OURS
    for repeat, folds in enumerate(outer_folds(study, Settings(repeats=repeats))[0]):
        for method in methods:
            path = keep / f"{task}, {method}, {repeat}.npz"
            if not path.exists() or not np.array_equal(np.load(path)["folds"], folds):
                predicted, seconds = held_out(method, study, folds)
                np.savez(keep / "partial.npz", predicted=predicted, seconds=seconds, folds=folds)
                (keep / "partial.npz").replace(path)
            kept = np.load(path)
            yield (
                task,
                method,
                skill(study.outcome, folds, kept["predicted"]),
                float(kept["seconds"]),
            )


def with_interval(differences: pd.Series) -> str:
    mean, half = differences.mean(), student.ppf(0.975, len(differences) - 1) * differences.sem()
    return f"{mean:+.3f} ({mean - half:+.3f} to {mean + half:+.3f})"


def summary(skills: pd.DataFrame, seconds: pd.Series) -> str:
    ranks, behind = skills.rank(axis=1, ascending=False), skills.rsub(skills.max(axis=1), axis=0)
    header = ["Method", "Mean skill", "The blend's lead (95% CI)", "The iEN's lead (95% CI)"]
    rows = [
        [
            method,
            f"{skills[method].mean():.3f}",
            *(
                "" if method in ("Blend", o) else with_interval(skills[o] - skills[method])
                for o in OURS
            ),
            f"{ranks[method].mean():.1f}",
            (behind[method] > FAR).sum(),
            f"{seconds[method]:.0f}",
        ]
        for method in skills.mean().sort_values(ascending=False).index
    ]
    return markdown([*header, "Mean rank", f"Over {FAR} behind the best", "CPU seconds"], rows)


def by_task(skills: pd.DataFrame) -> str:
    skills = pd.concat([skills, skills.mean().to_frame("Mean").T]).dropna(axis=1)
    return markdown(["Task", *skills], skills.map("{:.3f}".format).itertuples())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--keep", type=Path, default=ROOT / ".skill_cache")
    parser.add_argument("--table", type=Path, help="a CSV file for the skill on every task")
    options = parser.parse_args()
    options.keep.mkdir(parents=True, exist_ok=True)
    announce_compiling(silent)
    with start_workers(1):
        rows = [
            row
            for task in (*SEEN, *UNSEEN, *SURVIVAL)
            for row in results(task, options.repeats, not options.no_peers, options.keep)
        ]
    table = pd.DataFrame(rows, columns=["task", "method", "skill", "seconds"])
    table = table.pivot_table(index="task", columns="method", sort=False)
    skills, seconds = table["skill"], table["seconds"].loc[SEEN].sum()
    seen = skills.loc[SEEN].dropna(axis=1)
    print(
        summary(seen, seconds), by_task(skills.loc[UNSEEN]), by_task(skills.loc[SURVIVAL]), sep="\n"
    )
    leads = (seen["Blend"] - seen["iEN"]).sort_values()
    print(f"The blend leads the iEN on {(leads > 0).sum()} of {len(leads)} tasks. Its least leads:")
    print(leads.head(3).round(3).to_string(header=False))
    if options.table:
        skills.round(4).to_csv(options.table)


if __name__ == "__main__":
    main()
