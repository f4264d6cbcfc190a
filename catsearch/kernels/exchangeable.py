"""Level kernels under which no two levels are closer than their own parameters make them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from catsearch.kernels.base import (
    Factor,
    Hints,
    LevelKernel,
    Resemblance,
    flagged,
    register,
    typical_distance,
)
from catsearch.kernels.prior import NO_PARAMETERS, Prior, prior


class ParameterFree(LevelKernel):
    """A matrix with no parameter."""

    def _prior(self) -> Prior:
        return NO_PARAMETERS

    def _jacobian(self, theta: np.ndarray, T: np.ndarray) -> np.ndarray:
        return np.empty((*T.shape, 0))

    def _start(self, seen: Resemblance) -> np.ndarray:
        return np.empty(0)


@register("none")
@dataclass(frozen=True)
class NoEffect(ParameterFree):
    """T = 1: the factor does not matter."""

    def _matrix(self, theta: np.ndarray) -> np.ndarray:
        return np.ones((self.n_levels, self.n_levels))


@register("independent")
@dataclass(frozen=True)
class Independent(ParameterFree):
    """T = I: the levels share nothing. In a term of its own, this is a factor's main effect."""

    def _matrix(self, theta: np.ndarray) -> np.ndarray:
        return np.eye(self.n_levels)

    def in_words(self, labels: Sequence[Any]) -> str:
        return "have nothing in common"


@register("cs")
@dataclass(frozen=True)
class CompoundSymmetry(LevelKernel):
    """One correlation between all distinct levels: floor + (1 - floor) / (1 + exp(theta)).

    The floor is 0, or -1 / (C - 1) with `negative`. The diffusion kernel on unordered levels is
    this kernel with a floor of 0.
    """

    negative: bool = False

    @classmethod
    def examples(cls, n_levels: int) -> list[Self]:
        return [cls(), cls(negative=True), cls(variances=True)]

    @classmethod
    def variants(cls, hints: Hints) -> list[Self]:
        return [cls(variances=True), cls()]

    @cached_property
    def _reach(self) -> np.ndarray:
        """How far below 1 each entry can fall."""
        return (1 - np.eye(self.n_levels)) * (1 + self.negative / max(self.n_levels - 1, 1))

    def _prior(self) -> Prior:
        return prior(1, -1.2, 1.5, -25, 10)

    def _matrix(self, theta: np.ndarray) -> np.ndarray:
        return 1 - self._reach / (1 + math.exp(-theta[0]))

    def _jacobian(self, theta: np.ndarray, T: np.ndarray) -> np.ndarray:
        return ((T - 1) / (1 + math.exp(theta[0])))[:, :, None]

    def _start(self, seen: Resemblance) -> np.ndarray:
        return np.log(np.expm1([typical_distance(seen) ** 2]))

    def _details(self, labels: object) -> list[str]:
        return flagged({"negative": self.negative})

    def in_words(self, labels: Sequence[Any]) -> str:
        return "are all equally alike"


def simplest(kernel: LevelKernel) -> CompoundSymmetry:
    """What a family comes down to when there are too few levels to tell it from compound symmetry."""
    return CompoundSymmetry(n_levels=kernel.n_levels, variances=kernel.variances)


@register("onehot")
@dataclass(frozen=True)
class OneHot(LevelKernel):
    """A Gaussian kernel on one-hot columns: T[a, b] = exp(-w[a] - w[b]) for a ≠ b.

    log w[a] is a shared parameter plus one of the level's own, so that the prior shrinks the levels
    towards each other.
    """

    def bind(self, factor: Factor) -> LevelKernel:
        bound = replace(self, n_levels=len(factor.labels))
        return bound if bound.n_levels > 2 else simplest(bound)

    def _prior(self) -> Prior:
        shared = np.arange(self.n_levels + 1) == 0
        return prior(len(shared), -2.0 * shared, np.where(shared, 1.5, 1.0), np.where(shared, -25, -12), 5)

    def _redundant(self) -> int:
        return 1

    def _matrix(self, theta: np.ndarray) -> np.ndarray:
        kept = np.exp(-np.exp(theta[0] + theta[1:]))
        T = kept * kept[:, None]
        np.fill_diagonal(T, 1)
        return T

    def _jacobian(self, theta: np.ndarray, T: np.ndarray) -> np.ndarray:
        identity = np.eye(self.n_levels)
        dw = np.exp(theta[0] + theta[1:])[:, None] * np.c_[np.ones(self.n_levels), identity]
        return (identity - T)[:, :, None] * (dw + dw[:, None])

    def _start(self, seen: Resemblance) -> np.ndarray:
        return np.r_[np.log(typical_distance(seen) ** 2 / 2), np.zeros(self.n_levels)]

    def in_words(self, labels: Sequence[Any]) -> str:
        return "each depart from a common pattern by their own amount"
