"""Transforms of the numeric inputs."""

import numpy as np

from catsearch.kernels.prior import Prior, prior

LOG_KNEE = 0.25  # share of the smallest run below which a log goes on as a straight line


def unit_coordinates(
    x: np.ndarray, low: np.ndarray, high: np.ndarray, logged: tuple[int, ...], log_knee: float = LOG_KNEE
) -> np.ndarray:
    """Inputs as an (inputs, rows) array in which the training range is -1/2 to 1/2."""
    unit = np.ascontiguousarray((x - low).T / np.where(high > low, high - low, 1.0)[:, None])
    for j in logged:
        # A new row may be zero or negative, so the log goes on as a straight line well below the range.
        knee = low[j] * log_knee
        inside = np.maximum(x[:, j], knee)
        unit[j] = (np.log(inside / low[j]) + (x[:, j] - inside) / knee) / np.log(high[j] / low[j])
    return np.clip(unit - 0.5, -50, 50)


def warp(unit: np.ndarray, rate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(exp(rate u) - 1) / rate for each row of `unit`, and its derivative by the rate.

    On a logged input this is the Box-Cox family.
    """
    rate = np.where(np.abs(rate) < 1e-7, 1e-7, rate)[:, None]
    rise = np.expm1(np.minimum(rate * unit, 20))
    warped = rise / rate
    return warped, (unit * (rise + 1) - warped) / rate


def warp_prior(size: int) -> Prior:
    return prior(size, 0, 0.8, -8, 8)
