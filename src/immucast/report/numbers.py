"""Numbers, and the names of scores, as the terminal and every page write them."""

import math

from immucast.evaluate.intervals import Estimate
from immucast.evaluate.metrics import Metric


def number(value: float) -> str:
    """Three significant digits, without an exponent at everyday sizes."""
    if not math.isfinite(value):
        return "undefined"
    if value == 0 or not 1e-4 <= abs(value) < 1e9:
        return f"{value + 0:.3g}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.3g}"))))
    return f"{value:,.{max(0, 2 - magnitude)}f}"


def with_interval(estimate: Estimate, lead: str = "95% CI ") -> str:
    if math.isnan(estimate.value) or not estimate.low < estimate.high:
        return number(estimate.value)
    return f"{number(estimate.value)} ({lead}{number(estimate.low)} to {number(estimate.high)})"


def how_much_better(gain: Estimate) -> str:
    """The words before "than". A loss is not called unclear, which would suggest a gain."""
    return "better" if gain.above_zero else "not clearly better" if gain.value > 0 else "no better"


def in_text(metric: Metric) -> str:
    """A metric's label as it stands inside a sentence."""
    keeps_case = metric.label.split()[0].isupper() or metric.kind == "correlation"
    return metric.label if keeps_case else metric.label.lower()


def rho_text(rho: float) -> str:
    return f"{rho:z.2f}".replace("-", "−")
