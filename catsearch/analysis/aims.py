"""What a batch is for, and the one number by which results are ranked.

Each goal gives a utility, of which more is better. With several, a direction w turns the utilities u into
(min_k u_k / w_k) ** goals. Averaged over directions, the best of that over a set of runs is the hypervolume
that they dominate (Zhang and Golovin 2020), so one greedy rule serves any number of goals.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from catsearch.analysis.distributions import number
from catsearch.analysis.question import output_name
from catsearch.analysis.rows import sobol_sample
from catsearch.analysis.rules import read_range
from catsearch.data.text import listed
from catsearch.errors import InputError, did_you_mean

SIGNS = {"maximize": 1, "minimize": -1}
LEARNING = ("learn", "refine")
_BEYOND_FRONT = 0.15  # of the front's extent: how far past its worst ends results still count

Results = Mapping[str, np.ndarray]
Limits = dict[str, tuple[float, float]]


class Goal(NamedTuple):
    """`sign` is 1 to maximise, -1 to minimise, and 0 to hit `value`."""

    sign: int
    value: float = 0.0

    def utility(self, y: np.ndarray) -> np.ndarray:
        return self.sign * y if self.sign else -np.abs(y - self.value)

    def __str__(self) -> str:
        return {1: "high", -1: "low"}.get(self.sign, f"near {self.value:g}")


@dataclass(frozen=True)
class Aims:
    """`learning` is "learn" or "refine" if the batch is to improve the model, and then there are no goals."""

    goals: dict[str, Goal]
    limits: Limits
    learning: str = ""

    def utilities(self, results: Results) -> np.ndarray:
        """The goals run along the first axis."""
        return np.array([goal.utility(results[name]) for name, goal in self.goals.items()])

    def within(self, results: Results) -> np.ndarray:
        return ~(excess(self.limits, results, dict.fromkeys(self.limits, 1.0)) > 0)


def excess(limits: Limits, results: Results, scales: Mapping[str, float]) -> np.ndarray:
    """By how much results pass their limits at the worst, which is negative within them."""
    worst = np.full(np.shape(next(iter(results.values()))), -np.inf)
    for name, (low, high) in limits.items():
        worst = np.maximum(worst, np.maximum(low - results[name], results[name] - high) / scales[name])
    return worst


def read_aims(goal: Any, limits: Any, outputs: Mapping[str, Any]) -> Aims:
    """From the options of `suggest`."""
    limits = read_limits(limits, outputs)
    if isinstance(goal, str) and goal in LEARNING:
        if goal == "refine" and not limits:
            raise InputError("To refine a limit, state it, as in limits={'y': (None, 10)} or --limit y=:10.")
        return Aims({}, limits, goal)
    if not isinstance(goal, Mapping):
        if len(outputs) > 1:
            raise InputError(
                f"This model predicts {listed(map(repr, outputs))}. Say which output each goal is for, as in "
                f"goal={{{next(iter(outputs))!r}: 'maximize'}} or --maximize {next(iter(outputs))}."
            )
        goal = dict.fromkeys(outputs, goal)
    if not goal:
        raise InputError("goal is empty. Name an output and what to do with it.")
    return Aims({output_name(outputs, name): _goal(name, given) for name, given in goal.items()}, limits)


def read_limits(given: Any, outputs: Mapping[str, Any]) -> Limits:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"limits is {given!r}. Give each output its ends, as in {{'cost': (None, 0.04)}}.")
    limits = {
        output_name(outputs, name): read_range(name, ends, True) for name, ends in (given or {}).items()
    }
    for name in (name for name, ends in limits.items() if np.isinf(ends).all()):
        raise InputError(f"The limits of {name!r} are open at both ends. Give at least one number.")
    return limits


def _goal(name: str, given: Any) -> Goal:
    if isinstance(given, Real):
        return Goal(0, number(given, f"The goal of {name!r}"))
    if (word := str(given).replace("ise", "ize")) not in SIGNS:
        words = [*SIGNS, *LEARNING]
        raise InputError(
            f"goal is {given!r} for {name!r}; use 'maximize', 'minimize' or a number to hit. The goals "
            f"'learn' and 'refine' stand alone.{'' if given in LEARNING else did_you_mean(given, words)}"
        )
    return Goal(SIGNS[word])


def on_front(utilities: np.ndarray) -> np.ndarray:
    """Which columns no other matches on every goal and beats on one."""
    kept, left = np.zeros(utilities.shape[1], bool), np.lexsort(-utilities)
    while len(left):
        kept[best := left[0]] = True
        left = left[(utilities[:, left] > utilities[:, [best]]).any(axis=0)]
    return kept


class Worth:
    """Ranks results: any that keeps the limits above any that passes them, and those by how far."""

    def __init__(self, aims: Aims, finished: Results, allowed: np.ndarray, expected: Results) -> None:
        """The results of the `finished` runs, and the `expected` ones of open rows, set the scales."""
        self.aims, self._finished = aims, {name: y[allowed] for name, y in finished.items()}
        self._spreads = {name: float(y.std()) or 1.0 for name, y in finished.items()}
        utilities = aims.utilities(finished)
        self.corner, self.scales = (
            utilities.min(axis=1),
            np.array([self._spreads[name] for name in aims.goals]),
        )
        if len(aims.goals) > 1:
            both = {name: np.r_[self._finished[name], y] for name, y in expected.items()}
            kept = aims.within(both)
            seen = aims.utilities(both)[:, kept if kept.any() else ~kept]
            front = seen[:, on_front(seen)]
            self.scales = np.maximum(np.ptp(front, axis=1), self.scales / 4)
            self.corner = front.min(axis=1) - _BEYOND_FRONT * self.scales

    def directions(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(goals, count), spread evenly over the positive part of the sphere."""
        normal = ndtri(0.5 + sobol_sample(len(self.scales), count, rng)[:count].T / 2)
        return normal / np.linalg.norm(normal, axis=0)

    def of(self, results: Results, directions: np.ndarray) -> np.ndarray:
        """From results of shape (rows, directions) or (rows, 1)."""
        reach = (self.aims.utilities(results) - self.corner[:, None, None]) / self.scales[:, None, None]
        worth = np.min(reach / directions[:, None], axis=0)
        if len(reach) > 1:
            worth = np.where(worth > 0, np.maximum(worth, 0) ** len(reach), reach.min(axis=0))
        if not self.aims.limits:
            return worth
        passed = excess(self.aims.limits, results, self._spreads)
        return np.where(passed > 0, -1 - passed, np.maximum(worth, -1))

    def reached(self, directions: np.ndarray) -> np.ndarray:
        """By the allowed finished runs, in each direction. With none, gains count from the worst result."""
        finished = self._finished
        if (kept := self.aims.within(finished)).any():
            rows = np.flatnonzero(kept)[on_front(self.aims.utilities(finished)[:, kept])]
            finished = {name: y[rows] for name, y in finished.items()}
        elif not len(kept):
            return np.full(directions.shape[1], -1.0)
        return self.of({name: y[:, None] for name, y in finished.items()}, directions).max(axis=0)
