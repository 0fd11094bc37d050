"""A contestant's whole way through the demonstration, in Chromium."""

import re

import pandas as pd
import pytest

from tests.browser import DESKTOP, PHONE, chromium
from tests.web.site import serving

UNLABELLED = """() => [...document.querySelectorAll("input:not([type=hidden]), select")]
  .filter((field) => !field.labels.length).length
  + document.querySelectorAll("img:not([alt])").length"""


def tab_to(page, target):
    """Reach a control with the Tab key alone."""
    for _ in range(80):
        page.keyboard.press("Tab")
        if target.evaluate("(element) => element === document.activeElement"):
            assert target.evaluate("(element) => getComputedStyle(element).outlineStyle") != "none"
            return
    pytest.fail(f"The keyboard does not reach {target}")


def test_from_exploring_to_the_leaderboard_by_keyboard(tmp_path, cli):
    with chromium() as browser, serving(tmp_path, "--demo") as server:
        page, faults = browser.new_page(viewport=DESKTOP), []
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda sent: server.url in sent.url or faults.append(sent.url))

        def press(role, name):
            tab_to(page, page.get_by_role(role, name=name, exact=True).first)
            page.keyboard.press("Enter")

        def check(name):
            assert page.evaluate(UNLABELLED) == 0
            for size in (PHONE, DESKTOP):
                page.set_viewport_size(size)
                assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], name
                page.screenshot(path=tmp_path / f"{name}-{size['width']}.png")

        def go(role, name):
            with page.expect_navigation():
                press(role, name)

        def download(role, name):
            with page.expect_download() as started:
                press(role, name)
            return started.value.path()

        def upload(table):
            table.to_csv(tmp_path / "entry.csv", index=False)
            page.get_by_label("Filled template").set_input_files(tmp_path / "entry.csv")
            go("button", "Upload")

        page.goto(server.url)
        check("home")
        tab_to(page, page.get_by_role("searchbox"))
        page.keyboard.type("igg pt")
        go("button", "Search")
        go("link", "IgG PT")
        tab_to(page, page.get_by_label("Split by"))
        page.keyboard.press("ArrowDown")
        go("button", "Show")
        assert "split=sex" in page.url
        assert page.locator(".chart .legendtext").first.text_content().startswith("Female")
        assert page.locator(".chart .point").count() > 400
        check("time-course")
        assert b"<svg" in download("button", "Save SVG").read_bytes()
        values = pd.read_csv(download("link", "Download the numbers (CSV)"))

        go("link", "Download")
        check("downloads")
        assert len(pd.read_csv(download("link", "2022_subject as TSV"), sep="\t")) == 30

        go("link", "Compete")
        go("link", "A simulated booster challenge")
        entry = pd.read_csv(download("link", "Download the template"), sep="\t")
        tab_to(page, page.get_by_label("Team token"))
        page.keyboard.insert_text(re.search(r"imc_\S+", server.said)[0])
        go("button", "Sign in")
        upload(entry.assign(IgG_PT_day14=["high", *range(2, 31)]))
        assert "line 2, column 'IgG_PT_day14'" in page.get_by_role("alert").inner_text()
        assert "422" in faults.pop()
        check("refused")
        day_0 = values.query("planned_day == 0").set_index("subject_id")["value"]
        for ascending in (False, True):
            upload(
                entry.assign(IgG_PT_day14=entry["subject_id"].map(day_0).rank(ascending=ascending))
            )
        assert "Entry 2 is valid" in page.get_by_role("status").inner_text()
        check("entered")
        go("button", "Make final: entry 1")
        go("link", "Leaderboard")
        assert "hidden until the deadline" in page.inner_text("main")

        cli(
            "host",
            "close",
            "simulated",
            "--database",
            tmp_path / "immucast-demo-site/server.sqlite",
        )
        page.reload()
        assert page.locator(".heatmap img").evaluate("(image) => image.naturalWidth") > 0
        assert re.match(
            r"1\s+Demo team\s+0\.\d\d", page.get_by_role("row", name="Demo team").first.inner_text()
        )
        check("leaderboard")
        assert faults == []
