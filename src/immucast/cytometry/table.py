"""The feature table: transformed medians and frequencies, each response against its own control."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from immucast.cytometry.design import REFERENCE
from immucast.cytometry.readers.channels import unknown_instrument
from immucast.cytometry.readers.statistics import INTENSITIES, Statistics
from immucast.errors import DataError, a_few, counted

SEPARATOR = "|"
FEATURE = ["population", "stimulation", "marker"]
MAX_VALUES = 200_000_000


@dataclass(frozen=True, slots=True)
class Summary:
    """`cofactor` 0 leaves intensities as they are; `frequency_of` is a population or `parent`."""

    cofactor: float | None = None
    min_cells: int = 20
    frequency_of: str | None = None
    average: bool = False


def feature_table(
    statistics: Statistics, design: pd.DataFrame, summary: Summary, source: object
) -> tuple[pd.DataFrame, list[str]]:
    """Return samples × features, both sorted by name, and notes on what was done."""
    notes: list[str] = []
    rows = statistics.values.join(design[["sample", "stimulation"]], on="tube", how="inner")
    rows = rows.reset_index(drop=True)
    # Counts compare within a tube, or across the files into which a tube's gates were exported.
    split = design["population"].ne("").any()
    rows["unit"] = rows.groupby(["sample", "stimulation"] if split else "tube").ngroup()
    if not summary.average:
        refuse_repeats(rows, source)
    is_count = rows["statistic"] == "count"
    odd = rows[is_count & ((rows["value"] < 0) | (rows["value"] % 1 > 0))]
    if len(odd):
        raise DataError(
            f"{source}: {odd['tube'].iloc[0]!r} has {odd['value'].iloc[0]:g} cells of "
            f"{odd['population'].iloc[0]!r}, which is no count. Save the file without thousands "
            "separators and without rows of averages."
        )
    counts = rows[is_count].groupby(["unit", "population"])["value"].mean()
    cofactor = statistics.cofactor if summary.cofactor is None else summary.cofactor
    parts = [
        intensities(rows, counts, cofactor, summary.min_cells, source, notes),
        frequencies(rows, counts, statistics.parents, summary, source, notes),
    ]
    measured = pd.concat(parts)
    if measured.empty:
        raise no_features(summary, source)
    means = measured.groupby(["sample", *FEATURE])["value"].mean()
    if measured["sample"].nunique() * measured.groupby(FEATURE).ngroups > MAX_VALUES:
        raise DataError(
            f"{source}: the table would have more than {MAX_VALUES:,} values. Check that "
            "--sample, --population and --marker name the right columns."
        )
    table = minus_reference(means.unstack(FEATURE).sort_index(axis=1), notes)
    table.columns = [feature_name(*feature) for feature in table.columns]
    if len(clashes := table.columns[table.columns.duplicated()]):
        raise DataError(f"{source}: several features would be called {a_few(clashes)}. Rename one.")
    if table.isna().all(axis=None):
        raise no_features(summary, source)
    if design["stimulation"].eq("").all() and rows["population"].ne("").any():
        notes.append("No stimulations were found (--stimulation), so all tubes are `unstim`.")
    if len(empty := table.columns[table.isna().all()]):
        # They stay, so that a cohort of one sample has the columns that a model asks for.
        notes.append(f"No sample has a value for {a_few(empty, 3)}.")
    return table, notes


def no_features(summary: Summary, source: object) -> DataError:
    return DataError(
        f"{source}: no feature has a value. A median needs {counted(summary.min_cells, 'cell')} "
        "(--min-cells), a frequency two counts, and a response an unstimulated tube."
    )


def feature_name(population: str, stimulation: str, marker: str) -> str:
    parts = (population, stimulation or (REFERENCE if population else ""), marker)
    return SEPARATOR.join(part.replace(SEPARATOR, "/") for part in parts if part)


def refuse_repeats(rows: pd.DataFrame, source: object) -> None:
    keys = ["sample", *FEATURE, "statistic"]
    if not (repeated := rows.duplicated(keys)).any():
        return
    first = rows[repeated].iloc[0]
    same = rows[(rows[keys] == first[keys]).all(axis=1)]
    tubes = same["tube"].unique()
    place = f"lines {a_few(same['line'])}" if "line" in same else f"tubes {a_few(tubes)}"
    if "line" not in same and len(tubes) == 1:
        place = f"{len(same)} columns"
    name = feature_name(
        first["population"], first["stimulation"], first["marker"] or first["statistic"]
    )
    raise DataError(
        f"{source}: sample {first['sample']!r} has {name!r} more than once, in {place}. If these "
        "are different visits or stimulations, name their columns with --sample or "
        "--stimulation; if they are replicates, pass --average."
    )


def intensities(
    rows: pd.DataFrame,
    counts: pd.Series,
    cofactor: float | None,
    min_cells: int,
    source: object,
    notes: list[str],
) -> pd.DataFrame:
    rows = rows[rows["statistic"].isin(INTENSITIES)]
    if rows.empty:
        return rows
    codes, kinds = pd.factorize(rows["statistic"])
    rank = pd.Series(np.array([INTENSITIES.index(kind) for kind in kinds])[codes], rows.index)
    best = rank == rank.groupby([rows["population"], rows["marker"]]).transform("min")
    if not best.all():
        notes.append("Of a marker's median, mean and geometric mean, the first was used.")
    rows = rows[best]
    if (
        cofactor is None
        and (rows["statistic"] != "value").any()
        and rows["population"].ne("").any()
    ):
        raise unknown_instrument(source)
    values = np.arcsinh(rows["value"] / cofactor) if cofactor else rows["value"]
    notes.append(
        f"Intensities are arcsinh(x / {cofactor:g}); --cofactor changes that."
        if cofactor
        else "Values were not transformed; --cofactor changes that."
    )
    cells = counts.reindex(pd.MultiIndex.from_frame(rows[["unit", "population"]])).to_numpy()
    if (sparse := cells < min_cells).any():
        cases = rows.loc[sparse, ["population", "tube"]].drop_duplicates()
        notes.append(
            f"Fewer than {counted(min_cells, 'cell')} (--min-cells) left a gap in "
            f"{counted(len(cases), 'case')}: {a_few(cases.agg(' in '.join, axis=1), 3)}."
        )
    if counts.empty and rows["population"].ne("").any():
        notes.append("There are no counts, so medians of too few cells could not be left out.")
    return rows.assign(value=values.mask(sparse))


def frequencies(
    rows: pd.DataFrame,
    counts: pd.Series,
    parents: dict[str, str],
    summary: Summary,
    source: object,
    notes: list[str],
) -> pd.DataFrame:
    """Return percentages: from the counts where there are any, else as they were exported."""
    exported = rows[rows["statistic"].str.startswith("frequency")]
    exported = exported.assign(marker=exported["statistic"])
    if counts.empty or (summary.frequency_of == "parent" and len(exported)):
        if summary.frequency_of not in (None, "parent"):
            raise DataError(f"{source}: --frequency-of needs counts, and there are none.")
        return exported
    cells = counts.unstack("population")
    if summary.frequency_of not in (None, "parent"):
        if summary.frequency_of not in cells:
            raise DataError(
                f"{source}: --frequency-of {summary.frequency_of!r} is none of the counted "
                f"populations: {a_few(cells.columns, 12)}."
            )
        parents = {name: summary.frequency_of for name in cells if name != summary.frequency_of}
    totals = {}
    for name in cells:
        if (parent := counted_ancestor(name, parents, cells.columns)) is not None:
            totals[name] = cells[parent]
    outermost = [name for name in cells if name not in totals]
    rules = ["the population that contains it"] if totals else []
    if len(outermost) > 1:
        totals |= dict.fromkeys(outermost, cells[outermost].sum(axis=1, skipna=False))
        rules.append(f"the sum of {a_few(outermost)}")
    if not totals:
        return exported
    total = pd.DataFrame(totals)
    percent = (100 * cells[total.columns] / total.where(total >= summary.min_cells)).stack()
    derived = rows[rows["statistic"] == "count"].drop(columns="value")
    derived = derived.join(percent.rename("value"), on=["unit", "population"], how="inner")
    replaced = exported["population"].isin(total.columns) & (exported["marker"] == "frequency")
    notes.append(
        f"A frequency is a population's count in percent of {', or else of '.join(rules)}. "
        + (
            "--frequency-of parent takes the export's own frequencies instead."
            if replaced.any()
            else "--frequency-of changes that."
        )
    )
    return pd.concat([derived.assign(marker="frequency"), exported[~replaced]])


def counted_ancestor(name: str, parents: dict[str, str], counted: pd.Index) -> str | None:
    above = name
    for _ in parents:  # Bounded, since a table's parents may form a loop.
        above = parents.get(above, name)
        if above in counted:
            break
    return None if above == name else above


def minus_reference(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Subtract from each stimulated value the same sample's unstimulated one."""
    stimulations = table.columns.get_level_values("stimulation")
    stimulated = stimulations != REFERENCE
    if stimulated.all() or not stimulated.any():
        return table
    controls = [(population, REFERENCE, marker) for population, _, marker in table.columns]
    reference = table.reindex(columns=controls).to_numpy()
    notes.append("Each stimulated value is the difference from the sample's unstimulated one.")
    if len(lacking := table.index[np.isnan(reference).all(axis=1)]):
        notes.append(
            f"No unstimulated values, and so no responses, for {counted(len(lacking), 'sample')}: "
            f"{a_few(lacking)}."
        )
    responses = table.to_numpy() - np.where(stimulated, reference, 0.0)
    return pd.DataFrame(responses, table.index, table.columns)
