"""What every member of an average is, and the registry through which searches and files find each kind.

A member says, for any inputs, where the transformed result lies and how sure that is. It is never shown
the results of the rows that it predicts. Averaging, calibration, bounds and draws are built on that.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from catsearch.data.runs import Runs
from catsearch.data.schema import Points, Schema
from catsearch.gp.crossvalidation import LeftOut
from catsearch.kernels.inputs import Continuation, unit_coordinates
from catsearch.kernels.outputs import UNCHANGED, Transform

MEMBER_KINDS: dict[str, type[Member]] = {}
_FOLDS = 10


def register_member[Kind: type[Member]](kind: str) -> Callable[[Kind], Kind]:
    """Make a kind of member known to search spaces and to saved models.

    Parameters
    ----------
    kind : str
        What `SearchSpace(members=[...])` and the model file call it.

    Returns
    -------
    callable
        A decorator for a subclass of `Member`.
    """

    def add(member: Kind) -> Kind:
        member.kind = kind
        MEMBER_KINDS[kind] = member
        return member

    return add


class Member(ABC):
    """A fitted model of the runs. A new kind writes the abstract methods, and may refine the others.

    Means and variances are on the scale of `transform`, which by default is that of y itself.
    """

    kind: ClassVar[str]
    transform: Transform = UNCHANGED

    def __init__(self, runs: Runs) -> None:
        self.runs = runs

    @classmethod
    @abstractmethod
    def fit(cls, runs: Runs, seed: int) -> Self:
        """The member that these runs give."""

    @abstractmethod
    def predict(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the positive variance of the noise-free function at each point."""

    @abstractmethod
    def to_state(self, schema: Schema) -> dict[str, Any]:
        """All that the answers depend on beside the runs, as plain data and NumPy arrays of numbers."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: dict[str, Any], schema: Schema, runs: Runs) -> Self:
        """The member that `to_state` described."""

    def describe(self, schema: Schema) -> str:
        """Its line in the leaderboard."""
        return self.kind

    def in_words(self, schema: Schema) -> str:
        """Its description in the leaderboard and the verdict."""
        return f"{schema.target} is predicted by a model of the kind {self.kind!r}."

    def regime(self, schema: Schema) -> str:
        """A sentence on where the result changes its behaviour, if the member has found such a place."""
        return ""

    def mean(self, points: Points) -> np.ndarray:
        """The mean alone, where that is cheaper."""
        return self.predict(points)[0]

    def noise_variance(self, points: Points) -> np.ndarray:
        """Of a new run at each point."""
        return np.zeros(points.n_rows)

    def covariance(self, points: Points, others: Points | None = None) -> np.ndarray:
        """Of the noise-free function, between two sets of points. By default, rows are independent."""
        rows = np.vstack([np.hstack(points), np.hstack(points if others is None else others)])
        keys = np.unique(rows, axis=0, return_inverse=True)[1].ravel()
        return self.predict(points)[1][:, None] * (keys[: points.n_rows, None] == keys[points.n_rows :])

    @cached_property
    def left_out(self) -> LeftOut:
        """Cross-validated predictions of the member's own runs. By default they come from refits."""
        runs = self.runs
        mean, variance = np.empty(len(runs)), np.empty(len(runs))
        for rows in runs.folds(_FOLDS, np.random.default_rng(0)):
            member = self.fit(runs.without(rows), 0) if len(rows) < len(runs) else self
            points = runs.points.take(rows)
            centre, own = member.predict(points)
            median = member.transform.inverse(centre)
            mean[rows], slope = self.transform.forward(median)
            stretch = slope / member.transform.forward(median)[1]
            variance[rows] = (own + member.noise_variance(points)) * stretch**2
        return LeftOut(mean, variance, np.zeros(len(runs)))

    def unit_coordinates(self, points: Points) -> np.ndarray:
        """(inputs, rows): the numeric inputs on the member's own scale, where the runs span -1/2 to 1/2."""
        return unit_coordinates(points.x, self.runs, (), Continuation(self.runs.low))

    @property
    def columns(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The numeric inputs and the factors on which its answers depend."""
        return tuple(range(len(self.runs.low))), tuple(range(len(self.runs.n_levels)))

    @property
    def round_off(self) -> float:
        """A variance below which its covariances are numerical noise."""
        return 0.0

    def level_correlation(self, factor: int) -> np.ndarray | None:
        """The correlation between a factor's levels at equal other inputs, if the kind has such a thing."""
        return None

    def notes(self) -> list[str]:
        """What a reader should know of this member."""
        return []
