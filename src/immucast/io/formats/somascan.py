"""SomaScan: ADAT files through SomaLogic's somadata, and the tables that SomaDataIO exports."""

import csv
import io
import re
import warnings
from itertools import dropwhile

import numpy as np
import pandas as pd

from immucast.errors import DataError, a_few, counted
from immucast.io.body import Body
from immucast.io.formats.request import Request
from immucast.io.rows import read_rows
from immucast.io.sources import Source, readable
from immucast.io.text import read_start
from immucast.notes import warning

ID = "SampleId"
PLATE = "PlateId"  # It stays beside the features, for the audit to test as a control.
CONTROL_SAMPLES = ("Calibrator", "Buffer", "QC", "Blank")
CONTROL_TARGET = "Fc_MOUSE"  # These have the type Protein, but are no human protein.

_APTAMER = re.compile(r"(?i)seq[._ ]\d{4,5}[._ ]\d+$")
_FIRST_SEPARATOR = re.compile(r'(?m)^"?!\w+[" ]*([\t,;])')
_METADATA = re.compile(
    r"plate(id|rundate|position)|scannerid|slideid|subarray|sample(type|matrix)|percentdilution|"
    r"barcode|(hybcontrol)?normscale|anmlfractionused|rowcheck"
)


def recognises(start: str, source: Source) -> bool:
    return source.file.name.lower().endswith((".adat", ".adat.gz")) or "^HEADER" in start[:200]


def read(request: Request) -> pd.DataFrame:
    """Name each aptamer as `CRYBB2 seq.10000.28`, or with #SeqId as the exports do."""
    from somadata import read_adat

    source = request.source
    if source.part and source.part.casefold() != "seqid":
        raise DataError(f"{source.file} has no part {source.part!r}. Its only one is '#SeqId'.")
    text = _with_tabs(request)
    with readable(source, "SomaScan ADAT"), warnings.catch_warnings(action="ignore"):
        adat = read_adat(io.StringIO(text))
        samples, aptamers = adat.index.to_frame(index=False), adat.columns.to_frame(index=False)
        samples.insert(0, ID, samples.pop(ID))
        names = "seq." + aptamers["SeqId"].str.replace("-", ".")
    values = adat.to_numpy(dtype=float)
    if np.isnan(values[-1:, -1:]).any():
        raise DataError(f"{source} ends within a sample's row. Copy it again.")

    is_control = samples.reindex(columns=["SampleType"]).iloc[:, 0].isin(CONTROL_SAMPLES)
    request.leave_out("controls-left-out", "control wells", samples[ID][is_control].tolist())
    samples = samples[~is_control]
    if "RowCheck" in samples and len(flagged := samples[ID][samples["RowCheck"] == "FLAG"]):
        text = f"SomaScan's RowCheck flags {counted(len(flagged), 'sample')} ({a_few(flagged)})"
        request.notes.append(warning("quality-flags", f"{source}: {text}. They are kept."))
    if not request.measurements:
        return samples

    about = aptamers.reindex(columns=["Type", "Target", "EntrezGeneSymbol"], fill_value="")
    proteins = about["Type"].isin(("Protein", "")) & (about["Target"] != CONTROL_TARGET)
    request.leave_out("controls-left-out", "control aptamers", names[~proteins].tolist())
    if not source.part:
        symbols = about["EntrezGeneSymbol"].mask(about["EntrezGeneSymbol"] == "", about["Target"])
        names = (symbols + " " + names).str.strip()
    features = pd.DataFrame(values, columns=names).loc[samples.index, proteins.to_numpy()]
    filled = samples.columns[(samples != "").any()].tolist()
    labels = [name for name in filled if name in (ID, PLATE) or request.is_label(name)]
    _note_metadata([name for name in filled if name not in labels], request)
    return pd.concat([samples[labels], features], axis=1)


def _with_tabs(request: Request) -> str:
    """Return the text from `^COL_DATA` on, with tabs even if a spreadsheet saved it otherwise."""
    source = request.source
    separator = _FIRST_SEPARATOR.search(read_start(source))
    batches = read_rows(source, request.notes, separator[1] if separator else "\t")
    rows = (cells for batch in batches for _, cells in batch.numbered() if any(cells))
    text = io.StringIO()
    table = dropwhile(lambda row: row[0] != "^COL_DATA", rows)
    csv.writer(text, "excel-tab").writerows(table)
    if "^TABLE_BEGIN" not in text.getvalue():
        raise DataError(
            f"{source} lacks the line ^COL_DATA or ^TABLE_BEGIN of an ADAT file. Copy it again."
        )
    return text.getvalue()


def tidy_export(body: Body, request: Request) -> Body:
    """Row metadata stands before the first aptamer, or has one of SomaScan's own names."""
    header = body.header
    first = next((at for at, name in enumerate(header) if _APTAMER.match(name)), None)
    if first is None:
        return body
    bare = [re.sub(r"[\W_]", "", name.casefold()) for name in header]
    if "sampletype" in bare:
        body = body.without_rows(
            bare.index("sampletype"),
            CONTROL_SAMPLES,
            lambda types: request.leave_out("controls-left-out", "control wells", types),
        )
    ids = bare.index("sampleid") if "sampleid" in bare else 0
    others = [at for at in range(len(header)) if at != ids]
    if request.measurements:
        metadata = [at for at in others if at < first or _METADATA.match(bare[at])]
        left = {at for at in metadata if header[at] != PLATE and not request.is_label(header[at])}
        _note_metadata([header[at] for at in sorted(left)], request)
        others = [at for at in others if at not in left]
    return body.select([ids, *others])


def _note_metadata(names: list[str], request: Request) -> None:
    request.leave_out("columns-left-out", "SomaScan's columns about the samples", names)
