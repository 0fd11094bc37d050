"""Guess from a survey of the files what each is for, and which column is the outcome.

These are only guesses for the form. The workflows read the files by the user's final choices.
"""

import re
from typing import Any

from immucast.app.controls import COHORT_ROLES, UNUSED, Values
from immucast.io.identifiers import id_rank, may_be_ids, names_subjects, names_visits
from immucast.io.matrix import FEATURE_COLUMNS, VALUE_COLUMNS
from immucast.io.metadata import names_design
from immucast.io.tables import find_column

Table = dict[str, Any]
"""A file or one of its sheets: `name`, `file`, `role`, and its size, preview and columns."""

NARROW = 60
SHEET = re.compile(r"(?i)outcome|clinic|meta_?data|pheno|label|demograph")
HELD_BACK = re.compile(r"(?i)(^|[\W_])(new|test|validation)([\W_]|$)")
OUTCOME = re.compile(
    r"(?i)outcome|respon(se|der)|target|diagnos|severity|subtype|^(status|label|class|group|y)$"
)
EVENT = re.compile(r"(?i)^(os|pfs|dfs|(os|pfs|dfs|vital)?[\W_]?(event|status|death|dead|died))$")
TIME = re.compile(r"(?i)^(os|pfs|dfs|surv(ival)?|follow.?up)?[\W_]?(time|days|months|years)$")
COHORT = re.compile(r"(?i)cohort|study")
DEMOGRAPHIC = re.compile(r"(?i)(age|sex|gender|bmi|race|ethnicity|stage)([\W_].*)?$")


def _is_design(column: str) -> bool:
    return may_be_ids(column) or names_visits(column) or names_design(column)


def is_detail(column: str) -> bool:
    named = DEMOGRAPHIC.match(column) or any(p.search(column) for p in (OUTCOME, EVENT, TIME))
    return _is_design(column) or bool(named)


def guess_role(name: str, columns: list[dict[str, Any]], width: int) -> str:
    names, part = [column["name"] for column in columns], name.rpartition("#")[2]
    measured = sum(column["measured"] for column in columns)
    if "prior" in part.lower() or find_column(names, "prior", "priors"):
        return "priors"
    if width == 1:
        return UNUSED
    if not measured and not any(map(id_rank, names)):  # It may describe features, not samples.
        if find_column(names, "marker", "antigen", "channel"):
            return "panel"
        if find_column(names, *FEATURE_COLUMNS):
            return UNUSED
    if find_column(names, *FEATURE_COLUMNS) and find_column(names, *VALUE_COLUMNS):
        return "features"
    if SHEET.search(part):
        return "outcome"
    is_wide = width > NARROW and sum(column["detail"] for column in columns) < width / 4
    return "features" if is_wide or measured >= max(5, 0.7 * width) else "outcome"


def guess_roles(tables: list[Table], is_cohort: bool) -> dict[str, str]:
    """Revise each table's own role in the light of the others."""
    roles = {table["name"]: table["role"] for table in tables}
    has_exports = "data" in roles.values()
    for table in tables:
        if has_exports and table["role"] == "outcome" and table["names_files"]:
            roles[table["name"]] = "samples"
    sheets = [table for table in tables if roles[table["name"]] == "outcome"]
    if sheets and not has_exports and "features" not in roles.values():
        roles[max(sheets, key=lambda table: table["width"])["name"]] = "features"
    if is_cohort:
        return {name: role if role in COHORT_ROLES else UNUSED for name, role in roles.items()}
    if any(role == "features" and not HELD_BACK.search(name) for name, role in roles.items()):
        held_back = {"features": "validation", "outcome": "validation_outcome"}
        apart = {name: held_back.get(roles[name]) for name in filter(HELD_BACK.search, roles)}
        if set(held_back.values()) <= set(apart.values()):
            roles |= {name: role for name, role in apart.items() if role}
    return roles


def guess_columns(tables: list[Table], roles: dict[str, str]) -> Values:
    """Covariates change the question that a fit answers, so none is guessed."""

    def columns_of(role: str) -> list[dict[str, Any]]:
        own = (table for table in tables if roles[table["name"]] == role)
        return [column for table in own for column in table["columns"] if column["distinct"] > 1]

    sheet = columns_of("outcome")
    known = [*sheet, *columns_of("features")]
    free = [one for one in sheet if not (one["identifies"] or _is_design(one["name"]))]
    targets = [one for one in sheet or known if OUTCOME.search(one["name"])]
    targets += [one for one in free if not DEMOGRAPHIC.fullmatch(one["name"])]
    events = [one for one in known if EVENT.search(one["name"]) and one["distinct"] == 2]
    times = [one for one in known if TIME.search(one["name"]) and one["distinct"] > 10]
    if not times and (events := [one for one in events if "event" in one["name"].lower()]):
        times = [one for one in targets[:1] if one["numeric"] and one["distinct"] > 4]
    guesses = {
        "target": times if events and times else [o for o in targets if not o["identifies"]],
        "event": events if times else [],
        "subject": [one for one in known if names_subjects(one["name"]) and one["repeats"]],
        "cohort": [o for o in known if COHORT.fullmatch(o["name"]) and 2 < o["distinct"] <= 20],
    }
    return {name: [found[0]["name"]] for name, found in guesses.items() if found}
