"""The variance that the uncertainty of the hyperparameters adds to a prediction, by the delta method.

With many level parameters on few exact runs, this is most of the error, and kriging variances
leave it out. To first order it adds gᵀ H⁻¹ g, where g is the gradient of the mean by the
hyperparameters and H their posterior precision.
"""

import numpy as np

from catsearch.gp.likelihood import Likelihood, Placed, State
from catsearch.gp.linalg import solve


class DeltaMethod:
    def __init__(
        self, likelihood: Likelihood, state: State, alpha: np.ndarray, prior_precision: np.ndarray
    ) -> None:
        self.likelihood, self.state, self.alpha = likelihood, state, alpha
        runs = likelihood.runs
        self.jacobians = likelihood.jacobians(state)
        self.seen = [np.r_[runs.level_counts(f) > 0, False] for f in range(len(runs.n_levels))]
        variates = likelihood.variates(state, alpha, self.jacobians)
        precision = likelihood.information(state, variates.copy())
        precision += np.diag(prior_precision + 1e-10 * precision.diagonal())
        self.root = np.linalg.inv(np.linalg.cholesky(precision))
        solve(state.factor, variates, False)
        self.whitened = variates
        self.along_trend = variates @ state.whitened[:-1].T

    def loadings(self, points: Placed, whitened_cross: np.ndarray, trend_error: np.ndarray) -> np.ndarray:
        """A (parameters, rows) matrix whose Gram matrix is the added covariance."""
        z = np.minimum(points.z, np.array(self.likelihood.runs.n_levels, dtype=np.intp))
        # An unseen level has no parameters of its own, and its variance from the prior is far larger.
        known = np.all([seen[codes] for seen, codes in zip(self.seen, z.T, strict=True)], axis=0)
        at = points._replace(z=z * np.reshape(known, (-1, 1)).astype(np.intp))
        slopes = self.likelihood.variates(self.state, self.alpha, self.jacobians, at)
        slopes -= self.whitened @ whitened_cross
        slopes -= self.along_trend @ trend_error
        return self.root @ slopes * known
