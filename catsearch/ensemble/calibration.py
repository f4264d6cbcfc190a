"""The map that bends a standard normal score into a calibrated residual."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, ndtr, ndtri, stdtr, stdtrit


class Calibration(NamedTuple):
    """h(ε) = scale sinh(tail ε) / tail: a monotone map of each member's probabilities.

    A tail of 0 keeps the Gaussian shape, and 0.5 is about as heavy as Student's law with 5 degrees.
    With `degrees`, ε is first carried to the same quantile of Student's law with that many.
    """

    scale: float = 1.0
    tail: float = 0.0
    degrees: float | None = None

    def stretch(self, normal: np.ndarray) -> np.ndarray:
        if self.degrees:  # through the lower tail, where probabilities keep their digits
            normal = np.copysign(stdtrit(self.degrees, ndtr(-np.abs(normal))), normal)
        return self.scale * (np.sinh(self.tail * normal) / self.tail if self.tail else normal)

    def unstretch(self, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """The normal score of a standardised residual, and its derivative."""
        slope: np.ndarray | float
        if self.tail:
            # asinh through a log, which is several times quicker than NumPy's arcsinh and hypot.
            size = np.minimum(np.abs(residual) * (self.tail / self.scale), 1e150)
            root = np.sqrt(1 + size * size)
            score, slope = np.copysign(np.log(size + root) / self.tail, residual), 1 / (self.scale * root)
        else:
            score, slope = residual / self.scale, 1 / self.scale
        if not self.degrees:
            return score, slope
        normal, normal_slope = _normal_score(score, self.degrees)
        return normal, slope * normal_slope


def _normal_score(student: np.ndarray, degrees: float) -> tuple[np.ndarray, np.ndarray]:
    normal = np.copysign(ndtri(np.maximum(stdtr(degrees, -np.abs(student)), 1e-300)), student)
    log_peak = -betaln(0.5, degrees / 2) - np.log(degrees / (2 * np.pi)) / 2
    return normal, np.exp(log_peak - (degrees + 1) / 2 * np.log1p(student**2 / degrees) + normal**2 / 2)
