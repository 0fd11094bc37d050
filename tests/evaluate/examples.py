"""Two small cohorts without random draws, so that any program can rebuild them."""

import numpy as np
from scipy.special import expit, ndtri

from immucast.families import BINOMIAL, COX, Outcome

N = 120
AT = np.arange(1, N + 1)


def spread(step):
    """Evenly spread shares, in an order that `step` decides."""
    return (AT * step % 127 + 0.5) / 127


SCORE = ndtri(spread(29))
PROBABILITY = expit(-1 + 1.5 * SCORE)
CLASSES = Outcome("y", BINOMIAL, 1.0 * (spread(47) < expit(SCORE - 1.4)), ("0", "1"))
_event, _leaving = np.ceil(-30 * np.log(spread(47)) / np.exp(SCORE)), np.ceil(70 * spread(83))
TIMES = Outcome("day", COX, np.minimum(_event, _leaving), event=1.0 * (_event <= _leaving))
