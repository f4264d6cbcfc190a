"""The rows and the formulas of Sobol indices.

A and B are two independent samples of the inputs, and AB_i is A with input i taken from B. With f
centred and V its variance (Saltelli et al. 2010; Jansen 1999):

    first_i = mean(f(B) (f(AB_i) - f(A))) / V        total_i = mean((f(AB_i) - f(A))²) / 2V
"""

import numpy as np

from catsearch.data.schema import Points


def design(a: Points, b: Points) -> Points:
    """For each row in turn: each AB_i, then A, then B."""
    width = a.x.shape[1] + a.z.shape[1]
    from_b = np.r_[np.eye(width), np.zeros((1, width)), np.ones((1, width))].astype(bool)
    masks = np.hsplit(from_b, [a.x.shape[1]])
    return Points(*(
        np.where(mask, right[:, None], left[:, None]).reshape(a.n_rows * (width + 2), left.shape[1])
        for mask, left, right in zip(masks, a, b, strict=True)
    ))  # fmt: skip


def standardised(values: np.ndarray) -> np.ndarray:
    flat = np.ptp(values[:, -2:], axis=(0, 1)) <= 1e-12 * np.abs(values[:, -2:]).max(axis=(0, 1))
    values = values - values[:, -2:].mean(axis=(0, 1))
    return values / np.where(flat, np.inf, values[:, -2:].std(axis=(0, 1)))


def indices(values: np.ndarray) -> np.ndarray:
    """First and total indices, (2, inputs, ...), from values of shape (rows, inputs + 2, ...)."""
    values = standardised(values)
    change = values[:, :-2] - values[:, -2:-1]
    return np.array([np.mean(values[:, -1:] * change, axis=0), np.mean(change**2, axis=0) / 2])
