"""A newcomer's whole way through the demonstration, in Chromium."""

import json
import re
import zipfile

import pandas as pd
import pytest

from tests.browser import DESKTOP, PHONE, chromium
from tests.web.site import serving

UNLABELLED = """() => [...document.querySelectorAll("input:not([type=hidden]), select")]
  .filter((field) => !field.labels.length).length
  + document.querySelectorAll("img:not([alt])").length"""
CUT_OFF = """() => [
  ...[document.documentElement, ...document.querySelectorAll(".scroll, .prose table, pre")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1),
  ...[...document.querySelectorAll(".chart text")].filter((text) => {
    const [own, frame] = [text, text.closest(".chart")].map((one) => one.getBoundingClientRect());
    return own.left < frame.left - 1 || own.right > frame.right + 1
      || own.top < frame.top - 1 || own.bottom > frame.bottom + 1;
  }),
].map((one) => one.textContent.trim().slice(0, 60))"""
REDRAWN = """async () => {
  for (const frame of [1, 2, 3]) await new Promise(requestAnimationFrame);
}"""


class Visit:
    """A visitor who uses the keyboard alone."""

    def __init__(self, page, url):
        self.page, self.url, self.faults = page, url, []
        page.on("console", lambda said: said.type == "error" and self.faults.append(said.text))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("request", lambda sent: url in sent.url or self.faults.append(sent.url))

    def tab_to(self, target):
        for _ in range(80):
            self.page.keyboard.press("Tab")
            if target.evaluate("(element) => element === document.activeElement"):
                assert target.evaluate("(one) => getComputedStyle(one).outlineStyle") != "none"
                return
        pytest.fail(f"The keyboard does not reach {target}")

    def type(self, label, text):
        self.tab_to(self.page.get_by_label(label, exact=True))
        self.page.keyboard.insert_text(text)

    def press(self, role, name):
        self.tab_to(self.page.get_by_role(role, name=name, exact=True).first)
        self.page.keyboard.press("Enter")

    def go(self, role, name):
        with self.page.expect_navigation():
            self.press(role, name)

    def download(self, role, name):
        with self.page.expect_download() as started:
            self.press(role, name)
        return started.value.path()

    def check(self):
        """Every field has a label, and nothing is cut off on a phone or a laptop."""
        assert self.page.evaluate(UNLABELLED) == 0
        for size in (PHONE, DESKTOP):
            self.page.set_viewport_size(size)
            self.page.evaluate(REDRAWN)
            assert self.page.evaluate(CUT_OFF) == [], (self.page.url, size)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with chromium() as browser, serving(tmp_path_factory.mktemp("demo"), "--demo") as server:
        yield browser, server.url


@pytest.fixture
def visit(demo):
    browser, url = demo
    visit = Visit(browser.new_page(viewport=DESKTOP), url)
    visit.page.goto(url)
    yield visit
    visit.page.close()
    assert visit.faults == []


def test_from_her_own_words_to_a_saved_chart(visit):
    page = visit.page
    assert "simulated" in page.inner_text(".about")
    visit.check()
    visit.type("Gene, protein, antibody or cell type", "anti-pertussis toxin IgG")
    visit.go("button", "Search")
    visit.check()
    visit.go("link", "IgG PT")
    assert re.search("PT: pertussis toxin.*aP: .*acellular.*wP: ", page.inner_text(".glossary"))
    visit.tab_to(page.get_by_label("Split by"))
    page.keyboard.press("ArrowDown")
    visit.go("button", "Show")
    assert page.locator(".chart .legendtext").first.text_content().startswith("Female")
    visit.check()
    assert page.locator(".chart .point").count() > 400
    saved = visit.download("button", "Save SVG").read_text()
    for text in ("IgG PT (pertussis toxin) over time", "Cohort 2020, n = 30", "Antibodies"):
        assert text in saved
    visit.go("link", "Antibodies")
    visit.check()


def test_compare_asks_for_a_partial_name_and_offers_each_readouts_days(visit):
    page = visit.page
    page.goto(f"{visit.url}/explore/compare")
    days = page.get_by_label("Day of the vertical readout")
    assert "30" in days.inner_text().split()
    visit.type("Horizontal readout", "plasmabl")
    visit.type("Vertical readout", "Monocytes")
    page.keyboard.press("Tab")
    days.locator("[value='30']").wait_for(state="detached")
    page.get_by_label("Values of the vertical readout").select_option("fold_change")
    days.locator("[value='0']").wait_for(state="detached")
    days.select_option("1")
    visit.go("button", "Plot")
    assert page.locator(".chart").count() == 0
    visit.go("link", "ASCs (Plasmablasts) · Cell frequencies")
    assert page.inner_text("h1").startswith("Monocytes fold change on day 1 against ASCs")
    assert "% of live cells" in page.locator(".xtitle").first.text_content()
    visit.check()


def test_a_long_name_with_markup_is_drawn_whole_and_as_text(visit):
    name = "<b>Lineage</b> negative (CD3-CD19-CD56-HLA-DR-CD123-CD66b-) & more"

    def rename(route):
        figure = json.dumps(name)[1:-1]
        body = route.fetch().text().replace(": Monocytes, day", f": {figure}, day")
        route.fulfill(body=body, content_type="text/html")

    visit.page.route("**/compare?*", rename)
    visit.page.goto(f"{visit.url}/explore/compare?x=Monocytes&y=Monocytes&y_day=1")
    visit.check()
    assert "<b>Lineage</b>" in visit.page.locator(".xtitle").first.text_content()


@pytest.mark.parametrize("address", ["/explore/cohorts", "/explore/assays", "/docs", "/learn"])
def test_no_table_is_cut_off(visit, address):
    visit.page.goto(visit.url + address)
    visit.check()


def test_from_joining_to_her_own_scores_without_a_terminal(visit, tmp_path):
    page = visit.page

    def choose(table):
        table.to_csv(tmp_path / "entry.csv", index=False)
        page.get_by_label("Filled template").set_input_files(tmp_path / "entry.csv")

    visit.go("link", "Compete")
    visit.go("link", "A simulated booster challenge")
    visit.check()
    visit.type("Team name, for the leaderboard", "Newcomers")
    visit.type("E-mail", "new@example.org")
    visit.go("button", "Make the team")
    token = page.inner_text(".token")
    visit.check()
    visit.go("button", "Sign out")
    visit.type("Team token", token)
    visit.go("button", "Sign in")

    visit.go("link", "Get the data")
    visit.check()
    with page.expect_download() as started:
        page.locator("#simulated .button").click()
    with zipfile.ZipFile(started.value.path()) as files:
        entry, antibodies = (
            pd.read_csv(files.open(f"simulated_{name}.tsv"), sep="\t")
            for name in ("template", "day0_plasma_ab_titer")
        )
    day_0 = entry["subject_id"].map(antibodies.set_index("subject_id")["IgG_PT"])
    page.go_back()

    choose(entry.assign(IgG_PT_day14=["high", *range(2, 31)], CCL3_day3=day_0))
    visit.go("button", "Upload")
    problems = page.get_by_role("alert").inner_text()
    assert "line 2, column 'IgG_PT_day14'" in problems and "'CCL3_day3'" in problems
    assert "422" in visit.faults.pop()
    visit.check()
    oversized = {"name": "all.csv", "mimeType": "text/csv", "buffer": bytes(6 << 20)}
    page.get_by_label("Filled template").set_input_files(oversized)
    assert "over 5 MB" in page.get_by_label("Filled template").evaluate("f => f.validationMessage")
    for ascending in (False, True):
        choose(entry.assign(IgG_PT_day14=day_0.rank(ascending=ascending)))
        with page.expect_navigation():
            page.get_by_role("button", name="Upload").dblclick()
    assert "Entry 2 is valid" in page.get_by_role("status").inner_text()
    assert "2 of 10 used" in page.inner_text("#entries") and "Skips 5" in page.inner_text(
        ".entries"
    )
    visit.check()
    visit.go("button", "Make final: entry 1")

    visit.go("button", "Close it and see the scores")
    assert page.locator(".heatmap img").evaluate("(image) => image.naturalWidth") > 0
    assert re.match(r"1\s+Newcomers Your team\s+0\.\d\d", page.inner_text("tr.own"))
    assert "IgG_PT_day14" in page.get_by_role("region", name="Your scores by task").inner_text()
    visit.check()
    visit.go("link", "Tasks and entries")
    visit.go("button", "Open the challenge again")
    visit.go("link", "Leaderboard")
    assert "hidden until the deadline" in page.inner_text("main")
