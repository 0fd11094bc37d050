import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from immucast.cytometry.readers.channels import marker_name, suitable_cofactor
from immucast.cytometry.readers.headers import StatisticHeader, parse_header
from immucast.cytometry.readers.statistics import ALL_CELLS, name_populations

gates = st.from_regex(r"[A-C][A-C0-9+,:_ -]{0,8}[A-C+-]( \(hi\))?", fullmatch=True).filter(
    lambda name: "  " not in name
)
markers = st.from_regex(r"[a-d][a-d0-9_/-]{0,8}(\(Y701\))?", fullmatch=True)
pieces = st.sampled_from(
    [
        *"|/()_ %:",
        "::",
        "Median",
        "median",
        "Count",
        "Freq. of ",
        "Parent",
        "eventCount",
        "CD4",
        "é",
    ]
)


@given(path=st.lists(gates, min_size=1, max_size=4), marker=markers)
def test_headers_give_back_the_gate_and_marker_they_were_made_from(path, marker):
    full, whole, last = "/".join(path), (ALL_CELLS, *path), (ALL_CELLS, path[-1])
    expected = {
        f"{full} | Median (Comp-PE-A :: {marker})": StatisticHeader(
            whole, "median", marker, "Comp-PE-A"
        ),
        f"{full} | Geometric Mean ({marker})": StatisticHeader(whole, "geometric mean", "", marker),
        f"{full} | Count": StatisticHeader(whole, "count"),
        f"{full} | Freq. of Parent (%)": StatisticHeader(whole, "frequency"),
        f"{full} | Freq. of Total": StatisticHeader(whole, "frequency of Total"),
        f"{full},Freq. of Parent": StatisticHeader(whole, "frequency"),
        f"{full},Count": StatisticHeader(whole, "count"),
        f"{full},Median,<PE-A>,{marker}": StatisticHeader(whole, "median", marker, "PE-A"),
        f"{full}|{marker}|median": StatisticHeader(whole, "median", marker),
        f"{path[-1]} median {marker} (Eu153Di)": StatisticHeader(last, "median", marker, "Eu153Di"),
        f"{path[-1]}_Medians_{marker}": StatisticHeader(last, "median", marker),
        f"{path[-1]} eventCount": StatisticHeader(last, "count"),
    }
    assert {text: parse_header(text) for text in expected} == expected


@settings(max_examples=300)
@given(st.lists(pieces, max_size=12).map("".join) | st.text())
def test_any_text_is_a_well_formed_header_or_none(text):
    header = parse_header(text)
    assert header is None or (all(header.path) and header.statistic)
    assert header is None or not header.statistic.startswith("me") or header.label + header.channel


@pytest.mark.parametrize("text", ["Donor", "T | CV (PE-A)", "T | Median (PE-A) (2)", "(" * 5000])
def test_other_columns_are_no_statistics(text):
    assert parse_header(text) is None


@given(st.lists(st.lists(st.sampled_from("ABC"), min_size=1, max_size=4).map(tuple), min_size=1))
def test_distinct_gates_get_distinct_names(paths):
    names, parents = name_populations(paths)
    assert len(set(names.values())) == len(set(paths))
    assert all(parents[names[p]] == names[p[:-1]] for p in paths if p[:-1] in names)


@pytest.mark.parametrize(
    ("label", "channel", "marker"),
    [
        ("153Eu_pSTAT1", "Eu153Di", "pSTAT1"),
        ("STAT3_La139", "", "STAT3"),
        ("", "CD3(110:114)Dd", "CD3"),
        ("CD112", "Cd112Di", "CD112"),
        ("144Nd", "Nd144Di", "Nd144Di"),
        ("", "Comp-PE-A", "PE-A"),
        ("null", "Comp-APC-A", "APC-A"),
        ("CD45RA-", "", "CD45RA-"),
    ],
)
def test_a_marker_loses_its_metal_and_nothing_else(label, channel, marker):
    assert marker_name(label, channel) == marker


@pytest.mark.parametrize(
    ("name", "instrument", "cofactor"),
    [("Eu153Di", "", 5), ("PE-A", "", 150), ("PE-A", "Aurora", 6000), ("HLA-A", "", None)],
)
def test_the_cofactor_suits_the_instrument(name, instrument, cofactor):
    assert suitable_cofactor(["CD141", name], instrument) == cofactor
