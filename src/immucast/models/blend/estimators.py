"""The blend as scikit-learn estimators."""

from immucast.models.estimators import IENClassifier, IENRegressor
from immucast.models.names import BLEND


class BlendRegressor(IENRegressor):
    """The iEN stacked with curves and kernels, for a numeric outcome.

    A fitted blend holds its training samples' profiles. Its `coef_` and `intercept_` are those of
    the iEN alone, and do not give its predictions.

    Parameters
    ----------
    priors, l1_ratios, phis, n_lambdas, lambda_min_ratio, tune_by, preset : optional
        The iEN's search, as in `IENRegressor`.
    covariates, categorical, blocks, independent_priors, missing, real, seed, jobs : optional
        As in `IENRegressor`.

    Examples
    --------
    >>> import immucast, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(120, 5))
    >>> y = X[:, 0] ** 2
    >>> bool(immucast.BlendRegressor().fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.5)
    True
    """

    _model = BLEND


class BlendClassifier(IENClassifier):
    """The iEN stacked with curves and kernels, for two or more classes.

    A fitted blend holds its training samples' profiles. Its `coef_` and `intercept_` are those of
    the iEN alone, and do not give its predictions.

    Parameters
    ----------
    priors, l1_ratios, phis, n_lambdas, lambda_min_ratio, tune_by, preset : optional
        The iEN's search, as in `IENClassifier`.
    covariates, categorical, blocks, independent_priors, missing, real, seed, jobs : optional
        As in `IENClassifier`.

    Examples
    --------
    >>> import immucast, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(120, 5))
    >>> y = abs(X[:, 0]) > 0.7
    >>> bool(immucast.BlendClassifier().fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.8)
    True
    """

    _model = BLEND
