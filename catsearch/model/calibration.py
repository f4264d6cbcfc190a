"""The map that bends a standard normal score into a calibrated residual."""

from typing import NamedTuple

import numpy as np


class Calibration(NamedTuple):
    """h(ε) = scale sinh(tail ε) / tail: a monotone map of each member's probabilities.

    A tail of 0 keeps the Gaussian shape, and 0.5 is about as heavy as Student's law with 5 degrees.
    """

    scale: float = 1.0
    tail: float = 0.0

    def stretch(self, normal: np.ndarray) -> np.ndarray:
        return self.scale * (np.sinh(self.tail * normal) / self.tail if self.tail else normal)

    def unstretch(self, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """The normal score of a standardised residual, and its derivative."""
        if not self.tail:
            return residual / self.scale, 1 / self.scale
        v = residual * (self.tail / self.scale)
        return np.arcsinh(v) / self.tail, 1 / (self.scale * np.sqrt(1 + v * v))
