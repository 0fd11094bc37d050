"""The explorer, the downloads and the pages to learn from."""

import io
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import escape
from scipy.stats import spearmanr

from immucast.challenge.definition import load_challenge
from immucast.store.harmonise import harmonise
from immucast.store.layout import ANTIBODIES, ASSAYS, CELLS, GENES, OLINK
from immucast.store.task import Task
from immucast.web import bulk
from immucast.web.app import create_app
from immucast.web.state.contests import open_contest, publish
from immucast.web.state.database import open_database
from tests.longitudinal import loaded, rewrite
from tests.web.site import frame


@pytest.fixture(scope="module")
def view(booster_store, booster_challenge):
    return booster_challenge.view(booster_store)


def figures(reply):
    return [
        json.loads(text) for text in re.findall(r'application/json">(.*?)</script>', reply.text)
    ]


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("ccl3", "CCL3"),
        ("IL-6", "IL6"),
        ("igg_pt", "IgG PT"),
        ("pt igg4", "IgG4 PT"),
        ("ENSG00000229807.10", "XIST"),
        ("plasmablast", "ASCs (Plasmablasts)"),
    ],
)
def test_search_takes_any_spelling(client, typed, first):
    assert frame(client.get("/explore.csv", params={"q": typed}))["label"][0] == first
    assert first in client.get("/explore", params={"q": typed}).text


@pytest.mark.parametrize("assay", ASSAYS)
def test_a_time_course_holds_the_stores_values(client, view, assay):
    feature = view.features(assay).index[0]
    table = frame(
        client.get("/explore/time-course.csv", params={"assay": assay, "feature": feature})
    )
    assert table["planned_day"].nunique() > 1
    for day, rows in table.groupby("planned_day"):
        expected = view.matrix(assay, day)[feature].to_dict()
        assert dict(zip(rows["subject_id"], rows["value"], strict=True)) == pytest.approx(expected)


def test_a_chart_draws_each_groups_subjects_and_median(client):
    query = "?assay=cells&feature=Monocytes&split=sex"
    table = frame(client.get(f"/explore/time-course.csv{query}")).query(
        "cohort == 2020 and sex == 'Male'"
    )
    traces = figures(client.get(f"/explore/time-course{query}"))[0]["data"]
    subjects, middle = (trace for trace in traces if trace["legendgroup"] == "Male")
    assert [y for y in subjects["y"] if y is not None] == pytest.approx(table["value"].tolist())
    assert middle["y"] == pytest.approx(table.groupby("planned_day")["value"].median().tolist())


def test_fold_changes_leave_the_log_scale_and_units_get_their_own_panel(client, view):
    query = "?assay=olink&feature=IL6&split=cohort"
    table = frame(client.get(f"/explore/time-course.csv{query}&values=fold_change"))
    expected = Task("t", OLINK, "IL6", 1, "fold_change").outcome(view, view.cohorts)
    assert table.query("planned_day == 1")["value"].tolist() == pytest.approx(expected.tolist())
    axes = [
        figure["layout"]["yaxis"] for figure in figures(client.get(f"/explore/time-course{query}"))
    ]
    titles = [axis["title"]["text"].replace(", log scale", "") for axis in axes]
    assert titles == [f"Cytokines (Olink): IL6\n{unit}" for unit in ("NPX (log2)", "pg/mL")]


def test_two_readouts_are_correlated_within_each_cohort(client):
    query = "?x=IgG PT&y=monocytes&y_day=1"
    page, table = (
        client.get(f"/explore/compare{query}"),
        frame(client.get(f"/explore/compare.csv{query}")),
    )
    expected = [
        spearmanr(rows.filter(regex="^[xy]: ")).statistic for _, rows in table.groupby("cohort")
    ]
    shown = [float(rho) for rho in re.findall(r"ρ = ([-\d.]+)", page.text)]
    assert len(shown) == 2 and shown == pytest.approx(expected, abs=1e-3)
    assert "Which “CCL3”?" in client.get("/explore/compare?x=CCL3&y=XIST").text
    assert "No readout is named" in client.get("/explore/compare?x=zzz&y=XIST").text


def test_compare_asks_rather_than_plot_a_partial_name_or_a_day_without_values(client):
    partial = client.get("/explore/compare?x=plasmabl&y=IgG PT")
    assert "Which “plasmabl”?" in partial.text and not figures(partial)
    assert client.get("/explore/compare.csv?x=plasmabl&y=IgG PT").status_code == 400
    for query in ("x_day=30", "x_values=fold_change"):
        reply = client.get(f"/explore/compare?x=Monocytes&y=IgG PT&{query}")
        days = re.findall(r">Day (-?\d+)</a>", reply.text)
        assert "1" in days and "30" not in days and not figures(reply)
    assert "0" not in days


def test_compare_offers_a_tasks_fold_changes(client, view):
    query = "x=IgG PT&y=IgG PT&y_day=14&y_values=fold_change"
    table = frame(client.get(f"/explore/compare.csv?{query}"), index_col=0)
    expected = Task("t", ANTIBODIES, "IgG_PT", 14, "fold_change").outcome(view, view.cohorts)
    assert table["y: IgG PT, day 14"].to_dict() == pytest.approx(expected.to_dict())
    assert {*table["y_assay"], *table["y_unit"]} == {"Antibodies", "fold change over day 0"}


@pytest.fixture(scope="module")
def real(cmipb_store, tmp_path_factory):
    """The site of CMI-PB's third challenge."""
    with open_database(str(tmp_path_factory.mktemp("real") / "db"), create=True) as engine:
        open_contest(engine, load_challenge("cmipb-3"))
        with TestClient(create_app(cmipb_store.root, engine)) as client:
            yield client


def test_multiples_of_a_baseline_do_not_share_an_axis_with_percentages(real):
    query = "?assay=cells&feature=Monocytes&split=cohort"
    percent, relative = figures(real.get(f"/explore/time-course{query}"))
    assert "%" in percent["layout"]["yaxis"]["title"]["text"]
    assert "multiple" in relative["layout"]["yaxis"]["title"]["text"]
    assert {trace["legendgroup"] for trace in relative["data"]} == {"2023"}
    table = frame(real.get(f"/explore/time-course.csv{query}"))
    assert table["unit"].str.contains("multiple").equals(table["cohort"] == 2023)
    assert {*table["assay"]} == {"Cell frequencies"}


def test_rare_days_stay_off_the_axis_and_values_at_the_limit_are_marked(real, cmipb_store):
    query = "?assay=antibodies&feature=IgG_PT"
    figure = figures(page := real.get(f"/explore/time-course{query}"))[0]
    assert figure["layout"]["xaxis"]["ticktext"][-1] == "120" and "386, 402, 428" in page.text
    table = frame(real.get(f"/explore/time-course.csv{query}")).query("cohort == 2020")
    raw = cmipb_store.stream(ANTIBODIES, ["2020"]).read_pandas()
    low = raw.query("isotype == 'IgG' and antigen == 'PT' and MFI < 0.54")
    assert table["planned_day"].max() == 428 and table["at_lower_limit"].sum() == len(low) == 13
    hollow = sum(sum(trace.get("customdata", ())) for trace in figure["data"])
    assert hollow == table.query("planned_day <= 120")["at_lower_limit"].sum()


def test_values_that_fail_the_agreement_check_are_marked_wherever_shown(real, cmipb_store):
    doubt = escape(cmipb_store.doubts[OLINK, "2022"].replace(OLINK, "Cytokines (Olink)"))
    for address in (
        "/explore/time-course?assay=olink&feature=IL6",
        f"/explore/compare?x=IgG PT&y={OLINK}:IL6",
        "/explore/assays",
        "/downloads",
        "/docs",
    ):
        text = real.get(address).text
        assert doubt in text and "keep_doubtful" not in text, address
    table = frame(real.get("/explore/time-course.csv?assay=olink&feature=IL6"))
    assert table["warning"].notna().equals(table["cohort"] == 2022)
    matrix = frame(real.get(f"/downloads/cmipb-3_day0_{OLINK}.tsv"), sep="\t")
    assert {*cmipb_store.subjects()["cohort"][matrix["subject_id"]]} == {"2020", "2021", "2023"}


def test_the_assays_page_counts_subjects_by_cohort(real):
    row = re.search(r">Cell frequencies</a></th>(.*?)</tr>", real.get("/explore/assays").text)[1]
    assert re.findall(r">(\d+)<", row) == ["20", "33", "21", "48"]


def test_one_zip_holds_the_set_and_says_what_each_file_is(client, view):
    archive = zipfile.ZipFile(io.BytesIO(client.get("/downloads/simulated_day0.zip").content))
    guide = " ".join(archive.read("README.txt").decode().split())
    tables = {}
    for name in archive.namelist()[1:]:
        reply = client.get(f"/downloads/{name}")
        assert archive.read(name) == reply.content
        tables[name.removeprefix("simulated_")[:-4]] = table = frame(reply, sep="\t")
        rows = guide.partition(f"{name}: ")[2].partition("Rows: ")[2].split()[0]
        assert rows in (str(len(table)), "Every")
    assert {"outcomes", "template", *(f"day0_{name}" for name in view.assays)} < {*tables}
    subjects = tables["subjects"].set_index("subject_id")
    assert [*subjects] == ["cohort", "role", "age", "biological_sex", "infancy_vac"]
    assert subjects.loc[tables["outcomes"]["subject_id"]].notna().all(axis=None)
    assert subjects.index[subjects["role"] == "test"].tolist() == [
        *tables["template"]["subject_id"]
    ]
    antibodies = tables["readouts"].query(f"assay == '{ANTIBODIES}'")
    kept = antibodies.query("kept")["feature"].tolist()
    assert kept == [*tables[f"day0_{ANTIBODIES}"]][1:] and len(kept) < len(antibodies)
    assert f"{len(kept)} of {len(antibodies)}" in guide


def test_make_up_and_coverage_count_the_subjects(client, view):
    counts = (
        frame(client.get("/explore/cohorts.csv")).groupby("characteristic").sum(numeric_only=True)
    )
    assert len(counts) == 6 and (counts == 12).all(axis=None)
    visits = frame(client.get("/explore/assays.csv?cohort=2022")).query(f"assay == '{CELLS}'")
    subjects = set(view.matrix(CELLS, 0, ["2022"]).index)
    by_day = visits.groupby("planned_day")["subject_id"].agg(set).to_dict()
    assert by_day == dict.fromkeys((-30, -15, 0), subjects)


def test_matrices_are_the_harmonised_ones_and_a_download_resumes(client, view):
    address = f"/downloads/simulated_day0_{ANTIBODIES}.tsv"
    whole = client.get(address)
    np.testing.assert_allclose(
        frame(whole, sep="\t", index_col=0), harmonise(view).matrices[ANTIBODIES]
    )
    rest = client.get(address, headers={"Range": "bytes=10-", "If-Range": whole.headers["ETag"]})
    assert (rest.status_code, rest.content) == (206, whole.content[10:])
    outcomes = frame(client.get("/downloads/simulated_outcomes.tsv"), sep="\t")
    assert set(outcomes["cohort"]) == {2020, 2021} and outcomes["CCL3_day3_fc"].count() > 20


def test_a_large_table_is_compressed_and_a_lost_file_is_written_again(view, tmp_path, monkeypatch):
    monkeypatch.setattr(bulk, "COMPRESSED_FROM_ROWS", 100)
    files = bulk.BulkFiles(view, tmp_path)
    path, digest = files.get(f"2020_{GENES}.tsv.gz", []).result()
    expected = view.stream(GENES, ["2020"]).read_pandas()
    pd.testing.assert_frame_equal(pd.read_csv(path, sep="\t"), expected, check_dtype=False)
    path.unlink()
    assert files.get(path.name, []).result()[1] == digest
    files.close()


def test_a_labs_own_bare_study_with_odd_names_and_its_own_pages(one_cohort, tmp_path):
    name = """=</script><b>'x"\\ & é"""
    rewrite(one_cohort / f"2020LD_{CELLS}.tsv", lambda table: table.replace("NK", name))
    rewrite(one_cohort / "2020LD_subject.tsv", lambda table: table[["subject_id"]])
    (one_cohort / "assays.toml").write_text('[hai]\nfeature = "strain"\nvalue = "titre"\n')
    (one_cohort / "2020_hai.tsv").write_text("specimen_id\tstrain\ttitre\n1\tH1N1\t0\n")
    (pages := tmp_path / "pages").mkdir()
    (pages / "rules.md").write_text("# Our rules\n*Be fair* <script>x</script> [a](javascript:x)")
    (pages / "metric.md").write_text("# Our metric")
    (pages / "about.md").write_text("# Our study\nOf *influenza*.")
    (pages / "plan.png").write_bytes(b"picture")
    (pages / "answers.tsv").write_text("private")
    store = loaded(one_cohort, tmp_path / "store")
    with open_database(str(tmp_path / "db"), create=True) as engine:
        publish(engine, ["2020"])
        with TestClient(create_app(store.root, engine, pages=pages)) as client:
            for address in (
                "",
                "explore/cohorts",
                "explore/assays",
                "downloads",
                "docs",
                "challenges",
            ):
                assert client.get(f"/{address}").status_code == 200
            assert client.get("/explore/time-course?assay=hai&feature=H1N1").status_code == 200
            assert "assays.toml" in client.get("/downloads/index.json").json()["files"]
            assert "H1N1" in client.get("/downloads/day0_hai.tsv").text
            query = {"q": name, "assay": CELLS, "feature": name, "x": name, "y": name}
            for address in ("/explore", "/explore/time-course", "/explore/compare"):
                text = client.get(address, params=query).text
                assert "&lt;b&gt;" in text and "<b>'" not in text
            chart = figures(client.get("/explore/compare", params=query))[0]
            assert name in chart["layout"]["xaxis"]["title"]["text"]
            assert frame(client.get("/explore.csv", params=query))["label"][0] == f"'{name}"
            sent = client.get("/explore/time-course.csv", params=query).headers
            assert re.fullmatch(r'attachment; filename="[\w.]+"', sent["Content-Disposition"])
            assert client.get(f"/api/{CELLS}", params={"cell_type_name": f"eq.{name}"}).json()

            text = client.get("/learn/rules").text
            assert "<em>Be fair</em> &lt;script&gt;" in text and 'href="javascript' not in text
            assert "Our metric" in text and "How entries are scored" not in text
            assert "Of <em>influenza</em>" in client.get("/").text
            assert client.get("/learn/plan.png").content == b"picture"
            assert client.get("/learn/answers.tsv").status_code == 404


@given(
    view=st.sampled_from(["", "/assays", "/time-course", "/compare"]),
    ending=st.sampled_from(["", ".csv"]),
    name=st.sampled_from(["q", "assay", "feature", "cohort", "x", "y", "y_day", "split", "page"]),
    text=st.text(max_size=8) | st.integers().map(str) | st.just(f"{GENES}:\0"),
)
def test_whatever_is_typed_gets_a_view_or_a_refusal(client, view, ending, name, text):
    query = {"assay": GENES, "feature": "XIST", "x": "XIST", "y": "SIM2", name: text}
    reply = client.get(f"/explore{view}{ending}", params=query, headers={"Accept": "text/html"})
    assert reply.status_code in (200, 400, 404, 422)
