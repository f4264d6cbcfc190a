"""The chance that a run fails, learned from the runs that did and those that did not.

A run fails where a Gaussian process, plus noise, is positive. Expectation propagation (Rasmussen and Williams
2006, section 3.6) gives its posterior and its evidence, which chooses the noise and the length-scales. The
result is averaged with a level chance, by their evidence, since failures may also fall at random.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import betaln, expit, log_ndtr, ndtr

from catsearch.analysis.region import Region
from catsearch.analysis.rows import stacked
from catsearch.data.schema import Points
from catsearch.gp.threads import one_thread

_MOST_RUNS = 200
_NOISES = (1e-4, 0.03, 0.3)  # variances, over that of the process
_STRETCHES = (0.4, 4.0)  # what each length-scale is tried at, in turn
_CHANGE_COSTS = 0.7  # in log evidence, so that a few failures do not choose among many settings by luck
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
            cost = 0.0
            for changed in (np.ones(width), *np.eye(width)):
                tries = [self._fitted(best.lengths * times**changed, best.noise) for times in _STRETCHES]
                if (better := max(tries, key=_score)).score > best.score + _CHANGE_COSTS:
                    best, cost = better, cost + _CHANGE_COSTS
            self._fit = max((self._fitted(best.lengths, noise) for noise in _NOISES), key=_score)
        failures = np.sum(self._signs > 0)
        level = betaln(1 + failures, 1 + len(rows) - failures)
        self._rate, self._trust = failures / len(rows), expit(self._fit.score - cost - level)

    def __call__(self, points: Points) -> np.ndarray:
        if (fit := self._fit) is None:
            return np.zeros(points.n_rows)
        cross = _covariance(self._placed(points), self._runs, fit.lengths)
        variance = 2 - np.einsum("ij,ij->i", cross @ fit.inverse, cross)
        chances = ndtr(cross @ fit.weights / np.sqrt(np.maximum(variance, 0) + fit.noise))
        return self._trust * chances + (1 - self._trust) * self._rate

    def _placed(self, points: Points) -> Points:
        return Points(self._region.unit(points), points.z)

    def _fitted(self, lengths: np.ndarray, noise: float) -> _Fit:
        K, signs = _covariance(self._runs, self._runs, lengths), self._signs
        precision, shift = np.full(len(K), 1e-6), np.zeros(len(K))  # of the sites
        for _ in range(_ITERATIONS):
            factor, sites = cho_factor(K + np.diag(1 / precision)), shift / precision
            inverse = cho_solve(factor, np.eye(len(K)))
            weights = inverse @ sites
            # The cavities are the leave-one-out predictions of the sites.
            mean = sites - weights / inverse.diagonal()
            variance = np.maximum(1 / inverse.diagonal() - 1 / precision, 1e-9)
            spread = np.sqrt(variance + noise)
            z = signs * mean / spread
            ratio = np.exp(-z * z / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
            bend = np.clip(ratio * (z + ratio), 0, 1 - 1e-9) / spread**2
            own = np.maximum(bend / (1 - variance * bend), 1e-6)
            pull = own * mean + signs * ratio / spread * (1 + own * variance)
            precision, shift = precision + _DAMPING * (own - precision), shift + _DAMPING * (pull - shift)
        # The sites' joint density, with each one's own replaced by the probability of its run's outcome.
        joint = -sites @ weights / 2 - np.log(factor[0].diagonal()).sum()
        each = (np.log(inverse.diagonal()) - weights**2 / inverse.diagonal()) / 2
        return _Fit(float(joint + np.sum(log_ndtr(z) - each)), lengths, noise, inverse, weights)


def _score(fit: _Fit) -> float:
    return fit.score


def _covariance(points: Points, runs: Points, lengths: np.ndarray) -> np.ndarray:
    """Matérn 5/2, plus a constant for the overall rate."""
    squares = np.zeros((points.n_rows, runs.n_rows))
    for own, other, length in zip(points.x.T, runs.x.T, lengths, strict=False):
        squares += ((own[:, None] - other) / length) ** 2
    for own, other, length in zip(points.z.T, runs.z.T, lengths[points.x.shape[1] :], strict=True):
        squares += (own[:, None] != other) / (2 * length**2)
    r = np.sqrt(5 * squares)
    return (1 + r + r * r / 3) * np.exp(-r) + 1
