"""The chance that a run fails, learned from the runs that did and those that did not.

A run fails where a Gaussian process, plus noise, is positive. Expectation propagation (Rasmussen and Williams
2006, section 3.6) gives its posterior, and with it each run's leave-one-out probability. Those choose the
noise and the length-scales, so failures that fall at random give a level chance and a region a sharp one.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import log_ndtr, ndtr

from catsearch.analysis.region import Region
from catsearch.analysis.rows import stacked
from catsearch.data.schema import Points
from catsearch.gp.threads import one_thread

_MOST_RUNS = 200
_NOISES = (1e-4, 0.03, 0.5, 10.0)  # variances, over that of the process
_STRETCHES = (0.4, 4.0)  # what each length-scale is tried at, in turn
_CHANGE_COSTS = 0.5  # in log probability, so that a few failures do not choose among many settings by luck
_ITERATIONS, _DAMPING = 20, 0.6


class _Fit(NamedTuple):
    score: float
    lengths: np.ndarray
    noise: float
    inverse: np.ndarray  # of the covariance plus the sites' variances
    weights: np.ndarray


class FailureModel:
    """Call it on rows for their chances."""

    def __init__(self, region: Region, succeeded: Points, failed: Points, rng: np.random.Generator) -> None:
        self._region, self._fit = region, None
        if not failed.n_rows:
            return
        rows = rng.permutation(succeeded.n_rows + failed.n_rows)[:_MOST_RUNS]
        self._runs = self._placed(stacked([succeeded, failed]).take(rows))
        self._signs = np.where(rows >= succeeded.n_rows, 1.0, -1.0)
        width = sum(part.shape[1] for part in self._runs)
        with one_thread():
            best = max((self._fitted(np.full(width, np.sqrt(width)), noise) for noise in _NOISES), key=_score)
            for changed in (np.ones(width), *np.eye(width)):
                tries = [self._fitted(best.lengths * times**changed, best.noise) for times in _STRETCHES]
                if (better := max(tries, key=_score)).score > best.score + _CHANGE_COSTS:
                    best = better
            self._fit = max((self._fitted(best.lengths, noise) for noise in _NOISES), key=_score)

    def __call__(self, points: Points) -> np.ndarray:
        if (fit := self._fit) is None:
            return np.zeros(points.n_rows)
        cross = _covariance(self._placed(points), self._runs, fit.lengths, fit.noise)
        variance = 2 + fit.noise - np.einsum("ij,ij->i", cross @ fit.inverse, cross)
        return ndtr(cross @ fit.weights / np.sqrt(np.maximum(variance, 0) + fit.noise))

    def _placed(self, points: Points) -> Points:
        return Points(self._region.unit(points), points.z)

    def _fitted(self, lengths: np.ndarray, noise: float) -> _Fit:
        K, signs = _covariance(self._runs, self._runs, lengths, noise), self._signs
        precision, shift = np.full(len(K), 1e-6), np.zeros(len(K))  # of the sites
        for _ in range(_ITERATIONS):
            inverse = cho_solve(cho_factor(K + np.diag(1 / precision)), np.eye(len(K)))
            weights = inverse @ (shift / precision)
            # The cavities are the leave-one-out predictions of the sites.
            mean = shift / precision - weights / inverse.diagonal()
            variance = np.maximum(1 / inverse.diagonal() - 1 / precision, 1e-9)
            spread = np.sqrt(variance + noise)
            z = signs * mean / spread
            ratio = np.exp(-z * z / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
            bend = np.clip(ratio * (z + ratio), 0, 1 - 1e-9) / spread**2
            own = np.maximum(bend / (1 - variance * bend), 1e-6)
            pull = own * mean + signs * ratio / spread * (1 + own * variance)
            precision, shift = precision + _DAMPING * (own - precision), shift + _DAMPING * (pull - shift)
        return _Fit(float(log_ndtr(z).sum()), lengths, noise, inverse, weights)


def _score(fit: _Fit) -> float:
    return fit.score


def _covariance(points: Points, runs: Points, lengths: np.ndarray, noise: float) -> np.ndarray:
    """Matérn 5/2, plus a constant that grows with the noise, so that the overall rate stays free."""
    squares = np.zeros((points.n_rows, runs.n_rows))
    for own, other, length in zip(points.x.T, runs.x.T, lengths, strict=False):
        squares += ((own[:, None] - other) / length) ** 2
    for own, other, length in zip(points.z.T, runs.z.T, lengths[points.x.shape[1] :], strict=True):
        squares += (own[:, None] != other) / (2 * length**2)
    r = np.sqrt(5 * squares)
    return (1 + r + r * r / 3) * np.exp(-r) + 1 + noise
