"""`immucast features`: from exports, single cells or FCS files to a table that `fit` takes."""

import math
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from immucast.cytometry.clustering import Clustering
from immucast.cytometry.design import lay_out, shared_subjects
from immucast.cytometry.naming import BLOOD, UNASSIGNED
from immucast.cytometry.populations import cluster_tubes, summarise_tubes, within_gate
from immucast.cytometry.readers import exports, olink
from immucast.cytometry.readers.cell_table import read_cell_table
from immucast.cytometry.readers.channels import unknown_instrument
from immucast.cytometry.readers.columns import Columns, role_column
from immucast.cytometry.readers.fcs_tubes import find_fcs_files, is_fcs, read_fcs_tubes
from immucast.cytometry.readers.panel import read_panel
from immucast.cytometry.readers.sample_sheet import join_sheet
from immucast.cytometry.readers.statistics import ALL_CELLS, Statistics
from immucast.cytometry.readers.tubes import Tubes
from immucast.cytometry.table import Summary, feature_table
from immucast.errors import DataError, a_few
from immucast.io.atomic import atomic_file
from immucast.io.output import write_table
from immucast.io.sources import Source
from immucast.io.tables import read_table
from immucast.progress import Progress, silent


@dataclass(frozen=True, slots=True)
class FeatureInputs:
    """The files and options of `immucast features`, under the same names."""

    data: tuple[Path, ...]
    samples: Path | None = None
    columns: Columns = field(default_factory=Columns)
    unstimulated: str | None = None
    summary: Summary = field(default_factory=Summary)
    panel: Path | None = None
    gates: Path | None = None
    compensate: bool = True
    cluster: bool = False
    cell_types: Path | None = None
    clustering: Path | None = None
    within: str | None = None

    @property
    def clusters(self) -> bool:
        return bool(self.cluster or self.cell_types or self.clustering)


@dataclass(frozen=True, slots=True, eq=False)
class Features:
    """`table` is samples × features; `written` lists the files that were saved.

    `subjects` is given where samples share them, and is saved so that `fit` keeps them whole.
    """

    table: pd.DataFrame
    notes: tuple[str, ...]
    clustering: Clustering | None = None
    subjects: pd.Series | None = None
    written: tuple[Path, ...] = ()


def build_features(
    inputs: FeatureInputs, out: Path | None = None, progress: Progress = silent
) -> Features:
    """Build the table, and save it if `out` is given, with any new clustering beside it."""
    check_options(inputs, out)
    notes: list[str] = []
    data: Statistics | Tubes
    if all(path.is_dir() or is_fcs(path) for path in inputs.data):
        data, design = read_fcs_study(inputs, notes)
    else:
        data, described = read_table_study(inputs, notes)
        design = find_design(described, inputs, notes)
    notes += data.notes
    clustering = None
    if isinstance(data, Tubes):
        data, clustering = summarise_cells(data, design, inputs, notes, progress)
    table, more = feature_table(data, design, inputs.summary, inputs.data[0])
    features = Features(table, (*notes, *more), clustering, shared_subjects(design))
    return save(features, out, inputs.clustering is None) if out else features


def check_options(inputs: FeatureInputs, out: Path | None) -> None:
    if not inputs.data:
        raise DataError("Give an export, a table of cells, FCS files or a folder of them.")
    if not 0 <= (inputs.summary.cofactor or 0) < math.inf or inputs.summary.min_cells < 1:
        raise DataError("--cofactor must be 0 or more, and --min-cells 1 or more.")
    if inputs.clustering and (inputs.cluster or inputs.cell_types):
        raise DataError("--clustering applies a saved clustering. Drop --cluster and --cell-types.")
    if bool(inputs.within) != bool(inputs.gates and inputs.clusters):
        raise DataError("To cluster the cells of one gate, give --cluster, --gates and --within.")
    given = (inputs.samples, inputs.panel, inputs.gates, inputs.cell_types, inputs.clustering)
    for path in filter(None, (*inputs.data, *given)):
        file = path if path.exists() else Source.of(path).file
        if out and out.exists() and out.samefile(file):
            raise DataError(f"--out {out} would overwrite an input. Choose another name.")
    if out and (is_fcs(out) or out.is_dir()):
        raise DataError(f"--out {out} must name a table, such as features.csv.")


def read_fcs_study(inputs: FeatureInputs, notes: list[str]) -> tuple[Tubes, pd.DataFrame]:
    paths = find_fcs_files(inputs.data)
    design = find_design(pd.DataFrame(index=list(paths)), inputs, notes, split=True)
    if design["population"].ne("").any() and (inputs.gates or inputs.clusters):
        raise DataError(
            f"{inputs.samples} gives each file a population, so there is nothing to gate or "
            "cluster. Remove that column, or drop --gates and --cluster."
        )
    study = read_fcs_tubes(
        {name: paths[name] for name in design.index},
        design["population"].to_dict(),
        read_panel(inputs.panel) if inputs.panel else None,
        inputs.gates,
        inputs.compensate,
    )
    return within_gate(study, inputs.within) if inputs.within else study, design


def read_table_study(
    inputs: FeatureInputs, notes: list[str]
) -> tuple[Statistics | Tubes, pd.DataFrame]:
    """Tell the table's layout from its columns; return its content and its tubes."""
    path, columns = inputs.data[0], inputs.columns
    if len(inputs.data) > 1 or inputs.gates:
        raise DataError(
            "Give one table, or FCS files with their gates. Run the command once for each table: "
            "`immucast fit` takes the results as blocks."
        )
    table = read_table(path)
    if olink.is_wide_olink(table):
        statistics = olink.read_wide_olink(path)
    elif olink.is_long_olink(table) and not columns.value:
        statistics = olink.read_long_olink(table, path)
    elif not columns.value and (headers := exports.statistic_headers(table)):
        statistics = exports.read_wide_export(table, headers, path)
    elif numbers := exports.value_columns(table, columns, path):
        statistics = exports.read_long_table(table, numbers, columns, path)
    else:
        population = role_column(table, "population", columns.population, path)
        if not population and not inputs.clusters:
            raise DataError(
                f"{path}: this is no FlowJo, CellEngine, OMIQ or Olink export. For a long table, "
                "name its columns with --marker and --value; for a row per cell, give "
                f"--population or --cluster. The columns are {a_few(table.columns, 12)}."
            )
        notes += table.attrs["notes"]
        panel = read_panel(inputs.panel) if inputs.panel else None
        return read_cell_table(table, population, columns, panel, path)
    if inputs.clusters or inputs.panel:
        raise DataError(f"{path} holds statistics; --cluster and --panel need single cells.")
    if statistics.values.empty:
        raise DataError(f"{path} holds no measurement of a study sample. Export it again.")
    return statistics, statistics.tubes


def find_design(
    tubes: pd.DataFrame, inputs: FeatureInputs, notes: list[str], split: bool = False
) -> pd.DataFrame:
    """With `split`, the sample sheet may give each tube a population."""
    source = inputs.samples or inputs.data[0]
    if inputs.samples:
        tubes, more = join_sheet(tubes, inputs.samples)
        notes += more
    elif tubes.columns.empty and inputs.columns != Columns():
        raise DataError("FCS files have no columns to name. Give a sample sheet with --samples.")
    named = inputs.columns.population
    population = role_column(tubes, "population", named, source) if split else None
    design, more = lay_out(tubes, inputs.columns, inputs.unstimulated, source, population)
    notes += more
    return design


def summarise_cells(
    study: Tubes, design: pd.DataFrame, inputs: FeatureInputs, notes: list[str], progress: Progress
) -> tuple[Statistics, Clustering | None]:
    tubes = [tube for tube in study.tubes if tube.name in design.index]
    cofactor = study.cofactor if inputs.summary.cofactor is None else inputs.summary.cofactor
    if cofactor is None:
        raise unknown_instrument(inputs.data[0])
    clustering, parents = None, study.parents
    if inputs.clustering:
        clustering = Clustering.read(inputs.clustering)
        if cofactor and clustering.cofactor and cofactor != clustering.cofactor:
            raise DataError(
                f"{inputs.clustering} was learned with cofactor {clustering.cofactor:g}, and "
                f"these cells would get {cofactor:g}. If the instrument is of the same kind, "
                f"pass --cofactor {clustering.cofactor:g}."
            )
    elif inputs.clusters:
        clustering = cluster_tubes(tubes, cofactor, inputs.cell_types or BLOOD, progress)
        unnamed = clustering.shares[[name == UNASSIGNED for name in clustering.cell_types]].sum()
        table = inputs.cell_types or "the built-in, model-labelled table of blood cells"
        notes.append(
            f"Clustered on {a_few(clustering.markers, 40)}, and named the clusters from {table}; "
            f"{unnamed:.1%} of cells match no cell type. Check the names in the heat map."
        )
    if clustering:
        parents = dict.fromkeys(clustering.cell_types, ALL_CELLS) | clustering.parents
    if lineage := sorted({m.name for tube in tubes for m in tube.markers if m.role == "type"}):
        notes.append(f"Type markers get no medians: {a_few(lineage, len(lineage))}.")
    values = summarise_tubes(tubes, clustering, cofactor, progress)
    return Statistics(values, design, parents, cofactor), clustering


def save(features: Features, out: Path, with_clustering: bool) -> Features:
    """Write the table last, so that a failure leaves every earlier file as it was."""
    written = [out]
    with ExitStack() as files:
        if features.clustering and with_clustering:
            from immucast.report.clusters import save_cluster_map

            stem = Source(out).stem
            written += [out.with_name(f"{stem}.clusters.{end}") for end in ("json", "svg", "pdf")]
            saved, *figures = (files.enter_context(atomic_file(path)) for path in written[1:])
            saved.write_text(features.clustering.to_json(), encoding="utf-8")
            save_cluster_map(features.clustering, figures)
        table = features.table.reset_index(names="sample", allow_duplicates=True)
        if features.subjects is not None:
            subjects = features.subjects[features.table.index].to_numpy()
            table.insert(1, "subject", subjects, allow_duplicates=True)
        write_table(table, out)
    return replace(features, written=tuple(written))
