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
from catsearch.gp.linalg import add_multiple
from catsearch.gp.pairs import decay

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
    def layers(self) -> list[int]:
        """The widths, from what is fed in to the output."""
        return [self.n_inputs + PLANE * len(self.n_levels), *self.widths, 1]

    @property
    def size(self) -> int:
        links = sum((before + 1) * after for before, after in pairwise(self.layers))
        return PLANE * sum(self.n_levels) + links

    def evaluate(
        self, w: np.ndarray, x: np.ndarray, z: np.ndarray, slopes: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """The outputs, and with `slopes` their Jacobian (rows, P). An unseen level stands at the origin."""
        J = np.empty((self.size * slopes, len(x)))
        return _outputs(w, np.ascontiguousarray(x.T), np.ascontiguousarray(z), *self.arrays, J), J.T

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, float]:
        """As the compiled loops read it: the levels, the layers and the gain."""
        return np.array(self.n_levels, np.intp), np.array(self.layers, np.intp), float(self.gain)


def _bent(total: float) -> tuple[float, float]:
    """log(1 + exp(4 total)) / 4, and its slope. The log is a series, which unlike libm's vectorises."""
    small = decay(4 * abs(total))
    ratio, series = small / (2 + small), 0.0
    for odd in range(31, 0, -2):
        series = series * ratio * ratio + 1 / odd
    return max(total, 0.0) + ratio * series / 2, (1.0 if total > 0 else small) / (1 + small)


_bent = compiled(_bent, forceinline=True)


@compiled
def _outputs(
    w: np.ndarray, x: np.ndarray, z: np.ndarray, n_levels: np.ndarray, widths: np.ndarray, gain: float,
    J: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Of one network at x (inputs, rows). Unless J (P, rows) is empty, backpropagation fills it.

    `values` has a line for each unit, layer after layer. Inner loops run along the rows, to vectorise.
    """
    n, units = x.shape[1], 0
    for width in widths:
        units += width
    values, slopes, sums, start = np.empty((units, n)), np.empty((units, n)), np.empty(n), 0
    for j in range(len(x)):
        for i in range(n):
            values[j, i] = x[j, i]
    for f in range(len(n_levels)):
        for axis in range(PLANE):
            for i in range(n):
                known = z[i, f] < n_levels[f]
                values[len(x) + PLANE * f + axis, i] = w[start + PLANE * z[i, f] + axis] if known else 0.0
        start += PLANE * n_levels[f]
    first = 0  # the line of the layer before
    for layer in range(1, len(widths)):
        before, after = widths[layer - 1], widths[layer]
        scale = gain / np.sqrt(before + 1)
        for b in range(after):
            own, bias = np.uint64(first + before + b), scale * w[start + before * after + b]
            for i in range(n):
                sums[i] = bias
            for a in range(before):
                source, weight = np.uint64(first + a), scale * w[start + a * after + b]
                for i in range(n):
                    sums[i] += weight * values[source, i]
            for i in range(n):
                values[own, i], slopes[own, i] = _bent(sums[i]) if after > 1 else (sums[i], 1.0)
        start, first = start + (before + 1) * after, first + before
    if len(J) == 0:
        return values[-1]
    # From here on, `slopes` are those of the output by each unit's sum.
    for layer in range(len(widths) - 1, 0, -1):
        before, after = widths[layer - 1], widths[layer]
        scale, start, first = gain / np.sqrt(before + 1), start - (before + 1) * after, first - before
        for a in range(before):
            fed, back = values[first + a], np.zeros(n)
            for b in range(after):
                slope, line = slopes[first + before + b], J[start + a * after + b]
                add_multiple(back, scale * w[start + a * after + b], slope)
                for i in range(n):
                    line[i] = scale * fed[i] * slope[i]
            for i in range(n):
                slopes[first + a, i] = back[i] * slopes[first + a, i] if layer > 1 else back[i]
        for b in range(after):
            for i in range(n):
                J[start + before * after + b, i] = scale * slopes[first + before + b, i]
    start = 0
    for f in range(len(n_levels)):
        for place in range(PLANE * n_levels[f]):
            level, slope = place // PLANE, slopes[len(x) + PLANE * f + place % PLANE]
            for i in range(n):
                J[start + place, i] = slope[i] if z[i, f] == level else 0.0
        start += PLANE * n_levels[f]
    return values[-1]


@compiled
def mean_output(
    x: np.ndarray, z: np.ndarray, scales: np.ndarray, weights: np.ndarray,
    n_levels: np.ndarray, widths: np.ndarray, gain: float,
) -> np.ndarray:  # fmt: skip
    """The mean of `evaluate` over some networks, from inputs in the user's units, with no cost per call."""
    fed, means, nothing = np.empty((x.shape[1], len(x))), np.zeros(len(x)), np.empty((0, 0))
    for j in range(len(fed)):
        for i in range(len(x)):
            fed[j, i] = INPUT_SCALE * unit_coordinate(x[i, j], scales[j])
    for k in range(len(weights)):
        add_multiple(means, 1 / len(weights), _outputs(weights[k], fed, z, n_levels, widths, gain, nothing))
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
