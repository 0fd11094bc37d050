"""The decision curve, and the calibration of risks by a horizon."""

import numpy as np

from immucast.evaluate.benefit import prevalence
from immucast.interpret.curves import calibration
from immucast.interpret.findings import Findings
from immucast.report.decisions import calibration_words, event_words
from immucast.report.fit.marks import Drawing, Look, key, legend_below
from immucast.report.fit.predictions import GUIDE, calibration_axes, mean_of_repeats
from immucast.report.numbers import number
from immucast.report.style import BLUE, GREEN, HALF, INK, ORANGE, label, new_figure


def decision_curve(findings: Findings) -> Drawing | None:
    if (decisions := findings.result.assessment.decisions) is None:
        return None
    overall, threshold = prevalence(decisions.resamples), decisions.benefit.threshold
    # Beyond the highest risks, the model treats nobody.
    last = min(1, 1.15 * max(np.quantile(decisions.risks, 0.95), threshold, 2 * overall, 0.01))
    curve = decisions.curve[decisions.curve["threshold"] <= 1.1 * last]
    curve = curve.assign(treat_none=0.0)
    figure = new_figure(HALF, 3.1)
    axes, keys = figure.subplots(), []
    looks: dict[str, tuple[str, Look]] = {
        "net_benefit": ("Use the model", {"color": BLUE, "linestyle": "-", "zorder": 3}),
        "covariates_alone": ("Covariates alone", {"color": GREEN, "linestyle": "-."}),
        "treat_all": ("Treat everyone", {"color": ORANGE, "linestyle": "--"}),
        "treat_none": ("Treat nobody", {"color": INK, "linestyle": "-", "linewidth": 0.8}),
    }
    for column, (text, look) in looks.items():
        if column in curve:
            axes.plot(curve["threshold"], curve[column], **look)
            keys.append(key(text, **look))
    rival = curve["net_benefit"] - curve["gain"]
    band = curve["threshold"], rival + curve["gain_lower"], rival + curve["gain_upper"]
    axes.fill_between(*band, color=BLUE, alpha=0.12, linewidth=0)
    axes.axvline(threshold, **GUIDE)
    axes.set(xlim=(0, last), ylim=(-0.35 * overall, 1.2 * overall))
    axes.set(xlabel="Risk above which you would treat", ylabel="Net benefit per sample")
    axes.locator_params(nbins=5)
    legend_below(figure, keys)
    event = event_words(findings.result.study.outcome, decisions.horizon)
    caption = (
        f"Held-out true calls of {event}, less false calls weighed by the odds of the risk"
        f"{mean_of_repeats(findings)}. At the risk that would make you act, the highest line is "
        "the best rule. The band is the 95% interval of the model's lead over treating everyone "
        f"or nobody. The upright line is at {number(threshold)}."
    )
    if findings.result.assessment.calls:
        caption += " The gain quoted for it may differ, since each fold has its own threshold."
    return Drawing(figure, "decision_curve", "Decision curve", caption)


def calibration_by_horizon(findings: Findings) -> Drawing | None:
    decisions = findings.result.assessment.decisions
    if decisions is None or decisions.horizon is None:
        return None
    resamples, outcome = decisions.resamples, findings.result.study.outcome
    x, observed = zip(
        *calibration(resamples.outcome.values == 1, decisions.risks, resamples), strict=True
    )
    figure = new_figure(HALF, 3.1)
    axes = figure.subplots()
    ends = [one.low for one in observed], [one.high for one in observed]
    axes.vlines(x, *ends, color=BLUE, alpha=0.45, linewidth=0.8)
    axes.plot(x, [one.value for one in observed], "o-", color=BLUE, linewidth=0.9)
    when = f"by {label(outcome.name, 20)} = {decisions.horizon:g}"
    calibration_axes(axes, f"Predicted risk {when}", "Observed risk")
    caption = (
        "Held-out risks in equally full bins, against each bin's observed risk, which allows for "
        f"censoring, with 95% intervals. {calibration_words(decisions)}"
    )
    return Drawing(figure, "calibration", "Calibration", caption)
