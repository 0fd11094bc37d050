"""Scoring entries against the answers: per task, and over all tasks as a leaderboard."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri
from threadpoolctl import ThreadpoolController

from immucast.arrays import Bools, Floats
from immucast.challenge.answers import Answers
from immucast.challenge.definition import Rule
from immucast.challenge.resampling import draw_counts, resampled_spearman
from immucast.challenge.submission import Submission
from immucast.errors import DataError, a_few
from immucast.evaluate.stats import spearman

SIGNIFICANCE = 0.05
WINNER, NEAR_WINNER, SIGNIFICANT = 8, 6, 1
Z_98 = ndtri(0.99)
FEWEST_SUBJECTS = 3
DIGITS = 12  # Scores that agree this far are equal.
COLUMNS = (
    *("submission", "task", "spearman", "p_value", "n", "n_filled", "ci_low", "ci_high"),
    *("significant", "place", "tied_with_best", "points", "control", "note"),
)


@dataclass(frozen=True, slots=True, eq=False)
class Scores:
    """`table` has a row per entry and attempted task, and `leaderboard` one per entry, best first.

    Controls stand among the entries but take no place and displace nobody.
    """

    table: pd.DataFrame
    leaderboard: pd.DataFrame
    tasks: tuple[str, ...]
    rule: Rule


def score(
    entries: Sequence[Submission],
    answers: Answers,
    rule: Rule = "mean",
    bonus: Collection[str] = (),
) -> Scores:
    """Score entries. Tasks named in `bonus` are scored too, but count towards no total.

    Intervals are 95% percentile intervals over resampled subjects. An entry is tied with the
    best unless it falls behind it in over 97.5% of those resamples.
    """
    if repeated := [name for name, n in Counter(e.name for e in entries).items() if n > 1]:
        raise DataError(f"Two submissions are called {a_few(repeated)}. Rename one of the files.")
    entries = sorted(entries, key=lambda entry: entry.name)
    truth = answers.ranks
    counts = draw_counts(len(truth))
    aligned = [entry.ranks.reindex(truth.index) for entry in entries]
    medians = [entry.ranks.median() for entry in entries]
    counted_tasks = [task for task in truth if task not in bonus] or list(truth)
    totals = np.zeros((len(entries), counts.shape[1]))
    tables, pools = [], ThreadpoolController()
    for task in truth:
        known = truth[task].notna().to_numpy()
        tried = [n for n, entry in enumerate(entries) if task in entry.ranks]
        if not tried:
            continue
        given = np.column_stack([aligned[n][task].to_numpy()[known] for n in tried])
        filled = np.where(np.isnan(given), [medians[n][task] for n in tried], given)
        true_ranks = truth[task].to_numpy()[known]
        with pools.limit(limits=1):  # Threads only slow such small products down.
            draws = resampled_spearman(filled, true_ranks, counts[known])
        table = task_scores([entries[n] for n in tried], filled, true_ranks, draws, rule)
        tables.append(table.assign(task=task, n_filled=np.isnan(given).sum(axis=0)))
        if task in counted_tasks:
            totals[tried] += draws * table[["spearman"]].notna().to_numpy()
    table = pd.concat(tables) if tables else pd.DataFrame(columns=COLUMNS)
    board = leaderboard(entries, table, counted_tasks, totals / len(counted_tasks), rule)
    order = {name: n for n, name in enumerate(board["submission"])}
    table = table.sort_values("submission", key=lambda names: names.map(order), kind="stable")
    return Scores(table[list(COLUMNS)].reset_index(drop=True), board, tuple(truth), rule)


def task_scores(
    entries: Sequence[Submission], predicted: Floats, truth: Floats, draws: Floats, rule: Rule
) -> pd.DataFrame:
    tested = spearman(predicted, truth, method="t")
    rho = tested.statistic if len(truth) >= FEWEST_SUBJECTS else np.full(len(entries), np.nan)
    control = np.array([entry.control for entry in entries])
    merit, merit_draws = (np.abs(rho), np.abs(draws)) if rule == "absolute-points" else (rho, draws)
    p_value = np.where(np.isnan(rho), np.nan, tested.p_value)
    reason = "its predictions do not vary"
    if len(truth) < FEWEST_SUBJECTS:
        reason = f"fewer than {FEWEST_SUBJECTS} subjects have an answer"
    elif np.ptp(truth) == 0:
        reason = "the answers do not vary"
    return pd.DataFrame(
        {
            "submission": [entry.name for entry in entries],
            "spearman": rho,
            "p_value": p_value,
            "n": len(truth),
            **interval(rho, draws),
            "significant": p_value < SIGNIFICANCE,
            "place": places(merit, control),
            "tied_with_best": tied_with_best(merit, merit_draws, control),
            "points": points(merit, p_value, len(truth), control),
            "control": control,
            "note": np.where(np.isnan(rho), reason, ""),
        }
    )


def interval(estimate: Floats, draws: Floats) -> dict[str, Floats]:
    low, high = np.where(np.isnan(estimate), np.nan, np.quantile(draws, [0.025, 0.975], axis=1))
    return {"ci_low": low, "ci_high": high}


def places(merit: Floats, control: Bools) -> pd.Series:
    """Equal scores share a place, and an undefined score has none."""
    ranked = pd.Series(np.round(merit, DIGITS)).mask(control)
    return ranked.rank(ascending=False, method="min").astype("Int64")


def leaders(merit: Floats, control: Bools) -> Bools:
    competing = np.where(control, np.nan, np.round(merit, DIGITS))
    return competing == np.fmax.reduce(competing, initial=-np.inf)


def tied_with_best(merit: Floats, draws: Floats, control: Bools) -> Bools:
    tied = np.zeros(len(merit), dtype=bool)
    for best in np.flatnonzero(leaders(merit, control)):
        tied |= np.mean(draws >= draws[best] - 10.0**-DIGITS, axis=1) >= 0.025
    return tied & ~np.isnan(merit)


def points(merit: Floats, p_value: Floats, n: int, control: Bools) -> np.ndarray:
    """Give significant results 8 for the best, 6 within its 98% interval (Fisher's), else 1."""
    best = np.fmax.reduce(np.where(control, np.nan, np.round(merit, DIGITS)), initial=0.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        near = merit >= np.tanh(np.arctanh(best) - Z_98 / np.sqrt(np.float64(n - 3)))
    earned = np.select([np.round(merit, DIGITS) >= best, near], [WINNER, NEAR_WINNER], SIGNIFICANT)
    return np.where((p_value < SIGNIFICANCE) & (merit > 0), earned, 0)


def remarks(board: pd.DataFrame, merit: Floats) -> np.ndarray:
    """Say how each row stands to the best entry, where its place does not."""
    control, tied = board["control"].to_numpy(), board["tied_with_best"].to_numpy()
    merit = np.round(merit, DIGITS)
    best = np.fmax.reduce(merit[~control], initial=np.nan)
    cases = [
        (np.isnan(merit), "unranked: " + board["note"].to_numpy(dtype=object)),
        (control & (merit > best), "ahead of every entry"),
        (control & (merit == best), "level with the best entry"),
        (control & tied, "not clearly behind the best"),
        (tied & (merit < best), "tied with the best"),
    ]
    return np.select([case for case, _ in cases], [text for _, text in cases], "")


def leaderboard(
    entries: Sequence[Submission], table: pd.DataFrame, tasks: list[str], draws: Floats, rule: Rule
) -> pd.DataFrame:
    """Total each entry. In the mean, a task without a score counts as 0."""
    rows = table[table["task"].isin(tasks)].astype({"spearman": float})
    rows = rows.assign(won=rows["significant"] & (rows["spearman"] > 0))
    totals = rows.groupby("submission").agg(
        total=("spearman", "sum"),
        tasks=("spearman", "count"),
        significant=("won", "sum"),
        points=("points", "sum"),
        note=("note", "first"),
    )
    totals = totals.reindex([entry.name for entry in entries])
    tallies = totals[["tasks", "significant", "points"]].fillna(0).astype(int)
    scored = tallies["tasks"].to_numpy() > 0
    mean = np.where(scored, totals["total"].astype(float) / len(tasks), np.nan)
    control = np.array([entry.control for entry in entries], dtype=bool)
    merit = mean if rule == "mean" else np.where(scored, tallies["points"], np.nan)
    board = pd.DataFrame(
        {
            "place": places(merit, control),
            "submission": totals.index,
            "mean_spearman": mean,
            **interval(mean, draws),
            "tied_with_best": tied_with_best(merit, draws, control)
            if rule == "mean"
            else leaders(merit, control),
            **{name: column.to_numpy() for name, column in tallies.items()},
            "control": control,
            "note": np.where(scored, "", totals["note"].fillna("it attempts no scored task")),
        }
    )
    board["remark"] = remarks(board, merit)
    order = np.lexsort((-np.round(mean, DIGITS), -np.round(merit, DIGITS)))
    return board.iloc[order].reset_index(drop=True)
