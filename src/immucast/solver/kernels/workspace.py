"""Everything that the kernels read and write, as one struct."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, TypeAlias

Reals: TypeAlias = Any  # A pointer to float64.
Singles: TypeAlias = Any  # A pointer to float32.
Integers: TypeAlias = Any  # A pointer to int64.

# COVARIANCE is gaussian with X'X in the place of X, and X'y in the place of y.
GAUSSIAN, COVARIANCE, BINOMIAL, POISSON, MULTINOMIAL, COX = range(6)
ORDER = 6  # Of the polynomial that continues a smooth path.
BATCH = 64  # Changes to the active set that may wait to be added to the kernel matrices.


class Workspace:
    """The problem, the paths to trace, and the state of the current fit.

    Each feature is a row of `columns`, of unit length and padded with zeros to `stride`. Row 0 is
    all zeros, the next `n_free` are unpenalised, and `n_features` penalised ones follow. A *term*
    is a feature in a class, numbered `class * width + row`. Arrays over the active terms hold
    zeros, and so term 0, in every unused place: loops run over whole vectors.
    """

    task: int

    # The problem.
    family: int
    n: int
    stride: int
    classes: int
    blocks: int  # The curvature has rank `blocks * n`.
    n_free: int
    n_features: int
    width: int
    per_width: float  # Its reciprocal.
    columns: Reals
    rough: Singles  # `columns` in single precision: faster, where a product need not be exact.
    units: Reals  # By row: what turns a coefficient into one for the caller's column.
    y: Reals
    weights: Reals  # They sum to 1. For Cox, their logarithms.
    deaths: Reals  # Cox: the weight of the events at each time, at the last row with that time.
    n_gaps: int  # Ordinal: so many last rows are gaps between thresholds. See solver/ordinal.py.
    spread: float
    least_tolerance: float
    loose: float  # The tolerance as a share of the residual's length, where that is more.
    rough_from: float  # From this tolerance up, `rough` serves for `columns` altogether.
    n_start: int
    start_terms: Integers  # The unpenalised terms,
    start: Reals  # their first values,
    prior: Reals  # and a ridge on them that does not depend on lambda.

    # What `standardise` reads: samples × features, and the rows to take.
    X: Reals
    rows: Integers
    X_new: Reals

    # The paths.
    n_scales: int
    n_ratios: int
    n_lambdas: int
    l1_weights: Reals  # (scales, width)
    l2_weights: Reals
    ratios: Reals
    lambdas: Reals  # (scales, ratios, lambdas)
    lengths: Integers  # (scales, ratios): how far to follow each path,
    done: Integers  # and how much of it is recorded.
    followers: Integers  # (scales): see `Paths.followers`.

    # The results. Grid point g adds to the mixes listed from `mix_starts[g]` to the next.
    n_new: int
    new_stride: int
    new_columns: Reals
    new_eta: Reals
    predictions: Reals  # (scales, ratios, lambdas, new rows, classes)
    mix_starts: Integers
    mix_targets: Integers
    mix_weights: Reals
    free_coefficients: Reals  # (mixes, free rows, classes)
    coefficients: Reals  # (mixes, features, classes)

    # The current point of the current path.
    penalty: float
    tolerance: float
    lightest: float  # The least L1 weight.
    ratio: float
    l1: Reals
    l2: Reals
    eta: Reals
    residual: Reals  # Minus the loss's derivative in eta.
    previous_residual: Reals
    curvature: Reals  # C, where C C' is the loss's second derivative in eta.

    # The active terms.
    size: int
    holes: int  # Places that a term has left, and that stay blank until the next new factor.
    terms: Integers
    beta: Reals
    previous: Reals  # Beta at the last lambda but one.
    calm: int  # Lambdas since the active terms changed,
    differences: Reals  # and the backward differences of beta over them.
    pull: Reals  # The signed L1 weight; 0 if the term may take either sign.
    ridge: Reals
    gradient: Reals  # Minus the objective's derivative.
    step: Reals

    # Screening: see screening.py.
    last_dual: Reals
    bounds: Reals  # Minus infinity for a term that is active or may never enter.
    stretch: float  # A true bound is `stretch` times the stored one, plus `slack`.
    slack: float
    margin: float  # The share of its weight within which a term is watched.
    n_watched: int
    watched: Integers

    # The Newton system.
    capacity: int  # The most terms in the primal form.
    dual: int  # Whether the system is over the samples (dual.py) or the terms (primal.py).
    gram: Reals
    gram_size: int
    factor: Reals
    pivots: Reals  # Their reciprocals.
    factored: int  # How many terms the factor covers.
    factor_penalty: float
    needs_factor: int  # Whether conjugate gradients without one have failed on this path.
    damping: float
    factor_curvature: Reals
    drift: float  # How far eta has moved since `factor_curvature`.
    has_kernels: int
    kernels: Reals  # The dual form's matrices K.
    n_waiting: int  # Changes to the active set that are not yet in them,
    n_bordered: int  # and how many of those the dual factor holds as extra rows.
    dual_size: int  # The rows of that factor.
    waiting_terms: Integers
    waiting_weights: Reals
    waiting_rows: Integers
    waiting_factors: Reals
    age: int  # Lambdas since the factor was new,
    effort: int  # the conjugate-gradient steps at them,
    recent_effort: int  # and those at the last one.

    # Scratch.
    listed: Integers
    values: Reals
    class_rows: Integers
    class_labels: Integers
    remainder: Reals
    smoothed: Reals
    search: Reals
    image: Reals
    product: Reals
    eta_change: Reals
    samples: Reals
    whitened: Reals
    strip: Reals
    shift: Reals


@lru_cache  # Every fold of a search asks for one of a few.
def scratch_sizes(
    stride: int, classes: int, width: int, capacity: int, new_stride: int, dual: bool
) -> dict[str, int]:
    """Return the length of each array that starts as zeros. Untouched pages cost no memory."""
    terms, samples = classes * width + capacity, classes * stride
    panels = capacity // 8 + classes + 1
    curvature = max(2, classes * classes) * stride
    by_term = "terms beta previous pull ridge gradient step listed values bounds watched"
    by_term += " remainder smoothed search image product"
    return {
        **dict.fromkeys(
            ("eta", "previous_residual", "last_dual", "eta_change", "samples"), samples
        ),
        **dict.fromkeys(("curvature", "factor_curvature"), curvature),
        **dict.fromkeys(
            ("waiting_terms", "waiting_weights", "waiting_rows", "waiting_factors"), BATCH
        ),
        **dict.fromkeys(("pivots", "shift", "whitened"), max(8 * panels, samples)),
        **dict.fromkeys(by_term.split(), terms),
        **dict.fromkeys(("class_rows", "class_labels"), terms * (classes > 1)),
        **dict.fromkeys(("gram", "factor"), 32 * panels * (panels + 1)),
        "differences": (ORDER + 1) * terms,
        "new_eta": classes * new_stride,
        "strip": 8 * max(8 * panels, samples),
        "kernels": classes * stride * stride * dual,
    }
