import numpy as np
import pandas as pd
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from immucast.errors import DataError
from immucast.io import rows
from immucast.io.blocks import name_blocks
from immucast.io.matrix import read_matrix
from immucast.io.tables import read_table

WIDE = pd.DataFrame(
    {"IL6": [4.2, -0.3, np.nan], "NA": [1.0, 2.0, 3.5]},
    pd.Index(["007", "S2", "S3"], name="sample"),
)


def read(folder, text, **options):
    (folder / "f.csv").write_text(text)
    return read_matrix(folder / "f.csv", **options)


def assert_wide(matrix):
    frame = pd.DataFrame(matrix.values, matrix.samples, matrix.features)
    assert frame.shape == WIDE.shape
    assert_array_equal(frame.loc[WIDE.index, WIDE.columns], WIDE)


LONG = WIDE.reset_index().melt("sample", var_name="feature")
LAYOUTS = {
    "wide": WIDE.to_csv(),
    "ids last": WIDE.reset_index().iloc[:, ::-1].to_csv(index=False),
    "row numbers first": WIDE.reset_index().to_csv(),
    "with notes and subjects": WIDE.assign(note=["", "late", "ok"], patient=[1, 1, 2]).to_csv(),
    "with a footer": WIDE.to_csv() + "Mean,1.95,2.2\nSD,n/a,1.3\n",
    "transposed": WIDE.T.to_csv(),
    "transposed, names last": WIDE.T.reset_index().iloc[:, ::-1].to_csv(index=False),
    "long": LONG.to_csv(index=False),
    "long, shuffled, with units": LONG.assign(unit="pg/ml").iloc[::-1, ::-1].to_csv(index=False),
    "long, other names": LONG.to_csv(index=False, header=["tube", "what", "pg/ml"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_matrix(tmp_path, layout):
    assert_wide(read(tmp_path, LAYOUTS[layout], samples=WIDE.index))


def test_features_in_rows_are_known_by_the_corner_or_by_the_expected_features(tmp_path):
    assert_wide(read(tmp_path, WIDE.T.to_csv(index_label="Gene")))
    assert_wide(read(tmp_path, WIDE.T.to_csv(), features=["IL6"]))


def test_typed_formats_give_the_same_matrix(tmp_path):
    WIDE.to_parquet(tmp_path / "f.parquet")
    WIDE.to_excel(tmp_path / "f.xlsx")
    rdata.write_rds(tmp_path / "f.rds", WIDE.set_axis(WIDE.index.astype(object)))
    for name in ("f.parquet", "f.xlsx", "f.rds"):
        assert_wide(read_matrix(tmp_path / name))


@pytest.mark.filterwarnings("ignore")
def test_anndata_and_mudata_give_blocks_and_an_outcome_table(tmp_path):
    anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
    from scipy.sparse import csr_matrix

    with pd.option_context("future.infer_string", False):
        wide = WIDE.set_axis(WIDE.index.astype(object)).set_axis(
            WIDE.columns.astype(object), axis=1
        )
        cells = anndata.AnnData(wide, obs=pd.DataFrame({"y": [1, 2, 3]}, wide.index))
        cells.layers["double"] = csr_matrix(2 * wide.to_numpy())
        cells.write_h5ad(tmp_path / "f.h5ad")
        other = anndata.AnnData(wide.add_prefix("p"))
        mudata.MuData({"rna": cells, "protein": other}).write(tmp_path / "f.h5mu")
    assert_wide(read_matrix(tmp_path / "f.h5ad"))
    assert_array_equal(read_matrix(f"{tmp_path}/f.h5ad#double").values, 2 * WIDE)
    assert read_table(tmp_path / "f.h5ad")["y"].tolist() == ["1", "2", "3"]
    blocks = name_blocks([tmp_path / "f.h5mu"])
    assert list(blocks) == ["protein", "rna"]
    assert_wide(read_matrix(str(blocks["rna"])))


def test_each_repeat_keeps_its_row_and_its_line(tmp_path):
    long = read(tmp_path, "sample,feature,value\nS01,IL6,2.0\nS01,IL6,5.0\nS02,IL6,3.1\n")
    wide = read(tmp_path, "sample,IL6\nS01,2.0\nS01,5.0\nS02,3.1\n")
    for matrix, what in ((long, "has 'IL6'"), (wide, "occurs")):
        assert matrix.values.tolist() == [[2], [5], [3.1]]
        assert f"'S01' {what} more than once, in lines 2 and 3" in matrix.repeat_text(np.arange(2))


def test_a_vendors_export_is_sent_to_the_features_command(tmp_path):
    with pytest.raises(DataError, match="immucast features"):
        read(tmp_path, "Sample,Assay,Concentration,Calc. Concentration\nS1,IL6,,4.2\nS1,TNF,,1\n")


def test_a_repeated_header_keeps_both_columns_numbered(tmp_path):
    matrix = read(tmp_path, "sample,a,a,a (2)\nS1,1,2,3\nS2,4,5,6\n")
    assert matrix.features.tolist() == ["a", "a (3)", "a (2)"]
    assert matrix.values[0].tolist() == [1, 2, 3]
    assert "repeats 1 name ('a')" in matrix.notes[0]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["high", "2"], "holds 'high', which is not a number"),
        (["1", "Inf"], "infinite"),
        (["1", "1e999"], "infinite"),
    ],
)
def test_text_among_numbers_is_refused_by_column_sample_and_content(tmp_path, cells, message):
    text = "sample,IL6,b\n" + "".join(f"S{i},{cell},1\n" for i, cell in enumerate(cells))
    with pytest.raises(DataError, match=message):
        read(tmp_path, text)


def test_a_wide_table_with_a_population_and_a_count_is_not_long(tmp_path):
    matrix = read(tmp_path, "sample,population,count,IL6\nS1,EUR,5,1\nS2,AFR,6,2\nS3,EUR,7,3\n")
    assert matrix.features.tolist() == ["count", "IL6"]


def test_measurements_stay_features_whatever_their_names(tmp_path):
    matrix = read(tmp_path, "sample,PT,NO,mouse,donor\nS1,40,2,0.5,1\nS2,80,7,0.7,1\n")
    assert matrix.features.tolist() == ["PT", "NO", "mouse"]
    assert "ids are not features ('donor')" in matrix.notes[0]


def test_a_table_without_a_header_is_refused(tmp_path):
    with pytest.raises(DataError, match="Add a header"):
        read(tmp_path, WIDE.to_csv(header=False), samples=WIDE.index)


def test_a_table_without_ids_is_refused(tmp_path):
    with pytest.raises(DataError, match="no column of sample ids"):
        read(tmp_path, "a,b\n0.5,1\n0.7,2\n")


@given(
    values=arrays(float, (70, 3), elements=st.floats(-1e30, 1e30) | st.just(np.nan)),
    decimal=st.sampled_from(".,"),
)
def test_numbers_read_back_exactly_across_chunks(tmp_path_factory, values, decimal):
    values[0] = 0.25  # One number that settles the decimal mark.
    path = tmp_path_factory.mktemp("numbers") / "f.csv"
    frame = pd.DataFrame(values, [f"S{i}" for i in range(70)], list("abc"))
    frame.to_csv(path, sep=";", decimal=decimal)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "CHUNK", 100)
        assert_array_equal(read_matrix(path).values, values)


def test_the_authors_r_matrix_is_the_standardised_ltp_table(data):
    theirs, ours = (read_matrix(data / "ltp" / name) for name in ("test_data.rda", "features.csv"))
    assert_array_equal(theirs.samples, ours.samples)
    assert_array_equal(theirs.features, ours.features)
    standardised = (ours.values - ours.values.mean(axis=0)) / ours.values.std(axis=0, ddof=1)
    assert_allclose(theirs.values, standardised, atol=1e-3)


@pytest.mark.parametrize(("last", "names"), [("c", ["CD4", "TNF"]), ("a", ["CD4", "TNF", "Cd4"])])
def test_a_retyped_name_in_a_long_table_is_one_feature_unless_a_sample_has_both(
    tmp_path, last, names
):
    path = tmp_path / "long.csv"
    path.write_text(f"sample,gene,value\na,CD4,1\na,TNF,2\nb,CD4,3\nb,TNF,4\n{last},Cd4,5\n")
    matrix = read_matrix(path)
    assert matrix.features.tolist() == names and np.nansum(matrix.values) == 15
