"""The API, against pandas on the same rows."""

import asyncio
import operator
from threading import Semaphore

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from immucast.store.fetch import any_of
from immucast.store.layout import ANTIBODIES, CELLS, GENE_ID, GENES
from immucast.web import tables
from immucast.web.postgrest import parse_list, parse_query
from tests.web.site import frame

CSV = {"Accept": "text/csv"}
TESTS = {"eq": "eq", "neq": "ne", "gt": "gt", "gte": "ge", "lt": "lt", "lte": "le"}


@pytest.fixture(scope="module")
def titres(booster_store, booster_challenge):
    return booster_challenge.view(booster_store).stream(ANTIBODIES).read_pandas()


@given(
    column=st.sampled_from(["specimen_id", "antigen", "MFI"]),
    test=st.sampled_from(list(TESTS)),
    negated=st.booleans(),
    row=st.integers(0, 2000),
    order=st.sampled_from(["isotype", "MFI_normalised"]),
    descending=st.booleans(),
    offset=st.integers(0, 20),
    limit=st.integers(0, 20),
)
def test_queries_equal_pandas(
    client, titres, column, test, negated, row, order, descending, offset, limit
):
    value = titres[column].tolist()[row]
    matching = titres[getattr(operator, TESTS[test])(titres[column], value) != negated]
    by = list(dict.fromkeys([order, "specimen_id", "isotype", "antigen"]))
    expected = matching.sort_values(by, ascending=[not descending or c != order for c in by])
    query = {
        column: f"{'not.' * negated}{test}.{value}",
        "order": order + ".desc" * descending,
        "offset": offset,
        "limit": limit,
    }
    reply = client.get(f"/api/{ANTIBODIES}", params=query, headers={"Prefer": "count=exact"})
    if offset > len(matching):
        assert reply.status_code == 416
    else:
        assert reply.json() == expected[offset : offset + limit].to_dict("records")
    assert reply.headers["Content-Range"].endswith(f"/{len(matching)}")


@given(st.lists(st.text('a1 ,.()"\\é', min_size=1), max_size=5))
def test_a_list_is_read_as_a_client_wrote_it(values):
    assert parse_list("c", any_of(values).removeprefix("in.")) == values


def test_the_forms_of_cmipb_clients_work(client, titres):
    reply = client.get("/api/v2/ab_titer?select=antigen,MFI", headers=CSV | {"Range": "5-9"})
    assert reply.headers["Content-Range"] == "5-9/*"
    expected = titres[["antigen", "MFI"]][5:10].reset_index(drop=True)
    pd.testing.assert_frame_equal(frame(reply), expected, check_dtype=False, rtol=1e-12)
    (subject,) = client.get("/api/v5_1/subject?subject_id=eq.3&year_of_birth=lt.2020-01-01").json()
    assert subject["year_of_birth"].endswith("-01-01")
    for test in ("eq.ASCs (Plasmablasts)", 'in.("ASCs (Plasmablasts)", x)', "ilike.*plasma*"):
        rows = client.get(f"/api/{CELLS}", params={"cell_type_name": test}).json()
        assert {row["cell_type_name"] for row in rows} == {"ASCs (Plasmablasts)"}
    assert len(client.get("/api/subject?subject_id=gt.2&subject_id=lte.4").json()) == 2
    assert (
        client.head("/api/subject", headers={"Prefer": "count=exact"}).headers["Content-Range"]
        == "0-35/36"
    )
    assert client.get("/api/subject?race=eq.x' OR '1'='1").json() == []


def test_escapes_aliases_and_offsets_are_as_in_postgrest(client):
    def cells(pattern):
        rows = client.get(f"/api/{CELLS}", params={"cell_type_name": pattern}).json()
        return {row["cell_type_name"] for row in rows}

    assert "NK" in cells("like.*_*") and cells(r"like.N\K") == {"NK"}
    assert cells(r"like.*\_*") == {name for name in cells("is.not_null") if "_" in name} != set()
    assert cells(r"ilike.*\%*") == cells("not.is.not_null") == set()
    # The order is the table's column's, though an alias has taken its name.
    address = "/api/subject?select=subject_id:dataset,id:subject_id&order=subject_id.desc&limit=1"
    assert client.get(address).json() == [{"subject_id": "2022_dataset", "id": 36}]
    assert client.get(address, headers=CSV).text.startswith("subject_id,id\n")
    past = client.get("/api/subject?offset=37", headers={"Prefer": "count=exact"})
    assert (past.status_code, past.headers["Content-Range"]) == (416, "*/36")
    assert client.get("/api/subject?offset=37").json() == []


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("colour=eq.red", "no column 'colour'"),
        ("select=count(*)", "no column"),
        ('order=race";--', "no column"),
        ("subject_id=1", "operator.value"),
        ("subject_id=eq.one", "a whole number"),
        ("subject_id=eq." + "9" * 40, "a whole number"),
        ("subject_id=in.(1", "must read in."),
        ("subject_id=in.(" + "1," * 1000 + "1)", "at most 1,000"),
        ("subject_id=gt.0&" * 21, "at most 20"),
        ("race=like.*a*a*a*a", "up to 3"),
        ("race=is.true", "'null'"),
        ("race=like.a%5C", "ends in"),
        ("select=Race:dataset,race", "the same name"),
        ('select=a"b:race', "no column"),
        ("select=" + ",".join(f"a{n}:race" for n in range(40)), "at most 20"),
        ("limit=-1", "negative"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_query_is_refused_with_its_cause(client, query, cause):
    reply = client.get(f"/api/subject?{query}")
    assert reply.status_code == 400
    assert cause in reply.json()["message"]


def test_a_long_reply_streams_the_same_rows_and_frees_its_place(client, titres, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 64)
    monkeypatch.setattr(tables, "STREAMED_FROM_ROWS", 100)
    for _ in range(tables.STREAMS_AT_ONCE + 1):
        reply = client.get(f"/api/{ANTIBODIES}?offset=7")
        assert "Content-Length" not in reply.headers
    assert reply.json() == titres[7:].to_dict("records")
    assert reply.headers["Content-Range"] == f"7-{len(titres) - 1}/*"
    table = frame(client.get(f"/api/{ANTIBODIES}", headers=CSV))
    pd.testing.assert_frame_equal(table, titres, check_dtype=False)


def test_a_client_that_stops_reading_loses_its_place(client, monkeypatch):
    monkeypatch.setattr(tables, "STREAMED_FROM_ROWS", 100)
    monkeypatch.setattr(tables, "LONGEST_PAUSE", 0.01)

    async def stall(*message):
        await asyncio.sleep(60)

    async def ask_and_stall():
        public = client.app.state.custodian.showing().publication
        query = parse_query(GENES, public.columns[GENES], (), [])
        for _ in range(tables.STREAMS_AT_ONCE):
            reply = await client.app.state.tables.reply(public, query, as_csv=True, count=False)
            await reply({"type": "http"}, stall, stall)

    client.portal.call(ask_and_stall)
    assert client.get(f"/api/{GENES}").status_code == 200


def test_queries_past_their_limits_are_refused(client, monkeypatch):
    monkeypatch.setattr(tables, "MOST_SORTED_ROWS", 100)
    monkeypatch.setattr(tables, "SHALLOW_ROWS", 100)
    assert "first 100 only" in client.get(f"/api/{GENES}?order=tpm").json()["message"]
    assert client.get(f"/api/{GENES}?order=tpm&limit=10&offset=95").status_code == 400
    assert client.get(f"/api/{GENES}?order=tpm&limit=100").status_code == 200
    assert client.get(f"/api/{GENES}?order=tpm&specimen_id=eq.1").status_code == 200
    monkeypatch.setattr(tables, "STREAMED_FROM_ROWS", 100)
    monkeypatch.setattr(client.app.state.tables, "_streams", Semaphore(0))
    assert client.get(f"/api/{GENES}").headers["Retry-After"]
    assert client.get(f"/api/{GENES}?tpm=gt.0&limit=100").status_code == 200
    assert client.get(f"/api/{GENES}?{GENE_ID}=eq.ENSG00000277632.1&tpm=gt.40").status_code == 200
    monkeypatch.setattr(tables, "LONGEST_SECONDS", 0)
    assert "did not end" in client.get(f"/api/{GENES}?limit=1").json()["message"]
