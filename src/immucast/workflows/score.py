"""What `immucast score` does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from immucast.challenge.answers import Answers, compute_answers, controls, read_answers
from immucast.challenge.definition import (
    BUILT_IN,
    Challenge,
    Rule,
    choice,
    header_key,
    load_challenge,
)
from immucast.challenge.scoring import Scores, score
from immucast.challenge.submission import Submission
from immucast.challenge.validation import header_keys, validate
from immucast.errors import DataError, a_few
from immucast.io.atomic import refuse_overwriting
from immucast.io.output import write_table
from immucast.notes import Note, setting, warning
from immucast.store.manifest import store_files
from immucast.store.store import Store
from immucast.store.task import Task

FIGURE_ENDINGS = (".svg", ".pdf", ".png")


@dataclass(frozen=True, slots=True, eq=False)
class ScoredEntries:
    scores: Scores
    notes: tuple[Note, ...]


def score_submissions(
    submissions: Sequence[Path | str] | Path | str,
    answers: Path | str | None = None,
    store: Path | str | None = None,
    challenge: Path | str | None = None,
    test: str | None = None,
    rule: str | None = None,
    out: Path | str | None = None,
    leaderboard: Path | str | None = None,
    heatmap: Path | str | None = None,
) -> ScoredEntries:
    """Score files against a file of answers, or against a challenge's answers in a store.

    With a store, the day-0 and age controls stand beside the entries.
    """
    paths = submission_files(submissions)
    if heatmap and Path(heatmap).suffix.lower() not in FIGURE_ENDINGS:
        raise DataError(f"{heatmap}: the heat map's name must end in {a_few(FIGURE_ENDINGS)}.")
    outputs = [path for path in (out, leaderboard, heatmap) if path]
    if len({Path(path).resolve() for path in outputs}) < len(outputs):
        raise DataError(
            f"{setting('out')}, {setting('leaderboard')} and {setting('heatmap')} must "
            "name different files."
        )
    inputs = [*paths, answers or "", challenge or "", *(store_files(store) if store else ())]
    for output in outputs:
        refuse_overwriting(output, inputs)
    study = Store.open(store) if store else None
    rules = load_challenge(challenge).with_cohorts(test=test) if challenge else None
    if answers:
        truth = read_answers(answers)
        rules = rules or implied_challenge(truth, paths[0], study)
        truth = truth.of(rules, answers)
    elif rules and study:
        truth = compute_answers(rules, study)
    else:
        raise DataError(
            f"Give the answers as a file ({setting('answers')}), or as {setting('store')} with "
            f"{setting('challenge')}."
        )
    ranked = list(rules.subjects(study).index) if study else None
    entries, notes = [], list(truth.notes)
    for path in paths:
        checked = validate(path, rules, ranked)
        entries.append(checked.require(path))
        check_subjects(entries[-1], truth, path)
        notes += [note.about(path.name) for note in checked.left_out]
    if study:
        if not all(task.assay for task in rules.tasks):
            raise DataError(
                f"The controls need to know each task's assay. Give {setting('challenge')}."
            )
        entries += controls(rules, study)
    chosen = choice(rule, Rule, setting("rule")) if rule else rules.rule
    if chosen == "absolute-points":
        text = (
            f"This rule rewards reversed rankings. Use {setting('rule', 'mean')} to judge models."
        )
        notes.append(warning("reversed-ranks", text))
    scores = score(entries, truth, chosen, rules.bonus)
    gaps = scores.table.query("n_filled > 0 and not control")["submission"].unique()
    if len(gaps):
        text = f"The median rank fills gaps in {a_few(gaps)}; n_filled counts them."
        notes.append(Note("gaps", text))
    if scores.leaderboard["tasks"].min() < len({*scores.tasks} - {*rules.bonus}):
        notes.append(Note("not-scored", "In the mean, a task without a score counts as 0."))
    if heatmap:
        from immucast.report.heatmap import save_heatmap

        save_heatmap(scores, Path(heatmap))
    for table, target in ((scores.table, out), (scores.leaderboard, leaderboard)):
        if target:
            write_table(table, target)
    return ScoredEntries(scores, tuple(notes))


def submission_files(given: Sequence[Path | str] | Path | str) -> list[Path]:
    paths = [Path(given)] if isinstance(given, Path | str) else list(map(Path, given))
    if not paths:
        raise DataError("There is no submission. Name at least one file.")
    return list(dict.fromkeys(paths))


def implied_challenge(answers: Answers, entry: Path, store: Store | None) -> Challenge:
    """Return the built-in challenge in whose layout an entry is, or else the answers' own tasks."""
    tasks = tuple(Task(name, assay="", feature="", day=0) for name in answers.tasks)
    candidates = [replace(load_challenge(name), rule="mean") for name in BUILT_IN]
    candidates.append(Challenge("the answers", tasks, train=(), test=""))
    headers, answered = header_keys(entry), set(map(header_key, answers.tasks))

    def fit(rules: Challenge) -> tuple[bool, int, int, bool, int]:
        known = rules.spellings.keys()
        shared, built_in = len(known & answered), bool(rules.test)
        return shared > 0, len(known & headers), shared, built_in, -len(rules.tasks)

    rules = max(candidates, key=fit)
    if store is None:
        return rules
    cohorts = store.subjects()["cohort"].reindex(answers.ranks.index).dropna().unique()
    if len(cohorts) != 1:
        raise DataError(
            f"The answers' subjects are not one cohort of the store. Give {setting('challenge')}."
        )
    return replace(rules, test=cohorts[0])


def check_subjects(entry: Submission, answers: Answers, path: Path) -> None:
    """Refuse an entry whose subjects are not those of the answers."""
    if not entry.ranks.size:
        return
    given, wanted = entry.ranks.dropna(how="all").index, answers.ranks.index
    absent, strangers = wanted.difference(given), given.difference(wanted)
    alike = {name.lstrip("0").lower(): name for name in absent}
    for name in strangers:
        if twin := alike.get(name.lstrip("0").lower()):
            raise DataError(
                f"{path}: subject {name!r} is {twin!r} in the answers. Ids are text: keep their "
                "leading zeros and letter case."
            )
    if len(absent) == len(wanted):
        raise DataError(
            f"{path} ranks subjects {a_few(given)}, and the answers are for {a_few(wanted)}. "
            "Use the answers of the same cohort."
        )
