"""The likelihood of a Gaussian process on linear projections of the inputs and the levels.

A row u holds the numeric inputs, then a 0 or a 1 for each level. Each of two terms maps it to features u A,
and is a Matérn 5/2 kernel of the distance between features, plus a constant. The *whole* term has a feature
for each input, one for each factor, and one along a free direction. The *ridge* has one free direction alone.
Notation: n runs, P parameters.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from catsearch.gp.jit import compiled
from catsearch.gp.linalg import cholesky, invert, mirror, solve
from catsearch.gp.pairs import decay

_FIRST_SLOPE = 0.7  # of a feature by its own input
_FIRST_SHARE = 0.3  # of a linear fit, with which the whole term's direction starts
_SCATTER = 0.15  # of the levels' first places
# The priors of the two log variances and of the log noise, then where they start. All slopes are N(0, 1).
_CENTRES, _SCALES, _STARTS, _LOWEST = (0, 0, -7), (2, 2, 3), (0, 0, -5), (-20, -20, -16)


@compiled
def matern(
    left: np.ndarray, right: np.ndarray, variance: float, values: np.ndarray, slopes: np.ndarray
) -> None:
    """Fill in one term between two sets of (features, rows), and unless `slopes` is empty, dk/dr over r."""
    squares = np.empty(right.shape[1])
    for i in range(left.shape[1]):
        for j in range(len(squares)):
            squares[j] = 0.0
        for a in range(len(left)):
            here = left[a, i]
            for j in range(len(squares)):
                squares[j] += 5 * (right[a, j] - here) ** 2
        for j in range(len(squares)):
            r = np.sqrt(squares[j])
            fall = variance * decay(r)
            values[i, j] = variance + (1 + r + squares[j] / 3) * fall
            squares[j] = -5 / 3 * (1 + r) * fall
        for j in range(len(squares) if len(slopes) else 0):
            slopes[i, j] = squares[j]


NO_SLOPES = np.empty((0, 0))


class Projections:
    """Where each parameter lies: the entries of A, then the logs of both variances and of the noise."""

    def __init__(self, n_inputs: int, n_levels: tuple[int, ...]) -> None:
        self.n_inputs, self.n_levels, self.width = n_inputs, n_levels, n_inputs + sum(n_levels)
        own = n_inputs + len(n_levels)
        self.terms = slice(own + 1), slice(own + 1, own + 2)  # of the features
        self.columns = np.tile(np.arange(self.width), 3)  # of u, for each entry
        self.features = np.repeat(np.arange(own + 2), [1] * n_inputs + [*n_levels] + [self.width] * 2)
        self.entries = slice(2 * self.width), slice(2 * self.width, 3 * self.width)  # of each term
        self.size = 3 * self.width + len(_CENTRES)

    def rows(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        """An unseen level has no 1, and so stands at the centre of the prior."""
        hot = [codes[:, None] == np.arange(size) for codes, size in zip(z.T, self.n_levels, strict=True)]
        return np.hstack([x, *hot])

    def matrix(self, theta: np.ndarray) -> np.ndarray:
        """Aᵀ."""
        A = np.zeros((self.terms[1].stop, self.width))
        A[self.features, self.columns] = theta[: len(self.columns)]
        return A


class State(NamedTuple):
    theta: np.ndarray
    features: np.ndarray
    values: np.ndarray  # (terms, n, n)
    slopes: np.ndarray
    factor: np.ndarray
    alpha: np.ndarray


class ProjectedLikelihood:
    """The negative log posterior of standardised results t, for `estimation.optimiser`."""

    def __init__(self, layout: Projections, rows: np.ndarray, t: np.ndarray) -> None:
        self.layout, self.rows, self.t, count = layout, rows, t, len(layout.columns)
        self.centre, self.precision = np.r_[np.zeros(count), _CENTRES], np.r_[np.ones(count), _SCALES] ** -2.0
        self.lower, self.upper = np.r_[np.full(count, -60.0), _LOWEST], np.full(layout.size, 60.0)

    def start(self, rng: np.random.Generator, sharpness: float) -> np.ndarray:
        """The directions start along a linear fit to the normal scores, which a front does not bend."""
        u, layout = self.rows, self.layout
        scores = ndtri((np.argsort(np.argsort(self.t, kind="stable")) + 1) / (len(u) + 1))
        direction = np.linalg.solve(u.T @ u + 0.1 * np.eye(layout.width), u.T @ scores)
        places = _SCATTER * rng.standard_normal(sum(layout.n_levels))
        return np.r_[
            np.full(layout.n_inputs, _FIRST_SLOPE),
            places,
            _FIRST_SHARE * direction,
            sharpness * direction,
            _STARTS,
        ]

    def value(self, theta: np.ndarray) -> tuple[float, State | None]:
        n, features = len(self.t), self.layout.matrix(theta) @ self.rows.T
        (values, slopes), (*variances, noise) = np.empty((2, 2, n, n)), np.exp(theta[-3:])
        for k, own in enumerate(self.layout.terms):
            matern(features[own], features[own], variances[k], values[k], slopes[k])
        factor, solved = values[0] + values[1], self.t[None].copy()
        factor.flat[:: n + 1] += noise
        if not cholesky(factor):
            return np.inf, None
        solve(factor, solved, False)
        solve(factor, solved, True)
        squares = solved[0] @ self.t + self.precision @ (theta - self.centre) ** 2
        state = State(theta, features, values, slopes, factor, solved[0])
        return squares / 2 + np.log(factor.diagonal()).sum(), state

    def derivatives(self, state: State) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """K⁻¹, and for the derivative D of K by each parameter: tr(K⁻¹ D), and D alpha as a row."""
        layout, u, f, alpha, Q = self.layout, self.rows, state.features.T, state.alpha, state.factor.copy()
        invert(Q)
        mirror(Q)
        traces, variates = np.empty(layout.size), np.empty((layout.size, len(u)))
        for own, G in zip(layout.entries, state.slopes, strict=True):
            # D = G (u_i - u_j) (f_i - f_j), multiplied out so that all sums are matrix products.
            columns, features = layout.columns[own], layout.features[own]
            products, pulls, W = u[:, columns] * f[:, features], G * alpha, Q * G
            variates[own] = (
                products * pulls.sum(axis=1)[:, None]
                - u[:, columns] * (pulls @ f)[:, features]
                - f[:, features] * (pulls @ u)[:, columns]
                + pulls @ products
            ).T
            traces[own] = 2 * (u.T @ (W.sum(axis=1)[:, None] * f - W @ f))[columns, features]
        noise = np.exp(state.theta[-1])
        traces[-3:] = *state.values.reshape(2, -1) @ Q.ravel(), noise * np.trace(Q)
        variates[-3:] = *state.values @ alpha, noise * alpha
        return Q, traces, variates

    def slopes(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        Q, traces, variates = self.derivatives(state)
        gradient = (traces - variates @ state.alpha) / 2 + self.precision * (state.theta - self.centre)
        return gradient, variates @ Q @ variates.T / 2 + np.diag(self.precision)
