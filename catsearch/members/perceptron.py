"""A small neural network, trained to the mode of its posterior by Levenberg-Marquardt steps.

Each level is a learned point in a plane. Those points and the numeric inputs feed two hidden layers. All
weights have a standard normal prior, and each layer is scaled by its width. Notation: n runs, P weights.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from catsearch.gp.flat import unit_coordinate
from catsearch.gp.jit import compiled

PLANE = 2  # the dimensions of a level's point
INPUT_SCALE = 1.7  # of an input's range
_LEAST_NOISE = 1e-5


class Shape(NamedTuple):
    """The activation is a sharp softplus, which can make kinks and fronts."""

    n_inputs: int
    n_levels: tuple[int, ...]
    widths: tuple[int, ...] = (10, 8)
    gain: float = 2.0

    @property
    def layers(self) -> list[tuple[int, int]]:
        return list(pairwise([self.n_inputs + PLANE * len(self.n_levels), *self.widths, 1]))

    @property
    def size(self) -> int:
        return PLANE * sum(self.n_levels) + sum((before + 1) * after for before, after in self.layers)

    def evaluate(
        self, w: np.ndarray, x: np.ndarray, z: np.ndarray, slopes: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """The outputs, and with `slopes` their Jacobian (rows, P). An unseen level stands at the origin."""
        count, start = len(x), PLANE * sum(self.n_levels)
        hot = [codes[:, None] == np.arange(size) for codes, size in zip(z.T, self.n_levels, strict=True)]
        planes = np.split(w[:start].reshape(-1, PLANE), np.cumsum(self.n_levels)[:-1])
        values, kept = np.hstack([x, *(rows @ plane for rows, plane in zip(hot, planes, strict=False))]), []
        for before, after in self.layers:
            matrix = w[start : (start := start + (before + 1) * after)].reshape(before + 1, after)
            scale = self.gain / np.sqrt(before + 1)
            fed = scale * np.concatenate([values, np.ones((count, 1))], axis=1)
            values, slope = _bent(fed @ matrix, slopes) if after > 1 else (fed @ matrix, 1.0)
            kept.append((fed, scale * matrix[:-1], slope))
        if not slopes:
            return values[:, 0], np.empty((count, 0))
        back, blocks = np.ones((count, 1)), []
        for fed, matrix, slope in reversed(kept):
            back = back * slope
            blocks.append(_products(fed, back))
            back = back @ matrix.T
        by_level = back[:, self.n_inputs :].reshape(count, len(hot), PLANE)
        planes = [_products(rows, by_level[:, f]) for f, rows in enumerate(hot)]
        return values[:, 0], np.concatenate([*planes, *blocks[::-1]], axis=1)


def _products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each row's outer product, laid flat."""
    return np.einsum("ij,ik->ijk", left, right).reshape(len(left), left.shape[1] * right.shape[1])


def _bent(sums: np.ndarray, slopes: bool) -> tuple[np.ndarray, np.ndarray | float]:
    small = np.exp(-4 * np.abs(sums))
    slope = np.where(sums > 0, 1, small) / (1 + small) if slopes else 1.0
    return np.maximum(sums, 0) + np.log1p(small) / 4, slope


@compiled
def mean_output(
    x: np.ndarray, z: np.ndarray, scales: np.ndarray, n_levels: np.ndarray, widths: np.ndarray, gain: float,
    weights: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """The mean of `evaluate` over some networks, from inputs in the user's units, with no cost per call."""
    means, size = np.zeros(len(x)), x.shape[1] + PLANE * len(n_levels)
    values, sums = np.empty(max(size, widths.max())), np.empty(widths.max())
    for i in range(len(x)):
        for k in range(len(weights)):
            start, before = 0, size
            for j in range(x.shape[1]):
                values[j] = INPUT_SCALE * unit_coordinate(x[i, j], scales[j])
            for f in range(len(n_levels)):
                for axis in range(PLANE):
                    known = z[i, f] < n_levels[f]
                    values[x.shape[1] + PLANE * f + axis] = (
                        weights[k, start + PLANE * z[i, f] + axis] if known else 0.0
                    )
                start += PLANE * n_levels[f]
            for after in widths:
                for b in range(after):
                    total = weights[k, start + before * after + b]
                    for a in range(before):
                        total += values[a] * weights[k, start + a * after + b]
                    sums[b] = total * gain / np.sqrt(before + 1)
                for b in range(after):
                    values[b] = max(sums[b], 0.0) + np.log1p(np.exp(-4 * abs(sums[b]))) / 4
                start, before = start + (before + 1) * after, after
            means[i] += sums[0] / len(weights)
    return means


def misses(t: np.ndarray, outputs: np.ndarray, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The residuals, and which runs count. One on a limit is satisfied by any output past that limit."""
    active = sides * (outputs - t) <= 0
    return (t - outputs) * active, active


def trained(
    shape: Shape, w: np.ndarray, x: np.ndarray, z: np.ndarray, t: np.ndarray, sides: np.ndarray, steps: int
) -> tuple[np.ndarray, float]:
    """The weights, and the noise variance, which follows the evidence as training goes (MacKay 1992)."""
    noise, damping, identity = 0.03, 1.0, np.eye(len(t))
    outputs, J = shape.evaluate(w, x, z)
    for step in range(steps):
        residual, active = misses(t, outputs, sides)
        J = J * active[:, None]
        gram = J @ J.T
        if step % 10 == 9:
            freedom = noise * cho_solve(cho_factor(gram + noise * identity), identity).diagonal() @ active
            noise = float(np.clip(residual @ residual / max(freedom, 1.0), max(noise / 4, _LEAST_NOISE), 1.0))
        loss = residual @ residual + noise * w @ w
        for _ in range(6):
            # The damped Gauss-Newton step, solved among the runs since they are fewer than the weights.
            shrunk = noise / (noise + damping) * w
            factor = cho_factor(gram + (noise + damping) * identity, check_finite=False)
            tried = w - shrunk + cho_solve(factor, residual + J @ shrunk, check_finite=False) @ J
            left = misses(t, shape.evaluate(tried, x, z, False)[0], sides)[0]
            if left @ left + noise * tried @ tried < loss:
                w, damping = tried, damping / 2
                break
            damping *= 3
        else:
            break
        outputs, J = shape.evaluate(w, x, z)
    return w, noise
