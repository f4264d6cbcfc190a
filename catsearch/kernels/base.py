"""What every level kernel is, and the registry through which the rest of the package finds them.

Notation: C levels, p parameters `theta`, T the (C, C) level matrix. A Jacobian has shape (C, C, p).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from catsearch.data.columns import label_key
from catsearch.data.descriptors import Descriptors
from catsearch.errors import InputError, did_you_mean
from catsearch.kernels.prior import Prior, joined, prior

REGISTRY: dict[str, type[LevelKernel]] = {}


def register[Family: type[LevelKernel]](name: str) -> Callable[[Family], Family]:
    """Make a family of level kernels known to the search, to search-space files and to saved models.

    Parameters
    ----------
    name : str
        What search spaces and `GPRegressor` call the family.

    Returns
    -------
    callable
        A decorator for a frozen dataclass that derives from `LevelKernel`.
    """

    def add(family: Family) -> Family:
        family.name = name
        REGISTRY[name] = family
        return family

    return add


def level_kernel(name: str, **options: Any) -> LevelKernel:
    """The registered kernel of that name, with the options of its class."""
    if name not in REGISTRY:
        raise InputError(
            f"No level kernel is called {name!r}: {list(REGISTRY)}.{did_you_mean(name, REGISTRY)}"
        )
    known = [option.name for option in fields(REGISTRY[name])]
    for option in options:
        if option not in known:
            raise InputError(f"The {name} kernel has no option {option!r}.{did_you_mean(option, known)}")
    return REGISTRY[name](**{option: _frozen(value) for option, value in options.items()})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


class Resemblance(NamedTuple):
    """How the levels looked under an earlier fit: what a kernel takes its starts from."""

    covariance: np.ndarray  # (C, C), with a mean diagonal of 1
    distance: np.ndarray  # (C, C), on the scale where the correlation is exp(-distance²)


class Hints(Protocol):
    """What the data suggest about one factor, likeliest first, in level codes."""

    @property
    def groupings(self) -> list[tuple[tuple[int, ...], ...]]: ...

    @property
    def orders(self) -> list[tuple[int, ...]]: ...

    @property
    def descriptors(self) -> list[int]: ...


class Factor(NamedTuple):
    """What a kernel is told of its column."""

    name: str
    labels: Sequence[Any]

    def codes(self, listed: Sequence[Any]) -> tuple[int, ...]:
        """Codes of the listed labels, which must name each level once."""
        known = {label_key(label): code for code, label in enumerate(self.labels)}
        codes = []
        for label in listed:
            if label_key(label) not in known:
                hint = did_you_mean(label, self.labels)
                raise InputError(f"Column {self.name!r} has no level {label!r} in the table.{hint}")
            codes.append(known[label_key(label)])
        for code, label in enumerate(self.labels):
            if codes.count(code) != 1:
                raise InputError(
                    f"Level {label!r} of column {self.name!r} is listed {codes.count(code)} times. "
                    "List each level once."
                )
        return tuple(codes)


@dataclass(frozen=True)
class LevelKernel(ABC):
    """A family of level matrices. It knows levels and never rows.

    A family writes the underscored methods. With `variances`, this class multiplies their matrix by
    a standard deviation for each level, whose logs are the last C parameters.
    """

    name: ClassVar[str]
    n_levels: int = field(default=0, kw_only=True)  # set by `bind`
    variances: bool = field(default=False, kw_only=True)

    @abstractmethod
    def _prior(self) -> Prior: ...

    @abstractmethod
    def _matrix(self, theta: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _jacobian(self, theta: np.ndarray, T: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _start(self, seen: Resemblance) -> np.ndarray: ...

    def _redundant(self) -> int:
        """How many parameters leave T as it is, or only rescale it."""
        return 0

    def _details(self, labels: Sequence[Any]) -> list[str]:
        return []

    @classmethod
    def examples(cls, n_levels: int) -> list[Self]:
        """Kernels on the labels 0 to n_levels - 1 that show each option. The contract tests run on them."""
        return [cls()]

    @classmethod
    def variants(cls, hints: Hints) -> list[Self]:
        """The members of the family that a search should try, likeliest first."""
        return [cls()]

    def with_variances(self, variances: bool) -> Self | None:
        """This kernel with or without a variance per level, if it has that form."""
        return replace(self, variances=variances)

    def naming_cost(self) -> float:
        """The log of the number of like kernels among which the data picked this one."""
        return 0.0

    def bind(self, factor: Factor) -> LevelKernel:
        """This kernel on the codes of a column's levels, in canonical form."""
        return replace(self, n_levels=len(factor.labels))

    def unbind(self, labels: Sequence[Any]) -> Self:
        """This kernel as a user would state it, on labels."""
        return replace(self, n_levels=0)

    def given_outputs(self, quantiles: Callable[[], np.ndarray]) -> LevelKernel:
        """This kernel with any constants that it takes from the (C, k) quantiles of each level's results."""
        return self

    def on_descriptors(self, descriptors: Descriptors | None) -> Self:
        """This kernel, knowing its factor's descriptors if it uses any. They are never saved in it."""
        return self

    def claims(self) -> dict[str, tuple]:
        """The "groups" or "order" that the kernel is built on, in level codes."""
        return {}

    def coordinates(self, theta: np.ndarray) -> np.ndarray | None:
        """Positions of the levels, of shape (C, dimensions), if the family has any."""
        return None

    @property
    def _scaled(self) -> bool:
        """Whether this class multiplies the family's matrix by a deviation for each level."""
        return self.variances

    @cached_property
    def prior(self) -> Prior:
        deviations = [prior(self.n_levels, 0, 0.3, -8, 8)] if self._scaled else []
        return joined([self._prior(), *deviations])

    @property
    def size(self) -> int:
        return len(self.prior.centre)

    @property
    def n_free(self) -> int:
        return self.size - self._redundant() - self.variances

    def matrix(self, theta: np.ndarray) -> np.ndarray:
        if not self._scaled:
            return self._matrix(theta)
        deviation = np.exp(theta[-self.n_levels :])
        return self._matrix(theta[: -self.n_levels]) * deviation * deviation[:, None]

    def jacobian(self, theta: np.ndarray, T: np.ndarray) -> np.ndarray:
        """dT / dtheta, where T is `matrix(theta)`."""
        if not self._scaled:
            return self._jacobian(theta, T)
        deviation = np.exp(theta[-self.n_levels :])
        scales = deviation * deviation[:, None]
        inner = self._jacobian(theta[: -self.n_levels], T / scales) * scales[:, :, None]
        return np.concatenate([inner, per_level_jacobian(T[:, :, None])], axis=2)

    def start(self, seen: Resemblance) -> np.ndarray:
        theta = self._start(seen)
        if self._scaled:
            theta = np.r_[theta, 0.25 * np.log(np.diag(seen.covariance) + 0.01)]
        return np.clip(theta, self.prior.lower, self.prior.upper)

    def start_from(self, other: LevelKernel, theta: np.ndarray) -> np.ndarray | None:
        """The parameters that copy another fitted kernel, if it differs at most in `variances`."""
        if other.options() | {"variances": self.variances} != self.options():
            return None
        return np.r_[theta, np.zeros(self.n_levels)][: self.size]

    def extended(self, T: np.ndarray, seen: np.ndarray, n_new: int) -> np.ndarray:
        """T with `n_new` further levels. Those and the levels not `seen` are drawn from the prior.

        An unseen level is the mean of the m seen ones plus an independent part of variance
        (m + 1) / (m - 1) × (mean diagonal of T - mean of T): that of one more draw about a sample mean.
        """
        count = int(seen.sum())
        if count == len(seen) and not n_new:
            return T
        known = np.r_[seen, np.zeros(n_new, dtype=bool)]
        mixing = np.where(known[:, None], np.eye(len(known), len(seen)), seen / count)
        return mixing @ T @ mixing.T + np.diag(np.where(known, 0.0, scatter(T, seen) * (1 + 1 / count)))

    def describe(self, labels: Sequence[Any]) -> str:
        details = self._details(labels) + flagged({"variances": self.variances})
        return f"{self.name}({', '.join(details)})" if details else self.name

    def in_words(self, labels: Sequence[Any]) -> str:
        """What this kernel says of the levels, to follow "The levels of soil"."""
        return f"are related by the kernel {self.name!r}"

    def options(self) -> dict[str, Any]:
        """Plain data from which `level_kernel` rebuilds this kernel."""
        return {"name": self.name} | {option.name: getattr(self, option.name) for option in fields(self)}


def scatter(T: np.ndarray, seen: np.ndarray) -> float:
    """The variance of the seen levels about their mean that T leads one to expect."""
    block, count = T[np.ix_(seen, seen)], int(seen.sum())
    return max(block.trace() / count - block.mean(), 0.0) * count / (count - 1) if count > 1 else T.max() / 2


def flagged(words: dict[str, bool]) -> list[str]:
    """The words whose flags are set."""
    return [word for word, flag in words.items() if flag]


def per_level_jacobian(slope: np.ndarray) -> np.ndarray:
    """The Jacobian when each level owns k parameters, laid out level by level.

    slope[a, b, k] is the derivative of T[a, b] by parameter k of its first argument, level a.
    """
    count, _, each = slope.shape
    level = np.arange(count)
    jacobian = np.zeros((count, count, count, each))
    jacobian[level, :, level] = slope
    jacobian[:, level, level] += slope.transpose(1, 0, 2)
    return jacobian.reshape(count, count, -1)


def typical_distance(seen: Resemblance) -> float:
    """Root mean square distance between distinct levels, kept off zero."""
    count = len(seen.distance)
    return float(np.sqrt(np.sum(seen.distance**2) / max(count * (count - 1), 1) + 1e-10))


def leading_factor(gram: np.ndarray, rank: int) -> np.ndarray:
    """The (C, rank) matrix L for which L Lᵀ is nearest to a Gram matrix, with no null column."""
    values, vectors = np.linalg.eigh(gram)
    values = np.maximum(values, 1e-6 * abs(values[-1]) + 1e-14)
    return (vectors * np.sqrt(values))[:, ::-1][:, :rank]


def scaling_map(distance: np.ndarray, dimensions: int) -> np.ndarray:
    """Classical multidimensional scaling."""
    squared = distance**2
    centred = squared - squared.mean(axis=0) - squared.mean(axis=1)[:, None] + squared.mean()
    return leading_factor(-centred / 2, dimensions)
