"""Choose the scale and the tails of the predictive distribution, from residuals.

A search first calibrates itself on its own rows. Outer folds then measure how far that falls short
on unseen rows, and correct it as far as they agree with each other.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.calibration import Calibration
from catsearch.ensemble.predictive import Predictive

_AROUND = np.linspace(-2.1, 1.5, 25)  # log scales, about the residuals' typical size
_TAILS = np.linspace(0.01, 1.21, 6)
_PIVOT = 0.8  # a normal score near the quartile: the size there hardly depends on the tail
_HARMLESS_LEVERAGE = 0.15
_USUAL_CORRECTION = np.array([0.15, 0.1])  # of the log size and of the tail
_MOST_ROWS = 1500
_WORTH_A_REFIT = 0.03  # a member's weight


class Dispersion(NamedTuple):
    """A calibration, in terms that can be added and averaged."""

    log_size: float = 0.0
    tail: float = 0.0

    @property
    def calibration(self) -> Calibration:
        tail = float(np.clip(self.tail, 0.01, 1.3))
        return Calibration(float(np.exp(self.log_size) * _PIVOT * tail / np.sinh(_PIVOT * tail)), tail)


def fitted_dispersion(predictives: list[Predictive], results: list[np.ndarray]) -> Dispersion:
    """The posterior mean over a grid, under a mild pull towards the distribution as it stands."""
    sizes = [
        np.abs(predictive.residuals(y)[0][np.argmax(predictive.weights)])
        for predictive, y in zip(predictives, results, strict=True)
    ]
    log_scales = np.round(np.log(np.median(np.concatenate(sizes)) / 0.67 + 1e-9)) + _AROUND
    log_posterior = -2 * np.log1p((log_scales / 0.5) ** 2 / 3) - 0.5 * ((_TAILS[:, None] - 0.3) / 0.35) ** 2
    for predictive, y in zip(predictives, results, strict=True):
        log_posterior += _log_scores(
            predictive.take(np.arange(len(y))[:_MOST_ROWS]), y[:_MOST_ROWS], log_scales
        )
    posterior = np.exp(log_posterior - log_posterior.max())
    posterior /= posterior.sum()
    log_scale, tail = posterior.sum(axis=0) @ log_scales, posterior.sum(axis=1) @ _TAILS
    return Dispersion(float(log_scale + np.log(np.sinh(_PIVOT * tail) / (_PIVOT * tail))), float(tail))


def _log_scores(predictive: Predictive, y: np.ndarray, log_scales: np.ndarray) -> np.ndarray:
    """The log-likelihood of the results under each calibration of the grid: shape (tails, scales)."""
    residual, slope = predictive.residuals(y)
    scales = np.exp(log_scales)[:, None, None]
    residual, slope = residual / scales, slope / slope.max(axis=0) / scales
    at_floor, at_ceiling = y <= predictive.limits[0], y >= predictive.limits[1]
    scores = []
    for tail in _TAILS:
        normal, normal_slope = Calibration(1.0, tail).unstretch(residual)
        density = np.exp(-0.5 * np.minimum(normal**2, 600)) * normal_slope * slope
        density[..., at_floor] = ndtr(normal[..., at_floor])
        density[..., at_ceiling] = ndtr(-normal[..., at_ceiling])
        scores.append(np.log(predictive.weights @ density + 1e-300).sum(axis=1))
    return np.array(scores)


def own_dispersion(ensemble: Ensemble, refits: int, seed: int) -> Dispersion:
    """From residuals on the ensemble's own rows: in closed form, or from that many refits.

    Either way the structures were chosen with those rows in sight. The optimism that is left grows
    with the rows' leverage on the hyperparameters. So does its uncertainty, which fattens the tails.
    """
    runs = ensemble.runs
    if runs.constant or len(runs) < 5:
        return Dispersion()
    leverage = float(ensemble.weights @ [member.left_out.leverage.mean() for member in ensemble.members])
    folds = runs.folds(refits, np.random.default_rng(seed)) if refits else []
    if folds and len(folds) == refits and max(map(len, folds)) < len(runs) / 4:
        predictives = [_refitted(ensemble, rows) for rows in folds]
        found, shrinkage = fitted_dispersion(predictives, [runs.y[rows] for rows in folds]), 0.8 * leverage
    else:
        found, shrinkage = fitted_dispersion([ensemble.left_out()], [runs.y]), min(2 * leverage, 0.5)
    log_size = found.log_size - shrinkage * np.clip(found.log_size, -1.5, 1.5)
    return Dispersion(
        float(log_size + 1.2 * max(leverage - _HARMLESS_LEVERAGE, 0)),
        found.tail + 0.7 * leverage + min(leverage, 0.13),
    )


def _refitted(ensemble: Ensemble, rows: np.ndarray) -> Predictive:
    """Those rows, as the members predict them from the others. The weightier ones are estimated again."""
    runs, left_out = ensemble.runs.without(rows), ensemble.runs.take(rows)
    members = [
        member.refit(runs, reestimate=weight > _WORTH_A_REFIT)
        for member, weight in zip(ensemble.members, ensemble.weights, strict=True)
    ]
    return Ensemble(members, ensemble.weights).predictive(left_out.points, noise_std=left_out.noise_std)


def corrected(own: Dispersion, shortfalls: list[np.ndarray]) -> Dispersion:
    """`own` plus the folds' mean shortfall, shrunk by their disagreement.

    On exact runs each fold may settle on another structure, and then says little about the final one.
    """
    if len(shortfalls) < 2:
        return own
    shrinkage = _USUAL_CORRECTION**2 / (_USUAL_CORRECTION**2 + np.var(shortfalls, axis=0, ddof=1).max())
    return Dispersion(*(np.array(own) + shrinkage * np.mean(shortfalls, axis=0)).tolist())
