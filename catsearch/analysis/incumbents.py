"""Which finished runs could pass for one of the candidates, so that gains count from an allowed run."""

import numpy as np
from scipy.optimize import nnls

from catsearch.analysis.region import Region
from catsearch.data.schema import Points

_NEIGHBOURS, _PROBES = 200, 32
_CLOSE = 0.02  # of a range


def like_candidates(region: Region, runs: Points, candidates: Points, rng: np.random.Generator) -> np.ndarray:
    """A run is like them if it is one, or lies as near their convex hull as they do to that of the others."""
    if not candidates.n_rows:
        return np.zeros(runs.n_rows, bool)
    listed = region.repeats(runs, candidates, free=False)
    judged = ~listed
    if listed.any():
        # A list that holds finished runs, and all the values of another, has left that one out on purpose.
        known = [
            np.isin(own, theirs)
            for own, theirs in zip(np.hstack(runs).T, np.hstack(candidates).T, strict=True)
        ]
        judged &= ~np.all(known, axis=0)
    unit = region.unit(candidates)

    def gap(x: np.ndarray, z: np.ndarray, skipped: int) -> float:
        squares = np.sum((unit - x) ** 2, axis=1) + np.sum(candidates.z != z, axis=1)
        near = np.argsort(squares, kind="stable")[skipped : skipped + _NEIGHBOURS]
        offsets = np.c_[unit[near] - x, candidates.z[near] != z].T
        # The heavy last row makes the weights sum to 1.
        weighted = np.r_[offsets, np.full((1, len(near)), 100.0)]
        return nnls(weighted, np.r_[0 * x, 0 * z, 100.0], maxiter=100 * len(near))[1] if len(near) else 0.0

    if judged.any():
        usual = max(gap(unit[k], candidates.z[k], 1) for k in rng.permutation(candidates.n_rows)[:_PROBES])
        others = runs.take(judged)
        gaps = np.array([gap(x, z, 0) for x, z in zip(region.unit(others), others.z, strict=True)])
        listed[judged] = gaps <= usual + _CLOSE
    return listed
