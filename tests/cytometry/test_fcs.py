from contextlib import suppress

import flowio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from immucast.cytometry.readers.fcs import open_fcs
from immucast.cytometry.readers.spillover import file_spillover
from immucast.errors import DataError
from tests.fcs_files import write_fcs

EVENTS = [[10, 1], [2000, 2], [5000, 3]]
NAMES = ["APC-A", "PE-A"]


def events_of(path):
    return open_fcs(path).read_events().T


def test_real_files_have_the_events_that_flowio_reads(data):
    paths = sorted((data / "studies").rglob("*.fcs"))
    assert len(paths) == 14
    for path in paths:
        oracle = flowio.FlowData(path)
        assert open_fcs(path).names == oracle.pnn_labels
        assert_array_equal(events_of(path), oracle.as_array(preprocess=False))


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8", "<u2", ">u2", ">u4"])
def test_every_number_type_gives_the_same_events(tmp_path, dtype):
    events = np.random.default_rng(0).integers(0, 1024, (150_001, 2))  # Several blocks.
    assert_array_equal(events_of(write_fcs(tmp_path / "a.fcs", events, NAMES, dtype=dtype)), events)


def test_integers_lose_flag_bits_and_undo_log_amplification_and_gain(tmp_path):
    keywords = {"$P1E": "4,0", "$P2G": "2"}
    path = write_fcs(tmp_path / "a.fcs", [[512, 2**15 + 10]], NAMES, (), keywords, "<u2")
    assert_allclose(events_of(path), [[100, 5]])


def test_of_offsets_that_disagree_the_pair_that_spans_the_data_is_used(tmp_path):
    file = open_fcs(write_fcs(tmp_path / "a.fcs", EVENTS, NAMES, shift=(-1, 0)))
    assert_array_equal(file.read_events().T, EVENTS)
    assert f"{file.data_start}-" in file.notes[0] and f"{file.data_start - 1}-" in file.notes[0]


def test_two_pairs_of_offsets_that_both_span_the_data_are_refused(tmp_path):
    with pytest.raises(DataError, match=r"HEADER .* TEXT .* not certain"):
        open_fcs(write_fcs(tmp_path / "a.fcs", EVENTS, NAMES, shift=(-1, -1), gap=b"    "))


def test_of_two_such_pairs_the_one_right_after_the_keywords_is_used(tmp_path):
    path = write_fcs(tmp_path / "a.fcs", EVENTS, NAMES, shift=(4, 4))
    path.write_bytes(path.read_bytes() + b"    ")
    assert_array_equal(events_of(path), EVENTS)


@pytest.mark.parametrize(("order", "stored"), [("1,2,3,4", [3, 2, 1]), ("4,3,2,1", [1, 2, 3])])
def test_integers_of_24_bits_are_read(tmp_path, order, stored):
    keywords = {"$P1B": 24, "$P1R": 2**24, "$TOT": 1, "$BYTEORD": order}
    path = write_fcs(tmp_path / "a.fcs", stored, ["A"], (), keywords, "<u1")
    assert events_of(path).tolist() == [[0x010203]]


def test_a_latin_1_label_is_read(tmp_path):
    path = write_fcs(tmp_path / "a.fcs", EVENTS, NAMES, ["Ig?"])
    path.write_bytes(path.read_bytes().replace(b"Ig?", "Igµ".encode("latin-1")))
    assert open_fcs(path).labels == ["Igµ", ""]


@pytest.mark.parametrize(("more", "label"), [(b"/$P1S/CD3/", "CD3"), (b"PK\x03\x04/$P1S/", "")])
def test_the_supplemental_text_is_read_if_it_holds_keywords(tmp_path, more, label):
    keywords = {"$BEGINSTEXT": 1000, "$ENDSTEXT": 999 + len(more)}
    path = write_fcs(tmp_path / "a.fcs", EVENTS, NAMES, keywords=keywords)
    path.write_bytes(path.read_bytes().ljust(1000) + more)
    assert open_fcs(path).labels == [label, ""]


def test_a_maker_s_keyword_without_a_value_hides_no_other(tmp_path):
    keywords = {"TUBE": "", "SPILL": "2,APC-A,PE-A,1,0.3,0.1,1", "$P1G": " ", "$COM": ""}
    assert file_spillover(open_fcs(write_fcs(tmp_path / "a.fcs", EVENTS, NAMES, (), keywords)))


def test_a_matrix_without_names_is_for_the_dyes_unless_it_was_applied(tmp_path):
    def spillover(matrix, names=("FSC-A", *NAMES)):
        path = write_fcs(tmp_path / "a.fcs", [1, 2, 3], names, keywords={"$COMP": matrix})
        return file_spillover(open_fcs(path))

    assert spillover("2,1,0.5,0,1").detectors == tuple(NAMES)
    assert spillover("2,1,-0.5,0,1") is None
    with pytest.raises(DataError, match="which 2 channels"):
        spillover("2,1,0.5,0,1", ["FITC-A", *NAMES])


@pytest.mark.parametrize("shift", [(0, 0), (0, 1)])
def test_text_offsets_alone_suffice(tmp_path, shift):
    file = open_fcs(write_fcs(tmp_path / "a.fcs", EVENTS, NAMES, header=False, shift=shift))
    assert_array_equal(file.read_events().T, EVENTS)
    assert not file.notes


def test_a_doubled_delimiter_is_a_delimiter_or_an_empty_value(tmp_path):
    file = open_fcs(write_fcs(tmp_path / "a.fcs", EVENTS, NAMES, ["CD45RA/RO", ""]))
    assert b"/$P1S/CD45RA//RO/" in file.path.read_bytes()
    assert b"/$P2S//$P2B/32/" in file.path.read_bytes()
    assert [channel.label for channel in file.channels] == ["CD45RA/RO", ""]
    assert file.keywords["p2b"] == "32"
    assert "$P2S" in file.notes[0]


@given(
    labels=st.lists(st.from_regex("([abé][ab/é]{0,5})?", fullmatch=True), min_size=2, max_size=2)
)
def test_no_label_shifts_a_later_keyword(tmp_path_factory, labels):
    path = write_fcs(tmp_path_factory.getbasetemp() / "labels.fcs", EVENTS, NAMES, labels)
    assert [channel.label for channel in open_fcs(path).channels] == labels


def test_floats_above_the_declared_range_are_kept(tmp_path):
    assert_array_equal(events_of(write_fcs(tmp_path / "a.fcs", EVENTS, NAMES)), EVENTS)


def test_a_file_cut_anywhere_is_refused(tmp_path):
    path = write_fcs(tmp_path / "a.fcs", EVENTS, NAMES)
    whole = path.read_bytes()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(DataError, match="truncated" if size > 3 else "a.fcs"):
            open_fcs(path)


@given(at=st.integers(0, 240), byte=st.sampled_from(b"/09-.,e \x00\xff"))
def test_a_damaged_byte_never_causes_a_crash(tmp_path_factory, at, byte):
    path = write_fcs(tmp_path_factory.getbasetemp() / "damaged.fcs", EVENTS, NAMES, dtype="<u2")
    content = bytearray(path.read_bytes())
    content[at % len(content)] = byte
    path.write_bytes(content)
    with suppress(DataError):
        assert events_of(path).shape == (3, 2)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"$TOT": 10**10}, "8,589,934,592 bytes of events"),
        ({"$PAR": 10**9}, "2,000 channels"),
        ({"$TOT": "many"}, "'many'"),
        ({"$MODE": "U"}, "list mode"),
        ({"$DATATYPE": "A"}, "FCS 3.1"),
    ],
)
def test_unusable_keywords_are_refused_before_any_event_is_read(tmp_path, keywords, message):
    with pytest.raises(DataError, match=message):
        open_fcs(write_fcs(tmp_path / "a.fcs", EVENTS, NAMES, keywords=keywords))


@pytest.mark.parametrize(("key", "names"), [("SPILL", "PE-A,APC-A"), ("$SPILLOVER", "2,1")])
def test_compensation_undoes_the_spillover(tmp_path, key, names):
    seen = np.array(EVENTS) @ [[1, 0.1], [0.3, 1]]
    keywords = {key: f"2,{names},1,0.3,0.1,1"}
    file = open_fcs(write_fcs(tmp_path / "a.fcs", seen, NAMES, keywords=keywords))
    events = file.read_events()
    file_spillover(file).compensate(events, file.names, file.path)
    assert_allclose(events.T, EVENTS, atol=1e-3)


def test_channels_that_flowjo_compensated_are_not_compensated_again(tmp_path):
    keywords = {"SPILL": "2,APC-A,PE-A,1,0.3,0.1,1"}
    path = write_fcs(tmp_path / "a.fcs", EVENTS, ["FJComp-APC-A", "FJComp-PE-A"], (), keywords)
    assert file_spillover(open_fcs(path)) is None


@pytest.mark.parametrize("spill", ["2,APC-A,PE-A,1,1,1,1", "2,APC-A,X,1,.1,0,1", "2,APC-A,PE-A,1"])
def test_an_unusable_spillover_matrix_is_refused(tmp_path, spill):
    file = open_fcs(write_fcs(tmp_path / "a.fcs", EVENTS, NAMES, keywords={"SPILL": spill}))
    with pytest.raises(DataError, match="compensate="):
        file_spillover(file).compensate(file.read_events(), file.names, file.path)
