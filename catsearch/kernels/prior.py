"""Priors on unconstrained hyperparameters."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# Heavy tails: scarce noisy runs are shrunk, while exact runs can pull a parameter as far as they need.
DEGREES_OF_FREEDOM = 4.0


class Prior(NamedTuple):
    """Independent Student laws, and the box within which the parameters are sought."""

    centre: np.ndarray
    scale: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def precision(self, theta: np.ndarray) -> np.ndarray:
        """Of the Gaussian laws that pull as hard at theta as these do."""
        return (DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM * self.scale**2 + (theta - self.centre) ** 2)


def prior(size: int, centre: ArrayLike, scale: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> Prior:
    table = np.empty((4, size))
    table[0], table[1], table[2], table[3] = centre, scale, lower, upper
    return Prior(*table)


NO_PARAMETERS = prior(0, 0, 1, 0, 0)


def joined(priors: Iterable[Prior]) -> Prior:
    return Prior(*(np.concatenate(parts) for parts in zip(NO_PARAMETERS, *priors, strict=True)))
