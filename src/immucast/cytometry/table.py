"""The feature table: transformed medians and frequencies, each response against its own control."""

import numpy as np
import pandas as pd

from immucast.cytometry.design import REFERENCE
from immucast.cytometry.inputs import FeatureInputs
from immucast.cytometry.readers.channels import unknown_instrument
from immucast.cytometry.readers.statistics import INTENSITIES, Statistics, mean_of_replicates
from immucast.errors import DataError, a_few, counted
from immucast.notes import Note, setting

SEPARATOR = "|"
FEATURE = ["population", "stimulation", "marker"]
MAX_VALUES = 200_000_000


def feature_table(
    statistics: Statistics, design: pd.DataFrame, inputs: FeatureInputs, notes: list[Note]
) -> pd.DataFrame:
    """Return samples × features, both sorted by name."""
    source = inputs.source
    rows = statistics.values.join(design[["sample", "stimulation"]], on="tube", how="inner")
    rows = rows.reset_index(drop=True)
    # Counts compare within a tube, or across the files into which a tube's gates were exported.
    split = design["population"].ne("").any()
    rows["unit"] = rows.groupby(["sample", "stimulation"] if split else "tube").ngroup()
    if not inputs.average:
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
    cofactor = statistics.cofactor if inputs.cofactor is None else inputs.cofactor
    parts = [
        intensities(rows, counts, cofactor, inputs, notes),
        frequencies(rows, counts, statistics.parents, inputs, notes),
    ]
    measured = pd.concat(parts, ignore_index=True)
    if measured.empty:
        raise no_features(inputs)
    means = mean_of_replicates(measured["value"], [measured[key] for key in ("sample", *FEATURE)])
    if measured["sample"].nunique() * measured.groupby(FEATURE).ngroups > MAX_VALUES:
        raise DataError(
            f"{source}: the table would have more than {MAX_VALUES:,} values. Check that "
            f"{setting('sample')}, {setting('population')} and {setting('marker')} name the "
            "right columns."
        )
    table = minus_reference(means.unstack(FEATURE).sort_index(axis=1), notes)
    table.columns = [feature_name(*feature) for feature in table.columns]
    if len(clashes := table.columns[table.columns.duplicated()]):
        raise DataError(f"{source}: several features would be called {a_few(clashes)}. Rename one.")
    if table.isna().all(axis=None):
        raise no_features(inputs)
    if design["stimulation"].eq("").all() and rows["population"].ne("").any():
        text = f"No stimulations were found ({setting('stimulation')}), so all tubes are `unstim`."
        notes.append(Note("stimulation", text))
    if beyond := int(np.isinf(table.to_numpy()).sum()):
        text = (
            f"{counted(beyond, 'value')} beyond an assay's limits stay marked, for `fit` to read."
        )
        notes.append(Note("detection-limits", text))
    if len(empty := table.columns[table.isna().all()]):
        # They stay, so that a cohort of one sample has the columns that a model asks for.
        notes.append(Note("gaps", f"No sample has a value for {a_few(empty, 3)}."))
    return table


def no_features(inputs: FeatureInputs) -> DataError:
    return DataError(
        f"{inputs.source}: no feature has a value. A median needs "
        f"{counted(inputs.min_cells, 'cell')} ({setting('min_cells')}), a frequency two counts, "
        "and a response an unstimulated tube."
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
        f"are different visits or stimulations, name their columns with {setting('sample')} or "
        f"{setting('stimulation')}; if they are replicates, pass {setting('average')}."
    )


def intensities(
    rows: pd.DataFrame,
    counts: pd.Series,
    cofactor: float | None,
    inputs: FeatureInputs,
    notes: list[Note],
) -> pd.DataFrame:
    rows = rows[rows["statistic"].isin(INTENSITIES)]
    if rows.empty:
        return rows
    codes, kinds = pd.factorize(rows["statistic"])
    rank = pd.Series(np.array([INTENSITIES.index(kind) for kind in kinds])[codes], rows.index)
    best = rank == rank.groupby([rows["population"], rows["marker"]]).transform("min")
    if not best.all():
        text = "Medians were preferred to means, and means to geometric means."
        notes.append(Note("columns", text))
    rows = rows[best]
    of_cells = rows["population"].ne("").any()
    if cofactor is None and of_cells and (rows["statistic"] != "value").any():
        raise unknown_instrument(inputs.source)
    values = np.arcsinh(rows["value"] / cofactor) if cofactor else rows["value"]
    scale = (
        f"Intensities are arcsinh(x / {cofactor:g})" if cofactor else "Values were not transformed"
    )
    notes.append(Note("transform", f"{scale}; {setting('cofactor')} changes that."))
    cells = counts.reindex(pd.MultiIndex.from_frame(rows[["unit", "population"]])).to_numpy()
    if (sparse := cells < inputs.min_cells).any():
        cases = rows.loc[sparse, ["population", "tube"]].drop_duplicates()
        text = (
            f"Fewer than {counted(inputs.min_cells, 'cell')} ({setting('min_cells')}) left a gap "
            f"in {counted(len(cases), 'case')}: {a_few(cases.agg(' in '.join, axis=1), 3)}."
        )
        notes.append(Note("gaps", text))
    if counts.empty and of_cells:
        notes.append(Note("gaps", "Without counts, medians of too few cells cannot be left out."))
    return rows.assign(value=values.mask(sparse))


def frequencies(
    rows: pd.DataFrame,
    counts: pd.Series,
    parents: dict[str, str],
    inputs: FeatureInputs,
    notes: list[Note],
) -> pd.DataFrame:
    """Return percentages from the counts, or an export's own where it lacks the parent's count."""
    exported = rows[rows["statistic"].str.startswith("frequency")]
    exported = exported.assign(marker=exported["statistic"])
    if counts.empty or (inputs.frequency_of == "parent" and len(exported)):
        if inputs.frequency_of not in (None, "parent"):
            raise DataError(f"{inputs.source} has no counts. Drop {setting('frequency_of')}.")
        return exported
    cells = counts.unstack("population")
    if inputs.frequency_of not in (None, "parent"):
        if inputs.frequency_of not in cells:
            raise DataError(
                f"{inputs.source}: {setting('frequency_of', inputs.frequency_of)} is none of the "
                f"counted populations: {a_few(cells.columns, 12)}."
            )
        parents = {name: inputs.frequency_of for name in cells if name != inputs.frequency_of}
    of_parent = set(exported.loc[exported["marker"] == "frequency", "population"])
    kept = {name for name in of_parent if parents.get(name) not in cells}
    above = {name: counted_ancestor(name, parents, cells.columns) for name in cells}
    totals = {name: cells[above[name]] for name in cells if above[name] and name not in kept}
    rules = ["the population that contains it"] if totals else []
    outermost = [name for name in cells if not above[name]]
    # Gates that come with percentages of their own are no parts of one whole.
    if len(outermost) > 1 and not exported["population"].isin(outermost).any():
        totals |= dict.fromkeys(outermost, cells[outermost].sum(axis=1, skipna=False))
        rules.append(f"the sum of {a_few(outermost)}")
    elif outermost[1:] and (bare := sorted(set(outermost) - set(exported["population"]))):
        text = f"No percentage or parent's count was exported for {a_few(bare)}, so no frequency."
        notes.append(Note("frequency", text))
    if kept:
        text = f"Kept the export's own percentages of the parent for {a_few(sorted(kept))}."
        notes.append(Note("frequency", text))
    if not totals:
        return exported
    total = pd.DataFrame(totals)
    percent = (100 * cells[total.columns] / total.where(total >= inputs.min_cells)).stack()
    derived = rows[rows["statistic"] == "count"].drop(columns="value")
    derived = derived.join(percent.rename("value"), on=["unit", "population"], how="inner")
    replaced = exported["population"].isin(total.columns) & (exported["marker"] == "frequency")
    rule = f"A frequency is a population's count in percent of {', or else of '.join(rules)}."
    notes.append(Note("frequency", f"{rule} {setting('frequency_of')} changes that."))
    return pd.concat([derived.assign(marker="frequency"), exported[~replaced]])


def counted_ancestor(name: str, parents: dict[str, str], counted: pd.Index) -> str | None:
    above = name
    for _ in parents:  # Bounded, since a table's parents may form a loop.
        above = parents.get(above, name)
        if above in counted:
            return None if above == name else above
    return None


def minus_reference(table: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
    """Subtract from each stimulated value the same sample's unstimulated one."""
    stimulations = table.columns.get_level_values("stimulation")
    stimulated = stimulations != REFERENCE
    if stimulated.all() or not stimulated.any():
        return table
    controls = [(population, REFERENCE, marker) for population, _, marker in table.columns]
    numbers = within_limits(table, notes)
    reference = numbers.reindex(columns=controls).to_numpy()
    text = "Each stimulated value is the difference from the sample's unstimulated one."
    notes.append(Note("stimulation", text))
    if len(lacking := table.index[np.isnan(reference).all(axis=1)]):
        whose = f"{counted(len(lacking), 'sample')}: {a_few(lacking)}"
        notes.append(Note("gaps", f"No unstimulated values, and so no responses, for {whose}."))
    responses = np.where(stimulated, numbers.to_numpy() - reference, table.to_numpy())
    return pd.DataFrame(responses, table.index, table.columns)


def within_limits(table: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
    """Give values beyond a limit numbers, since a difference of marks has no mark of its own."""
    values = table.to_numpy()
    if not np.isinf(values).any():
        return table
    measured = table.mask(np.isinf(values))
    marker = ["population", "marker"]
    least = measured.min().groupby(level=marker).transform("min")
    greatest = measured.max().groupby(level=marker).transform("max").to_numpy()
    text = (
        "In a response, a value below the limit counts as half the marker's least measured value, "
        "and one above it as the greatest."
    )
    notes.append(Note("detection-limits", text))
    low = np.minimum(least, least / 2).to_numpy()
    values = np.where(values == -np.inf, low, np.where(values == np.inf, greatest, values))
    return pd.DataFrame(values, table.index, table.columns)
