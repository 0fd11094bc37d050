from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import rcParams
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import Image

from immucast.notes import Note, warning
from immucast.report.fonts import FACES
from immucast.report.glossary import Glossary
from immucast.report.numbers import number
from immucast.report.page import Page, Section, Table, write_page
from immucast.report.style import (
    FULL,
    HALF,
    PALETTE,
    Hover,
    distinct_labels,
    label,
    new_figure,
    save_figure,
    styled,
)
from tests.browser import PHONE, checked_page, chromium

# Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
BLINDNESS = {
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritan": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def written(tmp_path, *parts):
    write_page(Page("Title", sections=[Section("Part", parts)]), tmp_path / "page.html")
    return tmp_path / "page.html"


@styled()
def chart(folder=None, draw=lambda axes: None, hover="a point", width=HALF):
    figure = new_figure(width)
    axes = figure.subplots()
    axes.plot([0, 1, 2], [0, 1, 4], "o")
    draw(axes)
    return save_figure(figure, folder, "one", "One", hovers=[Hover(axes, [[1, 1]], [hover])])


def least_distance(colours, kind):
    """The smallest CIELAB distance between two colours, as one kind of eye sees them."""
    seen = np.clip(
        np.array([to_rgb(one) for one in colours]) ** 2.2 @ np.array(BLINDNESS[kind]).T, 0, 1
    )
    to_xyz = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])
    x, y, z = np.cbrt(to_xyz @ seen.T)
    lab = np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])
    return min(np.linalg.norm(a - b) for a, b in combinations(lab, 2))


@pytest.mark.parametrize("kind", BLINDNESS)
def test_the_palette_stays_apart_for_colour_blind_readers(kind):
    assert least_distance(["#ff7f0e", "#2ca02c"], "protan") < 10  # Matplotlib's own do not.
    assert least_distance(PALETTE, kind) > 10


def test_a_table_sorts_by_value_with_gaps_last_and_can_be_searched(browser, tmp_path):
    rows = [["gap", np.nan], ["tiny", 1e-9], ["large", 12000.0], ["negative", -3.0]]
    rows += [[f"row {k}", k + 1.0] for k in range(30)]
    with checked_page(browser, written(tmp_path, Table("T", ["Name", "Value"], rows))) as page:
        names = page.locator("tbody tr:visible td:first-child")
        for first in (["negative", "tiny"], ["large", "row 29"]):
            page.get_by_role("button", name="Value").click()
            assert names.all_inner_texts()[:2] == first
            assert names.last.inner_text() == "gap"
        page.fill("input", "TINY")
        assert names.all_inner_texts() == ["tiny"]


def test_pointing_at_a_dot_shows_its_name_as_text(browser, tmp_path):
    name = "</script><img src=x>"
    with checked_page(browser, written(tmp_path, chart(hover=name))) as page:
        page.locator("use[style*='#0072b2']").nth(1).hover()
        assert page.inner_text("#tip") == name


@pytest.mark.parametrize(
    ("draw", "fault"),
    [
        (lambda axes: [axes.text(1, 2, word) for word in ("one", "two")], "overlaps"),
        (lambda axes: axes.text(1.9, 2, "far too long " * 4, in_layout=False), "is clipped"),
        (lambda axes: axes.plot([0, 1], color="lime"), "not in the palette"),
    ],
)
def test_the_browser_check_finds_a_faulty_figure(browser, tmp_path, draw, fault):
    path = written(tmp_path, chart(draw=draw))
    with pytest.raises(AssertionError, match=fault), checked_page(browser, path):
        pass


def test_the_browser_check_finds_what_would_not_travel(browser, tmp_path):
    (tmp_path / "page.html").write_text(
        "<img src='beside.png'><script>missing()</script><a href='figures/one.svg'>SVG</a>"
        "<div class='scroll' style='overflow: auto'><p style='width: 600px'>wide</p></div>"
    )
    with pytest.raises(AssertionError) as found, checked_page(browser, tmp_path / "page.html"):
        pass
    assert "beside.png" in str(found.value)
    assert "missing is not defined" in str(found.value)
    assert "figures/one.svg is dead" in str(found.value)
    assert "cut off without a sign" in str(found.value)


def test_an_alarm_leads_then_warnings_then_answers_and_notes_are_folded(browser, tmp_path):
    answers = {"How well?": "Well.", "Can this be trusted?": "No.\nThe plate predicts."}
    notes = [Note("gaps", "Gaps were filled."), warning("drift", "<b>Another scale.</b>")]
    path = tmp_path / "page.html"
    write_page(Page("Title", "", answers, notes, alarming=["Can this be trusted?"]), path)
    with checked_page(browser, path) as page:
        blocks = page.locator("main > *")
        assert [" ".join(text.split()) for text in blocks.all_inner_texts()] == [
            "Can this be trusted? No. The plate predicts.",
            "Warning <b>Another scale.</b>",
            "How well? Well.",
            "1 note on what was done",
        ]
        washes = blocks.evaluate_all("all => all.map((one) => getComputedStyle(one).background)")
        assert len(set(washes)) == 4
        page.pdf()  # Paper cannot be unfolded.
        assert page.get_by_text("Gaps were filled.").is_visible()


def test_a_term_is_explained_once_under_the_first_part_that_shows_it(browser, tmp_path):
    glossary = {
        term: f"<{term}> in words" for term in ("AUROC", "RMSE", "FDR", "lasso", "CI", "PPV")
    }
    parts = [
        chart(draw=lambda axes: axes.set(xlabel="RMSE", ylabel="AUROC")),
        Table("T", ["Metric", "RMSE"], [["FDR", 2]]),
        "The lasso has a lower FDR.",
        Table("U", ["CI"], [[1]]),
    ]
    answers, notes = {"How well?": "AUROC is 0.8."}, [Note("folded", "The lasso ran.")]
    path = tmp_path / "page.html"
    write_page(Page("Title", "", answers, notes, [Section("Part", parts)], glossary=glossary), path)
    with checked_page(browser, path) as page:
        places = {".answers": "AUROC", ".chart": "RMSE", ".chart + .table": "FDR"}
        places |= {".parts > div": "lasso", "div + .table": "CI"}
        for place, term in places.items():
            assert page.locator(f"{place} dd").all_inner_texts() == [f"<{term}> in words."]
        assert page.locator("dd").count() == len(places)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Balanced accuracy, then R² (95% CI).", ["balanced accuracy", "R²", "CI"]),
        ("Its accuracy and two CIs", ["accuracy", "CI"]),
        ("The gene CIITA, ci and inaccuracy", []),
    ],
)
def test_terms_are_found_as_whole_words_and_the_longest_wins(text, terms):
    glossary = Glossary(dict.fromkeys(["accuracy", "balanced accuracy", "CI", "R²"], "words"))
    assert list(glossary.first_used(text)) == terms
    assert not glossary.first_used(text)
    assert not Glossary({}).first_used(text)


def test_a_page_sent_alone_saves_its_figures(browser, tmp_path):
    title = "IFNα <&> 100% #1"
    with styled():
        figure = new_figure()
        figure.subplots().set_title(title)
        path = written(tmp_path, save_figure(figure, None, "one", "One"))
        figure.savefig(tmp_path / "expected.png", dpi=300)
    with checked_page(browser, path) as page:
        for kind in ("SVG", "PNG"):
            with page.expect_download() as started:
                page.get_by_role("button", name=f"Save {kind}").click()
            started.value.save_as(tmp_path / started.value.suggested_filename)
    svg = ElementTree.parse(tmp_path / "one.svg")
    assert title in [text.text for text in svg.findall(".//{*}text")]
    assert "data:font/woff" in svg.findtext("{*}style")
    with Image.open(tmp_path / "one.png") as saved, Image.open(tmp_path / "expected.png") as ours:
        assert saved.size == ours.size
        assert saved.info["dpi"] == pytest.approx((300, 300), abs=0.01)
        ink = [255 - np.array(one.convert("L").reduce(15), float).ravel() for one in (saved, ours)]
    assert np.corrcoef(ink)[0, 1] > 0.95


def test_a_phone_shows_whole_figures_and_marks_what_needs_scrolling(browser, tmp_path):
    wide = Table("Wide", [f"Column{k}" for k in range(8)], [range(8)])
    path = written(tmp_path, chart(width=FULL), wide, Table("Narrow", ["One"], [[1]]))
    with checked_page(browser, path) as page:
        assert page.locator(".more:visible, .enlarge:visible").count() == 0
        page.set_viewport_size(PHONE)
        page.locator(".table .more").first.wait_for()
        assert page.locator(".more:visible").count() == 1
        assert page.locator("svg").bounding_box()["width"] < PHONE["width"]
        page.get_by_role("button", name="Enlarge").click()
        page.locator(".chart .more").wait_for()
        assert page.locator("svg").bounding_box()["width"] > 1.5 * PHONE["width"]


def test_drawing_repeats_to_the_byte_and_leaves_the_users_settings_alone(tmp_path):
    before = dict(rcParams.items())
    for run in "ab":
        chart(tmp_path / run)
    for name in ("one.svg", "one.pdf"):
        first, second = ((tmp_path / run / "figures" / name).read_bytes() for run in "ab")
        assert first == second
    assert dict(rcParams.items()) == before


def test_a_page_draws_labels_in_its_own_font_as_wide_as_they_were_measured(browser, tmp_path):
    name = "CD16+CD56-NKcells.IFNα100.STAT5 of the first visit"
    with styled():
        figure = Figure(figsize=(4, 1))
        looks = ({}, {"weight": "bold"}, {"style": "italic"})
        texts = [figure.text(0, 0.2 * (k + 1), name, **look) for k, look in enumerate(looks)]
        measured = [text.get_window_extent().width / figure.dpi * 72 for text in texts]
        path = written(tmp_path, save_figure(figure, None, "one", "One"))
    with checked_page(browser, path) as page:
        drawn = page.locator("text").evaluate_all("all => all.map((one) => one.getBBox().width)")
        assert drawn == pytest.approx(measured, rel=0.01)
        tools = page.context.new_cdp_session(page)
        root = tools.send("DOM.getDocument")["root"]["nodeId"]
        tools.send("CSS.enable")
        labels = tools.send("DOM.querySelectorAll", {"nodeId": root, "selector": "text"})
        used = [
            (font["postScriptName"], font["isCustomFont"])
            for node in labels["nodeIds"]
            for font in tools.send("CSS.getPlatformFontsForNode", {"nodeId": node})["fonts"]
        ]
        assert used == [(face, True) for face in FACES]


def test_a_label_is_one_short_line_that_keeps_both_ends():
    assert label("CD4\x00T\ncells") == "CD4 T cells"
    assert label("CD45RA+Tregs.IFNa.STAT1", 11) == "CD45R…STAT1"


def test_long_names_that_differ_only_in_the_middle_get_different_labels():
    names = [
        f"neutrophil_treated-vs-untreated_{part}avg_logFC0.4-p_adj0.1" for part in ("", "sub_")
    ]
    assert label(names[0], 30) == label(names[1], 30)
    first, second, short = distinct_labels([*names, "IL6"], 30)
    assert "avg" in first and "sub" in second and short == "IL6"
    assert max(len(first), len(second)) <= 30


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.05, "0.0500"), (9.996, "10.0"), (-1234.5, "-1,234"), (7.6e-6, "7.6e-06"), (-0.0, "0")],
)
def test_numbers_have_three_digits(value, text):
    assert number(value) == text
