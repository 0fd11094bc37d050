"""Making cohorts comparable: the paper's feature filters, shared features and checks of scale."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from immucast.errors import a_few
from immucast.notes import Note
from immucast.store.layout import ANTIBODIES, GENES, OLINK
from immucast.store.store import Store
from immucast.store.task import Task, log_scaled
from immucast.store.units import looks_relative, medians

PERTUSSIS_ANTIGENS = ("PT", "PRN", "FHA", "FIM2/3")
EXPRESSED_TPM, EXPRESSED_SHARE = 1, 0.3
LARGEST_SHIFT = 3  # The ratio of two cohorts' medians, for a typical feature.
LOG, RELATIVE, MEASURED = "log2 (NPX)", "relative to a baseline median", "as measured"
RESCALED = "multiple of the cohort's day-0 median"
FILTERS = {
    GENES: (
        f"have a TPM above {EXPRESSED_TPM} in over {EXPRESSED_SHARE:.0%} of specimens, are not "
        "mitochondrial and are in the study's gene list, if it has one"
    ),
    ANTIBODIES: "in a pertussis study are against PT, PRN, FHA or FIM2/3",
    OLINK: "as NPX have a value that passes quality control and exceeds the lower limit",
}


@dataclass(frozen=True, slots=True, eq=False)
class Harmonised:
    """For each assay, subjects × the features that the cohorts share.

    `units` names each matrix's unit, and `filters` says which features it has kept.
    """

    matrices: dict[str, pd.DataFrame]
    notes: tuple[Note, ...]
    units: dict[str, str]
    filters: dict[str, str]


def harmonise(
    store: Store,
    cohorts: Iterable[str] | None = None,
    day: int = 0,
    assays: Iterable[str] | None = None,
    rescale: bool = True,
    keep_doubtful: bool = False,
) -> Harmonised:
    """Return one day's matrices, with the features that pass the filters in every cohort.

    Parameters
    ----------
    store : Store
    cohorts : list of str, optional
        By default all.
    day : int
        The planned day of the values. The filters always look at day 0.
    assays : list of str, optional
        By default all.
    rescale : bool
        Where the cohorts measured an assay on different scales, give each value as a multiple of
        its cohort's day-0 median.
    keep_doubtful : bool
        Keep an assay of a cohort whose pre-vaccination visits agree only by chance.

    Returns
    -------
    Harmonised
        `matrices` has subjects × features by assay, and `notes` what was rescaled or left out.

    Examples
    --------
    >>> from immucast.simulate.longitudinal import example_store
    >>> store, challenge = example_store("example")
    >>> result = harmonise(store, ["2020", "2021"], assays=["cells"])
    >>> result.matrices["pbmc_cell_frequency"].shape[1]
    12
    """
    names = store.named_cohorts(cohorts) or list(store.cohorts)
    wanted = [store.assay(name).name for name in assays or store.assays]
    matrices, units, filters = {}, {}, {}
    notes = [] if keep_doubtful else store.trusted(names, wanted)[1]
    for assay in wanted:
        sound = [name for name in names if keep_doubtful or not store.doubt(assay, name)]
        baselines = {name: passing_values(store, assay, name, 0) for name in sound}
        baselines = {name: table for name, table in baselines.items() if table.size}
        if not baselines:
            continue
        if lacking := [name for name in sound if name not in baselines]:
            notes.append(absent_day(assay, lacking, 0))
        kept = [informative(store, assay, table) for table in baselines.values()]
        shared = kept[0][np.all([kept[0].isin(other) for other in kept], axis=0)]
        if shared.empty:
            text = f"{assay}: no feature passes the filters in every cohort."
            notes.append(Note("left-out", text))
            continue
        baselines = {name: table[shared] for name, table in baselines.items()}
        for name, table in baselines.items():
            if len(empty := shared[table.isna().all()]):
                text = f"{assay}: in cohort {name}, no day-0 value of {a_few(empty)} passes."
                notes.append(Note("gaps", text))
        tables = {
            name: passing_values(store, assay, name, day).reindex(columns=shared) if day else table
            for name, table in baselines.items()
        }
        if lacking := [name for name, table in tables.items() if table.empty]:
            notes.append(absent_day(assay, lacking, day))
        stated = {name: store.unit(assay, name) for name in tables}
        unit = by_kind(stated) if len({*stated.values()}) > 1 else next(iter(stated.values()))
        if difference := scale_difference(store, assay, baselines):
            remedy = "Compare values only within a cohort."
            if rescale:
                remedy = "Values are given as multiples of their cohort's day-0 median."
                unit = RESCALED
                for name in tables:
                    logged = bool(log_scaled(store, assay, [name]))
                    tables[name] = over_baseline(tables[name], baselines[name], logged)
            notes.append(Note("cohort-scales", f"{assay}: {difference}. {remedy}"))
        if len(table := pd.concat(tables.values())):
            matrices[assay], units[assay] = table, unit
            rule = f", and {FILTERS[assay]}" if assay in FILTERS else ""
            filters[assay] = (
                f"{len(shared):,} of {len(store.features(assay)):,} features are kept: those that "
                f"every cohort measured and that vary on day 0{rule}."
            )
    return Harmonised(matrices, tuple(notes), units, filters)


def absent_day(assay: str, cohorts: Sequence[str], day: int) -> Note:
    return Note("absent-assay", f"{assay}: cohort {a_few(cohorts, 20)} has no values on day {day}.")


def passing_values(store: Store, assay: str, cohort: str, day: int) -> pd.DataFrame:
    """Return a matrix without the NPX values that failed quality control or lie under the limit.

    As in the authors' code, a protein goes only if none of its values passes, on any day.
    """
    table = store.matrix(assay, day, [cohort])
    if assay != OLINK or not log_scaled(store, assay, [cohort]):
        return table
    rows = store.stream(assay, [cohort]).read_pandas().astype({"specimen_id": str})
    rows = rows.join(store.specimens(), on="specimen_id")
    passed = ~(rows["concentration"] <= rows.get("lower_limit_of_quantitation", np.nan))
    if "quality_control" in rows:
        passed &= rows["quality_control"].fillna("pass").str.lower() == "pass"
    rows = rows[passed]
    values = rows[rows["planned_day"] == day].groupby(["subject_id", "protein_id"])["concentration"]
    proteins = table.columns[table.columns.isin(rows["protein_id"])]
    return values.mean().unstack().reindex(index=table.index, columns=proteins)


def informative(store: Store, assay: str, baseline: pd.DataFrame) -> pd.Index:
    """Return the features of one cohort's day-0 matrix that pass the paper's filters."""
    values, features = baseline.to_numpy(), baseline.columns
    keep = np.fmax.reduce(values) > np.fmin.reduce(values)
    keep |= np.sum(~np.isnan(values), axis=0) < 2  # It takes two values to show a constant.
    if assay == GENES:
        keep &= (values > EXPRESSED_TPM).mean(axis=0) > EXPRESSED_SHARE
        genes = store.genes()
        keep &= ~features.isin(genes.index[genes["chromosome"].isin(["chrM", "MT", "M"])])
        if genes["in_authors_gene_list"].any():
            keep &= features.isin(genes.index[genes["in_authors_gene_list"]])
    elif assay == ANTIBODIES:
        antigens = store.features(assay)["antigen"]
        if {*PERTUSSIS_ANTIGENS[:3]} <= {*antigens}:  # Other studies keep all of their antigens.
            keep &= antigens.reindex(features).isin(PERTUSSIS_ANTIGENS).to_numpy()
    return features[keep]


def scale_difference(store: Store, assay: str, baselines: dict[str, pd.DataFrame]) -> str | None:
    """Say how the scales of some cohorts' day-0 matrices differ, if they do."""
    if len(baselines) < 2:
        return None
    centres = pd.DataFrame({name: medians(table) for name, table in baselines.items()})
    logged = log_scaled(store, assay, baselines)
    near_one = {name: looks_relative(centres[name]) for name in centres}
    scales = {c: LOG if c in logged else RELATIVE if near_one[c] else MEASURED for c in baselines}
    if set(scales.values()) == {RELATIVE}:
        return None
    if len(set(scales.values())) > 1:
        return f"the scale differs between cohorts ({by_kind(scales)})"
    units = {name: ", ".join(store.units(assay, name)).upper() for name in baselines}
    units = {name: unit for name, unit in units.items() if unit}
    if len(set(units.values())) > 1 and not logged:
        return f"the unit differs between cohorts ({by_kind(units)})"
    levels = centres if logged else np.log2(centres.where(centres > 0))
    offsets = levels.sub(levels.mean(axis=1), axis=0).median().dropna()
    if len(offsets) and (ratio := 2 ** (offsets.max() - offsets.min())) > LARGEST_SHIFT:
        return (
            f"the scale differs between cohorts (values are typically {ratio:.3g} times as high "
            f"in {offsets.idxmax()} as in {offsets.idxmin()})"
        )
    return None


def by_kind(kinds: dict[str, str]) -> str:
    return "; ".join(
        f"{', '.join(cohort for cohort in kinds if kinds[cohort] == kind)}: {kind}"
        for kind in dict.fromkeys(kinds.values())
    )


def over_baseline(table: pd.DataFrame, baseline: pd.DataFrame, logged: bool) -> pd.DataFrame:
    centre = medians(baseline)
    if logged:
        return 2 ** (table - centre)
    # A feature that most subjects lack has a median of 0; its mean stands in.
    return table / centre.where(centre != 0, baseline.abs().mean())


def harmonised_outcome(
    store: Store, cohorts: Sequence[str], task: Task, keep_doubtful: bool = False
) -> pd.Series:
    """Return a task's values, over the day-0 median where the cohorts' scales differ."""
    values = {name: task.outcome(store, [name]) for name in cohorts}
    for name in cohorts:
        if len(values[name]) and not keep_doubtful and store.doubt(task.assay, name):
            values[name] = values[name][:0]
    measured = [name for name in cohorts if len(values[name])]
    if task.kind == "level" and len(measured) > 1:
        baselines = {name: store.matrix(task.assay, 0, [name]) for name in measured}
        shared = pd.concat(baselines.values(), join="inner").columns
        if scale_difference(store, task.assay, {c: t[shared] for c, t in baselines.items()}):
            for name in measured:
                logged = not task.over and bool(log_scaled(store, task.assay, [name]))
                baseline = task.readout(store, 0, [name]).to_frame(task.name)
                scaled = over_baseline(values[name].to_frame(task.name), baseline, logged)
                values[name] = scaled[task.name]
    return pd.concat(values.values())
