"""The predictive distribution of new runs, row by row: a calibrated mixture of back-transformed Gaussians.

Under member k, a result is  inverse_k(mean_k + sd_k h(ε)),  cut at the limits of y, where ε is
standard normal and h is the calibration.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from catsearch.ensemble.calibration import Calibration
from catsearch.ensemble.smearing import Smearing
from catsearch.kernels.outputs import Transform

# The deviation is taken with results cut at this many widths of the 95% interval beyond its ends. That is 5.9
# deviations for a normal distribution, and so changes nothing there.
FENCE = 1.0
_ENDS = np.array([0.025, 0.975])
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(16)
_NODE_WEIGHTS = _NODE_WEIGHTS / _NODE_WEIGHTS.sum()


@dataclass(frozen=True)
class Predictive:
    """`means` and `deviations` are (members, rows), each on its member's transformed scale.

    Without `smearing`, the mean result is taken over the whole distribution, as the deviation is.
    `unscaled` is the share of each variance that keeps its size under any other calibration.
    """

    weights: np.ndarray
    transforms: list[Transform]
    means: np.ndarray
    deviations: np.ndarray
    limits: tuple[float, float] = (-np.inf, np.inf)
    calibration: Calibration = Calibration()  # noqa: RUF009  (immutable)
    fence: float = FENCE
    smearing: Smearing | None = None
    unscaled: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Predictive:
        smearing = self.smearing and self.smearing.take(rows)
        unscaled = None if self.unscaled is None else self.unscaled[:, rows]
        means, deviations = self.means[:, rows], self.deviations[:, rows]
        return replace(self, means=means, deviations=deviations, smearing=smearing, unscaled=unscaled)

    def growth(self, factors: np.ndarray | float) -> np.ndarray | float:
        """Of each member's spread about each row, if the calibration's scale grows by these factors."""
        if self.unscaled is None:
            return factors
        return np.sqrt(factors**2 * (1 - self.unscaled) + self.unscaled)

    def calibrated(self, calibration: Calibration) -> Predictive:
        """The same under another calibration."""
        factor = calibration.scale / self.calibration.scale
        growth = self.growth(factor)
        unscaled = None if self.unscaled is None else self.unscaled / growth**2
        return replace(
            self, calibration=calibration, deviations=self.deviations * growth / factor, unscaled=unscaled
        )

    def member_quantiles(self, member: int, normal: np.ndarray) -> np.ndarray:
        """One member's results at normal scores that broadcast against (rows, 1), before the limits."""
        t = self.means[member, :, None] + self.deviations[member, :, None] * self.calibration.stretch(normal)
        return self.transforms[member].inverse(t)

    def _fences(self) -> tuple[np.ndarray | float, np.ndarray | float]:
        """A tail that passes through a log, or a member of little weight, must not carry the moments away."""
        if self.fence == np.inf:
            return self.limits
        low, high = self.interval.T[:, :, None]
        reach = self.fence * (high - low)
        return np.maximum(low - reach, self.limits[0]), np.minimum(high + reach, self.limits[1])

    @cached_property
    def interval(self) -> np.ndarray:
        """The central 95% interval of each row."""
        return self.quantiles(_ENDS)

    def member_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each member's mean and standard deviation in the units of y, by Gauss-Hermite quadrature."""
        fences = self._fences()
        means, deviations = np.empty_like(self.means), np.empty_like(self.means)
        for member in range(len(means)):
            values = np.clip(self.member_quantiles(member, _NODES), *fences)
            means[member] = values @ _NODE_WEIGHTS
            values -= means[member, :, None]
            deviations[member] = np.sqrt(values**2 @ _NODE_WEIGHTS)
        return means, deviations

    def member_means(self) -> np.ndarray:
        """Each member's mean result."""
        if self.smearing is None:
            return self.member_moments()[0]
        values = self.smearing.around(self.means, self.calibration.stretch(_NODES))
        for member, transform in enumerate(self.transforms):
            values[member] = transform.inverse(values[member])
        return self._within_limits(values) @ _NODE_WEIGHTS

    def mean(self) -> np.ndarray:
        return self._within_limits(self.weights @ self.member_means())

    def std(self) -> np.ndarray:
        means, deviations = self.member_moments()
        centre = self._within_limits(self.weights @ means)
        return np.sqrt(self.weights @ (deviations**2 + (means - centre) ** 2))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.mean(), self.std()

    def _within_limits(self, y: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(y, self.limits[0]), self.limits[1])

    def residuals(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Under each member: the standardised residual of y before calibration, and its derivative by y."""
        t, slope = np.array([transform.forward(y) for transform in self.transforms]).swapaxes(0, 1)
        return (t - self.means) / self.deviations, slope / self.deviations

    def probabilities(self, y: np.ndarray, within_ties: np.ndarray | float = 0.5) -> np.ndarray:
        """P(result < y), plus the share `within_ties` of the point mass where y lies on a limit."""
        below = self.weights @ ndtr(self.calibration.unstretch(self.residuals(y)[0])[0])
        below = np.where(y <= self.limits[0], within_ties * below, below)
        return np.where(y >= self.limits[1], below + within_ties * (1 - below), below)

    def quantiles(self, probabilities: np.ndarray) -> np.ndarray:
        """Shape (rows, probabilities). The mixture's quantile lies among its members' own."""
        normal = ndtri(probabilities)
        used = np.flatnonzero(self.weights).tolist()
        own = np.array([self.member_quantiles(member, normal) for member in used])
        guess = np.tensordot(self.weights[used], own, 1)
        if len(own) > 1:
            rows = np.repeat(np.arange(len(guess)), len(normal))
            bracket = own.min(axis=0).ravel(), own.max(axis=0).ravel()
            guess = self._solve(rows, np.tile(normal, len(guess)), guess.ravel(), *bracket).reshape(
                guess.shape
            )
        return np.clip(guess, *self.limits)

    def _solve(
        self, rows: np.ndarray, normal: np.ndarray, y: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> np.ndarray:
        """Newton's method on the normal score, which is nearly linear in y, bisecting where it strays."""
        solved, left = y.copy(), np.arange(len(y))
        for iteration in range(100):
            residual, residual_slope = self.take(rows).residuals(y)
            score, score_slope = self.calibration.unstretch(residual)
            reached = ndtri(np.clip(self.weights @ ndtr(score), 1e-300, 1 - 1e-16))
            density = self.weights @ (np.exp(-0.5 * score * score) * score_slope * residual_slope)
            miss = reached - normal
            low, high = np.where(miss < 0, y, low), np.where(miss < 0, high, y)
            with np.errstate(all="ignore"):
                newton = y - miss * np.exp(-0.5 * reached * reached) / density
            trusted = (newton >= low) & (newton <= high) & (iteration < 6 or iteration % 2 == 0)
            solved[left] = y = np.where(trusted, newton, (low + high) / 2)
            # Newton's step squares a miss this small.
            unsolved = ~(trusted & (np.abs(miss) < 1e-3)) & (high - low > 1e-15 * np.abs(y))
            if not unsolved.any():
                break
            left, rows, normal, y, low, high = (part[unsolved] for part in (left, rows, normal, y, low, high))
        return solved
