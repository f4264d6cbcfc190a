"""Learn from held-out rows how far to fall back on the plain models, and how to stretch the intervals."""

import numpy as np
from scipy.special import ndtr

from catsearch.estimation.fit import Fit
from catsearch.model.calibration import Calibration
from catsearch.model.law import Law
from catsearch.search.blend import Shares

USUAL_FALLBACK = 0.5
_SHARES = np.linspace(0, 1, 11)
_AROUND = np.linspace(-2.5, 2, 37)
_TAILS = np.linspace(0.01, 1.21, 7)


def squared_errors(law: Law, shares: Shares, y: np.ndarray) -> np.ndarray:
    """For each share of the grid, the sum of squared errors."""
    predictions = np.array([shares.weights(share) for share in _SHARES]) @ law.member_moments()[0]
    return np.sum((y - predictions) ** 2, axis=1)


def best_fallback(squares: np.ndarray, n_rows: int) -> float:
    """The posterior mean of the share, rounded to the grid. Errors have heavy tails, so a row counts half."""
    log_posterior = (
        -n_rows / 4 * np.log(squares / squares.max()) - 0.5 * ((_SHARES - USUAL_FALLBACK) / 0.35) ** 2
    )
    posterior = np.exp(log_posterior - log_posterior.max())
    return float(np.round(posterior @ _SHARES / posterior.sum(), 1))


def scale_grid(laws: list[Law], results: list[np.ndarray]) -> np.ndarray:
    """Log scales around the residuals' typical size, which on exact runs can be far from 1."""
    sizes = [
        np.abs(law.residuals(y)[0][np.argmax(law.weights)]) for law, y in zip(laws, results, strict=True)
    ]
    return np.round(np.log(np.median(np.concatenate(sizes)) / 0.67 + 1e-9)) + _AROUND


def log_scores(law: Law, y: np.ndarray, log_scales: np.ndarray) -> np.ndarray:
    """The log-likelihood of the results under each calibration of the grid: shape (tails, scales)."""
    used = law.weights > 0
    residual, slope = (part[used] for part in law.residuals(y))
    slope = slope / slope.max(axis=0)
    scales = np.exp(log_scales)[:, None, None]
    at_floor, at_ceiling = y <= law.limits[0], y >= law.limits[1]
    scores = []
    for tail in _TAILS:
        normal, normal_slope = Calibration(1.0, tail).unstretch(residual / scales)
        density = np.exp(-0.5 * normal**2) * normal_slope * slope / scales
        density[..., at_floor] = ndtr(normal[..., at_floor])
        density[..., at_ceiling] = ndtr(-normal[..., at_ceiling])
        scores.append(np.log(law.weights[used] @ density + 1e-300).sum(axis=1))
    return np.array(scores)


def best_calibration(scores: np.ndarray, log_scales: np.ndarray) -> Calibration:
    """The posterior mean over the grid, under a mild pull towards the Gaussian law as it stands."""
    log_prior = -2 * np.log1p((log_scales / 0.5) ** 2 / 3) - 0.5 * ((_TAILS[:, None] - 0.3) / 0.35) ** 2
    posterior = np.exp(scores + log_prior - np.max(scores + log_prior))
    posterior /= posterior.sum()
    scale, tail = np.exp(posterior.sum(axis=0) @ log_scales), posterior.sum(axis=1) @ _TAILS
    return Calibration(float(scale), float(tail))


def closed_form_calibration(fits: list[Fit], weights: np.ndarray) -> Calibration:
    """With no held-out rows: widen by the optimism that fitting the hyperparameters brings."""
    leverage = float(weights @ [fit.leverage.mean() for fit in fits])
    return Calibration(float(1 / np.sqrt(1 - leverage)), 0.35)
