"""Transforms of the numeric inputs."""

from typing import NamedTuple

import numpy as np

from catsearch.data.runs import Runs
from catsearch.kernels.prior import Prior, prior

# A log or a warp bends for this share of its range past the runs, and then goes on as a straight line.
REACH = 0.1
# That line is no steeper than the input itself, or the steep end of a log would fling a near row far away.
STEEPEST = 1.0


class Continuation(NamedTuple):
    """Where the transforms of the inputs straighten out, and how steeply they go on."""

    log_knees: np.ndarray  # for each input, with its offset added
    warp_reach: float = np.inf  # past the range of -1/2 to 1/2
    steepest: float = np.inf

    @classmethod
    def of(cls, runs: Runs) -> Continuation:
        low, high = offset_ends(runs)
        ratio = np.divide(low, high, out=np.ones(len(low)), where=low > 0)
        return cls(low * ratio**REACH, REACH, STEEPEST)


def offset_ends(runs: Runs) -> tuple[np.ndarray, np.ndarray]:
    """The least and the largest value of each input, as its log sees them."""
    return runs.low + runs.log_offsets, runs.high + runs.log_offsets


def spans(runs: Runs, logged: tuple[int, ...]) -> np.ndarray:
    """The range of each input, or that of its log."""
    (low, high), ranges, rows = offset_ends(runs), runs.high - runs.low, list(logged)
    ranges[rows] = np.log(high[rows] / low[rows])
    return ranges


def unit_coordinates(x: np.ndarray, runs: Runs, logged: tuple[int, ...], past: Continuation) -> np.ndarray:
    """Inputs as an (inputs, rows) array in which the training range is -1/2 to 1/2."""
    widths = np.where(runs.high > runs.low, runs.high - runs.low, 1.0)
    x, rows = np.ascontiguousarray(x.T), list(logged)
    unit = (x - runs.low[:, None]) / widths[:, None]
    if logged:
        own, knees = x[rows] + runs.log_offsets[rows, None], past.log_knees[rows, None]
        lows, highs = (end[rows, None] for end in offset_ends(runs))
        inside, log_widths = np.maximum(own, knees), np.log(highs / lows)
        log_widths[log_widths == 0] = 1.0
        slopes = np.minimum(1 / (knees * log_widths), past.steepest / widths[rows, None])
        unit[rows] = np.log(inside / lows) / log_widths + (own - inside) * slopes
    unit -= 0.5
    return unit.clip(-50, 50, out=unit)


def warp(
    unit: np.ndarray, rate: np.ndarray, past: Continuation | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """(exp(rate u) - 1) / rate for each row of `unit`, and its derivative by the rate.

    On a logged input this is the Box-Cox family. Without `past`, it never straightens out.
    """
    rate = np.where(np.abs(rate) < 1e-7, 1e-7, rate)[:, None]
    inside = unit if past is None else np.clip(unit, -0.5 - past.warp_reach, 0.5 + past.warp_reach)
    rise = np.expm1(np.minimum(rate * inside, 20))
    warped = rise / rate
    slope = (inside * (rise + 1) - warped) / rate
    if past is None:
        return warped, slope
    beyond = (unit - inside) * np.minimum(rise + 1, past.steepest)
    return warped + beyond, slope + beyond * inside * (rise + 1 < past.steepest)


def warp_prior(size: int) -> Prior:
    return prior(size, 0, 0.8, -8, 8)
