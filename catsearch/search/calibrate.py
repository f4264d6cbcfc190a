"""Choose the scale and the tails of the predictive law, from residuals.

A search first calibrates itself on its own rows. Outer folds then measure how far that falls short
on unseen rows, and correct it as far as they agree with each other.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from catsearch.estimation.fit import Effort
from catsearch.estimation.optimiser import minimise
from catsearch.estimation.penalised import Penalised
from catsearch.gp.crossvalidation import leave_one_out_with_refit
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.posterior import Posterior
from catsearch.model.calibration import Calibration
from catsearch.model.ensemble import Ensemble
from catsearch.model.law import Law

_AROUND = np.linspace(-2.1, 1.5, 25)  # log scales, about the residuals' typical size
_TAILS = np.linspace(0.01, 1.21, 6)
_PIVOT = 0.8  # a normal score near the quartile: the size there hardly depends on the tail
_HARMLESS_LEVERAGE = 0.15
_USUAL_CORRECTION = np.array([0.15, 0.1])  # of the log size and of the tail
_MOST_ROWS = 1500
_REFIT = Effort(iterations=12, tolerance=0.05)


class Spread(NamedTuple):
    """A calibration, in terms that can be added and averaged."""

    log_size: float = 0.0
    tail: float = 0.0

    @property
    def calibration(self) -> Calibration:
        tail = float(np.clip(self.tail, 0.01, 1.3))
        return Calibration(float(np.exp(self.log_size) * _PIVOT * tail / np.sinh(_PIVOT * tail)), tail)


def fitted_spread(laws: list[Law], results: list[np.ndarray]) -> Spread:
    """The posterior mean over a grid, under a mild pull towards the law as it stands."""
    sizes = [
        np.abs(law.residuals(y)[0][np.argmax(law.weights)]) for law, y in zip(laws, results, strict=True)
    ]
    log_scales = np.round(np.log(np.median(np.concatenate(sizes)) / 0.67 + 1e-9)) + _AROUND
    log_posterior = -2 * np.log1p((log_scales / 0.5) ** 2 / 3) - 0.5 * ((_TAILS[:, None] - 0.3) / 0.35) ** 2
    for law, y in zip(laws, results, strict=True):
        log_posterior += _log_scores(law.take(np.arange(len(y))[:_MOST_ROWS]), y[:_MOST_ROWS], log_scales)
    posterior = np.exp(log_posterior - log_posterior.max())
    posterior /= posterior.sum()
    log_scale, tail = posterior.sum(axis=0) @ log_scales, posterior.sum(axis=1) @ _TAILS
    return Spread(float(log_scale + np.log(np.sinh(_PIVOT * tail) / (_PIVOT * tail))), float(tail))


def _log_scores(law: Law, y: np.ndarray, log_scales: np.ndarray) -> np.ndarray:
    """The log-likelihood of the results under each calibration of the grid: shape (tails, scales)."""
    residual, slope = law.residuals(y)
    scales = np.exp(log_scales)[:, None, None]
    residual, slope = residual / scales, slope / slope.max(axis=0) / scales
    at_floor, at_ceiling = y <= law.limits[0], y >= law.limits[1]
    scores = []
    for tail in _TAILS:
        normal, normal_slope = Calibration(1.0, tail).unstretch(residual)
        density = np.exp(-0.5 * np.minimum(normal**2, 600)) * normal_slope * slope
        density[..., at_floor] = ndtr(normal[..., at_floor])
        density[..., at_ceiling] = ndtr(-normal[..., at_ceiling])
        scores.append(np.log(law.weights @ density + 1e-300).sum(axis=1))
    return np.array(scores)


def own_spread(ensemble: Ensemble, refits: int, seed: int) -> Spread:
    """From residuals on the ensemble's own rows: in closed form, or from that many refits.

    Either way the structures were chosen with those rows in sight. The optimism that is left grows
    with the rows' leverage on the hyperparameters, and so does the doubt about it, which fattens the tails.
    """
    members, runs = ensemble.members, ensemble.leader.runs
    if np.ptp(runs.y) == 0 or len(runs) < 5:
        return Spread()
    left_out = [leave_one_out_with_refit(member.likelihood, member.state) for member in members]
    residuals, variances, leverages = np.array(left_out).swapaxes(0, 1)
    leverage = float(ensemble.weights @ leverages.mean(axis=1))
    folds = runs.folds(refits, np.random.default_rng(seed)) if refits else []
    if folds and len(folds) == refits and max(map(len, folds)) < len(runs) / 4:
        laws = [_refitted(ensemble, rows).law_of_runs(runs.take(rows)) for rows in folds]
        spread, doubt = fitted_spread(laws, [runs.y[rows] for rows in folds]), 0.8 * leverage
    else:
        means = np.array([member.state.t for member in members]) - residuals / (1 - leverages)
        transforms, deviations = (
            [member.transform for member in members],
            np.sqrt(variances / (1 - leverages)),
        )
        law = Law(ensemble.weights, transforms, means, deviations, ensemble.limits)
        spread, doubt = fitted_spread([law], [runs.y]), min(2 * leverage, 0.5)
    log_size = spread.log_size - doubt * np.clip(spread.log_size, -1.5, 1.5)
    return Spread(
        float(log_size + 1.2 * max(leverage - _HARMLESS_LEVERAGE, 0)),
        spread.tail + 0.7 * leverage + min(leverage, 0.13),
    )


def _refitted(ensemble: Ensemble, left_out: np.ndarray) -> Ensemble:
    """The same structures on the other rows, with the weightier ones optimised again."""
    runs, members = ensemble.leader.runs.without(left_out), []
    for member, weight in zip(ensemble.members, ensemble.weights, strict=True):
        if not member.likelihood.output.applies(runs.y):
            members.append(member)
            continue
        likelihood, point = Likelihood(member.structure, runs), None
        if weight > 0.03:
            point = minimise(Penalised(likelihood), member.theta, _REFIT.iterations, _REFIT.tolerance)[0]
        members.append(Posterior(likelihood, member.theta if point is None else point.theta, drifts=True))
    return replace(ensemble, members=members)


def corrected(own: Spread, shortfalls: list[np.ndarray]) -> Spread:
    """`own` plus the folds' mean shortfall, shrunk by their disagreement.

    On exact runs each fold may settle on another structure, and then says little about the final one.
    """
    if len(shortfalls) < 2:
        return own
    trust = _USUAL_CORRECTION**2 / (_USUAL_CORRECTION**2 + np.var(shortfalls, axis=0, ddof=1).max())
    return Spread(*(np.array(own) + trust * np.mean(shortfalls, axis=0)).tolist())
