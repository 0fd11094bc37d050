"""The iEN, the elastic net and the lasso, tuned and fitted on one training set."""

from dataclasses import replace

from immucast.arrays import Floats
from immucast.evaluate.metrics import respond
from immucast.evaluate.search import fit_all_rows, tune
from immucast.models.comparators.training import Predictor, Training
from immucast.models.ien.linear import Linear
from immucast.models.ien.space import ELASTIC_NET
from immucast.models.ien.training import Job
from immucast.study import Profiles


def fit_penalised(training: Training) -> dict[str, Linear]:
    """Return the iEN, the elastic net and the baseline, by name."""
    job = Job.of(training.study, training.settings)
    return fit_all_rows(job, tune(job))[1]


def linear_predictor(training: Training, model: Linear) -> Predictor:
    def predict(profiles: Profiles) -> Floats:
        return respond(training.outcome.family, model(*training.prepared(profiles)))

    return predict


def fit_lasso(training: Training) -> Predictor:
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
    plain = Training(replace(training.study, priors=()), settings)
    return linear_predictor(plain, fit_penalised(plain)[ELASTIC_NET])
