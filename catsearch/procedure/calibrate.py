"""The one calibration: a posterior mean of the scale and the tail, given residuals.

The residuals are those of the members' own runs, left out by blocks, and those of any held-out rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from catsearch import heuristics
from catsearch.ensemble.average import Ensemble
from catsearch.ensemble.calibration import Calibration
from catsearch.ensemble.predictive import Predictive
from catsearch.gp.crossvalidation import MOST_LEVERAGE, Redundancy
from catsearch.members import GaussianProcess, Member
from catsearch.members.directed import Directed

# The size of a calibration is where it takes a normal score near the quartile. It hardly depends on the tail.
_PIVOT = 0.8
_LOG_SIZES = np.linspace(-4, 3, 57)
_TAILS = np.linspace(0.01, 1.21, 6)
_HEAVIEST_TAIL = 1.6
_MOST_ROWS = 400  # more would pin the size more finely than the grid
_FEWEST_RUNS = 5
# Student's distribution about the members' own scale, and a normal one about a moderate tail.
_LOG_PRIOR = -2 * np.log1p(_LOG_SIZES**2 / 3) - 0.5 * ((_TAILS[:, None] - 0.3) / 0.35) ** 2


class OwnResiduals(NamedTuple):
    """What an ensemble's own runs say of its calibration."""

    log_likelihoods: np.ndarray  # on the grid
    hidden_tail: float  # what new rows add to the tail that these show
    squared_error: float  # in the units of y
    few_scored: bool = False  # a few fine runs, too few to vouch for a structure that was chosen on them


def _scale(log_size: np.ndarray | float, tail: float) -> np.ndarray:
    return np.exp(log_size) * _PIVOT * tail / np.sinh(_PIVOT * tail)


def log_scores(predictive: Predictive, y: np.ndarray, scales: np.ndarray, tail: float) -> np.ndarray:
    """The log density of each result under each scale, or its log probability on a limit: (scales, rows)."""
    used = np.flatnonzero(predictive.weights)
    growth = predictive.growth(scales[:, None, None])
    residual, slope = ((part / growth)[:, used] for part in predictive.residuals(y))
    normal, normal_slope = Calibration(1.0, tail).unstretch(residual)
    density = np.exp(-0.5 * np.minimum(normal**2, 600)) * normal_slope * slope
    at_floor, at_ceiling = y <= predictive.limits[0], y >= predictive.limits[1]
    density[..., at_floor] = ndtr(normal[..., at_floor])
    density[..., at_ceiling] = ndtr(-normal[..., at_ceiling])
    return np.log(predictive.weights[used] @ density + 1e-300)


def log_likelihoods(predictive: Predictive, y: np.ndarray, shift: float = 0.0) -> np.ndarray:
    """Of the results, under each calibration of the grid with its log size less `shift`: (tails, sizes)."""
    rows = np.arange(len(y))[:: -(-len(y) // _MOST_ROWS)]
    part = predictive.take(rows)
    return np.array(
        [log_scores(part, y[rows], _scale(_LOG_SIZES - shift, tail), tail).sum(axis=1) for tail in _TAILS]
    )


def own_residuals(ensemble: Ensemble) -> OwnResiduals | None:
    """None if the runs can tell nothing."""
    runs = ensemble.runs
    if runs.constant or len(runs) < _FEWEST_RUNS:
        return None
    left_out = ensemble.left_out()
    medians = [
        np.clip(t.inverse(mean), *ensemble.limits)
        for t, mean in zip(left_out.transforms, left_out.means, strict=True)
    ]
    rows = np.flatnonzero(runs.scored)
    error = float(np.mean((runs.y - ensemble.weights @ medians)[rows] ** 2))
    # Networks and ridges are linearised to leave a run out, which spreads their errors evenly. On new rows
    # they are closer at most places, and further off at a few.
    directed = ensemble.weights @ [isinstance(member, Directed) for member in ensemble.members]
    shortfall = optimism(ensemble)
    shift = shortfall - heuristics.DIRECTED_NARROWING * directed
    # The optimism is as uncertain as it is large, and a mixture of scales has heavier tails.
    hidden_tail = shortfall + heuristics.DIRECTED_TAIL * directed
    found = log_likelihoods(left_out.take(rows), runs.y[rows], shift)
    # Many exact runs would otherwise shrink the intervals of a few noisy ones to nothing.
    found[:, np.exp(2 * _LOG_SIZES) < heuristics.NOISE_KEPT * _noise_share(ensemble)] = -np.inf
    return OwnResiduals(found, float(hidden_tail), error, len(rows) < len(runs))


def _leverage(member: Member) -> float:
    """The mean over the runs that count, of which those on a limit would only water it down."""
    runs = member.runs
    rows = runs.scored & runs.within_limits
    return float(member.left_out.leverage[rows if rows.any() else runs.scored].mean())


def optimism(ensemble: Ensemble) -> float:
    """The log of the factor by which the runs' own residuals fall short of new ones.

    The structures were chosen with these runs in sight. That flatters them by the number of parameters for
    each independent residual that is left, except where round-off and no parameter sets the residuals' size.
    Networks and ridges were not chosen among many. Other kinds share the redundancy of the first process.
    """
    own = [one.redundancy if isinstance(one, GaussianProcess) else None for one in ensemble.members]
    first = next(filter(None, own), Redundancy())
    overlaps, round_offs = np.array([one or first for one in own]).T
    leverages = np.array([0.0 if isinstance(one, Directed) else _leverage(one) for one in ensemble.members])
    odds = leverages / (1 - leverages.clip(max=MOST_LEVERAGE))
    return heuristics.OPTIMISM * float(ensemble.weights @ np.log1p(odds * overlaps * (1 - round_offs)))


def _noise_share(ensemble: Ensemble) -> float:
    """Of the variance that is predicted for the runs."""
    points = ensemble.runs.points
    shares = [
        member.noise_variance(points).sum() / member.left_out.variance.sum() for member in ensemble.members
    ]
    return min(float(ensemble.weights @ shares), 1.0)


def calibration_from(
    own: OwnResiduals | None, held_out: np.ndarray | float = 0.0, held_out_error: float = np.inf
) -> Calibration:
    """`held_out` are the log-likelihoods of held-out rows, and `held_out_error` their mean squared error.

    They come from other models, which on exact runs are far weaker. So they count for less as their error
    passes this model's.
    """
    if own is None:
        return Calibration()
    likeness = min(own.squared_error / held_out_error, 1.0) if held_out_error > 0 else 0.0
    weight = 1.0 if own.few_scored else heuristics.HELD_OUT_WEIGHT * likeness
    log_posterior = _LOG_PRIOR + own.log_likelihoods + weight * held_out
    posterior = np.exp(log_posterior - log_posterior.max())
    posterior /= posterior.sum()
    of_sizes = posterior.sum(axis=0)
    log_size = of_sizes @ _LOG_SIZES
    tail = posterior.sum(axis=1) @ _TAILS + own.hidden_tail
    if own.few_scored:
        # They leave the size in doubt. Log sizes of variance v give the kurtosis of a tail of √(3 v).
        tail += np.sqrt(3 * of_sizes @ (_LOG_SIZES - log_size) ** 2)
    tail = min(tail, _HEAVIEST_TAIL)
    return Calibration(float(_scale(log_size, tail)), float(tail))
