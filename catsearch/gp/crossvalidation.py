"""Closed-form cross-validation, in which each run is left out together with the rest of its block.

The trend is estimated again each time; the hyperparameters are not. So these residuals are optimistic.
They serve for choosing, never as expected performance.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri_exp

from catsearch.data.runs import Runs
from catsearch.gp.likelihood import Likelihood, State
from catsearch.gp.links import LINK_NOISE, censored, log_normal

MOST_LEVERAGE = 0.95


class LeftOut(NamedTuple):
    """Each run as predicted without its block, on the transformed scale and with its noise."""

    mean: np.ndarray
    variance: np.ndarray
    leverage: np.ndarray  # of the run on whatever was not estimated again


class Redundancy(NamedTuple):
    """How much less the left-out residuals say than as many independent errors would."""

    overlap: float = 1.0  # the number of runs over the effective number of independent residuals
    round_off: float = 0.0  # the share of their predicted variance that the jitter makes


class RunScores(NamedTuple):
    """How each result compares with its prediction."""

    errors: np.ndarray  # the result less the predicted median, over the standard deviation of y
    standardised: np.ndarray  # normal scores
    log_densities: np.ndarray  # in the units of `errors`; on a limit, the log probability of lying there


def without_blocks(runs: Runs, Q: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row times the inverse of Q's diagonal blocks, and that inverse's diagonal.

    See Dubrule (1983), and Ginsbourger and Schärer (2021) for blocks.
    """
    # Q's diagonal is round-off where the trend rests on one run alone.
    variances = 1 / np.maximum(Q.diagonal(), 1e-12)
    solved = rows * variances
    for members in runs.block_members:
        blocks = Q[members[:, :, None], members[:, None]]
        # Singular if the trend rests on this block alone.
        ridge = 1e-12 * np.trace(blocks, axis1=1, axis2=2)[:, None, None] * np.eye(members.shape[1])
        inverse = np.linalg.inv(blocks + ridge)
        solved[:, members] = np.einsum("bij,kbj->kbi", inverse, rows[:, members])
        variances[members] = np.maximum(np.einsum("bii->bi", inverse), variances[members])
    return solved, variances


def leave_one_out(likelihood: Likelihood, state: State) -> tuple[np.ndarray, np.ndarray]:
    """Observed minus predicted t, and its variance, noise included."""
    Q, alpha = likelihood.precision(state)
    residuals, variances = without_blocks(likelihood.runs, Q, alpha[None])
    return residuals[0], state.variance * variances


def leave_one_out_with_refit(
    likelihood: Likelihood, state: State, known: tuple[np.ndarray, np.ndarray] | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`leave_one_out`, and each run's leverage on the hyperparameters. Q and alpha may be `known` already."""
    Q, alpha = known or likelihood.precision(state)
    variates = likelihood.variates(state, alpha, likelihood.jacobians(state))
    precision = likelihood.layout.prior.precision(state.theta)
    return with_leverage(likelihood.runs, Q, alpha, variates, precision, state.variance)


def with_leverage(
    runs: Runs, Q: np.ndarray, alpha: np.ndarray, variates: np.ndarray, prior: np.ndarray, scale: float = 1.0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Residuals, variances and leverages, for a covariance of `scale` Q⁻¹ and these `prior` precisions.

    To first order a hyperparameter acts as one more trend function. Estimating them all again
    without a run then divides its residual and its variance by one minus that leverage.
    """
    projected = variates @ Q
    information = projected @ variates.T / scale
    information += np.diag(prior + 1e-9 * np.abs(information.diagonal()))
    solved, variances = without_blocks(runs, Q, np.vstack([alpha, projected]))
    slopes, variances = solved[1:], scale * variances
    leverage = np.sum(slopes * np.linalg.solve(information, slopes), axis=0) / variances
    return solved[0], variances, np.clip(leverage, 0, MOST_LEVERAGE)


def redundancy(Q: np.ndarray, jitter: np.ndarray) -> Redundancy:
    """For a covariance with this `jitter` on its diagonal.

    The residuals of single runs have the correlations C of Q, so they count as n² / tr(C²) independent ones
    (Satterthwaite 1946). Under a very smooth kernel, a few directions carry all of them.
    """
    variances = 1 / np.maximum(Q.diagonal(), 1e-12)
    overlap = np.mean(variances * np.einsum("ij,ij,j->i", Q, Q, variances))
    shares = variances * np.einsum("ij,ij,j->i", Q, Q, jitter)
    return Redundancy(float(np.clip(overlap, 1, len(Q))), min(float(np.median(shares)), 1.0))


def left_out(
    likelihood: Likelihood,
    state: State,
    residual: np.ndarray,
    variance: np.ndarray,
    leverage: np.ndarray | float = 0.0,
) -> LeftOut:
    """The predictions behind those residuals, without the sites' own variances, and through any soft link."""
    mean, total = state.t - residual / (1 - leverage), variance / (1 - leverage)
    if likelihood.sites is not None:
        total = np.maximum(total - likelihood.sites.variances, 1e-11 * total)
    if likelihood.link is not None:
        mean, total = likelihood.link.moments(mean, total)
        total = total + LINK_NOISE**2
    return LeftOut(mean, total, leverage + np.zeros(len(mean)))


def run_scores(likelihood: Likelihood, state: State, predicted: LeftOut) -> RunScores:
    """Errors are rounded, so that a change of units leaves the same bits to rank on."""
    runs, transform = likelihood.runs, likelihood.transform(state.theta)
    unit, (mean, variance, _) = runs.deviation, predicted
    t, slope = transform.forward(runs.y)
    errors = (runs.y - np.clip(transform.inverse(mean), *runs.limits)) / unit
    standardised = (t - mean) / np.sqrt(variance)
    log_densities = np.log(slope * unit) + log_normal(t - mean, variance)
    if (rows := runs.sides != 0).any():
        sides = runs.sides[rows]
        log_densities[rows] = log_mass = censored(t[rows], sides, mean[rows], variance[rows]).log_mass
        standardised[rows] = -sides * ndtri_exp(log_mass - np.log(2))  # the median of that tail
    return RunScores(np.round(np.clip(errors, -1e6, 1e6), 9), standardised, log_densities)
