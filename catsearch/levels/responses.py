"""The predicted response of each level of one factor, at common values of the other inputs.

Notation: C levels, R reference rows, D draws. A level is a point with R coordinates, in the units of y.
"""

from functools import cached_property

import numpy as np

from catsearch.ensemble.average import Ensemble
from catsearch.gp.clustering import distances, level_curves

N_DRAWS = 48
_ANCHORS = 400
_LEAST_SIGNAL = 2.0  # the spread of the levels over its error
_NEGLIGIBLE = 1e-3  # of the standard deviation of y


class Responses:
    """Everything is computed on first use."""

    def __init__(self, ensemble: Ensemble, factor: int) -> None:
        self.ensemble, self.factor, self.runs = ensemble, factor, ensemble.runs
        self.count = self.runs.n_levels[factor]
        self.reference = self.runs.points.spread_evenly(int(np.clip(2000 // self.count, 8, 32)), factor)

    @cached_property
    def _by_member(self) -> list[np.ndarray]:
        return [
            level_curves(member.mean, self.reference, self.factor, self.count)
            for member in self.ensemble.members
        ]

    @cached_property
    def curves(self) -> np.ndarray:
        """(C, R): the members' medians, averaged."""
        medians = [
            np.clip(member.transform.inverse(curves.ravel()), *self.ensemble.limits)
            for member, curves in zip(self.ensemble.members, self._by_member, strict=True)
        ]
        return (self.ensemble.weights @ medians).reshape(self.count, -1)

    @cached_property
    def distance(self) -> np.ndarray:
        return distances(self.curves)

    @property
    def differ(self) -> bool:
        return bool(self.distance.max() > _NEGLIGIBLE * self.runs.y.std() > 0)

    @cached_property
    def resolved(self) -> bool:
        """Whether the differences between the levels stand clear of their uncertainty."""
        uncertainty = np.median(np.var(self.draws - self.curves, axis=1).mean(axis=1))
        return bool(self.curves.var(axis=0).mean() > _LEAST_SIGNAL**2 * uncertainty)

    @cached_property
    def draws(self) -> np.ndarray:
        """(D, C, R): other curves that the runs allow.

        The posterior takes the fitted places of the levels for certain, and so agrees with whatever the
        kernel has learned by heart. But only a level's own runs can place it. So each level also moves,
        in the directions in which the levels differ, by the standard error of that many runs.
        """
        rng, points = np.random.default_rng(0), self.reference.at_each_level(self.factor, self.count)
        drawn = self.ensemble.draws(points, N_DRAWS, rng, False, _ANCHORS).T.reshape(-1, *self.curves.shape)
        centred = self.curves - self.curves.mean(axis=0)
        _, lengths, axes = np.linalg.svd(centred, full_matrices=False)
        shape = (lengths / lengths[0])[:, None] * axes * np.sqrt(len(axes.T))
        moves = rng.standard_normal((N_DRAWS, self.count, len(axes))) @ shape
        return drawn + moves * self._standard_errors[:, None]

    @cached_property
    def _standard_errors(self) -> np.ndarray:
        rows = self.reference.take(slice(None, None, 4))
        predictive = self.ensemble.predictive(rows.at_each_level(self.factor, self.count))
        # Unlike a standard deviation, the span of the middle two thirds ignores a transform's wild tails.
        spans = [
            np.ptp(predictive.member_quantiles(k, np.array([-1, 1])), axis=1)
            for k in range(len(predictive.means))
        ]
        variance = (predictive.weights @ np.square(spans) / 4).reshape(self.count, -1).mean(axis=1)
        return np.sqrt(variance / np.maximum(self.runs.level_counts(self.factor), 0.25))


def axis_deviations(curves: np.ndarray) -> np.ndarray:
    """The standard deviations of the levels along their main axes, over the first."""
    deviations = np.linalg.svd(curves - curves.mean(axis=0), compute_uv=False)
    return deviations / (deviations[0] or 1.0)
