"""The group kernel of Roustant et al. (2020)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product
from math import lgamma, log
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import helmert

from catsearch.data.text import listed
from catsearch.errors import InputError
from catsearch.kernels.base import Factor, Hints, LevelKernel, Resemblance, register
from catsearch.kernels.exchangeable import CompoundSymmetry, Independent, simplest
from catsearch.kernels.factorised import Hypersphere
from catsearch.kernels.prior import Prior, joined, prior
from catsearch.options import check_choice

BLOCK_TYPES = ("cs", "ho", "he")


class _Block(NamedTuple):
    """One summand of T: basis M basisᵀ, times a variance of its own if it lies within a group."""

    basis: np.ndarray  # (C, size of M)
    kernel: LevelKernel
    within: bool


def canonical_groups(groups: Sequence[Sequence[int]]) -> tuple[tuple[int, ...], ...]:
    return tuple(sorted(tuple(sorted(map(int, group))) for group in groups if len(group)))


@register("nested")
@dataclass(frozen=True)
class Nested(LevelKernel):
    """Levels in groups: T = Z B Zᵀ + Σ_g A_g M_g A_gᵀ.

    Z marks each level's group, and B is the covariance of the group means. A_g is the Helmert basis
    of contrasts in group g, and M_g their covariance. B and M_g are each "cs" (compound symmetry),
    "ho" (any correlations, one variance) or "he" (any covariance).
    """

    groups: Sequence[Sequence[Any]] = ()
    between: str = "cs"
    within: str = "cs"

    def __post_init__(self) -> None:
        check_choice("between", self.between, BLOCK_TYPES)
        check_choice("within", self.within, BLOCK_TYPES)

    @classmethod
    def examples(cls, n_levels: int) -> list[Self]:
        groups = [[0], list(range(1, n_levels, 3)), [a for a in range(2, n_levels) if a % 3 != 1]]
        return [cls(groups, *types) for types in product(BLOCK_TYPES, repeat=2)]

    @classmethod
    def variants(cls, hints: Hints) -> list[Self]:
        best = [
            cls(groups, *types) for groups in hints.groupings[:1] for types in (("cs", "cs"), ("he", "he"))
        ]
        return [cls(groups, "he") for groups in hints.groupings] + best

    def naming_cost(self) -> float:
        sizes = [len(group) for group in self.groups]
        return lgamma(self.n_levels + 1) - sum(lgamma(size + 1) for size in sizes) + log(len(sizes))

    def bind(self, factor: Factor) -> LevelKernel:
        if not self.groups or any(isinstance(group, str) for group in self.groups):
            raise InputError(f"The nested kernel on {factor.name!r} needs groups, as lists of labels.")
        codes = factor.codes([label for group in self.groups for label in group])
        edges = np.cumsum([0, *map(len, self.groups)])
        groups = canonical_groups([codes[start:stop] for start, stop in pairwise(edges)])
        within = self.within if max(map(len, groups)) > 2 else "cs"
        between = "cs" if len(groups) == 2 and self.between == "ho" else self.between
        bound = replace(self, n_levels=len(codes), groups=groups, between=between, within=within)
        trivial = (len(groups), within) == (1, "cs") or (len(groups), between) == (len(codes), "cs")
        return simplest(bound) if trivial else bound

    def unbind(self, labels: Sequence[Any]) -> Self:
        return replace(
            self, n_levels=0, groups=tuple(tuple(labels[a] for a in group) for group in self.groups)
        )

    def claims(self) -> dict[str, tuple]:
        return {"groups": tuple(self.groups)}

    @cached_property
    def _blocks(self) -> list[tuple[_Block, slice]]:
        def general(kind: str, size: int) -> LevelKernel:
            return Hypersphere(n_levels=size, variances=kind == "he")

        count, identity = len(self.groups), np.eye(self.n_levels)
        members = np.column_stack([identity[:, list(group)].sum(axis=1) for group in self.groups])
        exchangeable = CompoundSymmetry(negative=True, n_levels=count)
        blocks = [
            _Block(members, exchangeable if self.between == "cs" else general(self.between, count), False)
        ]
        for group in self.groups:
            if (size := len(group) - 1) > 0:
                plain = self.within == "cs" or size == 1
                kernel = Independent(n_levels=size) if plain else general(self.within, size)
                blocks.append(_Block(identity[:, list(group)] @ helmert(size + 1).T, kernel, True))
        edges = np.cumsum([0] + [block.kernel.size + block.within for block in blocks]).tolist()
        return [(block, slice(*span)) for block, span in zip(blocks, pairwise(edges), strict=True)]

    def _prior(self) -> Prior:
        return joined(
            part
            for block, _ in self._blocks
            for part in (prior(int(block.within), -3, 2, -30, 4), block.kernel.prior)
        )

    def _redundant(self) -> int:
        return sum(block.kernel.size - block.kernel.n_free for block, _ in self._blocks)

    def _matrix(self, theta: np.ndarray) -> np.ndarray:
        T = np.zeros((self.n_levels, self.n_levels))
        for (basis, kernel, within), span in self._blocks:
            variance = np.exp(theta[span.start]) if within else 1.0
            T += variance * basis @ kernel.matrix(theta[span][int(within) :]) @ basis.T
        return T

    def _jacobian(self, theta: np.ndarray, T: np.ndarray) -> np.ndarray:
        slopes = []
        for (basis, kernel, within), span in self._blocks:
            own = theta[span][int(within) :]
            M = kernel.matrix(own)
            slope = kernel.jacobian(own, M).T
            if within:
                slope = np.exp(theta[span.start]) * np.concatenate([M[None], slope])
            slopes.append(basis @ slope @ basis.T)
        return np.ascontiguousarray(np.concatenate(slopes).T)

    def _start(self, seen: Resemblance) -> np.ndarray:
        theta: list[Any] = []
        for (basis, kernel, within), _ in self._blocks:
            projection = basis / np.sum(basis**2, axis=0)
            covariance = projection.T @ seen.covariance @ projection
            variance = np.diag(covariance).mean() + 1e-4
            squared = np.diag(covariance) + np.diag(covariance)[:, None] - 2 * covariance
            part = Resemblance(covariance / variance, np.sqrt(np.maximum(squared, 0) / (2 * variance)))
            theta += [[np.log(variance)] if within else [], kernel.start(part)]
        return np.concatenate(theta)

    def _details(self, labels: Sequence[Any]) -> list[str]:
        groups = " | ".join(" ".join(str(labels[code]) for code in group) for group in self.groups)
        return [groups, f"{self.between} between", f"{self.within} within"]

    def in_words(self, labels: Sequence[Any]) -> str:
        groups = (f"{{{listed((str(labels[code]) for code in group), 8)}}}" for group in self.groups)
        return f"form {len(self.groups)} groups, {listed(groups, 6)}"
