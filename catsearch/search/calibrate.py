"""Learn from held-out rows how far to fall back on the plain GP, and how to stretch the intervals."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from catsearch.estimation.fit import Fit
from catsearch.model.calibration import Calibration
from catsearch.model.law import Law

_SHARES = np.linspace(0, 1, 11)
_LOG_SCALES = np.sinh(np.linspace(-2.2, 3, 66)) / 1.7
_TAILS = np.linspace(0.01, 1.21, 9)


def with_fallback(law: Law, share: float) -> Law:
    """Move that share of the weight to the last member."""
    weights = (1 - share) * law.weights
    weights[-1] += share
    return replace(law, weights=weights)


def fallback_share(laws: list[Law], results: list[np.ndarray]) -> float:
    """The share with the least squared error."""
    squares = np.zeros(len(_SHARES))
    for law, y in zip(laws, results, strict=True):
        means = law.member_moments()[0]
        searched, plain = law.weights @ means, means[-1]
        squares += np.sum((y - searched - _SHARES[:, None] * (plain - searched)) ** 2, axis=1)
    return float(_SHARES[np.argmin(squares)])


def log_scores(law: Law, y: np.ndarray) -> np.ndarray:
    """The log-likelihood of the results under each calibration of the grid: shape (tails, scales)."""
    used = law.weights > 0
    residual, slope = (part[used] for part in law.residuals(y))
    slope = slope / slope.max(axis=0)
    scales = np.exp(_LOG_SCALES)[:, None, None]
    at_floor, at_ceiling = y <= law.limits[0], y >= law.limits[1]
    scores = []
    for tail in _TAILS:
        normal, normal_slope = Calibration(1.0, tail).unstretch(residual / scales)
        density = np.exp(-0.5 * normal**2) * normal_slope * slope / scales
        density[..., at_floor] = ndtr(normal[..., at_floor])
        density[..., at_ceiling] = ndtr(-normal[..., at_ceiling])
        scores.append(np.log(law.weights[used] @ density + 1e-300).sum(axis=1))
    return np.array(scores)


def best_calibration(scores: np.ndarray) -> Calibration:
    """The posterior mean over the grid, under a mild pull towards the Gaussian law as it stands."""
    log_prior = -2 * np.log1p((_LOG_SCALES / 0.5) ** 2 / 3) - 0.5 * ((_TAILS[:, None] - 0.3) / 0.35) ** 2
    posterior = np.exp(scores + log_prior - np.max(scores + log_prior)) * np.gradient(_LOG_SCALES)
    posterior /= posterior.sum()
    return Calibration(
        float(np.exp(posterior.sum(axis=0) @ _LOG_SCALES)), float(posterior.sum(axis=1) @ _TAILS)
    )


def closed_form_calibration(fits: list[Fit], weights: np.ndarray) -> Calibration:
    """With no held-out rows: widen by the optimism that fitting p parameters on n rows brings."""
    n = len(fits[0].loo_errors)
    share = min(float(weights @ [fit.n_parameters for fit in fits]) / n, 0.7)
    return Calibration(float(1 / np.sqrt(1 - share)), 0.35)
