"""The lasso."""

from dataclasses import replace

from immucast.evaluate.learner import Predict, Training
from immucast.models.ien.search import fit_ien
from immucast.models.names import ELASTIC_NET


def fit_lasso(training: Training) -> Predict:
    """The textbook lasso: the one λ of least inner deviance, with no averaging."""
    settings = replace(
        training.settings,
        l1_ratios=(1.0,),
        phis=(0.0,),
        n_lambdas=50,
        lambda_min_ratio=0.01,
        tune_by="deviance",
        rule="best",
        weigh_blocks=False,
    )
    plain, models = fit_ien(replace(training.study, priors=()), settings)
    respond, model = training.outcome.family.respond, models[ELASTIC_NET]
    return lambda profiles: respond(model(*plain.preparation.apply(profiles)))
