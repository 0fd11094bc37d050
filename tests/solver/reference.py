"""A slow and plain solver that shares no code with the real one."""

import numpy as np


def reference_fit(example, l1, l2):
    """Minimise loss + l1 |b| + l2 b² / 2 by accelerated proximal gradient descent.

    Return the intercepts (classes,) and the coefficients (features, classes).
    """
    design = np.column_stack([np.ones(len(example.X)), example.X])
    l1, l2 = np.r_[0, l1][:, None], np.r_[0, l2][:, None]
    classes = int(example.y.max()) + 1 if example.family == "multinomial" else 1

    def gradient(beta):
        return l2 * beta - design.T @ example.residual(design @ beta)

    beta = ahead = np.zeros((design.shape[1], classes))
    rate, run = 1.0, 0
    for _ in range(100_000):
        slope = gradient(ahead)
        moved = ahead - rate * slope
        new = np.sign(moved) * np.maximum(np.abs(moved) - rate * l1, 0)
        step = new - ahead
        if np.abs(step).max() < 1e-12 * rate:
            return new[0], new[1:]
        if not rate * np.vdot(gradient(new) - slope, step) <= np.vdot(step, step):
            rate /= 2  # The loss bends too sharply for a step this long.
            continue
        run = run + 1 if np.vdot(step, new - beta) > 0 else 0  # Momentum that overshot is dropped.
        beta, ahead = new, new + run / (run + 3) * (new - beta)
    raise AssertionError("The reference solver did not converge.")
