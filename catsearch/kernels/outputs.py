"""Monotone transforms t(y) of the output, with the derivatives that the likelihood needs.

Each is an increasing curve between two knees, continued by straight lines beyond them. So any value
can be predicted, and the back-transformed distribution has a mean however wide it is.

A transform first brings y to a unit-free `u`, then bends it with its parameters `theta`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from catsearch.kernels.prior import NO_PARAMETERS, Prior, prior


def without_round_off(values: np.ndarray) -> np.ndarray:
    """Values of order 1 on a grid of 1e-10. A change of units then leaves the same bits to search on."""
    return np.round(values * 2.0**33) / 2.0**33


class Output(ABC):
    name: ClassVar[str]
    prior: ClassVar[Prior] = NO_PARAMETERS
    # The likelihood gained, on average, by taking constants from the data rather than fitting them.
    evidence_penalty: ClassVar[float] = 0.0

    def __init__(self, y: np.ndarray) -> None:
        self.lowest, self.highest = float(y.min()), float(y.max())
        self.centre, self.unit = self._standard(y)
        self.u = without_round_off(self._reduce(y))
        # log du/dy at each run, with y in units of its own deviation.
        self.log_slopes = np.round(np.log(self._reduce_slope(y) * (y.std() or 1.0)), 8)

    @classmethod
    def applies(cls, y: np.ndarray) -> bool:
        return bool(np.ptp(y) > 0)

    def _standard(self, y: np.ndarray) -> tuple[float, float]:
        return float(y.mean()) if np.ptp(y) else float(y[0]), float(y.std() if np.ptp(y) else 1.0)

    def _reduce(self, y: np.ndarray) -> np.ndarray:
        return (y - self.centre) / self.unit

    def _reduce_slope(self, y: np.ndarray) -> np.ndarray:
        return np.full(np.shape(y), 1 / self.unit)

    def _restore(self, u: np.ndarray) -> np.ndarray:
        return self.centre + self.unit * u

    def knees(self, theta: np.ndarray) -> np.ndarray:
        """The results past which the curve goes on as a straight line."""
        reach = (self.highest - self.lowest) or 1.0
        return np.array([self.lowest - reach, self.highest + reach])

    @abstractmethod
    def bend(self, u: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """t and dt/du."""

    @abstractmethod
    def _unbend(self, t: np.ndarray, theta: np.ndarray) -> np.ndarray: ...

    def derivatives(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At the training runs, by each parameter: of t and of its log slope, each of shape (p, n)."""
        return np.empty((0, len(self.u))), np.empty((0, len(self.u)))

    def at(self, theta: np.ndarray, knees: np.ndarray | None = None) -> Transform:
        """The transform at these parameters. A saved model brings its own knees."""
        return Transform(self, theta, self.knees(theta) if knees is None else knees)

    def forward(self, y: np.ndarray, theta: np.ndarray, knees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """t and dt/dy."""
        inside = np.minimum(np.maximum(y, knees[0]), knees[1])
        t, slope = self.bend(self._reduce(inside), theta)
        slope = slope * self._reduce_slope(inside)
        return t + (y - inside) * slope, slope

    def inverse(self, t: np.ndarray, theta: np.ndarray, ends: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """`ends` and `slopes` are what `forward` gives at the knees."""
        inside = np.minimum(np.maximum(t, ends[0]), ends[1])
        beyond = t - inside
        return self._restore(self._unbend(inside, theta)) + beyond / np.where(beyond < 0, *slopes)


class Identity(Output):
    name = "none"

    @classmethod
    def applies(cls, y: np.ndarray) -> bool:
        return True

    def bend(self, u: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return u, np.ones_like(u)

    def _unbend(self, t: np.ndarray, theta: np.ndarray) -> np.ndarray:
        return t

    def forward(self, y: np.ndarray, theta: np.ndarray, knees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._reduce(y), self._reduce_slope(y)

    def inverse(self, t: np.ndarray, theta: np.ndarray, ends: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        return self._restore(t)


class Log(Output):
    name = "log"

    @classmethod
    def applies(cls, y: np.ndarray) -> bool:
        return bool(y.max() > y.min() > 0)

    def _standard(self, y: np.ndarray) -> tuple[float, float]:
        return super()._standard(np.log(y))

    def _reduce(self, y: np.ndarray) -> np.ndarray:
        return super()._reduce(np.log(y))

    def _reduce_slope(self, y: np.ndarray) -> np.ndarray:
        return 1 / (self.unit * y)

    def _restore(self, u: np.ndarray) -> np.ndarray:
        return np.exp(super()._restore(u))

    def knees(self, theta: np.ndarray) -> np.ndarray:
        return np.array([self.lowest * 1e-100, 3 * self.highest])

    def bend(self, u: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return u, np.ones_like(u)

    def _unbend(self, t: np.ndarray, theta: np.ndarray) -> np.ndarray:
        return t


class Power(Log):
    """Box-Cox: (y^λ - 1) / λ, with λ fitted."""

    name = "power"
    prior = prior(1, 0.4, 0.6, -2, 2.5)

    @cached_property
    def _rounded_unit(self) -> float:
        return float(without_round_off(np.array(self.unit)))

    def _rate(self, theta: np.ndarray) -> float:
        rate = theta[0] * self._rounded_unit
        return rate if abs(rate) > 1e-7 else 1e-7

    def knees(self, theta: np.ndarray) -> np.ndarray:
        # The lower knee lies where the slope has changed tenfold, if that is above zero.
        power = theta[0]
        drop = min(np.log(10) / max(abs(1 - power), 0.1), 12 / max(abs(power), 1))
        return np.array([self.lowest * np.exp(-drop), (3 if power >= 0 else 1.5) * self.highest])

    def bend(self, u: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rate = self._rate(theta)
        exponent = np.minimum(rate * u, 300)  # results that hardly vary put the knees very far out
        return np.expm1(exponent) / rate, np.exp(exponent)

    def _unbend(self, t: np.ndarray, theta: np.ndarray) -> np.ndarray:
        rate = self._rate(theta)
        return np.log1p(np.maximum(rate * t, -1 + 1e-16)) / rate

    def derivatives(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        t, slope = self.bend(self.u, theta)
        unit = self._rate(np.ones(1))
        return unit * ((self.u * slope - t) / self._rate(theta))[None], unit * self.u[None]


class Bounded(Output):
    """log(u + a) - log(1 - u + b), with u running from 0 to 1 over the observed results.

    Small margins a and b suit results that crowd against a limit, such as yields. One large margin
    leaves a shifted log, and two leave a straight line.
    """

    name = "bounded"
    prior = prior(2, -1.5, 1.5, np.log(0.01), 7)
    evidence_penalty = 2.0

    def _standard(self, y: np.ndarray) -> tuple[float, float]:
        return self.lowest, self.highest - self.lowest

    def knees(self, theta: np.ndarray) -> np.ndarray:
        below, above = np.minimum(np.exp(theta) / 2, 1)
        return self._restore(np.array([-below, 1 + above]))

    def bend(self, u: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        a, b = np.exp(theta)
        return np.log1p(u / a) - np.log1p(-u / (1 + b)), 1 / (u + a) + 1 / (1 + b - u)

    def _unbend(self, t: np.ndarray, theta: np.ndarray) -> np.ndarray:
        a, b = np.exp(theta)
        rise = np.expm1(t)
        return rise / (1 / a + (1 + rise) / (1 + b))

    def derivatives(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        a, b = np.exp(theta)
        below, above = 1 / (self.u + a), 1 / (1 + b - self.u)
        total = below + above
        slopes = np.array([-a * below**2 / total, -b * above**2 / total])
        return np.array([a * below - 1, b / (1 + b) - b * above]), slopes


class Asinh(Output):
    """asinh((u - c) k): a log in both directions, for signed results with long tails."""

    name = "asinh"
    prior = prior(2, 0, [0.7, 1.0], [-6, -5], [6, 3])

    def bend(self, u: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sharpness = np.exp(theta[1])
        v = (u - theta[0]) * sharpness
        return np.arcsinh(v), sharpness / np.sqrt(1 + v**2)

    def _unbend(self, t: np.ndarray, theta: np.ndarray) -> np.ndarray:
        return theta[0] + np.sinh(t) * np.exp(-theta[1])

    def derivatives(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gap = self.u - theta[0]
        slope = self.bend(self.u, theta)[1]
        log_slope_change = gap * slope**2
        return np.array([-slope, gap * slope]), np.array([log_slope_change, 1 - gap * log_slope_change])


@dataclass(frozen=True, eq=False)
class Transform:
    """An output transform at its fitted parameters."""

    output: Output
    theta: np.ndarray
    knees: np.ndarray

    def forward(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """t and dt/dy."""
        return self.output.forward(y, self.theta, self.knees)

    def inverse(self, t: np.ndarray) -> np.ndarray:
        return self.output.inverse(t, self.theta, *self._at_knees)

    @cached_property
    def _at_knees(self) -> tuple[np.ndarray, np.ndarray]:
        return self.forward(self.knees)


UNCHANGED = Identity(np.array([-1.0, 1.0])).at(np.empty(0))  # a centre of 0 and a unit of 1
OUTPUTS: dict[str, type[Output]] = {kind.name: kind for kind in (Identity, Log, Power, Bounded, Asinh)}
