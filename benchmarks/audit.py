"""How often the audit calls noise a finding, and what it costs a true one.

`python -m benchmarks.audit flaws|hidden|studies|time` prints the tables for docs/audit.md. After
`flaws`, the first words of some rows choose those.
"""

import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.harness import DATA
from benchmarks.studies import Task, benchmark_task, benchmark_tasks, pregnancy_tasks
from immucast import Settings, Study, StudyInputs, check, study_from_arrays
from immucast.audit.checks import audit_study
from immucast.audit.confounding import score_controls
from immucast.evaluate.folds import outer_folds
from immucast.evaluate.held_out import BASELINE
from immucast.models.ien.search import nested_search
from immucast.models.ien.space import IEN
from immucast.models.verdict import weigh_trust

RUNS, N, P = 100, 60, 200
SETTINGS = Settings(repeats=2)
LABELS_PER_TABLE = 10
Random = np.random.Generator
Flaw = Callable[[Random, np.ndarray, np.ndarray, np.ndarray], Study]
"""Makes a study of some features and an outcome, with a two-valued nuisance."""


def as_study(X: np.ndarray, y: np.ndarray, ids: list | None = None, **sheet: object) -> Study:
    ids = ids or [f"S{i:03}" for i in range(len(X))]
    frame = pd.DataFrame(X, ids, [f"ENSG{j:011}" for j in range(X.shape[1])])
    study = study_from_arrays(frame, y)
    return replace(study, sheet=pd.DataFrame(sheet, ids).astype("str").loc[study.profiles.samples])


def shifted(rng: Random, X: np.ndarray, group: np.ndarray) -> np.ndarray:
    return X + 0.5 * rng.normal(size=(group.max() + 1, X.shape[1]))[group]


def plate(rng: Random, X: np.ndarray, y: np.ndarray, nuisance: np.ndarray) -> Study:
    return as_study(shifted(rng, X, nuisance), y, plate=nuisance)


def many_plates(rng: Random, X: np.ndarray, y: np.ndarray, nuisance: np.ndarray) -> Study:
    plates = 3 * nuisance + rng.integers(3, size=N)
    return as_study(shifted(rng, X, plates), y, plate=plates)


def date(rng: Random, X: np.ndarray, y: np.ndarray, nuisance: np.ndarray) -> Study:
    day = 200 * nuisance + rng.integers(200, size=N)
    dates = (pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")).strftime("%Y-%m-%d")
    return as_study(X + day[:, None] / 300 * rng.normal(size=P), y, assay_date=dates)


def origin(rng: Random, X: np.ndarray, y: np.ndarray, nuisance: np.ndarray) -> Study:
    study = as_study(shifted(rng, X, nuisance), y)
    return replace(study, origins={"features": np.array(["a.csv", "b.csv"])[nuisance]})


def absent_block(rng: Random, X: np.ndarray, y: np.ndarray, nuisance: np.ndarray) -> Study:
    X = X.copy()
    X[nuisance == 0, P // 2 :] = np.nan
    study = as_study(np.where(np.arange(P) < P // 2, X, np.exp(X / 2)), y)
    blocks = np.where(np.arange(P) < P // 2, "cells", "proteins")
    return replace(study, profiles=replace(study.profiles, blocks=blocks))


def depth(rng: Random, X: np.ndarray, y: np.ndarray, nuisance: np.ndarray) -> Study:
    means = np.exp(rng.normal(3.5, 1.5, P) + 0.5 * X)
    return as_study(rng.poisson(means * ((1 + nuisance) * rng.lognormal(0, 0.15, N))[:, None]), y)


def repeated(form: str, noise: float) -> Flaw:
    def visits(rng: Random, X: np.ndarray, y: np.ndarray, nuisance: np.ndarray) -> Study:
        who = rng.permutation(np.repeat(np.arange(N), 2))
        later = pd.Series(who).duplicated().to_numpy()
        ids = [form.format(p=p, v=1 + later[n], n=n) for n, p in enumerate(who)]
        return as_study(X[who] + rng.normal(0, noise, (2 * N, P)), y[who], ids)

    return visits


FLAWS: dict[str, Flaw] = {
    "None": lambda rng, X, y, nuisance: as_study(X, y),
    "Two plates": plate,
    "Six plates": many_plates,
    "Drift with the date of assay": date,
    "Two files": origin,
    "An absent block": absent_block,
    "None, as raw counts": lambda rng, X, y, nuisance: depth(rng, X, y, 0 * nuisance),
    "Twice the sequencing depth": depth,
    "Visits under ids like P01_D1_PBMC": repeated("P{p:02}_D{v}_PBMC", 0.7),
    "Visits under barcodes": repeated("BC{n:04}", 0.7),
    "Rows entered twice": repeated("BC{n:04}", 0),
}


def verdict(flaw: Flaw, run: int, signal: bool) -> str:
    """The nuisance matches the outcome in 70 to 100% of samples, or with a signal in half."""
    rng = np.random.default_rng([run, signal])
    X, y = rng.normal(size=(N, P)), np.arange(N) % 2
    nuisance = np.where(rng.permutation(N) < rng.uniform(0, 0.3) * N, 1 - y, y)
    if signal:
        X[:, :5] += 1.1 * y[:, None]
        nuisance = np.arange(N) // 2 % 2
    study = audit_study(flaw(rng, X, y, nuisance))
    return weigh_trust(nested_search(study, replace(SETTINGS, seed=run))).verdict


def flaws() -> None:
    print("| Flaw | No signal: `better` | No signal: `confounded` | True signal: `better` |")
    print("| --- | --- | --- | --- |")
    for name, flaw in FLAWS.items():
        if not name.startswith(tuple(sys.argv[2:]) or ""):
            continue
        null, true = ([verdict(flaw, run, signal) for run in range(RUNS)] for signal in (0, 1))
        counts = null.count("better"), null.count("confounded"), true.count("better")
        print(f"| {name} |", *(f"{count} |" for count in counts), flush=True)


def hidden_study(task: Task, y: np.ndarray) -> Study:
    barcodes = [f"BC{n:05}" for n in np.random.default_rng(0).permutation(len(y))]
    event = task.outcome["event"].to_numpy() if "event" in task.outcome else None
    return study_from_arrays(task.features.set_axis(barcodes), y, event=event)


def skill(study: Study) -> float:
    search = nested_search(study, SETTINGS)
    if study.outcome.family.censored:
        return 2 * search.held_out.by_repeat(IEN).mean() - 1
    ours, mean = (
        np.mean((search.predicted[m] - study.outcome.values) ** 2) for m in (IEN, BASELINE)
    )
    return 1 - ours / mean


def hidden() -> None:
    """Hide the subjects under barcodes. Where they repeat, give each a random label."""
    aurocs, changes = [], []
    for task in (*benchmark_tasks(), *pregnancy_tasks()):
        if task.repeats:
            who = pd.factorize(task.outcome["subject"])[0]
            scores = []
            for seed in range(LABELS_PER_TABLE):
                labels = np.random.default_rng(seed).permutation(who.max() + 1)[who] % 2
                plain = hidden_study(task, labels)
                searches = (
                    nested_search(one, Settings(repeats=1)) for one in (plain, audit_study(plain))
                )
                scores.append([one.held_out.by_repeat(IEN).mean() for one in searches])
            aurocs.append(np.mean(scores, axis=0))
            print(
                f"{task.name}: AUROC {aurocs[-1][0]:.2f} unaudited, {aurocs[-1][1]:.2f} audited",
                flush=True,
            )
        else:
            plain = hidden_study(task, task.outcome["y"].to_numpy())
            audited = audit_study(plain)
            changes.append(
                0 if audited.n_subjects == plain.n_subjects else skill(audited) - skill(plain)
            )
            print(
                f"{task.name}: {audited.n_subjects} groups, skill {changes[-1]:+.3f}",
                flush=True,
            )
    print(f"Mean AUROC of {len(aurocs)} tables: {np.mean(aurocs, axis=0).round(3)}")
    print(f"Mean change of skill in {len(changes)} studies: {np.mean(changes):+.4f}")


def studies() -> None:
    """List what `check` makes of each study, with no subject named."""
    warnings.simplefilter("ignore")  # They are printed below.
    for row in pd.read_csv(DATA / "benchmark" / "studies.csv").itertuples():
        folder, event = DATA / "benchmark" / row.study, "event" if row.family == "cox" else None
        checked = check(
            StudyInputs(folder / "features.csv.gz", folder / "outcome.csv", "y", event=event)
        )
        print(f"{row.study}: {checked.study.n_subjects} groups, {row.subjects} subjects")
        for note in checked.warnings:
            print(f"    {note}")
        if any(note.kind == "control" for note in checked.warnings):
            print(
                f"    Verdict: {weigh_trust(nested_search(checked.study, SETTINGS)).verdict}",
                flush=True,
            )


def timing() -> None:
    """The audit's processor time beside the search's alone, which is less than all of `fit`."""
    for name in ("tb_gambia_blood", "hiv_controllers_alter", "array_singh", "hvtn505_bama"):
        task = benchmark_task(name)
        study = study_from_arrays(task.features, task.outcome["y"])
        audit_study(study)  # Imports.
        start = time.process_time()
        score_controls(audit_study(study), outer_folds(study, Settings())[0], Settings())
        audited = time.process_time()
        nested_search(study, Settings())
        share = (audited - start) / (time.process_time() - audited)
        print(f"{name}: the audit takes {audited - start:.2f} s, {share:.1%} of the search")


if __name__ == "__main__":
    {"flaws": flaws, "hidden": hidden, "studies": studies, "time": timing}[sys.argv[1]]()
