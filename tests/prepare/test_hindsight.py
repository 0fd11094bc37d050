"""What would give the outcome away: later columns beside it, its parts, and sequencing depth."""

import numpy as np
import pandas as pd
import pytest

from immucast.errors import DataError
from tests.lab_tables import CLINIC, DAY_0, load, said

pytestmark = pytest.mark.usefixtures("in_own_folder")
RNG = np.random.default_rng(0)


def with_columns(*names):
    return DAY_0.assign(**{name: RNG.lognormal(3, 1, 20).round(2) for name in names})


def test_other_outcomes_and_later_visits_beside_the_target_are_left_out():
    later = ["OS_months", "days to discharge", "LengthOfStay", "IL6_d56", "titre week 12"]
    earlier = ["IL6_d0", "CD45", "OS9", "IFN response score", "programmed death ligand 1"]
    sheet = with_columns("titre_d28", *later, *earlier)
    study = load(sheet, target="titre_d28").study
    assert set(study.profiles.features) == {"CRP", "IL6", "TNF", *earlier}
    assert said(study, "by their names", "'IL6_d56'")
    assert "IL6_d56" in load(sheet, target="titre_d28", real="IL6_d56").study.profiles.features


@pytest.mark.parametrize("rise", ["post - pre", "post / pre", "log10(post / pre)"])
def test_a_target_that_two_columns_compute_is_refused(rise):
    sheet = with_columns("pre", "post")
    sheet["y"] = sheet.eval(rise).round(3)
    with pytest.raises(DataError, match=r"computed from columns '(pre|post)' and '(pre|post)'"):
        load(sheet)
    assert "pre" in load(sheet.drop(columns="post")).study.profiles.features


@pytest.mark.parametrize("deeper", [1, 2])
def test_a_small_panel_of_whole_numbers_is_asked_about_where_its_total_predicts(deeper):
    rng, y = np.random.default_rng(1), np.arange(40) % 2
    means = rng.lognormal(3, 1.5, 30) * (deeper**y * rng.lognormal(0, 0.3, 40))[:, None]
    genes = pd.DataFrame(rng.poisson(means)).add_prefix("CXCL").assign(id=range(100, 140))
    outcome = pd.DataFrame({"id": genes["id"], "y": y})
    if deeper > 1:
        with pytest.raises(DataError, match=r"may be raw gene counts.*assay=counts"):
            load(genes, outcome)
    chosen = ["assay=counts"] if deeper > 1 else []
    assert len(load(genes, outcome, transforms=chosen).study.profiles.features) == 30


def test_two_rare_features_in_the_two_largest_outcomes_are_no_parts_of_them():
    sheet = DAY_0.assign(y=[9e6, 4e6, *range(10, 28)], a=np.eye(20)[0] * 3.5, b=np.eye(20)[1] * 2.5)
    assert {"a", "b"} <= set(load(sheet).study.profiles.features)


@pytest.mark.parametrize(
    ("target", "column", "labels"),
    [("days_to_labour", "smoking_status", ["yes", "no"]), ("titre", "event", ["pre", "post"])],
)
def test_another_status_or_a_visit_is_no_event(target, column, labels):
    clinic = CLINIC.rename(columns={"y": target}).assign(**{column: labels * 10})
    assert load(DAY_0, clinic, target).study.outcome.event is None


@pytest.mark.parametrize(
    ("time", "event"), [("y", "event"), ("OS_months", "OS_status"), ("OS.time", "OS")]
)
def test_censored_times_are_not_taken_for_measurements(time, event):
    clinic = CLINIC.rename(columns={"y": time}).assign(**{event: np.arange(20) % 2})
    with pytest.raises(DataError, match=f"event='{event}'.*family='gaussian'"):
        load(DAY_0, clinic, time)
    assert load(DAY_0, clinic, time, family="gaussian").study.outcome.event is None
    other = clinic.assign(titre=np.cos(np.arange(20)) + 2, follow_up=CLINIC["y"])
    assert load(DAY_0, other, "titre").study.outcome.name == "titre"
