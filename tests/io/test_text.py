import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from immucast.errors import DataError
from immucast.io import rows, sources
from immucast.io.limits import with_marks
from immucast.io.output import write_table
from immucast.io.scan import scan_table
from immucast.io.sources import Source
from immucast.io.tables import read_table, to_numbers
from immucast.io.text import read_text


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def scan(path):
    return scan_table(Source.of(path), lambda name: False)


def kinds(notes):
    return [note.kind for note in notes]


class TestEncodings:
    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    def test_excels_ways_of_saving_text_give_the_same_names(self, saved, encoding):
        table = read_table(saved("id\tIL6 (µg/L)\tGröße ±\r\nx\t1\t2\r\n".encode(encoding)))
        assert list(table) == ["id", "IL6 (µg/L)", "Größe ±"]
        assert kinds(table.attrs["notes"]) == ["encoding"] * ("8" not in encoding)

    def test_another_code_page_garbles_letters_but_no_number(self, saved):
        table = read_table(saved("id,IFNγ\nα1,1.5\nβ1,2\n".encode("cp1253")))
        assert table.iloc[:, 1].tolist() == ["1.5", "2"] and table["id"].is_unique
        assert "CSV UTF-8" in table.attrs["notes"][0]

    @given(
        text=st.text("aγαµé−×≤値 ,\n", max_size=30),
        encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    )
    def test_unicode_is_never_taken_for_windows_text(self, tmp_path_factory, text, encoding):
        path = tmp_path_factory.mktemp("text") / "t.txt"
        path.write_bytes(text.encode(encoding))
        assert read_text(path) == text

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
    def test_a_letter_far_down_and_line_ends_survive_any_cut(self, saved, monkeypatch, encoding):
        path = saved(("id,a\r\n" + "x,1\r\n" * 70 + "Müller,2\r\n").encode(encoding))
        for size in (16, 18, 22, 356, 358, 360):
            monkeypatch.setattr(rows, "CHUNK", size)
            assert read_table(path)["id"].loc[72] == "Müller"


class TestHeaders:
    BODY = "S1,1,2,3,4,9\nS2,5,6,7,8,9\nS3,1,3,5,7,9\n"

    @pytest.mark.parametrize(
        "head",
        [
            ",Day 7,,Day 0,,\nsample,IL6,TNF,IL6,TNF,y\n",
            "Serum study\n\n,Day 7,,Day 0,,\nsample,IL6,TNF,IL6,TNF,y\n,pg/mL,pg/mL,pg/mL,%,\n",
            "sample,Day 7,,Day 0,,y\n,IL6,TNF,IL6,TNF,\n",
            "sample,Day 7,Day 7,Day 0,Day 0,y\n,IL6,TNF,IL6,TNF,\n",
            "day,Day 7,Day 7,Day 0,Day 0,y\nmarker,IL6,TNF,IL6,TNF,\nsample,,,,,\n",
        ],
    )
    def test_two_header_rows_are_joined(self, saved, head):
        table = read_table(saved(head + self.BODY))
        assert list(table) == ["sample", "Day 7 IL6", "Day 7 TNF", "Day 0 IL6", "Day 0 TNF", "y"]
        assert table["sample"].tolist() == ["S1", "S2", "S3"]

    def test_merged_cells_in_a_sheet_are_joined_too(self, tmp_path):
        book = openpyxl.Workbook()
        for row in (["id", "Day 7", None, "Day 0"], [None, "a", "b", "a", "b"], ["x", 1, 2, 3, 4]):
            book.active.append(row)
        for cells in ("A1:A2", "B1:C1", "D1:E1"):
            book.active.merge_cells(cells)
        book.save(tmp_path / "t.xlsx")
        table = read_table(tmp_path / "t.xlsx")
        assert list(table) == ["id", "Day 7 a", "Day 7 b", "Day 0 a", "Day 0 b"]

    @pytest.mark.parametrize("units", [",pg/mL,pg/mL,%,10^9/L,", "Unit,pg/mL,pg/mL,%,-,years"])
    def test_a_row_of_units_is_left_out_and_named(self, saved, units):
        table = read_table(saved(f"sample,a,b,c,d,y\n{units}\n{self.BODY}"))
        assert (list(table), len(table)) == (["sample", *"abcdy"], 3)
        assert "line 2 holds units" in table.attrs["notes"][0]

    @pytest.mark.parametrize("cells", ["QNS,QNS,QNS,QNS,", "<LOD,OOR >,<LOD,OOR >,", ",,,,"])
    def test_a_first_sample_without_numbers_is_no_header(self, saved, cells):
        assert len(read_table(saved(f"sample,a,a,c,d,y\nS0,{cells}\n{self.BODY}"))) == 4

    @pytest.mark.parametrize(
        ("top", "first"),
        [
            (
                "#Patient Identifier\tSex\n#Who\tSex\n#STRING\tSTRING\n#1\t1\nPATIENT_ID",
                "PATIENT_ID",
            ),
            ('!Title\t"a, b"\n' * 100 + "tube_id", "tube_id"),
            ("Study 4\n#Patient Identifier\tSex\nPATIENT_ID", "PATIENT_ID"),
            ("#SampleID", "#SampleID"),
            ("# Made by biom\n#SampleID", "#SampleID"),
        ],
    )
    def test_comments_above_the_header_are_skipped(self, saved, top, first):
        table = read_table(saved(f"{top}\tSEX\nx\tF\ny\t[Not Available]\n#3\tM\n"))
        assert list(table) == [first, "SEX"]
        assert table["SEX"].fillna("gap").tolist() == ["F", "gap", "M"]

    def test_genes_that_became_dates_are_named_but_true_dates_are_not(self, saved):
        (note,) = scan(saved("gene,a,b\n1-Mar,1,2\nCCL3,3,4\nSep-02,5,6\n")).notes
        assert note.level == "warning"
        assert "'1-Mar', 'Sep-02'" in note
        assert not scan(saved("day,a\n1-Mar,1\n20-Jun,3\nunknown,4\n")).notes


class TestLimits:
    @pytest.mark.parametrize(
        ("cell", "value"),
        [
            *[(cell, -np.inf) for cell in ("<LOD", "< LLOQ", "OOR <", "<OOR", "BDL", "Below LOD")],
            *[(cell, np.inf) for cell in ("OOR >", ">ULOQ", "> max", "Above Fit Curve Range")],
            *[(cell, 0.25) for cell in ("<0.5", "< 0,5", "≤0.5", "<=5e-1", "<0.50↓")],
            (">100", 100),
            ("*1.23", 1.23),
            ("<-1.5", -1.5),
        ],
    )
    def test_a_mark_is_a_low_or_high_value_in_features_alone(self, saved, cell, value):
        path = saved(f"id;a\nx;{cell}\ny;2\nz;{cell}\n")
        found = scan(path)
        assert_array_equal(found.values[:, 1], [value, 2, value])
        assert 1 not in found.strays
        assert "marks 2 values" in found.notes[0]
        assert_array_equal(to_numbers(read_table(path), "a", path, limits=True), [value, 2, value])
        with pytest.raises(DataError, match="line 2"):
            to_numbers(read_table(path), "a", path)

    @pytest.mark.parametrize("cell", ["inf", "-Inf", "<inf", "ND", "OOR", "<None>", "<1,234"])
    def test_infinity_and_marks_that_could_mean_two_things_are_refused(self, saved, cell):
        assert scan(saved(f"id;a\nx;1.5\ny;{cell}\n")).strays[1] == (1, cell)

    def test_a_column_of_age_groups_stays_text(self, saved):
        found = scan(saved("id,age,a\nx,>65,1\ny,18-40,2\n"))
        assert np.isnan(found.values[:, 1]).all()
        assert not found.notes

    @pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
    def test_written_marks_read_back(self, tmp_path, name):
        table = pd.DataFrame({"id": list("wxyz"), "a": [-np.inf, 0.1, np.inf, np.nan], "b": 1.0})
        write_table(with_marks(table), tmp_path / name)
        assert_array_equal(scan(tmp_path / name).values[:, 1:], table[["a", "b"]])


class TestSizes:
    @pytest.mark.parametrize("text", ["id,a\n{},1\ny,2\n", "id,{}\nx,1\ny,2\n"])
    @pytest.mark.parametrize("read", [scan, read_table])
    def test_an_enormous_id_or_name_is_refused(self, saved, text, read):
        with pytest.raises(DataError, match="200,000 characters"):
            read(saved(text.format("x" * 200_000)))

    def test_a_long_comment_in_a_short_table_is_read(self, saved):
        assert len(read_table(saved(f"id,note\nx,{'a ' * 5000}a\n"))["note"].iloc[0]) == 10_001

    @pytest.mark.parametrize("name", ["t.csv.gz", "t.rds", "t.xlsx"])
    def test_a_file_that_unpacks_to_far_more_is_refused(self, saved, monkeypatch, name):
        monkeypatch.setattr(sources, "SMALL_BYTES", 10_000)
        path = saved(gzip.compress(b"x,1\n" * 10**6), name)
        if name == "t.xlsx":
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("xl/sharedStrings.xml", b"x,1\n" * 10**6)
        with pytest.raises(DataError, match="100 times its size"):
            read_table(path)
