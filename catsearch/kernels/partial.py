"""Terms that apply at some levels only: for coarse and fine runs, and for inputs that do not always apply."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from catsearch.data.columns import label_key
from catsearch.data.text import listed
from catsearch.errors import InputError
from catsearch.kernels.base import Factor, Hints, LevelKernel, register
from catsearch.kernels.exchangeable import ParameterFree
from catsearch.kernels.factorised import LowRank
from catsearch.kernels.structure import Structure


@register("only")
@dataclass(frozen=True)
class Only(ParameterFree):
    """T[a, b] = 1 if both levels are among `levels`, and else 0, so that only those share the term."""

    levels: Sequence[Any] = ()

    @classmethod
    def examples(cls, n_levels: int) -> list[Self]:
        return [cls(list(range(1, n_levels)))]

    @classmethod
    def variants(cls, hints: Hints) -> list[Self]:
        return []

    def bind(self, factor: Factor) -> LevelKernel:
        keys = set(map(label_key, self.levels))
        codes = tuple(code for code, label in enumerate(factor.labels) if label_key(label) in keys)
        if not codes or len(codes) < len(keys):
            raise InputError(f"The kernel 'only' on {factor.name!r} needs levels, as a list of its labels.")
        return replace(self, n_levels=len(factor.labels), levels=codes)

    def unbind(self, labels: Sequence[Any]) -> Self:
        return replace(self, n_levels=0, levels=tuple(labels[code] for code in self.levels))

    def _matrix(self, theta: np.ndarray) -> np.ndarray:
        applies = np.isin(np.arange(self.n_levels), self.levels).astype(float)
        return np.outer(applies, applies)

    def _details(self, labels: Sequence[Any]) -> list[str]:
        return [str(labels[code]) for code in self.levels]

    def in_words(self, labels: Sequence[Any]) -> str:
        return f"have an effect only at {listed(self._details(labels))}"


def autoregressive(plain: Structure, factor: int, count: int, coarse_to_fine: Sequence[int]) -> Structure:
    """Kennedy and O'Hagan (2000): each level is a multiple of the one before, plus a correction of its own.

    A correction is passed on to the finer levels unscaled, which is exact for two levels.
    """
    core = plain.core.with_levels({factor: LowRank(1, n_levels=count, variances=True)})
    finer = [tuple(sorted(coarse_to_fine[k:])) for k in range(1, len(coarse_to_fine))]
    return replace(
        plain, terms=(core, *(core.with_levels({factor: Only(own, n_levels=count)}) for own in finer))
    )
