"""From a messy workbook to predictions, in Chromium, by keyboard on a small laptop."""

import pandas as pd

from tests.app.running import tiny_study
from tests.browser import chromium

UNLABELLED = """() => [...document.querySelectorAll("input:not([type=hidden]), select, textarea")]
  .filter((field) => !field.labels.length && !field.ariaLabel).length"""
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def messy_workbook(path):
    """Two sheets: one with a title above it, and one with -999 for a gap and retyped ids."""
    features, sheet = tiny_study()
    sheet.loc["S03", "response"] = -999
    with pd.ExcelWriter(path) as book:
        features.to_excel(book, sheet_name="CyTOF", startrow=2)
        book.sheets["CyTOF"]["A1"] = "Run of 3 May"
        sheet.rename(index=lambda name: f"{name.lower()} ").to_excel(book, sheet_name="Clinic")
    return path


def test_from_a_messy_workbook_to_predictions(app, tmp_path):
    with chromium() as browser:
        page, faults = browser.new_page(viewport={"width": 1280, "height": 720}), []
        page.set_default_timeout(60_000)
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on(
            "request",
            lambda sent: sent.url.startswith((app.url, app.link)) or faults.append(sent.url),
        )

        def press(role, name, key="Enter"):
            target = page.get_by_role(role, name=name).first
            target.wait_for()
            page.wait_for_load_state()
            assert page.evaluate(UNLABELLED) == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 1280
            target.press(key)

        page.goto(app.link)
        assert "token" not in page.url
        page.get_by_label("Drop your files here").set_input_files(
            messy_workbook(tmp_path / "my study.xlsx")
        )
        assert page.get_by_label("Outcome", exact=True).input_value() == "response"
        press("button", "Check the study")

        assert "--" not in page.get_by_role("alert").inner_text()
        press("link", "Codes for missing: -999")
        assert page.evaluate("document.activeElement.value") == "-999"
        page.get_by_text("Validation and model").press("Enter")
        page.get_by_label("Repeats", exact=True).fill("1")
        page.get_by_label("Folds", exact=True).fill("3")
        press("checkbox", "Skip the flexible model", "Space")

        press("button", "Edit priors in a grid")
        press("spinbutton", "B cells|IFNa|pS6", "0")
        page.keyboard.press("Enter")
        page.keyboard.type("0.25")
        press("button", "Fill the empty cells")
        press("button", "Save the priors")
        facts = page.locator(".facts").inner_text().split("\n")
        assert facts[2:8] == ["Samples", "23", "Subjects", "23", "Features, by block", "6 in CyTOF"]
        run = page.url.removeprefix(app.url)
        priors = pd.read_csv(app.folder(run) / "data" / "grid_priors.csv", index_col=0)
        edited = ["B cells|IFNa|pS6", "NK cells|IFNa|pS6", "B cells|IFNa|pSTAT1"]
        assert priors.loc[edited, "prior"].tolist() == [0, 0.25, 1]
        assert set(priors["source"]) == {"model-labelled"}

        press("button", "Fit the model")
        page.get_by_role("button", name="Cancel").wait_for()
        page.goto("about:blank")
        app.settled(run)
        page.goto(app.url + run)
        assert "23 samples" in page.frame_locator("iframe").locator("body").inner_text()

        press("link", "Predict")
        page.get_by_text("Drop the new cohort").wait_for()
        page.wait_for_load_state()
        new, truth = tiny_study(8, "N", seed=1)
        new.loc["N07"] += 50
        page.evaluate(DROP, ["new.csv", new.to_csv(sep=";", decimal=",")])
        page.get_by_role("heading", name="8 predictions").wait_for()
        with page.expect_download() as download:
            press("link", "Download predictions.csv")
        predicted = pd.read_csv(download.value.path(), index_col=0)
        assert predicted["predicted"][:7].corr(truth["response"]) > 0.8
        assert "“Predicted” is the expected response." in page.inner_text("main")
        flag = predicted.loc["N07", "flag"]
        assert flag in page.get_by_role("row", name="N07").inner_text()
        page.locator("iframe").scroll_into_view_if_needed()
        page.frame_locator("iframe").get_by_text("pSTAT1").first.wait_for(state="attached")

        page.goto(f"{app.url}/")
        press("button", "Rename response")
        page.keyboard.press("Control+A")
        page.keyboard.type("First try\n")
        press("button", "Delete First try")
        with page.expect_navigation():
            press("button", "Delete for good")
        assert not app.folder(run).exists()
        assert not faults
