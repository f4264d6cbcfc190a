"""Level kernels that fall with the distance between points that stand for the levels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from catsearch.kernels.base import (
    Factor,
    Hints,
    LevelKernel,
    Resemblance,
    flagged,
    per_level_jacobian,
    register,
    scaling_map,
    typical_distance,
)
from catsearch.kernels.exchangeable import simplest
from catsearch.kernels.prior import Prior, joined, prior
from catsearch.options import check_choice, check_count


@register("lvgp")
@dataclass(frozen=True)
class LVGP(LevelKernel):
    """Latent variables (Zhang et al. 2020): T[a, b] = exp(-|φ[a] - φ[b]|²).

    With `own_part`, distinct levels are also multiplied by one common correlation, so that the
    kernel contains compound symmetry. No point is pinned: the prior settles shifts and rotations.
    """

    dimensions: int = 2
    own_part: bool = False

    def __post_init__(self) -> None:
        check_count("dimensions", self.dimensions)

    @classmethod
    def examples(cls, n_levels: int) -> list[Self]:
        return [cls(), cls(1), cls(3, variances=True), cls(1, own_part=True)]

    @classmethod
    def variants(cls, hints: Hints) -> list[Self]:
        return [cls(2, own_part=True), cls(1, own_part=True), cls(1), cls(2), cls(3, own_part=True), cls(3)]

    def bind(self, factor: Factor) -> LevelKernel:
        count = len(factor.labels)
        dimensions = max(min(self.dimensions, count - 1), 1)
        own_part = self.own_part and dimensions < count - 1
        bound = replace(self, n_levels=count, dimensions=dimensions, own_part=own_part)
        return bound if count > 2 else simplest(bound)

    @cached_property
    def _distinct(self) -> np.ndarray:
        return 1 - np.eye(self.n_levels)

    def coordinates(self, theta: np.ndarray) -> np.ndarray:
        return theta[: self.n_levels * self.dimensions].reshape(self.n_levels, self.dimensions)

    def _prior(self) -> Prior:
        positions = prior(self.n_levels * self.dimensions, 0, 0.3, -8, 8)
        return joined([positions, prior(int(self.own_part), -3, 2, -30, 3)])

    def _redundant(self) -> int:
        return self.dimensions * (self.dimensions + 1) // 2

    def _matrix(self, theta: np.ndarray) -> np.ndarray:
        position = self.coordinates(theta)
        gap = position[:, None] - position
        squared = np.einsum("abk,abk->ab", gap, gap)
        if self.own_part:
            squared += np.exp(theta[-1]) * self._distinct
        return np.exp(-squared)

    def _jacobian(self, theta: np.ndarray, T: np.ndarray) -> np.ndarray:
        position = self.coordinates(theta)
        jacobian = per_level_jacobian((position - position[:, None]) * (2 * T)[:, :, None])
        if not self.own_part:
            return jacobian
        return np.concatenate([jacobian, (-np.exp(theta[-1]) * self._distinct * T)[:, :, None]], axis=2)

    def _start(self, seen: Resemblance) -> np.ndarray:
        own = [np.log(0.1 * typical_distance(seen) ** 2)] if self.own_part else []
        return np.r_[scaling_map(seen.distance, self.dimensions).ravel(), own]

    def _details(self, labels: object) -> list[str]:
        return [str(self.dimensions), *flagged({"own part": self.own_part})]

    def in_words(self, labels: Sequence[Any]) -> str:
        place = {1: "along a hidden axis", 2: "on a hidden map"}.get(
            self.dimensions, f"in {self.dimensions} hidden dimensions"
        )
        return f"lie {place}" + ", each with a part of its own" * self.own_part


@register("wasserstein")
@dataclass(frozen=True)
class Wasserstein(LevelKernel):
    """Distributional encoding (Da Veiga 2025): T[a, b] = exp(-exp(theta) W₂(a, b)^power).

    W₂ is the Wasserstein distance between the results of two levels, from their quantiles.
    """

    power: int = 1
    quantiles: tuple[tuple[float, ...], ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        check_choice("power", self.power, (1, 2))

    @classmethod
    def examples(cls, n_levels: int) -> list[Self]:
        return [cls(), cls(power=2)]

    def naming_cost(self) -> float:
        # The results place the levels for free, where a latent line would pay for each position.
        return 1.5 * self.n_levels

    def unbind(self, labels: object) -> Self:
        return replace(self, n_levels=0, quantiles=())

    def given_outputs(self, quantiles: Callable[[], np.ndarray]) -> LevelKernel:
        return replace(self, quantiles=tuple(map(tuple, quantiles().tolist())))

    @cached_property
    def _distance(self) -> np.ndarray:
        quantiles = np.array(self.quantiles)
        distance = np.mean((quantiles[:, None] - quantiles) ** 2, axis=2) ** (self.power / 2)
        return distance / (distance.mean() or 1.0)

    def _prior(self) -> Prior:
        return prior(1, -1.2, 1.5, -25, 6)

    def _matrix(self, theta: np.ndarray) -> np.ndarray:
        return np.exp(-np.exp(theta[0]) * self._distance)

    def _jacobian(self, theta: np.ndarray, T: np.ndarray) -> np.ndarray:
        return (-np.exp(theta[0]) * self._distance * T)[:, :, None]

    def _start(self, seen: Resemblance) -> np.ndarray:
        return np.log([typical_distance(seen) ** 2])

    def _details(self, labels: object) -> list[str]:
        return flagged({"squared": self.power == 2})

    def in_words(self, labels: Sequence[Any]) -> str:
        return "are as alike as the distributions of their results"
