"""Bounded L-BFGS, seeded at each step with the information matrix.

Plain L-BFGS needs hundreds of steps in the narrow valleys that exact data give. The seed takes care
of the scales, and the remembered steps correct it where it differs from the Hessian.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from catsearch.gp.jit import compiled
from catsearch.gp.linalg import add_multiple, cholesky, dot, solve

MEMORY = 2  # in a curved valley, older steps point the wrong way
LONGEST_STEP = 2.5
_WELL_FORESEEN = 0.3  # of the decrease that the slope promised, past which the next step may be longer


class Objective(Protocol):
    lower: np.ndarray
    upper: np.ndarray

    def value(self, theta: np.ndarray) -> tuple[float, Any]:
        """The value, infinite where there is none, and whatever `slopes` needs."""

    def slopes(self, state: Any) -> tuple[np.ndarray, np.ndarray]:
        """The gradient, and a positive semidefinite stand-in for the Hessian."""


class Iterate(NamedTuple):
    theta: np.ndarray
    value: float
    state: Any
    gradient: np.ndarray
    curvature: np.ndarray


@compiled
def _direction(
    theta: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, lower: np.ndarray, upper: np.ndarray,
    steps: np.ndarray, changes: np.ndarray, damping: float,
) -> np.ndarray:  # fmt: skip
    """The two-loop recursion on the parameters that no bound holds. Remembered steps come newest first."""
    size = len(theta)
    free, seed, direction = np.ones(size), curvature.copy(), np.empty((1, size))
    for p in range(size):
        if (theta[p] <= lower[p] and gradient[p] >= 0) or (theta[p] >= upper[p] and gradient[p] <= 0):
            free[p] = 0.0
            for other in range(size):
                seed[p, other] = seed[other, p] = 0.0
        # Where a log parameter fades out, the information vanishes faster than the true curvature.
        seed[p, p] = seed[p, p] * (1 + 1e-12) + damping + 0.1 * min(abs(gradient[p]), 5.0) + 1 - free[p]
        direction[0, p] = -gradient[p] * free[p]
    step = direction[0]
    if not cholesky(seed):
        return step * 0.0
    weights = np.zeros(len(steps))
    for k in range(len(steps)):
        weights[k] = dot(steps[k], step) / dot(steps[k], changes[k])
        add_multiple(step, -weights[k], changes[k])
    for p in range(size):
        step[p] *= free[p]
    solve(seed, direction, False)
    solve(seed, direction, True)
    for k in range(len(steps) - 1, -1, -1):
        add_multiple(step, weights[k] - dot(changes[k], step) / dot(steps[k], changes[k]), steps[k])
    longest = LONGEST_STEP
    for p in range(size):
        step[p] *= free[p]
        longest = max(longest, abs(step[p]))
    for p in range(size):
        step[p] = min(max(theta[p] + step[p] * LONGEST_STEP / longest, lower[p]), upper[p]) - theta[p]
    return step


def minimise(
    objective: Objective,
    start: np.ndarray,
    iterations: int,
    tolerance: float,
    give_up: Callable[[int, Iterate, float], str | None] = lambda iteration, point, pace: None,
) -> tuple[Iterate | None, int, str]:
    """The best point found, or None if the start has no value; the gradients spent; and why it stopped.

    It stops when two steps running gain less than `tolerance`, or when the next one promises less, unless
    it rests on remembered steps of which the last gained much. It also stops when `give_up` gives a reason
    on seeing the iteration, the point and the recent gain per step.
    """
    theta = np.clip(start, objective.lower, objective.upper)
    value, state = objective.value(theta)
    if not np.isfinite(value):
        return None, 1, "failed"
    point = Iterate(theta, value, state, *objective.slopes(state))
    steps, changes = np.empty((MEMORY, len(theta))), np.empty((MEMORY, len(theta)))
    remembered, damping, reach, last_gain, pace, spent = 0, 1e-2, 1.0, np.inf, 0.0, 1
    status = "converged"
    for iteration in range(iterations if len(theta) else 0):
        step = _direction(
            point.theta, point.gradient, point.curvature, objective.lower, objective.upper,
            steps[:remembered], changes[:remembered], damping,
        )  # fmt: skip
        expected_decrease = -float(point.gradient @ step)
        if 0 <= expected_decrease < tolerance and (not remembered or last_gain < 10 * tolerance):
            break
        # A valley that cut the last step short will cut this one too.
        length, value = reach, np.inf
        for _ in range(4 if expected_decrease > 0 else 0):
            value, state = objective.value(point.theta + length * step)
            if value < point.value:
                break
            excess = value - point.value + length * expected_decrease
            length *= max(0.1, min(0.5, length * expected_decrease / (2 * excess)))
        if not value < point.value:
            if not remembered and (damping > 1e3 or 0 <= expected_decrease < 10 * tolerance):
                break
            remembered, damping, reach = 0, damping if remembered else 30 * damping + 1, 1.0
            continue
        damping = max(damping / 4, 1e-6) if length == reach else 2 * damping + 0.1
        gain = point.value - value
        reach = min(2 * length, 1.0) if gain > _WELL_FORESEEN * length * expected_decrease else length
        reached = Iterate(point.theta + length * step, value, state, *objective.slopes(state))
        change = reached.gradient - point.gradient
        if 0.1 * expected_decrease < step @ change:
            steps[1:], changes[1:] = steps[:-1], changes[:-1]
            steps[0], changes[0], remembered = length * step, change, min(remembered + 1, MEMORY)
        else:
            remembered = 0
        pace = gain if spent == 1 else 0.6 * pace + 0.4 * gain
        point, spent = reached, spent + 1
        if max(gain, last_gain) < tolerance:
            break
        if reason := give_up(iteration, point, pace):
            status = reason
            break
        last_gain = gain
    else:
        status = "iteration limit" if len(theta) else status
    return point, spent, status
