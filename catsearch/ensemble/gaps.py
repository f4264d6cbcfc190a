"""What the runs cannot show: how the result bends between the few settings of an input.

A fit to three settings can be exact at all of them, and say nothing of a fourth. So each input with few
settings adds a smooth Gaussian process of its own, conditioned to vanish at those settings. Its variance
falls steeply with their number, and is nil for an input that the runs fill. Where a factor fixes an
input, as when each material has its own thickness, the settings are those of the row's own level.
"""

from typing import NamedTuple

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Points

LENGTH = 0.3  # of the Gaussian kernel, as a share of the input's range
SIZE = 1.0  # its deviation, over that of the transformed results
MOST_SETTINGS = 10  # with more, the variance is below any model's own
CONFOUNDED = 0.05  # the share of an input's variance that is left within the levels of a factor
_KNOTS = np.linspace(-0.75, 1.75, 21)


class Gap(NamedTuple):
    """One input with few settings: overall, or within each level of a factor."""

    input: int
    factor: int | None
    low: float
    high: float
    settings: list[list[float]]  # one list, or one for each level
    length: float = LENGTH
    size: float = SIZE

    def _basis(self, x: np.ndarray) -> np.ndarray:
        """Bumps whose inner products approximate the Gaussian kernel. Far outside, nothing changes more."""
        unit = np.clip((x - self.low) / (self.high - self.low), -0.5, 1.5)
        bumps = np.exp(-(((unit[:, None] - _KNOTS) / self.length) ** 2))
        return self.size * bumps / np.linalg.norm(bumps, axis=1, keepdims=True)

    def loadings(self, points: Points) -> np.ndarray:
        """(rows, bumps): times independent standard normals, they give a draw of the process."""
        loadings = self._basis(points.x[:, self.input])
        codes = np.zeros(points.n_rows, int) if self.factor is None else points.z[:, self.factor]
        for code in np.unique(codes[codes < len(self.settings)]):
            if settings := self.settings[code]:
                seen, rows = np.linalg.qr(self._basis(np.array(settings)).T)[0], codes == code
                loadings[rows] -= loadings[rows] @ seen @ seen.T
        # The members already allow for an unseen level.
        return loadings * (codes < len(self.settings))[:, None]

    def strays(self, points: Points, margin: float) -> np.ndarray:
        """The rows further than this share of the range from the runs of their own level."""
        assert self.factor is not None
        spans = np.array([(min(own), max(own)) if own else (-np.inf, np.inf) for own in (*self.settings, [])])
        low, high = spans[np.minimum(points.z[:, self.factor], len(self.settings))].T
        x = points.x[:, self.input]
        return np.maximum(low - x, x - high) > margin * (self.high - self.low)


def gaps_in(runs: Runs) -> tuple[Gap, ...]:
    """One for each input that has few settings, or that a factor fixes."""
    found = []
    for j in runs.varying_inputs:
        x, ends = runs.points.x[:, j], (float(runs.low[j]), float(runs.high[j]))
        if (f := _fixing_factor(runs, x)) is not None:
            own = [_few(x[runs.points.z[:, f] == level]) for level in range(runs.n_levels[f])]
            found.append(Gap(j, f, *ends, own))
        elif len(settings := np.unique(x)) <= MOST_SETTINGS:
            found.append(Gap(j, None, *ends, [settings.tolist()]))
    return tuple(found)


def _fixing_factor(runs: Runs, x: np.ndarray) -> int | None:
    """The factor with the fewest levels that leaves next to none of the input's variance."""
    for f in sorted(runs.varying_factors, key=runs.n_levels.__getitem__):
        codes, counts = runs.points.z[:, f], runs.level_counts(f)
        freedom = len(x) - np.count_nonzero(counts)
        means = np.bincount(codes, x, len(counts)) / np.maximum(counts, 1)
        if 2 * freedom >= len(x) and np.sum((x - means[codes]) ** 2) / freedom < CONFOUNDED * x.var():
            return f
    return None


def _few(values: np.ndarray) -> list[float]:
    """A level's settings, or its ends and middle if it has more: together they span a narrow range."""
    settings = np.unique(values)
    return (settings if len(settings) <= 3 else np.linspace(settings[0], settings[-1], 3)).tolist()
