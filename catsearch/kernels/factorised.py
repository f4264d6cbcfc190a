"""Level kernels built from a factor L with one row per level: hypersphere, EHH and low rank.

Rows of L are free vectors scaled to unit length. That reaches the same matrices as the papers'
angles, with no poles for the optimiser to stall at.
"""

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
    leading_factor,
    per_level_jacobian,
    register,
)
from catsearch.kernels.exchangeable import simplest
from catsearch.kernels.prior import Prior, joined, prior
from catsearch.options import check_count


def correlation_of(covariance: np.ndarray) -> np.ndarray:
    deviation = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    return covariance / deviation / deviation[:, None]


def _unit_gram(rows: np.ndarray) -> np.ndarray:
    return correlation_of(rows @ rows.T)


def _unit_gram_slope(rows: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """[a, b, k]: the derivative of gram[a, b] by rows[a, k]."""
    length = np.sqrt(np.maximum(np.einsum("ak,ak->a", rows, rows), 1e-300))[:, None]
    unit = rows / length
    return (unit - gram[:, :, None] * unit[:, None]) / length[:, None]


@register("hypersphere")
@dataclass(frozen=True)
class Hypersphere(LevelKernel):
    """Any correlation matrix (Zhou et al. 2011): T = L Lᵀ with L lower triangular.

    Without `negative` the entries of L are positive, as with angles below a right angle.
    Ho_NC is the default, Ho drops `negative`, and He_NC and He add `variances`.
    """

    negative: bool = True

    @classmethod
    def examples(cls, n_levels: int) -> list[Self]:
        return [
            cls(negative, variances=variances) for negative in (True, False) for variances in (False, True)
        ]

    @classmethod
    def variants(cls, hints: Hints) -> list[Self]:
        return [cls(variances=True), cls()]

    def bind(self, factor: Factor) -> LevelKernel:
        bound = replace(self, n_levels=len(factor.labels))
        return bound if bound.n_levels > 2 else replace(simplest(bound), negative=self.negative)

    @cached_property
    def _below(self) -> np.ndarray:
        return np.tri(self.n_levels, k=-1, dtype=bool)

    def _rows(self, theta: np.ndarray) -> np.ndarray:
        rows = np.eye(self.n_levels)
        rows[self._below] = np.sinh(theta) if self.negative else np.exp(theta)
        return rows

    def _parameters(self, correlation: np.ndarray) -> np.ndarray:
        root = np.linalg.cholesky(correlation)
        entries = (root / np.diag(root)[:, None])[self._below]
        return np.arcsinh(entries) if self.negative else np.log(np.maximum(entries, 0.02))

    def _prior(self) -> Prior:
        centre = self._parameters(0.5 + 0.5 * np.eye(self.n_levels))
        return prior(len(centre), centre, 0.5 if self.negative else 1.2, -12, 12)

    def _matrix(self, theta: np.ndarray) -> np.ndarray:
        return _unit_gram(self._rows(theta))

    def _jacobian(self, theta: np.ndarray, T: np.ndarray) -> np.ndarray:
        level, column = np.nonzero(self._below)
        slope = _unit_gram_slope(self._rows(theta), T)[level, :, column]
        slope *= (np.cosh(theta) if self.negative else np.exp(theta))[:, None]
        jacobian, parameter = np.zeros((*T.shape, len(theta))), np.arange(len(theta))
        jacobian[level, :, parameter] = slope
        jacobian[:, level, parameter] += slope.T
        return jacobian

    def _start(self, seen: Resemblance) -> np.ndarray:
        identity = np.eye(self.n_levels)
        return self._parameters(0.95 * correlation_of(seen.covariance + 1e-6 * identity) + 0.05 * identity)

    def _details(self, labels: object) -> list[str]:
        return flagged({"positive": not self.negative})

    def in_words(self, labels: Sequence[Any]) -> str:
        return "have a correlation of their own for each pair"


@register("ehh")
@dataclass(frozen=True)
class EHH(LevelKernel):
    """Exponential homoscedastic hypersphere (Saves et al. 2023): T = exp(20 (L Lᵀ - 1))."""

    def bind(self, factor: Factor) -> LevelKernel:
        bound = replace(self, n_levels=len(factor.labels))
        return bound if bound.n_levels > 2 else simplest(bound)

    @cached_property
    def _sphere(self) -> Hypersphere:
        return Hypersphere(negative=False, n_levels=self.n_levels)

    def _at_distance(self, squared: np.ndarray) -> np.ndarray:
        return self._sphere._parameters(np.exp(-squared / 20))

    def _prior(self) -> Prior:
        centre = self._at_distance(0.5 - 0.5 * np.eye(self.n_levels))
        return prior(len(centre), centre, 1.2, -12, 12)

    def _matrix(self, theta: np.ndarray) -> np.ndarray:
        return np.exp(20 * (self._sphere.matrix(theta) - 1))

    def _jacobian(self, theta: np.ndarray, T: np.ndarray) -> np.ndarray:
        return 20 * T[:, :, None] * self._sphere.jacobian(theta, self._sphere.matrix(theta))

    def _start(self, seen: Resemblance) -> np.ndarray:
        squared = seen.distance**2
        return self._at_distance(squared + (0.1 * squared.mean() + 1e-6) * (1 - np.eye(self.n_levels)))

    def in_words(self, labels: Sequence[Any]) -> str:
        return "have a positive correlation of their own for each pair"


@register("lowrank")
@dataclass(frozen=True)
class LowRank(LevelKernel):
    """T = L Lᵀ with `rank` columns (Kirchhoff and Kuhnt 2020): the levels mix a few common curves.

    With `variances` the rows of L keep their lengths, which is easier to optimise than a length and
    a direction apart. Without `negative` the entries of L are positive. With `own_part`, which needs
    `variances`, a common amount is added to the diagonal.
    """

    rank: int = 2
    negative: bool = True
    own_part: bool = False

    def __post_init__(self) -> None:
        check_count("rank", self.rank, 1 if self.variances else 2)

    @classmethod
    def examples(cls, n_levels: int) -> list[Self]:
        return [
            cls(),
            cls(3, negative=False),
            cls(1, variances=True),
            cls(2, negative=False, variances=True),
            cls(2, own_part=True, variances=True),
        ]

    @classmethod
    def variants(cls, hints: Hints) -> list[Self]:
        loose = [cls(rank, own_part=True, variances=True) for rank in (2, 3, 1, 4)]
        return [
            *loose,
            cls(2, variances=True),
            cls(3, variances=True),
            cls(2),
            cls(3),
            cls(1, variances=True),
        ]

    def bind(self, factor: Factor) -> LevelKernel:
        count = len(factor.labels)
        if self.rank >= count:
            return Hypersphere(self.negative, variances=self.variances).bind(factor)
        return replace(self, n_levels=count, own_part=self.own_part and self.variances)

    def with_variances(self, variances: bool) -> Self | None:
        return replace(self, variances=variances) if variances or self.rank > 1 else None

    def _rows(self, theta: np.ndarray) -> np.ndarray:
        rows = theta[: self.n_levels * self.rank].reshape(self.n_levels, self.rank)
        return rows if self.negative else np.exp(rows)

    def coordinates(self, theta: np.ndarray) -> np.ndarray:
        rows = self._rows(theta)
        return rows if self.variances else rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def _prior(self) -> Prior:
        # Centred on equal rows, that is, on levels that share one curve.
        shared = np.tile(np.arange(self.rank) == 0, self.n_levels)
        if self.negative:
            entries = prior(len(shared), 0.8 * shared, 0.4, -30, 30)
        else:
            entries = prior(len(shared), shared - 1.0, 1.0, -12, 4)
        return joined([entries, prior(int(self.own_part), -3, 2, -30, 3)])

    @property
    def _scaled(self) -> bool:
        return False  # the variances are the rows' lengths, so the base class has none to add

    def _redundant(self) -> int:
        return self.rank * (self.rank - 1) // 2 + (0 if self.variances else self.n_levels)

    def _matrix(self, theta: np.ndarray) -> np.ndarray:
        rows = self._rows(theta)
        if not self.variances:
            return _unit_gram(rows)
        return rows @ rows.T + np.exp(theta[-1]) * np.eye(self.n_levels) if self.own_part else rows @ rows.T

    def _jacobian(self, theta: np.ndarray, T: np.ndarray) -> np.ndarray:
        rows = self._rows(theta)
        slope = (
            np.broadcast_to(rows, (len(rows), *rows.shape)) if self.variances else _unit_gram_slope(rows, T)
        )
        jacobian = per_level_jacobian(slope if self.negative else slope * rows[:, None])
        if not self.own_part:
            return jacobian
        return np.concatenate([jacobian, np.exp(theta[-1]) * np.eye(self.n_levels)[:, :, None]], axis=2)

    def _start(self, seen: Resemblance) -> np.ndarray:
        rows = leading_factor(seen.covariance, self.rank)
        rows = rows * np.where(rows.sum(axis=0) < 0, -1, 1)
        if not self.negative:
            rows = np.log(rows - np.minimum(rows.min(axis=0), 0) + 0.05)
        return np.r_[rows.ravel(), [-4.0] if self.own_part else []]

    def start_from(self, other: LevelKernel, theta: np.ndarray) -> np.ndarray | None:
        return theta if other == self else None

    def _details(self, labels: object) -> list[str]:
        return [str(self.rank), *flagged({"positive": not self.negative, "own part": self.own_part})]

    def in_words(self, labels: Sequence[Any]) -> str:
        text = "are multiples of one common pattern" if self.rank == 1 else f"mix {self.rank} common patterns"
        return f"{text}, each with a part of its own" if self.own_part else text
