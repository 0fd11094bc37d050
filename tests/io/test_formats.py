import gzip
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from immucast.errors import DataError
from immucast.io.formats import block_sources
from immucast.io.matrix import read_matrix
from immucast.io.tables import read_table


@pytest.fixture
def saved(tmp_path):
    def save(name, *rows, separator="\t"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        lines = (row if isinstance(row, str) else separator.join(map(str, row)) for row in rows)
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return save


def values(path, **options):
    matrix = read_matrix(path, **options)
    return pd.DataFrame(matrix.values, matrix.samples, matrix.features).to_dict("index")


def said(path):
    return " ".join(read_matrix(path).notes)


class TestSomaScan:
    ABOUT = ("PlateId", "SampleId", "SampleType", "NormScale_20", "RowCheck")
    WELLS = (
        (("P1", "S1", "Sample", 0.9, "PASS"), (10.5, 20, 7)),
        (("P1", "170261", "Calibrator", 1, "PASS"), (1, 1, 1)),
        (("P1", "170261", "Calibrator", 1, "PASS"), (1, 1, 1)),
        (("P1", "S2", "Sample", 1.1, "FLAG"), (30, 40, 7)),
    )

    @pytest.fixture
    def adat(self, saved):
        indent = [""] * len(self.ABOUT)
        return saved(
            "study.adat",
            "^HEADER\n!Version\t1.2\n^COL_DATA\n!Name\tSeqId\tTarget\tType\n!Type\tString",
            *("^ROW_DATA", ["!Name", *self.ABOUT], "!Type\tString", "^TABLE_BEGIN"),
            [*indent, "SeqId", "1000-1", "1000-2", "2171-12"],
            [*indent, "Target", "IL6", "TNF", "HCE"],
            [*indent, "Type", "Protein", "Protein", "Hybridization Control Elution"],
            self.ABOUT,
            *([*about, "", *rfu] for about, rfu in self.WELLS),
        )

    def test_only_the_samples_proteins_are_features(self, adat):
        assert values(adat)["S1"] == {"IL6 seq.1000.1": 10.5, "TNF seq.1000.2": 20}
        assert list(values(adat)) == ["S1", "S2"]
        for left_out in ("170261", "seq.2171.12", "NormScale_20", "flags 1 sample ('S2')"):
            assert left_out in said(adat)

    def test_row_metadata_serves_as_outcomes_and_covariates(self, adat):
        assert read_table(adat)["NormScale_20"].tolist() == ["0.9", "1.1"]
        assert read_matrix(adat, labels=["PlateId"]).text("PlateId").tolist() == ["P1", "P1"]

    def test_the_export_gives_the_same_matrix(self, adat, saved):
        rows = ([*about, *rfu[:2]] for about, rfu in self.WELLS)
        export = saved("e.csv", [*self.ABOUT, "seq.1000.1", "seq.1000.2"], *rows, separator=",")
        assert values(export) == values(f"{adat}#SeqId")
        pd.read_csv(export).iloc[:, ::-1].to_csv(export, index=False)
        assert values(export) == values(f"{adat}#SeqId")

    @pytest.mark.parametrize("separator", ",;")
    def test_a_spreadsheet_may_save_it_again(self, adat, separator):
        expected = values(adat)
        text = adat.read_text().replace("\t", separator).replace("HCE", '"a, b; c"')
        adat.write_text(text.replace("\n", f"{separator * 2}\n"))
        assert values(adat) == expected

    def test_a_file_cut_short_is_refused(self, adat):
        adat.write_text(adat.read_text()[:-6])
        with pytest.raises(DataError, match="again"):
            read_matrix(adat)

    def test_somalogics_example(self, data):
        table = values(data / "formats" / "example_data10.adat")
        assert (len(table), len(table["1"])) == (9, 4979)
        assert table["3"]["ZNF41 seq.10003.15"] == 3030.1


class TestLuminex:
    @staticmethod
    def plate(saved, result, separator=","):
        names = ("Background0", "Standard1", "Control7", "P1", "P1")

        def table(kind, cells):
            wells = (
                [f'"{at}(1,A{at})"', *well, 99]
                for at, well in enumerate(zip(names, cells, strict=True))
            )
            return ["DataType:", kind], ["Location", "Sample", "IL6", "Total Events"], *wells, ""

        return saved(
            "plate.csv",
            *(["Program", "xPONENT", "", "MAGPIX"], ["Build", "4.2"], "", "Results", ""),
            *table("Median", [4, 900, 50, 100, 201]),
            *table("Result", result),
            *table("Count", [60, 60, 5, 60, 60]),
            "-- CRC --",
            separator=separator,
        )

    @pytest.mark.parametrize("separator", ",;")
    def test_concentrations_come_before_fluorescence(self, saved, separator):
        path = self.plate(saved, ["NaN", 100, "< 3.2", "OOR <", 8], separator)
        assert values(path) == {"Control7": {"IL6": 1.6}, "P1": {"IL6": 8}}
        assert values(f"{path}#median") == {"Control7": {"IL6": 50}, "P1": {"IL6": 150.5}}
        for fact in ("'Background0', 'Standard1'", "averaged ('P1')", "1 value ('Control7')"):
            assert fact in said(path)

    def test_a_run_without_a_curve_gives_the_medians(self, saved):
        assert values(self.plate(saved, ["NaN"] * 5))["Control7"] == {"IL6": 50}

    def test_a_real_plate_equals_its_table_of_medians(self, data):
        path = data / "formats" / "Chul_IgG3_1.csv"
        wells = pd.read_csv(path, skiprows=42, nrows=95).iloc[18:, 1:-1]
        assert values(path) == wells.groupby("Sample").mean().to_dict("index")


class TestGeo:
    ABOUT = (
        '!Series_title\t"A study, with commas; and more"\n',
        ["!Sample_geo_accession", '"GSM1"', '"GSM2"'],
        ["!Sample_characteristics_ch1", '"grade: 2"', '"sex: F"'],
        ["!Sample_characteristics_ch1", '"Sex: M"', '""'],
        "!series_matrix_table_begin",
        ['"ID_REF"', '"GSM1"', '"GSM2"'],
    )
    END = "!series_matrix_table_end"

    def test_one_file_gives_the_probes_and_the_characteristics_by_key(self, saved):
        path = saved("m.txt", *self.ABOUT, [7892501, 1.5, "null"], [7892502, 3, 4], self.END)
        path.with_suffix(".txt.gz").write_bytes(gzip.compress(path.read_bytes()))
        for file in (path, f"{path}.gz"):
            assert_array_equal(read_matrix(file).values, [[1.5, 3], [np.nan, 4]])
            assert read_table(file).fillna("").to_dict("list") == {
                "geo_accession": ["GSM1", "GSM2"],
                "grade": ["2", ""],
                "sex": ["M", "F"],
            }

    def test_a_series_without_its_table_or_its_end_is_refused(self, saved):
        with pytest.raises(DataError, match="supplementary files"):
            read_matrix(saved("m.txt", *self.ABOUT, self.END))
        with pytest.raises(DataError, match="lacks its last line"):
            read_matrix(saved("m.txt", *self.ABOUT, ["a", 1, 2]))

    def test_a_shifted_cell_of_geoquerys_table_is_no_third_grade(self, saved):
        cells = ["grade: 1", "sex: F", "grade: 2"]
        table = read_table(saved("p.tsv", "id\tcharacteristics_ch1", *enumerate(cells))).fillna("")
        assert table["grade"].tolist() == table["characteristics_ch1"].tolist() == ["1", "", "2"]
        assert table["sex"].tolist() == ["", "F", ""]

    def test_a_real_header(self, data):
        assert read_matrix(data / "formats" / "geo.txt").values.shape == (16, 500)
        assert read_table(data / "formats" / "geo.txt")["treatment"].nunique() == 4


def test_cbioportals_genes_go_by_symbol_or_else_by_entrez_id(saved):
    path = saved(
        "m.txt", "Hugo_Symbol\tEntrez_Gene_Id\tT1\tT2", ["IL6", 3569, 1, 2], ["", 57, 3, 4]
    )
    assert values(path) == {"T1": {"IL6": 1, "57": 3}, "T2": {"IL6": 2, "57": 4}}


@pytest.mark.parametrize(
    "lines",
    [
        ("ENTREZ GENE ID\thugo_symbol\tS1\tS2", "7\tG1\t1\t2"),
        ("Chr\tGeneid\tStart\tEnd\tStrand\tLength\tS1.bam\tS2.bam", "1\tG1\t5\t7\t+\t3\t1\t2"),
        ("sample\tgeneid\tvalue", *(f"S{n}\tG{g}\t{n}" for n in (1, 2) for g in (1, 2))),
    ],
)
def test_a_gene_column_counts_in_any_place_and_letter_case(saved, lines):
    assert {name: row["G1"] for name, row in values(saved("t.txt", *lines)).items()} == {
        "S1": 1,
        "S2": 2,
    }


class TestCounts:
    COLUMNS = "# Program:featureCounts v2.0.3\nGeneid\tChr\tStart\tEnd\tStrand\tLength"
    PLACE = ("1;1", "5;9", "7;12", "+;+", 7)

    @pytest.mark.parametrize(
        "bams",
        [
            "bam/S1.bam\tbam/S2.sorted.bam",
            "S1/Aligned.sortedByCoord.out.bam\tS2/Aligned.sortedByCoord.out.bam",
            "/x/S1_Aligned.out.bam\t/x/S2Aligned.out.bam",
        ],
    )
    def test_featurecounts_samples_lose_their_folders_and_endings(self, saved, bams):
        path = saved("c.txt", f"{self.COLUMNS}\t{bams}", ["G1", *self.PLACE, 1, 2])
        assert values(path) == {"S1": {"G1": 1}, "S2": {"G1": 2}}

    @pytest.mark.parametrize("program", ["STAR", "HTSeq", "featureCounts"])
    def test_files_of_one_sample_each_are_one_block(self, saved, program):
        def write(name, a, b):
            if program == "STAR":  # A reverse-stranded library.
                totals = ("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")
                genes = (["G1", a + 1, 1, a], ["G2", b, 0, b])
                return saved(
                    f"{name}/ReadsPerGene.out.tab", *([t, 9, 900, 9] for t in totals), *genes
                )
            if program == "HTSeq":
                return saved(f"{name}.htseq.counts", ["G1", a], ["G2", b], ["__no_feature", 9])
            genes = (["G1", *self.PLACE, a], ["G2", *self.PLACE, b])
            return saved(f"of_{name}.txt", f"{self.COLUMNS}\t{name}.bam", *genes)

        files = [write("S1", 10, 20), write("S2", 30, 40)]
        (block,) = block_sources(files)
        assert values(block) == {"S1": {"G1": 10, "G2": 20}, "S2": {"G1": 30, "G2": 40}}
        files[0].write_text(files[0].read_text().replace("\t", ","))  # Saved again by Excel.
        assert values(block)["S1"] == {"G1": 10, "G2": 20}
        for title in ("Counts\n", "Exported:,2024\nBy,lab 2\n,\n"):
            files[0].write_text(title + write("S1", 10, 20).read_text().replace("\t", ","))
            assert values(*block_sources(files))["S1"] == {"G1": 10, "G2": 20}
        last = files[1].read_text().splitlines()[-1].split("\t")
        files[1].write_text(files[1].read_text() + "\t".join(["Total", *last[1:]]) + "\n")
        assert values(block)["S2"] == values(files[1])["S2"] == {"G1": 30, "G2": 40}
        assert "'Total'" in said(files[1])
        files[1].write_text(files[1].read_text().replace("G2", "G3"))
        with pytest.raises(DataError, match="other genes"):
            read_matrix(block)

    @pytest.mark.parametrize("name", ["rows.csv", "columns.csv", "rows.parquet"])
    def test_summary_rows_are_left_out_and_named(self, tmp_path, name):
        table = pd.DataFrame(
            {"S1": [9, 1, 9]}, pd.Index(["N_unmapped", "G1", "__no_feature"], name="gene")
        )
        table = table.T if "columns" in name else table
        (table.to_csv if "csv" in name else table.to_parquet)(tmp_path / name)
        assert values(tmp_path / name) == {"S1": {"G1": 1}}
        assert "'N_unmapped', '__no_feature'" in said(tmp_path / name)


class TestStatisticsPackages:
    FRAME = pd.DataFrame({"id": ["a", "b", "c"], "il6": [1.5, 99, 3], "arm": [1, 2, 1]})

    @pytest.mark.parametrize(
        ("suffix", "writer"), [("sav", "sav"), ("dta", "dta"), ("xpt", "xport")]
    )
    def test_each_gives_the_same_matrix(self, tmp_path, suffix, writer):
        path = str(tmp_path / f"t.{suffix}")
        getattr(pytest.importorskip("pyreadstat"), f"write_{writer}")(self.FRAME, path)
        assert values(path) == self.FRAME.set_index("id").to_dict("index")

    def test_declared_gaps_and_value_labels_hold(self, tmp_path):
        path = str(tmp_path / "t.sav")
        labels = {"arm": {1: "placebo", 2: "vaccine"}, "il6": {99: "lost"}}
        pytest.importorskip("pyreadstat").write_sav(
            self.FRAME, path, variable_value_labels=labels, missing_ranges={"il6": [99]}
        )
        assert read_table(path)["arm"].tolist() == ["placebo", "vaccine", "placebo"]
        assert_array_equal(read_matrix(f"{path}#codes").values, [[1.5, 1], [np.nan, 2], [3, 1]])


@pytest.fixture(scope="module")
def from_r(tmp_path_factory):
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed.")
    script = """
    X <- matrix(c(1, 0, 3, 4), 2, dimnames = list(c("S1", "S2"), c("a", "b")))
    d <- data.frame(sample = c("S1", "S2"), X, day = as.Date(c("2021-03-01", NA)))
    saveRDS(d, "dates.rds")
    d$b <- scale(d$b, 0, 1)
    d$surv <- survival::Surv(c(5, 6), c(1, 0))
    saveRDS(d, "columns.rds")
    saveRDS(data.frame(X, row.names = 101:102), "numbered.rds")
    saveRDS(data.frame(patient = c(9, 3, 2), a = c(0.5, 1.5, 2.5))[2:3, ], "subset.rds")
    saveRDS(as(Matrix::Matrix(X, sparse = TRUE), "generalMatrix"), "sparse.rds")
    saveRDS(table(rep(rownames(X)[row(X)], X), rep(colnames(X)[col(X)], X)), "table.rds")
    f <- function(x) x
    fit <- lm(a ~ 1, d)
    save(X, f, fit, file = "image.RData")
    """
    folder = tmp_path_factory.mktemp("r")
    subprocess.run(["Rscript", "-"], input=script.encode(), cwd=folder, check=True)
    return folder


class TestR:
    @pytest.mark.parametrize("name", ["dates.rds", "sparse.rds", "table.rds", "image.RData"])
    def test_each_gives_the_same_matrix(self, from_r, name):
        assert values(from_r / name) == {"S1": {"a": 1, "b": 3}, "S2": {"a": 0, "b": 4}}

    def test_dates_and_columns_that_are_matrices(self, from_r):
        first = read_table(from_r / "columns.rds").iloc[0]
        assert first[["day", "b", "surv.time", "surv.status"]].tolist() == ["2021-03-01", *"351"]

    def test_numbers_as_row_names_are_ids_unless_a_column_is(self, from_r):
        assert list(values(from_r / "numbered.rds")) == ["101", "102"]
        assert values(from_r / "subset.rds", samples=["2", "3"]) == {
            "3": {"a": 1.5},
            "2": {"a": 2.5},
        }

    def test_a_seurat_object_is_named_with_its_export(self, data):
        with pytest.raises(DataError, match=r"class Seurat.*AggregateExpression\(pbmc_small"):
            read_matrix(data / "formats" / "pbmc_small.rda")


@pytest.mark.filterwarnings("ignore")
def test_a_modality_has_its_own_outcomes_and_a_wrong_layer_is_named(tmp_path):
    anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
    with pd.option_context("future.infer_string", False):
        parts = {
            name: anndata.AnnData(
                np.ones((2, 1)), pd.DataFrame({"y": y}, ["a", "b"]), layers={"raw": np.ones((2, 1))}
            )
            for name, y in (("rna", [1, 2]), ("protein", [3, 4]))
        }
        parts["rna"].write_h5ad(tmp_path / "f.h5ad")
        whole = mudata.MuData(parts)
        whole.obs["age"] = [30, 40]
        whole.write(tmp_path / "m.h5mu")
    table = read_table(f"{tmp_path}/m.h5mu#protein")
    assert table[["y", "age"]].to_numpy().tolist() == [["3", "30"], ["4", "40"]]
    with pytest.raises(DataError, match="no modality 'atac'"):
        read_table(f"{tmp_path}/m.h5mu#atac")
    with pytest.raises(DataError, match=r"no layer 'counts'\. Name one of 'raw',"):
        read_matrix(f"{tmp_path}/f.h5ad#counts")


@pytest.mark.parametrize(
    ("name", "header", "message"),
    [
        ("tube.LMD", "FCS2.0", "FCS file.*immucast features"),
        ("matrix.mtx.gz", "", "single cells.*each sample"),
        ("quant.sf", "Name\tLength\tEffectiveLength\tTPM\tNumReads", "Salmon.*tximport"),
    ],
)
def test_a_known_format_that_is_not_read_is_named_with_the_way_out(saved, name, header, message):
    with pytest.raises(DataError, match=message):
        read_matrix(saved(name, header, "a\t1\t2\t3\t4"))
