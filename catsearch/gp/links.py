"""How a Gaussian process shows in results that meet a limit, by expectation propagation.

A run whose likelihood is not Gaussian is stood in for by a *site*: a pseudo-result with a known variance,
chosen so that it moves the run's leave-one-out distribution N(m, v) as the true likelihood would (Minka
2001; Rasmussen and Williams 2006, section 3.6). The Gaussian likelihood routine then serves as it is.
All quantities are on the transformed scale, and m and v include the nugget.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_ndtr

from catsearch.data.runs import Runs
from catsearch.kernels.outputs import Output

WIDEST_SITE = 100.0  # a variance at which a site says nothing
LINK_NOISE = 0.1  # of a result about its link, over the standard deviation of y
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(24)
_NODE_WEIGHTS = _NODE_WEIGHTS / _NODE_WEIGHTS.sum()


class Sites(NamedTuple):
    """One entry for each run. Runs with a Gaussian likelihood have no offset and no variance."""

    offsets: np.ndarray  # from the transformed result to the pseudo-result
    variances: np.ndarray
    sizes: np.ndarray  # the rank of the result that the other runs predict, from -1/2 to 1/2


class Tilted(NamedTuple):
    """N(m, v) times a run's likelihood: its log integral, and the mean and variance once normalised."""

    log_mass: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


def log_normal(gap: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    return -(np.log(2 * np.pi * variance) + gap**2 / variance) / 2


def censored(t: np.ndarray, sides: np.ndarray, m: np.ndarray, v: np.ndarray) -> Tilted:
    """For results known only to lie past t, on these sides: a truncated normal (Tobin 1958)."""
    deviation = np.sqrt(v)
    z = np.maximum(sides * (m - t) / deviation, -30.0)
    log_mass = log_ndtr(z)
    hazard = np.exp(log_normal(z, 1.0) - log_mass)
    mean = np.where(z > -30, m, t - sides * 30 * deviation) + sides * deviation * hazard
    return Tilted(log_ndtr(sides * (m - t) / deviation), mean, v * (1 - hazard * (z + hazard)))


class SoftLink(ABC):
    """result = g(process) + a little noise, where g flattens out at the limits of the results.

    g has a slope of about 1 in between, so that the process keeps the scale of the results.
    """

    def __init__(self, runs: Runs, output: Output) -> None:
        self.u, self.sides = output.u, runs.sides
        # Results scatter about a flat end, unless they are cut off there.
        self.low = self.u.min() + LINK_NOISE * (-1 if (self.sides < 0).any() else 0)
        self.high = self.u.max() + LINK_NOISE * (1 if (self.sides > 0).any() else 0)
        self._grid = (self.low + self.high) / 2 + np.ptp(self.u) / 3 * np.sinh(np.linspace(-3, 3, 200))
        gap = (self.u[:, None] - self.curve(self._grid)) / LINK_NOISE
        log_density = log_normal(gap, 1.0) - np.log(LINK_NOISE)
        on_limit = self.sides != 0
        log_density[on_limit] = log_ndtr(-self.sides[on_limit, None] * gap[on_limit])
        self._likelihood = np.exp(log_density) + 1e-30
        self._steps = np.gradient(self._grid)

    @abstractmethod
    def curve(self, t: np.ndarray) -> np.ndarray:
        """g."""

    def tilted(self, m: np.ndarray, v: np.ndarray) -> Tilted:
        """By quadrature on a fixed grid, which cannot resolve a deviation below its step."""
        gap = self._grid - m[:, None]
        resolved = np.maximum(v, np.interp(m, self._grid, self._steps) ** 2)
        cavity = np.exp(-np.minimum(gap**2 / (2 * resolved[:, None]), 600)) * self._steps
        weights = cavity * self._likelihood
        mass = weights.sum(axis=1)
        shift = np.einsum("ij,ij->i", weights, gap) / mass
        variance = np.einsum("ij,ij,ij->i", weights, gap, gap) / mass - shift**2
        return Tilted(np.log(mass / cavity.sum(axis=1)), m + shift * v / resolved, variance * v / resolved)

    def moments(self, m: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of g(N(m, v)), by Gauss-Hermite quadrature."""
        values = self.curve(m[:, None] + np.sqrt(v)[:, None] * _NODES)
        mean = values @ _NODE_WEIGHTS
        return mean, (values - mean[:, None]) ** 2 @ _NODE_WEIGHTS + 1e-12


class Logistic(SoftLink):
    """For yields and shares, which flatten out at both ends."""

    def curve(self, t: np.ndarray) -> np.ndarray:
        span = self.high - self.low
        return self.low + span * expit(4 * (t - self.low) / span - 2)


class Softplus(SoftLink):
    """For results that die away at the lower end only."""

    def curve(self, t: np.ndarray) -> np.ndarray:
        return self.low + np.logaddexp(0, 2 * (t - self.low)) / 2


SOFT_LINKS: dict[str, type[SoftLink]] = {"logistic": Logistic, "softplus": Softplus}


def matching_sites(m: np.ndarray, v: np.ndarray, tilted: Tilted) -> tuple[np.ndarray, np.ndarray]:
    """The pseudo-results and variances that turn N(m, v) into the tilted moments."""
    precision = np.maximum(1 / np.maximum(tilted.variance, 1e-4 * v) - 1 / v, 1 / WIDEST_SITE)
    # With the variance capped, the mean is still matched, within a few of the site's deviations.
    gap = (tilted.mean - m) * (1 + 1 / (precision * v))
    return m + gap, 1 / precision
