"""Carry a level matrix over to levels that have no run.

With no descriptors, such a level is one more draw from the prior. With them, it is kriged from the tried
levels under each guess of the factor's bridge, whatever kernel related those to each other.
"""

import numpy as np

from catsearch.data.descriptors import Descriptors, Guess
from catsearch.data.runs import Runs
from catsearch.gp.layout import Slot
from catsearch.kernels.base import scatter
from catsearch.kernels.described import matern


def guessed_correlation(descriptors: Descriptors, guess: Guess, count: int) -> np.ndarray:
    gaps = np.mean([descriptors.squared_gaps(column, count) for column in guess.columns or [None]], axis=0)
    return (1 - guess.own_share) * matern(gaps / guess.length**2) + guess.own_share * np.eye(count)


def _bridged(T: np.ndarray, seen: np.ndarray, descriptors: Descriptors) -> np.ndarray:
    """T on all described levels: ordinary kriging under each guess, and the moments of their mixture."""
    tried, count = np.flatnonzero(seen), len(descriptors.values)
    block, unit = T[np.ix_(tried, tried)], scatter(T, seen)
    mixing, second = np.zeros((count, len(tried))), np.zeros((count, count))
    for guess in descriptors.bridge:
        K = guessed_correlation(descriptors, guess, count)
        inverse = np.linalg.inv(K[np.ix_(tried, tried)])
        simple, mean = K[:, tried] @ inverse, inverse.sum(axis=0)
        left = 1 - simple.sum(axis=1)
        weights = simple + np.outer(left, mean / mean.sum())
        error = K - simple @ K[tried] + np.outer(left, left) / mean.sum()
        mixing += guess.weight * weights
        second += guess.weight * (weights @ block @ weights.T + unit * guess.variance * error)
    # A tried level stays exactly itself, whatever the round-off.
    mixing[tried] = np.eye(len(tried))
    second[:, tried] = mixing @ block
    second[tried] = second[:, tried].T
    second[np.ix_(tried, tried)] = block
    return second


def n_described(runs: Runs) -> np.ndarray:
    """For each factor, the codes that have an identity of their own. All higher ones are alike."""
    counts = [
        len(runs.descriptors[f].values) if f in runs.descriptors else n for f, n in enumerate(runs.n_levels)
    ]
    return np.array(counts, dtype=np.intp)


def extended(slot: Slot, T: np.ndarray, runs: Runs, size: int) -> np.ndarray:
    """The slot's matrix on so many codes, at least `n_described`."""
    seen, descriptors = runs.level_counts(slot.factor) > 0, runs.descriptors.get(slot.factor)
    if descriptors is not None and descriptors.bridge:
        T, seen = _bridged(T, seen, descriptors), descriptors.known
    return slot.kernel.extended(T, seen, size - len(T))
