"""The noise of the runs: the one place that knows whether it is estimated, known or absent.

The covariance of the transformed results is σ² (R + diag(noise)), so `noise` is relative to the core
term's variance σ².
"""

import math

import numpy as np

from catsearch.data.runs import Runs
from catsearch.kernels import Structure
from catsearch.kernels.outputs import OUTPUTS, Output, without_round_off
from catsearch.kernels.prior import Prior, prior

# Equal results have an unbounded density once their levels' variances and the nugget shrink to nothing.
_LEAST_LOG_NUGGET_WITH_TIES = -5.0


def noise_priors(structure: Structure, runs: Runs) -> dict[str, Prior]:
    """The noise's parameters by name: the log `nugget`, or with known noise the log `precision` 1/σ²."""
    if runs.noise_std is not None:
        return {"precision": prior(1, 0, 3, -25, 25)}
    if not structure.nugget:
        return {}
    return {"nugget": prior(1, -3.5, 1.7, _LEAST_LOG_NUGGET_WITH_TIES if len(runs.tied_rows) else -36, 8)}


def allows_output(name: str, runs: Runs) -> bool:
    """Known noise is carried to the transformed scale once, so that scale must have no parameters."""
    return runs.noise_std is None or not len(OUTPUTS[name].prior.centre)


class Noise:
    """The diagonal of one structure on some runs. `span` locates the noise's parameters in theta."""

    def __init__(self, runs: Runs, output: Output, span: slice) -> None:
        self.span = span
        self.fixes_scale = runs.noise_std is not None  # so that σ² cannot be profiled out
        self._shape = np.ones(len(runs))
        if runs.noise_std is not None:
            slope = output.at(output.prior.centre).forward(runs.y)[1]  # the delta method
            self._shape = without_round_off(runs.noise_std * slope) ** 2

    def diagonal(self, theta: np.ndarray) -> np.ndarray:
        factor = math.exp(theta[self.span.start]) if self.span.stop > self.span.start else 0.0
        return factor * self._shape

    def jacobian(self, diagonal: np.ndarray) -> np.ndarray:
        """(parameters, runs): the derivative of the diagonal by each of the noise's parameters."""
        return diagonal[None][: self.span.stop - self.span.start]

    def core_variance(self, theta: np.ndarray) -> float:
        """σ², where the noise fixes it."""
        return 1 / math.exp(theta[self.span.start])
