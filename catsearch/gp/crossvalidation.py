"""Closed-form cross-validation. The trend is estimated again in each fold; the hyperparameters are not.

So these residuals are optimistic. They serve for choosing, never as expected performance.
"""

from collections.abc import Iterable

import numpy as np

from catsearch.gp.likelihood import Likelihood, State


def leave_one_out(likelihood: Likelihood, state: State) -> tuple[np.ndarray, np.ndarray]:
    """Observed minus predicted t, and its variance, noise included (Dubrule 1983)."""
    Q, alpha = likelihood.precision(state)
    diagonal = np.maximum(Q.diagonal(), 1e-300)
    return alpha / diagonal, state.variance / diagonal


def leave_one_out_with_refit(
    likelihood: Likelihood, state: State
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`leave_one_out`, and each run's leverage on the hyperparameters.

    To first order a hyperparameter acts as one more trend function. Estimating them all again
    without a run then divides its residual and its variance by one minus that leverage.
    """
    Q, alpha = likelihood.precision(state)
    diagonal = np.maximum(Q.diagonal(), 1e-300)
    variates = likelihood.variates(state, alpha, likelihood.jacobians(state))
    projected = variates @ Q
    information = projected @ variates.T / state.variance
    information += np.diag(
        likelihood.layout.prior.precision(state.theta) + 1e-9 * np.abs(information.diagonal())
    )
    leverage = np.sum(projected * np.linalg.solve(information, projected), axis=0) / (
        state.variance * diagonal
    )
    return alpha / diagonal, state.variance / diagonal, np.clip(leverage, 0, 0.95)


def errors_in_y(likelihood: Likelihood, state: State, residual: np.ndarray) -> np.ndarray:
    """Each result less its cross-validated median, over the standard deviation of y, without round-off."""
    y = likelihood.runs.y
    median = likelihood.transform(state.theta).inverse(state.t - residual)
    return np.round(np.clip((y - median) / (y.std() or 1.0), -1e6, 1e6), 9)


def leave_folds_out(
    likelihood: Likelihood, state: State, folds: Iterable[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The same for each fold of rows left out together (Ginsbourger and Schärer 2021)."""
    Q, alpha = likelihood.precision(state)
    residual, variance = np.full(len(Q), np.nan), np.full(len(Q), np.nan)
    for rows in folds:
        covariance = np.linalg.inv(Q[np.ix_(rows, rows)])
        residual[rows], variance[rows] = covariance @ alpha[rows], state.variance * covariance.diagonal()
    return residual, variance
