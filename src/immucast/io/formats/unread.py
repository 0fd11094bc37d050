"""Formats that are known but not read, each with the way to a table that is."""

from pathlib import Path

from immucast.errors import DataError
from immucast.io.sources import Source

_FEATURES = "Make a feature table with `immucast features`."
_PER_SAMPLE = "Sum or average the cells of each sample, and save that table as CSV."
_AS_CSV = "Export its table from there as CSV."
_TXIMPORT = "Join the samples with R's tximport, and write.csv(txi$counts, 'counts.csv')."

BY_SUFFIX = {
    ".fcs .lmd": ("an FCS file of single cells", _FEATURES),
    ".wsp": ("a FlowJo workspace", f"{_FEATURES} Give it the FCS files too."),
    ".pzfx .pzf .prism": ("a GraphPad Prism project", _AS_CSV),
    ".jmp": ("a JMP table", _AS_CSV),
    ".numbers": ("an Apple Numbers document", _AS_CSV),
    ".mdb .accdb": ("an Access database", _AS_CSV),
    ".rbx .srbx": ("a Bio-Plex Manager file", "Export its concentrations to Excel."),
    ".lxb": ("a Luminex file of single beads", "Give the CSV that xPONENT writes for the plate."),
    ".rcc": ("a NanoString lane", "Export the normalised counts from nSolver as CSV."),
    ".cel .idat": ("a raw microarray scan", "Normalise the arrays, and save the matrix as CSV."),
    ".soft": ("a GEO SOFT file", "Download the series' GSE..._series_matrix.txt.gz instead."),
    ".fastq .fq .bam .sam .cram": ("raw reads", "Count them with featureCounts, STAR or HTSeq."),
    ".vcf .bcf": ("a list of variants", "Write a table of dosages with `plink2 --export A`."),
    ".mtx .loom .h5seurat .cloupe": ("a matrix of single cells", _PER_SAMPLE),
    ".h5 .hdf5": ("an HDF5 file", "Save its matrix as .h5ad or CSV, with a row per sample."),
    ".mat": ("a MATLAB file", "Save a table with writetable(T, 'data.csv')."),
    ".qs .qs2 .fst": ("an R package's own file", "Save the table with saveRDS."),
    ".pkl .pickle .feather .arrow .npy .npz": (
        "a Python data file",
        "Save the table, with its names, by pandas' to_parquet or to_csv.",
    ),
    ".pdf .doc .docx .pptx": ("a document", "Copy its table into a sheet, and save that."),
    ".zip .tar .tgz .7z .rar .bz2 .xz .zst": ("an archive", "Unpack it, and give the table."),
}
BY_COLUMNS = {
    ("EffectiveLength", "NumReads"): ("Salmon's result for one sample", _TXIMPORT),
    ("eff_length", "est_counts"): ("kallisto's result for one sample", _TXIMPORT),
    ("effective_length", "expected_count"): ("RSEM's result for one sample", _TXIMPORT),
    ("Variant_Classification", "Tumor_Sample_Barcode"): (
        "a MAF list of mutations",
        "Make a table of samples × genes, with 1 for mutated and 0 for not.",
    ),
}


def refuse_by_name(source: Source) -> None:
    suffix = Path(source.file.name.lower().removesuffix(".gz")).suffix
    for suffixes, (what, remedy) in BY_SUFFIX.items():
        if suffix in suffixes.split():
            raise not_read(source, what, remedy)


def refuse_by_header(header: list[str], source: Source) -> None:
    for columns, (what, remedy) in BY_COLUMNS.items():
        if all(column in header for column in columns):
            raise not_read(source, what, remedy)


def not_read(place: object, what: str, remedy: str) -> DataError:
    return DataError(f"{place} is {what}, which is not read as a table. {remedy}")
