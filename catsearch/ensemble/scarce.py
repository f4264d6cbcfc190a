"""What the other levels of a factor say of one that has few runs, or none.

A kernel's own answer there rests on prior variances, which exact runs leave wrong by orders of magnitude, and
on parameters that one or two runs fit perfectly. Calibration has seen too few such rows to notice. So the
level is also taken as one more like the others, whose predictions show how levels differ at any row.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from catsearch.data.runs import Runs
from catsearch.data.schema import Points
from catsearch.members import Member

MOST_LEVELS = 30  # each costs a prediction, and more would pin the spread to within less than an eighth
RARE_SHARE = 0.5  # of the median level's runs. Levels with more are what the calibration is made on.
_MATCHED = 0.9  # further out, the central intervals of two or three levels would be far too wide


class ScarceLevels:
    """For the members of one average, which share these runs."""

    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        # By factor. The masks have a last entry for all higher codes.
        self._unseen, self._rare, self._others = {}, {}, {}
        for f in runs.varying_factors:
            counts, described = runs.level_counts(f), runs.descriptors.get(f)
            self._unseen[f] = np.r_[~described.known if described and described.bridge else counts == 0, True]
            few = counts < RARE_SHARE * np.median(counts[counts > 0])
            # With as many runs as there are other levels, no blend of those could pass through them all.
            count = min(np.sum(~few), MOST_LEVELS)
            self._rare[f] = np.r_[few & (counts > 0) & (counts < count), False]
            self._others[f] = np.argsort(-counts, kind="stable")[: max(count, 2)]

    def rows(self, points: Points) -> np.ndarray:
        """Those with a level that is rare, or that has neither runs nor descriptors."""
        return np.flatnonzero((_cells(self._unseen, points) | _cells(self._rare, points)).any(axis=1))

    def variances(self, members: Sequence[Member], points: Points, own: np.ndarray) -> np.ndarray:
        """(2, members, rows): what takes the place of their `own` variances, and what the levels add."""
        found = np.stack([own, np.zeros_like(own)])
        patterns, which = np.unique(_cells(self._unseen, points), axis=0, return_inverse=True)
        for k in np.flatnonzero(patterns.any(axis=1)):
            rows, factors = np.flatnonzero(which == k), np.flatnonzero(patterns[k]).tolist()
            found[:, :, rows] = np.stack(
                [self._spread(one, points.take(rows), factors) for one in members], 1
            )
        for f, rare in enumerate(_cells(self._rare, points).T):
            if len(rows := np.flatnonzero(rare)):
                found[1][:, rows] += np.square(
                    [self._departure(one, points.take(rows), f) for one in members]
                )
        return found

    def _at_other_levels(self, points: Points, factors: list[int]) -> Points:
        """All the points at one level after another."""
        count = max(len(self._others[f]) for f in factors)
        copies = points.take(np.tile(np.arange(points.n_rows), count))
        for f in factors:
            copies.z[:, f] = np.repeat(np.resize(self._others[f], count), points.n_rows)
        return copies

    def _spread(self, member: Member, points: Points, factors: list[int]) -> np.ndarray:
        """The mean variance within the other levels, and that of one more level about their mean."""
        means, within = np.reshape(
            member.predict(self._at_other_levels(points, factors)), (2, -1, points.n_rows)
        )
        # It follows Student's distribution, for which a normal one stands.
        wider = stdtrit(len(means) - 1, _MATCHED) / ndtri(_MATCHED)
        return np.array([within.mean(axis=0), means.var(axis=0, ddof=1) * (1 + 1 / len(means)) * wider**2])

    def _departure(self, member: Member, points: Points, f: int) -> np.ndarray:
        """The member's mean less a second opinion: kriging with the covariance that the other levels show."""
        runs = self._runs.points.take(np.flatnonzero(np.isin(self._runs.points.z[:, f], points.z[:, f])))
        both = Points(np.r_[points.x, runs.x], np.r_[points.z, runs.z])
        curves = member.mean(self._at_other_levels(both, [f])).reshape(-1, both.n_rows)
        offsets = member.mean(both) - curves.mean(axis=0)
        loadings = (curves - curves.mean(axis=0)) / np.sqrt(len(curves) - 1)
        noise = member.predict(runs)[1] + member.noise_variance(runs) + 1e-12 * loadings.var()
        departures = offsets[: points.n_rows].copy()
        for level in np.unique(points.z[:, f]):
            rows, own = np.flatnonzero(points.z[:, f] == level), np.flatnonzero(runs.z[:, f] == level)
            seen = loadings[:, points.n_rows + own]
            blend = seen @ np.linalg.solve(seen.T @ seen + np.diag(noise[own]), offsets[points.n_rows + own])
            departures[rows] -= blend @ loadings[:, rows]
        return departures


def _cells(masks: dict[int, np.ndarray], points: Points) -> np.ndarray:
    """(rows, factors): whether each level is in its factor's mask."""
    found = np.zeros(points.z.shape, bool)
    for f, mask in masks.items():
        found[:, f] = mask.take(points.z[:, f], mode="clip")
    return found
