"""Open a page in headless Chromium, and check what every page of ours must hold."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array

from immucast.report.style import DIVERGING, PALETTE, SEQUENTIAL

DESKTOP, PHONE = {"width": 1200, "height": 900}, {"width": 375, "height": 700}

# A label is its rotated box, less the space that a font leaves above and below its letters.
LABEL_FAULTS = """() => {
  const corners = (text) => {
    const { x, y, width, height } = text.getBBox();
    const [top, bottom] = [y + 0.2 * height, y + 0.85 * height];
    return [[x, top], [x + width, top], [x + width, bottom], [x, bottom]].map(
      ([a, b]) => new DOMPoint(a, b).matrixTransform(text.getScreenCTM()));
  };
  const apart = (a, b) => [0, 1].some((side) => {
    const along = (p) => p.x * (a[side + 1].x - a[side].x) + p.y * (a[side + 1].y - a[side].y);
    const [ours, theirs] = [a.map(along), b.map(along)];
    return Math.max(...ours) <= Math.min(...theirs) || Math.max(...theirs) <= Math.min(...ours);
  });
  return [...document.querySelectorAll("svg")].flatMap((svg) => {
    const frame = svg.getBoundingClientRect();
    const place = svg.closest("[id]")?.id;
    const labels = [...svg.querySelectorAll("text")].filter((text) => text.getBBox().width)
      .map((text) => [text.textContent, corners(text)]);
    const outside = (p) => p.x < frame.left - 1 || p.x > frame.right + 1
      || p.y < frame.top - 1 || p.y > frame.bottom + 1;
    return labels.flatMap(([text, box], at) => [
      ...(box.some(outside) ? [`${place}: "${text}" is clipped`] : []),
      ...labels.slice(0, at).filter(([, other]) => !apart(box, other) && !apart(other, box))
        .map(([other]) => `${place}: "${text}" overlaps "${other}"`),
    ]);
  });
}"""
COLOURS = """() => [...new Set([...document.querySelectorAll("svg *")].flatMap((shape) => {
  const { fill, stroke } = getComputedStyle(shape);
  return [fill, stroke].filter((paint) => paint.startsWith("rgb"));
}))].map((paint) => paint.match(/[\\d.]+/g).slice(0, 3).map(Number))"""

DEAD_LINKS = """() => [...document.links].map((link) => link.getAttribute("href"))
  .filter((to) => !to.startsWith("https://"))
  .filter((to) => !(to[0] === "#" && document.getElementById(to.slice(1))))
  .map((to) => `the link to ${to} is dead in a page sent alone`)"""
CUT_OFF = """async () => {
  for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame);
  return [...document.querySelectorAll(".scroll")]
    .filter((frame) => frame.scrollWidth > frame.clientWidth + 1)
    .filter((frame) => !frame.parentNode.querySelector(".more")?.checkVisibility())
    .map((frame) => `"${frame.parentNode.innerText.slice(0, 40)}" is cut off without a sign`);
}"""


@contextmanager
def chromium():
    """Start the browser, or skip the test where there is none."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        try:
            yield browser
        finally:
            browser.close()


def label_faults(page):
    """Name the labels of inline figures that overlap another or leave their figure."""
    return page.evaluate(LABEL_FAULTS)


def colour_faults(page):
    """Name the figures' colours that are not greys, the palette's or its two colour scales'."""
    scales = [colormaps[name](np.arange(256)) for name in (SEQUENTIAL, DIVERGING)]
    safe = 255 * np.vstack([to_rgba_array(PALETTE), *scales])[:, :3]
    return [
        f"the colour {colour} is not in the palette"
        for colour in page.evaluate(COLOURS)
        if np.ptp(colour) > 0 and np.abs(safe - colour).max(axis=1).min() > 1
    ]


@contextmanager
def checked_page(browser, path: Path):
    """Give the page of a self-contained file to a test, then assert that it had no fault."""
    address, faults = path.resolve().as_uri(), []
    page = browser.new_page(viewport=DESKTOP, offline=True)
    page.on("console", lambda said: said.type == "error" and faults.append(f"console: {said.text}"))
    page.on("pageerror", lambda error: faults.append(f"script: {error}"))
    page.on("request", lambda sent: sent.url != address and faults.append(f"request: {sent.url}"))
    page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    try:
        page.goto(address)
        page.evaluate("document.fonts.ready")
        faults += label_faults(page) + colour_faults(page) + page.evaluate(DEAD_LINKS)
        yield page
        page.set_viewport_size(PHONE)
        faults += page.evaluate(CUT_OFF)
        if page.evaluate("document.documentElement.scrollWidth") > PHONE["width"]:
            faults.append("the page is wider than a phone")
    finally:
        page.close()
    assert not faults, "\n".join(faults)


def check_page(path: Path) -> str:
    """Assert that a self-contained page has no fault, and return its text, notes unfolded."""
    with chromium() as browser, checked_page(browser, path) as page:
        for folded in page.locator("summary").all():
            folded.click()
        return page.inner_text("body")
