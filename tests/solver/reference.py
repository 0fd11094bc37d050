"""A slow and plain solver that shares no code with the real one."""

import numpy as np


def reference_fit(example, l1, l2):
    """Minimise loss + l1 |b| + l2 b² / 2 by accelerated proximal gradient descent.

    Return the intercepts, and the coefficients as (features, multinomial classes or 1).
    """
    top = int(example.y.max())
    columns = top + 1 if example.family == "multinomial" else 1
    # The ordinal thresholds must start in falling order.
    intercepts = -np.arange(top) if example.family == "ordinal" else np.zeros(columns)
    l1, l2 = (np.r_[0 * intercepts, np.repeat(weights, columns)] for weights in (l1, l2))

    def parts(beta):
        return beta[: len(intercepts)], beta[len(intercepts) :].reshape(-1, columns)

    def gradient(beta):
        intercept, coefficients = parts(beta)
        residual = example.residual(intercept + example.X @ coefficients)
        return l2 * beta - np.r_[residual.sum(axis=0), example.slope(residual).ravel()]

    beta = ahead = np.r_[intercepts, np.zeros(example.X.shape[1] * columns)]
    rate, run = 1.0, 0
    for _ in range(100_000):
        slope = gradient(ahead)
        moved = ahead - rate * slope
        new = np.sign(moved) * np.maximum(np.abs(moved) - rate * l1, 0)
        step = new - ahead
        if np.abs(step).max() < 1e-12 * rate:
            return parts(new)
        if not rate * np.vdot(gradient(new) - slope, step) <= np.vdot(step, step):
            rate /= 2  # The loss bends too sharply for a step this long.
            continue
        run = run + 1 if np.vdot(step, new - beta) > 0 else 0  # Momentum that overshot is dropped.
        beta, ahead = new, new + run / (run + 3) * (new - beta)
    raise AssertionError("The reference solver did not converge.")
