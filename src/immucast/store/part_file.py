"""Writing the Parquet file of an assay's part, in an order that makes one feature quick to read."""

from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from immucast.arrays import Ints
from immucast.store.layout import Assay
from immucast.store.manifest import PARTS

RUN_ROWS, SORTED_GROUP_ROWS = 1 << 20, 1 << 15


def open_part(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    coded = [field.name for field in schema if field.type != pa.float64()]
    return pq.ParquetWriter(
        path,
        schema,
        use_dictionary=coded,
        write_statistics=coded,
        write_batch_size=1 << 14,
        compression="lz4",
        store_schema=False,
    )


class PartWriter:
    """One part's file, with the features and specimens that went into it."""

    def __init__(self, root: Path, schema: pa.Schema, specimens: int) -> None:
        self.id = uuid4().hex
        self.path = root / PARTS / f"{self.id}.parquet"
        self.file = open_part(self.path, schema)
        self.rows = 0
        self.width = -(-specimens // 8)
        self.seen = np.zeros((0, self.width), dtype=np.uint8)  # A bit per feature and specimen.

    def add(self, batch: pa.RecordBatch, features: Ints, specimens: Ints) -> None:
        self.file.write_batch(batch)
        self.rows += len(batch)
        if (needed := int(features.max()) + 1) > len(self.seen):
            self.seen.resize((needed + needed // 8, self.width), refcheck=False)
        bits = np.left_shift(np.uint8(1), (specimens & 7).astype(np.uint8))
        np.add.at(self.seen.reshape(-1), features * self.width + (specimens >> 3), bits)

    @property
    def has_repeats(self) -> bool:
        # Adding a bit that is already set never raises the number of set bits.
        return int(np.bitwise_count(self.seen).sum()) < self.rows


def sort_if_scattered(path: Path, assay: Assay) -> None:
    """Order a large part by feature, so that reading one feature skips most of its row groups.

    Sorting runs of rows, not the whole, achieves that in linear time and constant memory.
    """
    name, layout = assay.feature[0], pq.read_metadata(path)
    if layout.num_rows < 8 * SORTED_GROUP_ROWS:
        return
    column = layout.schema.names.index(name)
    spans = [layout.row_group(i).column(column).statistics for i in range(layout.num_row_groups)]
    if all(span.has_min_max for span in spans):
        starts, ends = sorted(span.min for span in spans), sorted(span.max for span in spans)
        if all(end < start for end, start in zip(ends, starts[3:], strict=False)):
            return  # No feature falls within the span of more than three row groups.
    ordered = path.with_suffix(".sorted")
    with (
        pq.ParquetFile(path, read_dictionary=[name], pre_buffer=False) as file,
        open_part(ordered, pq.read_schema(path)) as writer,
    ):
        for groups in np.array_split(
            range(len(spans)), min(len(spans), -(-layout.num_rows // RUN_ROWS))
        ):
            pa.default_memory_pool().release_unused()  # Or the gaps that each run leaves add up.
            write_sorted(
                file.read_row_groups(groups, use_threads=False).combine_chunks(), name, writer
            )
    ordered.replace(path)


def write_sorted(run: pa.Table, name: str, writer: pq.ParquetWriter) -> None:
    words = run[name].chunk(0)
    order = np.argsort(pc.rank(words.dictionary).take(words.indices).to_numpy(), kind="stable")
    for start in range(0, len(order), SORTED_GROUP_ROWS):
        writer.write_table(run.take(order[start : start + SORTED_GROUP_ROWS]).cast(writer.schema))
