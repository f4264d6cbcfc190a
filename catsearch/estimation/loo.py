"""Leave-one-out estimation: the least squared error, then the variance that fits those errors.

With Q and alpha as in `gp.likelihood` and d the diagonal of Q, the errors are e = alpha / d. For a
derivative D of K,

    Σ e² / 2 changes by tr(Q diag(e² / d) Q D) - (e / d)ᵀ Q D alpha.
"""

import numpy as np

from catsearch.gp.likelihood import Likelihood, State


class LeaveOneOutError(Likelihood):
    """Stands in for a likelihood, with (n / 2) log mean(e²) as its `nll`: a scale on which priors apply.

    The errors are of the transformed output, so hold a transform's parameters fixed, or they will
    squash it. Their slopes are left at zero.
    """

    def evaluate(self, theta: np.ndarray, extra_jitter: float = 1.0) -> State | None:
        if (state := super().evaluate(theta, extra_jitter)) is None:
            return None
        Q, alpha = self.precision(state)
        errors = alpha / np.maximum(Q.diagonal(), 1e-300)
        state.nll = len(errors) / 2 * float(np.log(np.mean(errors**2)))
        return state if np.isfinite(state.nll) else None

    def gradient(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        Q, alpha = self.precision(state)
        diagonal = np.maximum(Q.diagonal(), 1e-300)
        errors = alpha / diagonal
        weighted = Q * (errors / np.sqrt(diagonal))
        traces, variates = self.contract(state, weighted @ weighted.T, alpha)
        return (traces - variates @ (Q @ (errors / diagonal))) / np.mean(errors**2), variates


def residual_scale(loo_scores: np.ndarray) -> float:
    """The factor on the deviations that gives standardised leave-one-out residuals a mean square of 1."""
    return float(np.sqrt(np.mean(loo_scores**2))) or 1.0
