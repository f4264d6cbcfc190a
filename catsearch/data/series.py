"""Recognise a table in long form, in which each run fills several rows: one for each time or position."""

from typing import NamedTuple

import numpy as np

from catsearch.data.schema import Points

_FEWEST_SERIES, _SHORTEST = 8, 3


class Series(NamedTuple):
    along: int  # the numeric input that varies within a run
    runs: np.ndarray  # the run of each row


def series_in(points: Points) -> Series | None:
    """The runs, if rows share all their inputs but one, and those inputs were not crossed in a grid."""
    x, z = points
    if x.shape[1] < 2:
        return None
    counts = 1 + np.count_nonzero(np.diff(np.sort(x, axis=0), axis=0), axis=0)
    likely = np.flatnonzero((counts >= _FEWEST_SERIES) & (counts <= len(x) / _SHORTEST))
    # One of the two with the most values is the run's own; the other may be the time.
    for j in likely[np.argsort(-counts[likely], kind="stable")[:2]]:
        values, first, runs = np.unique(x[:, j], return_index=True, return_inverse=True)
        varying = np.flatnonzero((x != x[first][runs]).any(axis=0))
        on_a_grid = np.allclose(np.diff(values), np.ptp(values) / (len(values) - 1), rtol=0.02)
        if len(varying) == 1 and (z == z[first][runs]).all() and (x.shape[1] > 2 or not on_a_grid):
            return Series(int(varying[0]), runs)
    return None
