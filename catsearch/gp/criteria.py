"""Scores of predictions and of their intervals."""

import numpy as np
from scipy.special import erf

DECISIVE = 3.0  # a gap in log evidence: odds of 20 to 1
WEAK_Q2 = 0.5


def q2(y: np.ndarray, predicted: np.ndarray) -> float:
    """One minus the mean squared error over the variance of y. NaN when y is constant."""
    return float(1 - np.mean(((y - predicted) / y.std()) ** 2)) if np.ptp(y) > 0 else np.nan


def pva(standardised: np.ndarray) -> float:
    """|log mean(e² / s²)|: 0 when the predicted variances are right on average."""
    return float(abs(np.log(np.mean(standardised**2) + 1e-300)))


def central_levels(standardised: np.ndarray) -> np.ndarray:
    """For each Gaussian residual, the level of the narrowest central interval that holds it."""
    return erf(np.abs(standardised) / np.sqrt(2))


def iae(levels: np.ndarray) -> float:
    """The exact integral over α of |share of runs inside their α-interval - α|, from `central_levels`."""
    edges = np.concatenate([[0.0], np.sort(levels), [1.0]])
    share = np.arange(len(levels) + 1) / len(levels)
    above, below = edges[1:] - share, edges[:-1] - share
    return float(np.sum(above * np.abs(above) - below * np.abs(below)) / 2)


def iae_noise_floor(n_rows: int) -> float:
    """The mean IAE of a perfect model on that many independent rows: the mean of |Brownian bridge|."""
    return 0.31 / np.sqrt(n_rows)


def miscalibration(iae: float, n_rows: int) -> int:
    """The IAE in whole steps of twice its noise floor. At 0, sampling noise alone could explain it."""
    return int(iae / (2 * iae_noise_floor(n_rows)))


def bic(nll: float, n_parameters: int, n_rows: int) -> float:
    return float(2 * nll + n_parameters * np.log(n_rows))
