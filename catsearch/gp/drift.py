"""How far a prediction drifts as the hyperparameters range over their own posterior.

With many level parameters on few exact runs, this is most of the error, and kriging variances
leave it out. To first order it adds gᵀ H⁻¹ g, where g is the gradient of the mean by the
hyperparameters and H their posterior precision.
"""

import numpy as np

from catsearch.data.schema import Points
from catsearch.gp.compiled import solve
from catsearch.gp.likelihood import Likelihood, State


class Drift:
    def __init__(self, likelihood: Likelihood, state: State, alpha: np.ndarray) -> None:
        self.likelihood, self.state, self.alpha = likelihood, state, alpha
        runs, layout = likelihood.runs, likelihood.layout
        self.jacobians = likelihood.jacobians(state)
        self.seen = [np.r_[runs.level_counts(f) > 0, False] for f in range(len(runs.n_levels))]
        pushes = likelihood.pushes(state, alpha, self.jacobians)
        precision = likelihood.information(state, pushes.copy())
        precision += np.diag(layout.prior.precision(state.theta) + 1e-10 * precision.diagonal())
        self.root = np.linalg.inv(np.linalg.cholesky(precision))
        solve(state.factor, pushes, False)
        self.whitened = pushes
        self.along_trend = pushes @ state.whitened[:-1].T

    def loadings(self, points: Points, whitened_cross: np.ndarray, trend_error: np.ndarray) -> np.ndarray:
        """A (parameters, rows) matrix whose Gram matrix is the added covariance."""
        z = np.minimum(points.z, np.array(self.likelihood.runs.n_levels, dtype=np.intp))
        # An unseen level has no parameters of its own, and its variance from the prior is far larger.
        known = np.all([seen[codes] for seen, codes in zip(self.seen, z.T, strict=True)], axis=0)
        at = Points(points.x, z * np.reshape(known, (-1, 1)).astype(np.intp))
        slopes = self.likelihood.pushes(self.state, self.alpha, self.jacobians, at)
        slopes -= self.whitened @ whitened_cross.T
        slopes -= self.along_trend @ trend_error
        return self.root @ slopes * known
