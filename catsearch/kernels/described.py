"""The level kernel on a factor's descriptors."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from catsearch.data.descriptors import Descriptors
from catsearch.kernels.base import Factor, Hints, LevelKernel, Resemblance, register, typical_distance
from catsearch.kernels.exchangeable import simplest
from catsearch.kernels.prior import Prior, joined, prior

_MOST_WITH_OWN_WEIGHT = 12


def matern(squared: np.ndarray) -> np.ndarray:
    """The Matérn 3/2 correlation at these squared distances."""
    distance = np.sqrt(squared)
    return (1 + distance) * np.exp(-distance)


@register("descriptors")
@dataclass(frozen=True)
class Described(LevelKernel):
    """T[a, b] = matern(w₀ mean gap² + Σ_j w_j gap_j²) exp(-own [a ≠ b]), on standardised descriptors.

    The mean is over all descriptors, so that hundreds cost one parameter. Those at the positions `columns`
    also have a weight each. With its own part, the kernel contains compound symmetry.
    """

    columns: Sequence[int] = ()

    @classmethod
    def examples(cls, n_levels: int) -> list[Self]:
        return [cls(), cls((0, 1)), cls(variances=True)]

    @classmethod
    def variants(cls, hints: Hints) -> list[Self]:
        if not (ranked := hints.descriptors):
            return []
        sizes = (
            [0]
            if len(ranked) == 1
            else [len(ranked), 0, 3]
            if len(ranked) <= _MOST_WITH_OWN_WEIGHT
            else [0, 3, 8]
        )
        return [cls(tuple(sorted(ranked[:size]))) for size in sizes]

    def bind(self, factor: Factor) -> LevelKernel:
        bound = replace(self, n_levels=len(factor.labels))
        return bound if bound.n_levels > 2 else simplest(bound)

    def _redundant(self) -> int:
        return max(len(self.columns) + 2 - self.n_levels * (self.n_levels - 1) // 2, 0)

    def on_descriptors(self, descriptors: Descriptors | None) -> Self:
        bound = copy(self)
        vars(bound).pop("_gaps", None)
        if descriptors is not None:
            vars(bound)["_descriptors"] = descriptors
        return bound

    @cached_property
    def _descriptors(self) -> Descriptors:
        """Until there are any, each level is described by a few powers of its code."""
        powers = np.arange(self.n_levels, dtype=float)[:, None] ** np.arange(1, 4)
        return Descriptors(("1", "2", "3"), powers, self.n_levels)

    def naming_cost(self) -> float:
        # Few columns out of many were picked for fitting these runs.
        count = len(self._descriptors.varying)
        return 0.0 if len(self.columns) == count else len(self.columns) * np.log(count) / 2

    @cached_property
    def _gaps(self) -> np.ndarray:
        gaps = [self._descriptors.squared_gaps(column, self.n_levels) for column in (None, *self.columns)]
        return np.stack(gaps, axis=2)

    def _prior(self) -> Prior:
        size = 1 + len(self.columns)
        return joined([prior(size, -0.5 - np.log(size), 1.5, -20, 8), prior(1, -3, 2, -30, 3)])

    def _matrix(self, theta: np.ndarray) -> np.ndarray:
        own = np.exp(theta[-1]) * (1 - np.eye(self.n_levels))
        return matern(self._gaps @ np.exp(theta[:-1])) * np.exp(-own)

    def _jacobian(self, theta: np.ndarray, T: np.ndarray) -> np.ndarray:
        parts = self._gaps * np.exp(theta[:-1])
        slope = -T / (2 + 2 * np.sqrt(parts.sum(axis=2)))
        own = -np.exp(theta[-1]) * T * (1 - np.eye(self.n_levels))
        return np.concatenate([parts * slope[:, :, None], own[:, :, None]], axis=2)

    def _start(self, seen: Resemblance) -> np.ndarray:
        size, squared = 1 + len(self.columns), typical_distance(seen) ** 2
        return np.log(np.r_[np.full(size, squared / size), 0.2 * squared])

    def _details(self, labels: object) -> list[str]:
        return [f"{len(self.columns)} with own weights"] if self.columns else []

    def in_words(self, labels: Sequence[Any]) -> str:
        return (
            "are as alike as their descriptors"
            + f", of which {len(self.columns)} have weights of their own" * bool(self.columns)
        )
