"""Column headers of wide statistics exports, such as `Live/T cells | Median (PE-A :: CD25)`."""

import re
from dataclasses import dataclass

from immucast.cytometry.readers.columns import plain, tidy
from immucast.cytometry.readers.statistics import ALL_CELLS, GatePath

MAX_LENGTH = 2_000
STATISTICS = {
    **dict.fromkeys(("count", "counts", "eventcount", "eventcounts", "events"), "count"),
    **dict.fromkeys(("median", "medians"), "median"),
    **dict.fromkeys(("mean", "means"), "mean"),
    **dict.fromkeys(("geometricmean", "geomean", "geommean"), "geometric mean"),
    **dict.fromkeys(("percent", "frequency", "freq"), "frequency"),
}
INTENSITY = r"(?P<statistic>medians?|means?|geom(?:etric|\.)? ?mean)"
BALANCED = r"(?:[^()]|\([^()]*\))"
FORMS = tuple(
    re.compile(form, re.IGNORECASE)
    for form in (
        # FlowJo, and OMIQ's counts.
        rf"(?:(?P<path>[^|]+)\|)? ?{INTENSITY} ?"
        rf"\((?P<channel>{BALANCED}+?)(?: ?:: ?(?P<label>{BALANCED}*))?\)",
        r"(?:(?P<path>[^|]+)\|)? ?(?P<statistic>count|freq\.? of [^|]+)",
        r"(?P<path>[^|]+)\| ?(?P<statistic>percent|frequency)",
        rf"(?P<path>[^|]+)\|(?P<label>.+)\| ?{INTENSITY}",
        # FlowJo 9, where <PE-A> is a compensated channel.
        r"(?P<path>[^|]+),(?P<statistic>count|freq\.? of,?[^|,]+),*",
        rf"(?P<path>[^|]+),{INTENSITY},<?(?P<channel>[^|,<>]+)>?(?:,(?P<label>[^|]*))?",
        # Population, statistic and marker with spaces or underscores between them.
        r"(?P<name>[^|]+)[ _](?P<statistic>event ?counts?)",
        rf"(?P<name>[^|]+?)[ _]{INTENSITY}[ _](?P<label>[^|]+?)(?: \((?P<channel>[^()]+)\))?",
    )
)


@dataclass(frozen=True, slots=True)
class StatisticHeader:
    path: GatePath
    statistic: str
    label: str = ""
    channel: str = ""


def statistic_name(text: str) -> str | None:
    """Return immucast's name for a statistic, or None for one that it has no use for."""
    if share := re.fullmatch(r"freq\.? of[ ,]+(.+?)(?: ?\(%\))?", text, re.IGNORECASE):
        return "frequency" if plain(share[1]) == "parent" else f"frequency of {share[1]}"
    return STATISTICS.get(plain(text))


def parse_header(text: str) -> StatisticHeader | None:
    """Return what a column holds, or None if it is no statistic of a population."""
    text = tidy(text)
    if len(text) > MAX_LENGTH:
        return None
    match = next(filter(None, (form.fullmatch(text) for form in FORMS)), None)
    if match is None or (statistic := statistic_name(match["statistic"])) is None:
        return None
    parts = {key: (part or "").strip() for key, part in match.groupdict().items()}
    gates = [parts["name"]] if "name" in parts else parts["path"].split("/")
    path = (ALL_CELLS, *(gate.strip() for gate in gates if gate.strip()))
    return StatisticHeader(path, statistic, parts.get("label", ""), parts.get("channel", ""))
