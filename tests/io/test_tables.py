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
from immucast.io.output import write_table
from immucast.io.tables import find_column, read_cells, read_table, sheet_names, to_numbers

CLEAN = "sample,a,b\n007,1.5,1200.25\n012,-2.25,3\n013,,4.125\n"
SAVED = {
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": "sample;a;b\n007;1,5;1.200,25\n012;-2,25;3\n013;;4,125\n",
    "thousands spaces": "sample;a;b\n007;1,5;1\u00a0200,25\n012;−2,25;3\n013;-;4,125\n",
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "quoted decimal commas": 'sample,a,b\n007,"1,5","1200,25"\n012,"-2,25",3\n013,,"4,125"\n',
    "title": "Cytokines, plate 1\n\n" + CLEAN,
    "padded title": "Cytokines,,\n,,\n" + CLEAN,
    "export details": "Exported:,2024-01-02\nBy:,lab\n\n" + CLEAN,
    "comment": "# made by a script, version 2, today\n" + CLEAN,
    "group names": ",Serum,\n" + CLEAN,
    "stated separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n012", "\n\n  \n012") + ",,\n,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": '"sample","a","b"\n"007","1.5","1200.25"\n"012","-2.25","3"\n"013","","4.125"',
    **{f"gap as {gap}": CLEAN.replace(",,", f",{gap},") for gap in ("NA", "n/a", ".", "#N/A")},
}


def saved(folder, text, name="table.csv"):
    path = folder / name
    path.write_bytes(text.encode())
    return path


def assert_clean(path):
    table = read_table(path)
    assert table.shape == (3, 3)
    assert table.iloc[:, 0].tolist() == ["007", "012", "013"]
    assert_array_equal(to_numbers(table, "a", path), [1.5, -2.25, np.nan])
    assert_array_equal(to_numbers(table, "b", path), [1200.25, 3, 4.125])


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, way):
    assert_clean(saved(tmp_path, SAVED[way]))


@pytest.mark.parametrize("separator", ["\t", " ", ","])
def test_the_header_that_r_writes_one_field_short_lines_up(tmp_path, separator):
    text = '"a" "b"\n"007" 1.5 1200.25\n"012" -2.25 3\n"013" NA 4.125\n'
    assert_clean(saved(tmp_path, text.replace(" ", separator)))


def test_every_format_gives_the_same_table(tmp_path):
    frame = pd.read_csv(saved(tmp_path, CLEAN), dtype={"sample": str})
    frame.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    frame.set_index("sample").to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.CSV.GZ").write_bytes(gzip.compress(CLEAN.encode()))
    for name in ("t.xlsx", "t.parquet", "t.CSV.GZ"):
        assert_clean(tmp_path / name)


def test_the_index_holds_the_files_line_numbers(tmp_path):
    assert read_table(saved(tmp_path, "Title\n\nid,a\nx,1\n\ny,2\n")).index.tolist() == [4, 6]


def test_a_header_of_numbers_or_with_a_nameless_column_is_still_the_header(tmp_path):
    assert list(read_table(saved(tmp_path, "gene,1,2\nIL6,5,6\nTNF,7,8\n"))) == ["gene", "1", "2"]
    table = read_table(saved(tmp_path, "id,a,b,\nx,1,2,late\ny,3,4,early\nz,5,6,late\n"))
    assert list(table) == ["id", "a", "b", "column 4"]


def test_an_empty_row_among_rows_of_text_loses_none(tmp_path):
    table = read_table(saved(tmp_path, "id,label\nx,case\n\ny,control\nz,case\n"))
    assert table["id"].tolist() == ["x", "y", "z"]


def test_labels_that_could_be_gaps_among_numbers_stay(tmp_path):
    table = read_table(saved(tmp_path, "id,label\nx,None\ny,-\nz,Na\n"))
    assert table["label"].tolist() == ["None", "-", "Na"]


@pytest.mark.parametrize(
    "text",
    ['id,a\nx,"1,234"\ny,"2,500"\n', 'id,a\nx,"1,234"\ny,2.5\n', "id;a;b\nx;1.234;0,5\ny;7;1,5\n"],
)
def test_a_number_that_could_be_a_thousand_times_larger_is_refused(tmp_path, text):
    with pytest.raises(DataError, match=r"line 2: column 'a'.*thousands separator"):
        to_numbers(read_table(saved(tmp_path, text)), "a", "table.csv")


@pytest.mark.parametrize(("last", "fine"), [("2.335", False), ("2.35", True), ("0.335", True)])
def test_points_among_whole_hundreds_may_part_thousands(tmp_path, last, fine):
    table = read_table(saved(tmp_path, f"id,a\nv,1.328\nw,446\nx,121\ny,817\nz,{last}\n"))
    if fine:
        assert to_numbers(table, "a", "table.csv")[0] == 1.328
    else:
        with pytest.raises(DataError, match=r"line 2: column 'a'.*thousands separator"):
            to_numbers(table, "a", "table.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"id,a\n", "no rows of data"),
        (b"id,a,b\nx,1,2\ny,3,4\nz,5", "line 4 .* has 2 fields but the header has 3"),
        (b"id,a\nx,1\ny,2,5\nz,3\n", "line 3 .* decimal commas"),
        (b"id,a\nx,1,5\ny,2,5\n", "line 2 .* 3 fields"),
        (b"sample,a,b\n1,1.5,2,late\n2,2.5,3,early\n", "line 2 .* 4 fields"),
        (b'id,a\nx,1\n"y,2\nz,3\n', "line 3: a quotation mark"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not text"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz"])
def test_a_truncated_file_is_refused(tmp_path, name):
    frame, path = pd.DataFrame({"id": range(200), "a": np.arange(200) / 7}), tmp_path / name
    {"xlsx": frame.to_excel, "parquet": frame.to_parquet, "gz": frame.to_csv}[path.suffix[1:]](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(DataError, match="cut short"):
        read_table(path)


def test_files_past_the_limits_are_refused_also_when_packed(tmp_path, monkeypatch):
    text = "id,a\n" + "x,1\n" * 5000
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", text)
    monkeypatch.setattr(sources, "MAX_BYTES", 1000)
    monkeypatch.setattr(sources, "MAX_WORKBOOK_BYTES", 1000)
    for path in (saved(tmp_path, text), tmp_path / "t.csv.gz", tmp_path / "t.xlsx"):
        with pytest.raises(DataError, match="more than 1,000 bytes"):
            read_table(path)


def test_a_workbook_needs_a_sheet_name_only_if_several_hold_tables(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Ask the lab before you edit this."])
    for name in ("Day 0", "Day #7"):
        sheet = book.create_sheet(name)
        for row in (["sample", "subject"], ["a", name], ["b", None]):
            sheet.append(row)
        sheet.merge_cells("B2:B3")
        book.save(path)
        if name == "Day 0":
            assert read_table(path)["subject"].tolist() == ["Day 0", "Day 0"]
    assert sheet_names(path) == ["Sheet", "Day 0", "Day #7"]
    assert read_table(f"{path}#day #7")["subject"].iloc[0] == "Day #7"
    with pytest.raises(DataError, match="'Day 0', 'Day #7'"):
        read_table(path)


def test_a_stray_cell_in_the_far_corner_is_refused_before_the_sheet_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(DataError, match="reaches to XFD1048576"):
        read_table(tmp_path / "book.xlsx")


def test_raw_cells_keep_their_places(tmp_path):
    grid = read_cells(saved(tmp_path, "Title\n\n,a,b\nx,NA,2\ny,3,4\n")).fillna("")
    assert grid.loc[[1, 2, 4]].to_numpy().tolist() == [
        ["Title", "", ""],
        [""] * 3,
        ["x", "NA", "2"],
    ]


def test_a_column_is_found_however_it_is_typed_but_signs_count():
    assert find_column(["Sample ID", "CD45RA+"], "sample_id") == "Sample ID"
    assert find_column(["CD45RA+"], "CD45RA-") is None


@given(st.lists(st.text('ab,;"\n x', max_size=6).map("<{}>".format), min_size=1, max_size=90))
def test_quoted_cells_survive_wherever_the_chunks_end(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("chunks") / "t.csv"
    pd.DataFrame({"id": range(len(cells)), "text": cells, "n": 1}).to_csv(path, index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "CHUNK", 40)
        assert read_table(path)["text"].tolist() == cells


def test_real_tables_read_as_pandas_reads_them(data):
    for name in ("surgical_site_infection/outcome.csv", "vac18/samples.csv", "vac18/probes.csv"):
        path = data / "studies" / name
        expected = pd.read_csv(path, dtype=str).fillna("")
        assert read_table(path).fillna("").to_numpy().tolist() == expected.to_numpy().tolist()


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_wide_table_keeps_its_labels_when_its_features_are_left_out(tmp_path, suffix):
    far = {"y": [1, 2], "arm": ["a", "b"], "site": [None, "x"], "gene": [3, 4]}
    write_table(
        pd.DataFrame(np.ones((2, 1000))).assign(**far).rename(columns="c{}".format),
        path := tmp_path / f"t{suffix}",
    )
    table = read_table(path, is_label="cy".__eq__)
    assert table.iloc[1, 1000:].to_dict() == {"cy": "2", "carm": "b", "csite": "x"}
