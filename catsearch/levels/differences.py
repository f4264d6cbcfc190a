"""Each level's response over the runs, and the gaps between levels with simultaneous intervals."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from catsearch.levels.effects import NEGLIGIBLE, Effects

_VAGUE = 4.0  # a variance so wide that it shrinks no level's offset, and no coefficient of the trend
_RANGES_DRAWN = 4000


class Profile(NamedTuple):
    """In the units of y."""

    responses: np.ndarray  # (C, n): each level's fitted response at the other inputs of each run
    covariance: np.ndarray  # (C, C), of their means over the runs
    freedom: float

    @property
    def means(self) -> np.ndarray:
        return self.responses.mean(axis=1)

    @property
    def errors(self) -> np.ndarray:
        """(C, C): the standard error of each gap between means."""
        own = self.covariance.diagonal()
        return np.sqrt(np.maximum(own + own[:, None] - 2 * self.covariance, 0))

    def reach(self, level: float) -> float:
        """The standard errors that hold all gaps at once: the studentised range of Tukey and Kramer."""
        rng = np.random.default_rng(0)
        ranges = np.ptp(rng.standard_normal((_RANGES_DRAWN, len(self.responses))), axis=1)
        scales = np.sqrt(2 * rng.chisquare(self.freedom, _RANGES_DRAWN) / self.freedom)
        return float(np.quantile(ranges / scales, level))


def profile(effects: Effects) -> Profile:
    """The levels' offsets get a vague prior here, since shrinking them would understate a lone outlier."""
    posterior, members = effects.posterior, effects.codes == np.arange(effects.count)[:, None]
    likelihood, root = posterior.likelihood, np.triu(posterior.state.factor)
    trend = _VAGUE * likelihood.basis.T @ likelihood.basis
    covariance = effects.scale * root.T @ root + trend + _VAGUE * (effects.codes[:, None] == effects.codes)
    covariance += np.diag(NEGLIGIBLE**2 + 1e-11 * covariance.diagonal())
    lower, centre = np.linalg.cholesky(covariance), posterior.state.t.mean()
    alpha = cho_solve((lower, True), (posterior.state.t - centre) / effects.unit)
    shared, own = effects.shared + trend, effects.own + _VAGUE
    process = shared @ alpha + members * alpha @ own

    def response(standard: np.ndarray) -> np.ndarray:
        t = centre + effects.unit * standard
        t = t if likelihood.link is None else likelihood.link.curve(t)
        return np.clip(posterior.transform.inverse(t), *effects.runs.limits)

    # A step as long as a typical error, so that a response on a limit still has a slope.
    step = np.sqrt(effects.smallest)
    slopes = (response(process + step) - response(process - step)) / (2 * step * len(alpha))
    cross = solve_triangular(lower, (slopes @ shared + slopes @ own * members).T, lower=True)
    prior = slopes @ shared @ slopes.T + np.diag(np.sum(slopes @ own * slopes, axis=1))
    floor = np.diag((NEGLIGIBLE * slopes.sum(axis=1)) ** 2)
    # The kernel's other parameters are taken to use up half of what the offsets leave.
    freedom = max((len(alpha) - effects.count) / 2, 1.0)
    return Profile(response(process), prior - cross.T @ cross + floor, freedom)
