"""The delivered model's own forecast of its error on new runs."""

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Points
from catsearch.ensemble.average import Ensemble
from catsearch.gp.untried import n_described

_NEW_ROWS = 500  # as in a test set: enough to meet the few regions that make most of the error


def forecast_error(ensemble: Ensemble) -> float:
    """The root of the mean predicted variance of a new run, in the units of y.

    Leaving a run out opens a hole where the design has none, and so overstates it. Made-up rows overstate it
    too if the inputs depend on each other, since they then leave the runs' region. The smaller one counts.
    """
    runs = ensemble.runs
    if factors := _held_out_whole(runs):
        # A level's own parameters would stand in for its runs when they are left out.
        rows = runs.points.take(np.flatnonzero(runs.scored))
        rows.z[:, factors] = n_described(runs)[factors]
        return _typical(ensemble.predictive(rows).std())
    deviations = [ensemble.left_out().std()[runs.scored]]
    if _drawn_singly(runs) and (rows := rows_like(runs)).n_rows:
        deviations.append(ensemble.predictive(rows).std())
    return min(map(_typical, deviations))


def _typical(deviations: np.ndarray) -> float:
    return float(np.sqrt(np.mean(deviations**2)))


def _held_out_whole(runs: Runs) -> list[int]:
    """The factors with each level in one block, such as subjects. A new block brings a new level of those."""
    return [
        f
        for f in runs.varying_factors
        if len(np.unique(np.c_[runs.points.z[:, f], runs.blocks], axis=0))
        == np.count_nonzero(runs.level_counts(f))
    ]


def rows_like(runs: Runs) -> Points:
    """Rows that were not run, with each input drawn by itself from its distribution among the runs."""
    rng, (x, z) = np.random.default_rng(0), runs.points
    # Sorted first, so that the order of the runs changes nothing.
    numeric = [np.quantile(column, rng.random(_NEW_ROWS)) for column in x.T]
    levels = [rng.choice(np.sort(column), _NEW_ROWS) for column in z.T]
    rows = np.column_stack(numeric + levels)
    seen = set(map(tuple, np.hstack(runs.points).tolist()))
    rows = rows[[tuple(row) not in seen for row in rows.tolist()]]
    new_x, new_z = np.hsplit(rows, [len(numeric)])
    return Points(np.ascontiguousarray(new_x, float), np.ascontiguousarray(new_z, z.dtype))


def _drawn_singly(runs: Runs) -> bool:
    """If not, a made-up row may fall within a series, a batch or the coarse runs, and be too easy."""
    settings = np.unique(np.hstack(runs.points), axis=0)
    return runs.finest is None and len(np.unique(runs.blocks)) >= len(settings)
