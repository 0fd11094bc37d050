"""The tree-growing kernel behind the random forest and Know-GRRF.

scikit-learn's trees cannot penalise a feature's first use, and at cohort sizes they spend most
of their time sorting. Here each column is ranked once, and a node orders its rows by setting one
bit per rank and reading the bits back.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from immucast.arrays import Bools, Floats, Ints

TIE = 1 + 1e-9  # Gains this close are equal, and the first in a random order wins.


class Trees(NamedTuple):
    """Arrays of trees × nodes. A leaf has feature -1; a right child follows its left one."""

    feature: Ints
    threshold: Floats
    left: Ints
    value: Floats
    used: Bools


class Node(NamedTuple):
    """The rows of the node being split, and scratch space that is all zero between scans.

    `sums` is each row's weight × its targets less the node's mean, so that a split's gain is
    Σ S_L² × `balance[n_L]`, where S_L sums the left rows and `balance` is 1/n_L + 1/n_R.
    """

    rows: NDArray[np.uint32]
    weights: NDArray[np.uint32]
    sums: Floats
    balance: Floats
    bits: NDArray[np.uint64]
    weight_at: NDArray[np.uint32]
    sum_at: Floats
    running: Floats


@njit(cache=True, nogil=True, inline="always")
def best_cut(node: Node, size: int, level: NDArray[np.uint32], feature: int) -> tuple[float, int]:
    """Return a feature's largest gain, and the last level that goes left."""
    rows, weights, sums, balance, bits, weight_at, sum_at, running = node
    targets = len(running)
    one = np.uint64(1)
    for i in range(size):
        at = np.uint64(level[feature, rows[i]])
        bits[at >> np.uint64(6)] |= one << (at & np.uint64(63))
        weight_at[at] += weights[i]
        sum_at[0, at] += sums[0, i]
        for k in range(1, targets):
            sum_at[k, at] += sums[k, i]
    best, cut, passed, first = 0.0, np.uint64(0), np.uint64(0), 0.0
    for word in range(len(bits)):
        remaining = bits[word]
        bits[word] = 0
        while remaining:
            at = np.uint64(64 * word) + np.uint64(trailing_zeros(remaining))  # type: ignore[call-arg]
            remaining &= remaining - one
            passed += weight_at[at]
            weight_at[at] = 0
            first += sum_at[0, at]
            sum_at[0, at] = 0
            square = first * first
            for k in range(1, targets):
                running[k] += sum_at[k, at]
                sum_at[k, at] = 0
                square += running[k] ** 2
            gain = square * balance[passed]
            cut = at if gain > best else cut
            best = max(best, gain)
    for k in range(1, targets):
        running[k] = 0
    return best, np.int64(cut)  # type: ignore[return-value]


@njit(cache=True, nogil=True)
def draw(pool: Ints, start: int, stop: int, count: int, rng: np.random.Generator) -> None:
    """Move a random `count` of pool[start:stop] to the front of that stretch."""
    for i in range(start, start + count):
        j = i + int(rng.random() * (stop - i))
        pool[i], pool[j] = pool[j], pool[i]


@njit(cache=True, nogil=True)
def choose_split(
    node: Node,
    size: int,
    level: NDArray[np.uint32],
    candidates: Ints,
    worth: Floats,
    parent_term: float,
) -> tuple[int, int]:
    """Return the winner's place among the candidates and its cut, or -1 if nothing gains."""
    best, winner, winning_cut = 0.0, -1, 0
    perfect = np.sum(node.sums[:, :size] ** 2 / node.weights[:size]) + parent_term
    for place in range(len(candidates)):
        feature = candidates[place]
        if worth[feature] * perfect <= best * TIE:
            continue
        gain, cut = best_cut(node, size, level, feature)
        score = worth[feature] * (gain + parent_term)
        if gain > 1e-12 and score > best * TIE:
            best, winner, winning_cut = score, place, cut
    return winner, winning_cut


@njit(cache=True, nogil=True)
def grow(
    X: Floats,
    level: NDArray[np.uint32],
    targets: Floats,
    bags: Ints,
    tries: int,
    classes: bool,
    penalty: Floats,
    rng: np.random.Generator,
) -> Trees:
    """Grow one tree per row of `bags`, which counts how often each sample is drawn.

    `level` is features × samples, each value's place among its column's distinct values.
    `targets` is samples × columns: a standardised number, a 0/1 column for two classes, or one
    per class. With a non-empty `penalty`, a feature that no split has used yet scores that share
    of its gain, as in the regularised random forest of Deng and Runger.
    """
    n, p = X.shape
    n_trees, width = len(bags), targets.shape[1]
    trees = Trees(
        np.full((n_trees, 2 * n), -1),
        np.zeros((n_trees, 2 * n)),
        np.zeros((n_trees, 2 * n), np.int64),
        np.zeros((n_trees, 2 * n, width)),
        np.zeros(p, np.bool_),
    )
    node = Node(
        np.zeros(n, np.uint32),
        np.zeros(n, np.uint32),
        np.zeros((width, n)),
        np.zeros(bags.sum(axis=1).max() + 1),
        np.zeros(n // 64 + 1, np.uint64),
        np.zeros(n, np.uint32),
        np.zeros((width, n)),
        np.zeros(width),
    )
    worth = penalty.copy() if len(penalty) else np.ones(p)
    # A regularised classifier tries every used feature at every node. They lead the pool.
    retries_used = classes and len(penalty) > 0
    pool, kept = np.arange(p), 0
    spans = np.zeros((2 * n, 2), np.int64)
    for tree in range(n_trees):
        bag = bags[tree]
        rows = np.flatnonzero(bag)
        spans[0, 1] = len(rows)
        current, n_nodes = -1, 1
        while current + 1 < n_nodes:
            current += 1
            start, stop = spans[current]
            mean = trees.value[tree, current]
            total, varies = load(node, rows[start:stop], bag, targets, mean)
            if not varies or (total <= 5 and not classes):
                continue
            parent_term = 0.0
            if retries_used:  # Its score keeps the parent's Σ n_c² / n, halved like the gain.
                purity = np.sum(mean**2) if width > 1 else (mean[0] ** 2 + (1 - mean[0]) ** 2) / 2
                parent_term = total * purity
            fresh = min(tries, p - kept)
            draw(pool, 0, kept, kept, rng)
            draw(pool, kept, p, fresh, rng)
            candidates = pool[: kept + fresh]
            place, cut = choose_split(node, stop - start, level, candidates, worth, parent_term)
            if place < 0:
                continue
            feature = pool[place]
            if retries_used and place >= kept:
                pool[kept], pool[place] = feature, pool[kept]
                kept += 1
            trees.used[feature], worth[feature] = True, 1.0
            lefts, threshold = partition(rows[start:stop], X[:, feature], level[feature], cut)
            trees.feature[tree, current] = feature
            trees.threshold[tree, current] = threshold
            trees.left[tree, current] = n_nodes
            spans[n_nodes] = start, start + lefts
            spans[n_nodes + 1] = start + lefts, stop
            n_nodes += 2
    return trees


@njit(cache=True, nogil=True)
def load(node: Node, rows: Ints, bag: Ints, targets: Floats, mean: Floats) -> tuple[int, bool]:
    """Fill `node` and `mean` from these rows; return their weight and whether they differ."""
    total, varies = 0, False
    for i, row in enumerate(rows):
        node.rows[i], node.weights[i] = row, bag[row]
        total += bag[row]
    for k in range(len(mean)):
        for row in rows:
            mean[k] += bag[row] * targets[row, k]
            varies |= targets[row, k] != targets[rows[0], k]
        mean[k] /= total
        for i, row in enumerate(rows):
            node.sums[k, i] = bag[row] * (targets[row, k] - mean[k])
    for passed in range(1, total):
        node.balance[passed] = total / (passed * (total - passed))
    node.balance[total] = 0
    return total, varies


@njit(cache=True, nogil=True)
def partition(rows: Ints, x: Floats, level: NDArray[np.uint32], cut: int) -> tuple[int, float]:
    """Put the left rows first; return their number and the value midway between the sides."""
    lefts, below, above = 0, -np.inf, np.inf
    for i in range(len(rows)):
        row = rows[i]
        if level[row] <= cut:
            below = max(below, x[row])
            rows[i], rows[lefts] = rows[lefts], row
            lefts += 1
        else:
            above = min(above, x[row])
    return lefts, (below + above) / 2


@njit(cache=True, nogil=True)
def vote(trees: Trees, X: Floats, voters: Bools) -> Floats:
    """Sum the leaves that each row reaches, over the trees that `voters` (trees × rows) marks."""
    sums = np.zeros((len(X), trees.value.shape[2]))
    for tree in range(len(trees.feature)):
        for row in np.flatnonzero(voters[tree]):
            at = 0
            while trees.feature[tree, at] >= 0:
                goes_right = X[row, trees.feature[tree, at]] > trees.threshold[tree, at]
                at = trees.left[tree, at] + goes_right
            for k in range(sums.shape[1]):
                sums[row, k] += trees.value[tree, at, k]
    return sums
