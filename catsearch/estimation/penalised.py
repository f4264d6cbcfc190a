"""The likelihood under its shrinkage priors: what the search minimises, and the evidence that follows."""

import math

import numpy as np

from catsearch.estimation.optimiser import Iterate
from catsearch.gp.jit import compiled
from catsearch.gp.likelihood import Likelihood, State
from catsearch.kernels.prior import DEGREES_OF_FREEDOM as NU

_LOG_PEAK = math.lgamma((NU + 1) / 2) - math.lgamma(NU / 2) - math.log(NU * math.pi) / 2


@compiled
def _penalty(theta: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> float:
    total = 0.0
    for p in range(len(theta)):
        total += (NU + 1) / 2 * np.log1p(((theta[p] - centre[p]) / scale[p]) ** 2 / NU)
    return total


@compiled
def _add_penalty_slopes(
    theta: np.ndarray, centre: np.ndarray, scale: np.ndarray, gradient: np.ndarray, curvature: np.ndarray
) -> None:
    for p in range(len(theta)):
        gap = theta[p] - centre[p]
        precision = (NU + 1) / (NU * scale[p] ** 2 + gap**2)
        gradient[p] += precision * gap
        curvature[p, p] += precision


class PenalisedLikelihood:
    """Negative log posterior, up to a constant. Without `shrinkage` the priors are flat within their box."""

    def __init__(self, likelihood: Likelihood, shrinkage: bool = True) -> None:
        self.likelihood = likelihood
        self.centre, scale, lower, upper = likelihood.layout.prior
        self.scale = scale.copy() if shrinkage else 1e4 * scale
        self.lower, self.upper = lower.copy(), upper.copy()

    def value(self, theta: np.ndarray) -> tuple[float, State | None]:
        state = self.likelihood.evaluate(theta)
        return (np.inf if state is None else state.nll + _penalty(theta, self.centre, self.scale)), state

    def slopes(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        gradient, variates = self.likelihood.gradient(state)
        curvature = self.likelihood.information(state, variates) if len(gradient) else np.empty((0, 0))
        _add_penalty_slopes(state.theta, self.centre, self.scale, gradient, curvature)
        return gradient, curvature

    def log_evidence(self, optimum: Iterate) -> float:
        """Laplace's approximation, with the information matrix for the Hessian."""
        likelihood = self.likelihood
        log_prior = np.sum(_LOG_PEAK - np.log(self.scale)) - _penalty(optimum.theta, self.centre, self.scale)
        log_volume = -np.linalg.slogdet(optimum.curvature / (2 * np.pi))[1] / 2
        fit = -likelihood.marginal_nll(optimum.state) - likelihood.output.evidence_penalty
        if (p := likelihood.layout.precision) is not None:
            # σ² costs nothing where it is profiled out, so it must cost nothing here.
            fit -= _LOG_PEAK - math.log(self.scale[p]) + math.log(4 * math.pi / likelihood.freedom) / 2
        return float(fit + log_prior + log_volume)
