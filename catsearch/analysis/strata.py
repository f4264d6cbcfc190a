"""A large sample of inputs, cut down to a few weighted rows that stand for it."""

import numpy as np


def representatives(
    scores: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One row at random from each stratum of the scores, such as predicted outputs, and the strata's sizes.

    The strata narrow to single rows in both tails, so that rare outputs lose nothing.
    """
    if len(scores) <= count:
        return np.arange(len(scores)), np.ones(len(scores))
    # Shifted at random, or all replicates would share one rounding error and none would show it.
    angles = np.pi / 2 * np.r_[0, np.arange(count) + rng.random(), count] / count
    edges = np.unique(np.rint(len(scores) * np.sin(angles) ** 2).astype(int))
    return np.argsort(scores, kind="stable")[rng.integers(edges[:-1], edges[1:])], np.diff(edges).astype(
        float
    )


class WeightedOutputs:
    """The law of the output under each draw, from values of shape (draws, rows) and the rows' weights."""

    def __init__(self, values: np.ndarray, weights: np.ndarray) -> None:
        order = np.argsort(values, axis=1)
        self.values = np.take_along_axis(values, order, axis=1)
        self._below = np.pad(np.cumsum(weights[order], axis=1) / weights.sum(), ((0, 0), (1, 0)))

    def quantiles(self, p: float | np.ndarray) -> np.ndarray:
        """The draws run along the last axis."""
        middles = ((below[:-1] + below[1:]) / 2 for below in self._below)
        return np.array([np.interp(p, at, row) for at, row in zip(middles, self.values, strict=True)]).T

    def shares_above(self, limits: np.ndarray) -> np.ndarray:
        """Shape (limits, draws)."""
        passed = np.array([np.searchsorted(row, limits, side="right") for row in self.values])
        return 1 - np.take_along_axis(self._below, passed, axis=1).T
