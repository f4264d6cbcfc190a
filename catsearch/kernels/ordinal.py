"""Level kernels on a known order, whose spacing is learned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import lgamma, log
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from catsearch.data.text import listed
from catsearch.errors import InputError
from catsearch.kernels.base import Factor, Hints, LevelKernel, Resemblance, flagged, register
from catsearch.kernels.exchangeable import simplest
from catsearch.kernels.prior import Prior, joined, prior
from catsearch.options import check_choice

WARPINGS = ("linear", "normal", "spline")
_SPLINE_KNOTS = 4


@dataclass(frozen=True)
class _Ordered(LevelKernel):
    """T[a, b] = k(F[a] - F[b]), where F rises along the order from 0 to a learned span.

    The warping sets the steps of F: "linear" frees each one, "spline" integrates a positive
    piecewise-linear slope, and "normal" follows a normal distribution function.
    """

    order: Sequence[Any] = ()
    warping: str = "linear"

    def __post_init__(self) -> None:
        check_choice("warping", self.warping, WARPINGS)

    @classmethod
    def examples(cls, n_levels: int) -> list[Self]:
        return [cls(np.roll(np.arange(n_levels), 2).tolist(), warping) for warping in WARPINGS]

    @classmethod
    def variants(cls, hints: Hints) -> list[Self]:
        return [cls(order, warping) for warping in WARPINGS for order in hints.orders]

    def naming_cost(self) -> float:
        return lgamma(self.n_levels + 1) - log(2)

    def bind(self, factor: Factor) -> LevelKernel:
        if not self.order:
            raise InputError(
                f"The {self.name} kernel on {factor.name!r} needs an order, as a list of labels."
            )
        codes = factor.codes(self.order)
        warping = self.warping if len(codes) > _SPLINE_KNOTS else "linear"
        bound = replace(self, n_levels=len(codes), order=min(codes, codes[::-1]), warping=warping)
        return bound if len(codes) > 2 else simplest(bound)

    def unbind(self, labels: Sequence[Any]) -> Self:
        return replace(self, n_levels=0, order=tuple(labels[a] for a in self.order))

    def claims(self) -> dict[str, tuple]:
        return {"order": tuple(self.order)}

    def _span(self, log_span: float) -> tuple[float, float]:
        """The span of F, and its derivative."""
        raise NotImplementedError

    def _profile(self, gap: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """k and its derivative."""
        raise NotImplementedError

    @cached_property
    def _steps_below(self) -> np.ndarray:
        """[a, i]: 1 if step i lies before level a."""
        return np.tri(self.n_levels, self.n_levels - 1, k=-1)[np.argsort(self.order)]

    @cached_property
    def _slope_basis(self) -> np.ndarray:
        """[i, j]: the integral over step i of the slope's basis function j."""
        steps = self.n_levels - 1
        if self.warping == "linear":
            return np.eye(steps)
        fine = (np.arange(steps * 12) + 0.5) / (steps * 12) * (_SPLINE_KNOTS - 1)
        hats = np.maximum(1 - np.abs(fine[:, None] - np.arange(_SPLINE_KNOTS)), 0)
        return hats.reshape(steps, 12, -1).mean(axis=1)

    def _steps(self, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Unnormalised steps, and their derivatives by the shape parameters."""
        if self.warping != "normal":
            slope = self._slope_basis * np.exp(shape)
            return slope.sum(axis=1), slope
        width = np.exp(shape[1])
        score = (np.linspace(0, 1, self.n_levels) - shape[0]) / width
        density = np.exp(-(score**2) / 2) / np.sqrt(2 * np.pi)
        return np.diff(ndtr(score)), -np.diff(np.c_[density / width, density * score], axis=0)

    def _positions(self, theta: np.ndarray) -> np.ndarray:
        steps = self._steps(theta[1:])[0]
        return self._steps_below @ steps * (self._span(theta[0])[0] / steps.sum())

    def _position_slopes(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions, and their derivatives by the parameters."""
        span, span_slope = self._span(theta[0])
        steps, slope = self._steps(theta[1:])
        share = self._steps_below @ steps / (total := steps.sum())
        share_slope = (self._steps_below - share[:, None]) @ slope
        return span * share, np.concatenate([span_slope * share[:, None], span / total * share_slope], axis=1)

    def coordinates(self, theta: np.ndarray) -> np.ndarray:
        return self._positions(theta[: len(self._prior().centre)])[:, None]

    def _prior(self) -> Prior:
        if self.warping == "normal":
            shape = prior(2, [0.5, 0], [0.3, 1], [0, -3], [1, 3])
        else:
            shape = prior(self._slope_basis.shape[1], 0, 0.8, -12, 8)
        return joined([prior(1, -0.3, 1.2, -12, 5), shape])

    def _redundant(self) -> int:
        return int(self.warping != "normal")

    def _matrix(self, theta: np.ndarray) -> np.ndarray:
        position = self._positions(theta)
        return self._profile(position[:, None] - position)[0]

    def _jacobian(self, theta: np.ndarray, T: np.ndarray) -> np.ndarray:
        position, slope = self._position_slopes(theta)
        return self._profile(position[:, None] - position)[1][:, :, None] * (slope[:, None] - slope)

    def _start(self, seen: Resemblance) -> np.ndarray:
        order = np.array(self.order)
        steps = seen.distance[order[:-1], order[1:]]
        steps = steps + 0.02 * steps.mean() + 1e-6
        shape = np.log(steps / steps.mean()) if self.warping == "linear" else self._prior().centre[1:]
        return np.r_[np.log(min(steps.sum(), 2 * seen.distance.max() + 1e-6)), shape]

    def _details(self, labels: Sequence[Any]) -> list[str]:
        return [" < ".join(str(labels[code]) for code in self.order), self.warping]

    def in_words(self, labels: Sequence[Any]) -> str:
        return f"follow the order {listed((str(labels[code]) for code in self.order), 14)}"


@register("ordinal")
@dataclass(frozen=True)
class Ordinal(_Ordered):
    """An ordered kernel whose k is Matérn 5/2, or Gaussian with `smooth`."""

    smooth: bool = False

    @classmethod
    def examples(cls, n_levels: int) -> list[Self]:
        return [*super().examples(n_levels), cls(list(range(n_levels)), smooth=True, variances=True)]

    @classmethod
    def variants(cls, hints: Hints) -> list[Self]:
        return [cls(order, smooth=True) for order in hints.orders] + super().variants(hints)

    def _span(self, log_span: float) -> tuple[float, float]:
        return np.exp(log_span), np.exp(log_span)

    def _profile(self, gap: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.smooth:
            value = np.exp(-(gap**2))
            return value, -2 * gap * value
        r = np.sqrt(5) * np.abs(gap)
        decay = np.exp(-r)
        return (1 + r + r**2 / 3) * decay, -5 / 3 * gap * (1 + r) * decay

    def _details(self, labels: Sequence[Any]) -> list[str]:
        return super()._details(labels) + flagged({"smooth": self.smooth})


@register("cosine")
@dataclass(frozen=True)
class Cosine(_Ordered):
    """An ordered kernel whose k is the cosine. The span stays below π, so correlation falls with distance."""

    def _span(self, log_span: float) -> tuple[float, float]:
        share = 1 / (1 + np.pi * np.exp(-log_span))
        return np.pi * share, np.pi * share * (1 - share)

    def _profile(self, gap: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.cos(gap), -np.sin(gap)
