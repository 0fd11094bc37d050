"""Numbers as the terminal and every page write them."""

import math

from immucast.evaluate.intervals import Estimate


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
