"""What inputs can be set to. An axis fills some columns of a matrix of rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from catsearch.analysis.distributions import Marginal, tidied

_MOST_LISTED_STEPS = 200
_LOG_DIGITS = 3
DECADES = 20  # the ratio of the ends from which a log scale differs much from a plain one


@dataclass(frozen=True)
class Choice:
    """Listed values of one input, or the combinations that several inputs take together."""

    columns: tuple[int, ...]
    values: np.ndarray  # (choices, columns)

    def at(self, u: np.ndarray) -> np.ndarray:
        return self.values[np.clip((u * len(self.values)).astype(int), 0, len(self.values) - 1)]

    def snapped(self, values: np.ndarray) -> np.ndarray:
        listed = np.unique(self.values[:, 0])
        return listed[np.searchsorted((listed[1:] + listed[:-1]) / 2, values)]


@dataclass(frozen=True)
class Span:
    """A numeric range, in the steps of `step` from its low end, or else in round numbers."""

    columns: tuple[int]
    low: float
    high: float
    log: bool = False
    step: float = 0.0

    @property
    def values(self) -> np.ndarray | None:
        """All of them, if they are few."""
        if (
            not self.step
            or (count := math.floor((self.high - self.low) / self.step + 1e-9)) > _MOST_LISTED_STEPS
        ):
            return None
        return self.snapped(self.low + self.step * np.arange(count + 1))[:, None]

    def unit(self, values: np.ndarray) -> np.ndarray:
        """From 0 to 1 over the range, on its own scale."""
        if self.log:
            return np.log(np.maximum(values / self.low, 1e-30)) / math.log(self.high / self.low)
        return (values - self.low) / (self.high - self.low)

    def at(self, u: np.ndarray) -> np.ndarray:
        if self.log:
            return self.snapped(self.low * (self.high / self.low) ** u)[:, None]
        # The ends of a range in steps are as likely as the values between them.
        return self.snapped(self.low + (self.high - self.low) * u + self.step * (u - 0.5))[:, None]

    def snapped(self, values: np.ndarray) -> np.ndarray:
        """The nearest values that can be set at a bench."""
        if self.step:
            steps = np.clip(
                np.rint((values - self.low) / self.step), 0, (self.high - self.low) / self.step + 1e-9
            )
            return tidied(self.low + self.step * np.floor(steps), self.step)
        return np.clip(self.rounded(np.clip(values, self.low, self.high)), self.low, self.high)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        """In steps of at most 0.3% of the range, or to three digits on a log scale."""
        if self.log:
            digits = _LOG_DIGITS + (self.high < DECADES * self.low) * 2
            return np.char.mod(f"%.{digits - 1}e", values).astype(float)
        return np.round(values, 3 - math.floor(math.log10(3 * (self.high - self.low)))) + 0.0


Axis = Choice | Span


def axis_over(column: int, given: Any, log: bool = False, step: float = 0.0) -> Axis:
    """From an array of values, or a (low, high) tuple."""
    if isinstance(given, tuple) and given[0] < given[1]:
        return Span((column,), given[0], given[1], log and given[0] > 0, step)
    return Choice((column,), np.unique(given).astype(float)[:, None])


def axis_of_law(column: int, law: Marginal) -> Axis:
    if law.values is not None:
        return axis_over(column, law.values)
    low, high = law.ends
    skewed = not law.shape and high > DECADES * low > 0 and law.quantile(np.array([0.5]))[0] < high / 4
    return axis_over(column, (low, high), law.shape == "loguniform" or skewed, law.step)
