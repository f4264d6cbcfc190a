"""The mean result, from a mean on a transformed scale: Duan's (1983) smearing, over the noise of a run.

Under a log, doubt about the function would raise the mean most where the runs say least. So doubt only
widens the intervals. The runs show a transform's bend only between their own extremes, so the noise is cut,
on both sides alike, where it would pass one of those.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from catsearch.kernels.outputs import Transform


class Smearing(NamedTuple):
    """On each member's transformed scale."""

    noise: np.ndarray  # (members, rows): the deviation of a new run's noise
    extremes: np.ndarray  # (2, members, 1), from `extremes_of`

    def take(self, rows: np.ndarray) -> Smearing:
        return self._replace(noise=self.noise[:, rows])

    def around(self, means: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """(members, rows, residuals): where these standardised residuals lead from the means."""
        room = np.maximum(np.minimum(means - self.extremes[0], self.extremes[1] - means), 0)[:, :, None]
        return means[:, :, None] + np.minimum(np.maximum(self.noise[:, :, None] * residuals, -room), room)


def extremes_of(y: np.ndarray, limits: tuple[float, float], transforms: Sequence[Transform]) -> np.ndarray:
    """The least and the largest result on each scale. One on a limit cuts nothing, since the limit does."""
    ends = np.array([y.min(), y.max()])
    bent = np.array([transform.forward(ends)[0] for transform in transforms])
    return np.where(ends == limits, [-np.inf, np.inf], bent).T[:, :, None]
