"""Polynomial trends."""

import numpy as np

from catsearch.kernels import Structure


class Trend:
    """A polynomial basis that is orthonormal on the training rows, so that collinear inputs are safe."""

    def __init__(self, structure: Structure, unit: np.ndarray) -> None:
        self.inputs = [] if structure.trend == "constant" else list(structure.inputs)
        self.quadratic = structure.trend == "quadratic"
        self.centre, self.rotation = np.empty((0, 1)), np.empty((0, 0))
        if self.inputs:
            monomials = self._monomials(unit)
            self.centre = monomials.mean(axis=1, keepdims=True)
            vectors, lengths, _ = np.linalg.svd(monomials - self.centre, full_matrices=False)
            kept = lengths > 1e-8 * lengths[0]
            self.rotation = (vectors[:, kept] / lengths[kept]).T * np.sqrt(unit.shape[1])

    def _monomials(self, unit: np.ndarray) -> np.ndarray:
        linear = unit[self.inputs]
        if not self.quadratic:
            return linear
        a, b = np.triu_indices(len(linear))
        return np.vstack([linear, linear[a] * linear[b]])

    def basis(self, unit: np.ndarray) -> np.ndarray:
        """Shape (functions, rows)."""
        constant = np.ones((1, unit.shape[1]))
        if not self.inputs:
            return constant
        return np.vstack([constant, self.rotation @ (self._monomials(unit) - self.centre)])

    def as_quadratic(self, coefficients: np.ndarray, n_inputs: int) -> np.ndarray:
        """The matrix A for which the trend is uᵀA u, where u holds the unit coordinates and then a 1."""
        matrix, inputs = np.zeros((n_inputs + 1, n_inputs + 1)), np.array(self.inputs, dtype=int)
        weights = coefficients[1:] @ self.rotation
        matrix[-1, -1] = coefficients[0] - weights @ self.centre[:, 0]
        matrix[-1, inputs] = weights[: len(inputs)]
        if self.quadratic:
            matrix[tuple(inputs[side] for side in np.triu_indices(len(inputs)))] = weights[len(inputs) :]
        return matrix
