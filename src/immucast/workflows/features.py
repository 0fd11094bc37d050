"""`immucast features`: build the feature table, and save it with any new clustering."""

from contextlib import ExitStack
from pathlib import Path

from immucast.cytometry.build import Features, build_features
from immucast.cytometry.inputs import FeatureInputs
from immucast.cytometry.readers.fcs_tubes import is_fcs
from immucast.errors import DataError
from immucast.io.atomic import atomic_file
from immucast.io.limits import with_marks
from immucast.io.output import write_table
from immucast.io.sources import Source
from immucast.notes import setting
from immucast.progress import Progress, silent


def save_features(
    inputs: FeatureInputs, out: Path, progress: Progress = silent
) -> tuple[Features, list[Path]]:
    """Return the features and the files written. A failure leaves earlier files as they were."""
    check_out(inputs, out)
    features = build_features(inputs, progress)
    written = [out]
    with ExitStack() as files:
        if features.clustering and not inputs.clustering:
            from immucast.report.clusters import save_cluster_map

            stem = Source(out).stem
            written += [out.with_name(f"{stem}.clusters.{end}") for end in ("json", "svg", "pdf")]
            saved, *figures = (files.enter_context(atomic_file(path)) for path in written[1:])
            saved.write_text(features.clustering.to_json(), encoding="utf-8")
            save_cluster_map(features.clustering, figures)
        table = with_marks(features.table).reset_index(names="sample", allow_duplicates=True)
        if features.subjects is not None:  # So that `fit` keeps a subject's samples together.
            subjects = features.subjects[features.table.index].to_numpy()
            table.insert(1, "subject", subjects, allow_duplicates=True)
        write_table(table, out)
    return features, written


def check_out(inputs: FeatureInputs, out: Path) -> None:
    given = (inputs.samples, inputs.panel, inputs.gates, inputs.cell_types, inputs.clustering)
    for path in filter(None, (*inputs.data, *given)):
        file = path if path.exists() else Source.of(path).file
        if out.exists() and out.samefile(file):
            raise DataError(f"{setting('out', out)} would overwrite an input. Choose another name.")
    if is_fcs(out) or out.is_dir():
        raise DataError(f"{setting('out', out)} must name a table, such as features.csv.")
