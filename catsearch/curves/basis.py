"""Turn curves into a few scores and back. Notation: n curves of m points, K scores.

Before the principal components are taken, a curve may be divided by its size, shifted so that its main
event falls at a common place, and put under a signed square root. Size and place are then scores too.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

MOST_COMPONENTS, LEFT_OUT = 10, 2e-4  # and the share of the variance that may be left without one


class Recipe(NamedTuple):
    rooted: bool = False
    sized: bool = False
    aligned: bool = False
    pointwise: bool = False  # the scores are the values at a few points, which keep any limit or log scale


def _shifted(curves: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Each curve delayed by this share of its length. Its end values fill the gap."""
    grid = np.linspace(0, 1, curves.shape[1])
    places = np.clip(grid - shifts[:, None], 0, 1) * (len(grid) - 1)
    below = np.minimum(places.astype(int), len(grid) - 2)
    low, high = (np.take_along_axis(curves, below + step, axis=1) for step in (0, 1))
    return low + (places - below) * (high - low)


def _sizes(curves: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(curves**2, axis=1))


def _events(curves: np.ndarray) -> np.ndarray:
    """Where each curve changes most, as the centre of its squared steps. A flat one gets the middle."""
    steps = np.diff(curves, axis=1) ** 2 + 1e-300
    return steps @ ((np.arange(steps.shape[1]) + 0.5) / steps.shape[1]) / steps.sum(axis=1)


class Basis(NamedTuple):
    recipe: Recipe
    place: float  # to which events are moved
    centre: np.ndarray  # (m,)
    components: np.ndarray  # (K less size and place, m)
    remainder: np.ndarray  # (m,): the deviation of what the components leave out
    pivots: np.ndarray  # the points that are scores

    @classmethod
    def of(cls, curves: np.ndarray, recipe: Recipe) -> Basis:
        start = cls(recipe, float(np.median(_events(curves))), *np.empty((4, 0)))
        shapes = start._shapes(curves)
        centred = shapes - (centre := shapes.mean(axis=0))
        values, vectors = np.linalg.eigh(centred @ centred.T)
        values, vectors = values[::-1].clip(0), vectors[:, ::-1]
        count = int(np.sum(np.cumsum(values[::-1])[::-1] > LEFT_OUT * values.sum()))
        count = min(count, MOST_COMPONENTS, len(curves) // 3) if values[0] > 1e-20 * np.sum(shapes**2) else 0
        components = (vectors[:, :count] / np.sqrt(values[:count])).T @ centred
        if not count:  # equal curves still need a score, which is then constant
            count, components = 1, np.zeros((1, curves.shape[1]))
        components *= np.sign(components[np.arange(count), np.abs(components).argmax(axis=1)])[:, None]
        pivots = np.empty(0, int)
        if recipe.pointwise:
            # Discrete empirical interpolation (Drmač and Gugercin 2016), leaning to the main components.
            pivots = qr(components / np.arange(1, count + 1)[:, None], mode="r", pivoting=True)[1][:count]
            components = np.linalg.pinv(components[:, pivots]) @ components
            centre = centre - centre[pivots] @ components
        basis = start._replace(centre=centre, components=components, pivots=pivots)
        # The components were fitted to these curves, and leave out more of a new one.
        growth = len(curves) / max(len(curves) - 1 - count, 1)
        return basis._replace(remainder=growth * np.sqrt(np.mean(basis._left(shapes) ** 2, axis=0)))

    @property
    def names(self) -> list[str]:
        shapes = [f"point {k + 1}" for k in self.pivots] or [
            f"shape {k + 1}" for k in range(len(self.components))
        ]
        return ["size"] * self.recipe.sized + ["timing"] * self.recipe.aligned + shapes

    def _shapes(self, curves: np.ndarray) -> np.ndarray:
        if self.recipe.aligned:
            curves = _shifted(curves, self.place - _events(curves))
        return self._bent(curves)

    def _scores(self, shapes: np.ndarray) -> np.ndarray:
        return shapes[:, self.pivots] if self.recipe.pointwise else (shapes - self.centre) @ self.components.T

    def _left(self, shapes: np.ndarray) -> np.ndarray:
        return shapes - self.centre - self._scores(shapes) @ self.components

    def _bent(self, curves: np.ndarray) -> np.ndarray:
        curves = curves / _sizes(curves)[:, None] if self.recipe.sized else curves
        return np.sign(curves) * np.sqrt(np.abs(curves)) if self.recipe.rooted else curves

    def encode(self, curves: np.ndarray) -> np.ndarray:
        """(n, K), in the order of `names`."""
        events = _events(curves)
        moved = _shifted(curves, self.place - events) if self.recipe.aligned else curves
        scores = self._scores(self._bent(moved))
        return np.column_stack(
            [*[_sizes(moved)] * self.recipe.sized, *[events] * self.recipe.aligned, scores]
        )

    def leftovers(self, curves: np.ndarray) -> np.ndarray:
        """What the components leave out of each curve, scaled to the size of `remainder`."""
        left = self._left(self._shapes(curves))
        return left * self.remainder / np.maximum(np.sqrt(np.mean(left**2, axis=0)), 1e-300)

    def decode(self, scores: np.ndarray, remainders: np.ndarray | float = 0.0) -> np.ndarray:
        curves = (
            self.centre + scores[:, self.recipe.sized + self.recipe.aligned :] @ self.components + remainders
        )
        curves = curves * np.abs(curves) if self.recipe.rooted else curves
        curves = curves * np.maximum(scores[:, :1], 0) if self.recipe.sized else curves
        if not self.recipe.aligned:
            return curves
        return _shifted(curves, scores[:, int(self.recipe.sized)] - self.place)

    def moments(self, means: np.ndarray, deviations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The curves and their deviations from those of the scores, each of which is moved both ways."""
        centre = self.decode(means)
        squares = np.zeros(centre.shape)
        moves = [(deviations * axis, 0.0) for axis in np.eye(means.shape[1])] + [(0.0, self.remainder)]
        for step, rest in moves:
            up, down = (self.decode(means + side * step, side * rest) - centre for side in (1, -1))
            squares += (up**2 + down**2) / 2
        return centre, np.sqrt(squares)


def recipes(curves: np.ndarray) -> list[Recipe]:
    """Those that suit the curves. A curve of no size has no shape."""
    found = [Recipe(), Recipe(rooted=True), Recipe(pointwise=True)]
    sized = bool(_sizes(curves).min() > 1e-9 * _sizes(curves).max())
    return (
        found + [Recipe(sized=True)] * sized + [Recipe(sized=sized, aligned=True)] * (curves.shape[1] >= 12)
    )
