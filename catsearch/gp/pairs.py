"""The two compiled passes over pairs of rows: one fills a covariance matrix, one gathers derivatives.

An *axis* is one numeric input of one term, and a *slot* is one factor of one term.

terms       (terms, 5): numeric kernel, first and last axis, first and last slot
variances   (terms,)
axes        (axes, n): coordinates over their length-scale, times √(2ν) for a Matérn kernel
spread      (all slots' levels, n): for level a of a slot, T[a, level of row j]
lines       (slots, n): the line of `spread` that belongs to row i's level

Every inner loop runs along a row with no reduction and no scatter, so that it vectorises.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from catsearch.gp.compiled import compiled

GAUSSIAN, MATERN12, MATERN32, MATERN52 = range(4)
AXIS_SCALE = np.sqrt([1.0, 1.0, 3.0, 5.0])


@intrinsic
def _power_of_two(_: Any, shifted: Any) -> Any:
    """2^k, from a float whose lowest bits hold k + 1023."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], context.get_value_type(types.int64))
        return builder.bitcast(builder.shl(bits, bits.type(52)), arguments[0].type)

    return types.float64(types.float64), build


def _decay(x: float) -> float:
    """exp(-x) for x ≥ 0, to the last bit or so. Unlike libm's, it vectorises.

    It stops falling at x = 300, because products of still smaller numbers are subnormal, and slow.
    """
    x = -min(x, 300.0)
    shifted = x * 1.4426950408889634 + 6755399441056767.0  # 1.5 × 2^52 + 1023 rounds to a whole number
    k = shifted - 6755399441056767.0
    r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10
    series = 1 / 6227020800
    for coefficient in (1 / 479001600, 1 / 39916800, 1 / 3628800, 1 / 362880, 1 / 40320, 1 / 5040, 1 / 720):
        series = series * r + coefficient
    series = ((((((series * r + 1 / 120) * r + 1 / 24) * r + 1 / 6) * r + 0.5) * r + 1) * r) + 1
    return series * _power_of_two(shifted)  # type: ignore[call-arg]


_decay = compiled(_decay, forceinline=True)


def _numeric_row(
    term: np.ndarray, t: int, variance: float, left: np.ndarray, i: int, axes: np.ndarray,
    start: Any, row: np.ndarray, exponent: np.ndarray,
) -> None:  # fmt: skip
    """row[j] = variance × the numeric kernel of term t between left[:, i] and axes[:, j], from j = start."""
    first, n = np.uint64(start), np.uint64(axes.shape[1])
    kind = term[t, 0]
    for j in range(first, n):
        row[j] = variance
        exponent[j] = 0.0
    if term[t, 1] == term[t, 2]:
        return
    for a in range(np.uint64(term[t, 1]), np.uint64(term[t, 2])):
        here = left[a, i]
        if kind == GAUSSIAN:
            for j in range(first, n):
                exponent[j] += 0.5 * (axes[a, j] - here) ** 2
        else:
            linear = 0.0 if kind == MATERN12 else 1.0
            quadratic = 1 / 3 if kind == MATERN52 else 0.0
            for j in range(first, n):
                r = abs(axes[a, j] - here)
                exponent[j] += r
                row[j] *= 1 + r * (linear + r * quadratic)
    for j in range(first, n):
        row[j] = row[j] * _decay(exponent[j]) if exponent[j] < 300 else 0.0


_numeric_row = compiled(_numeric_row, forceinline=True, _nrt=False)


@compiled
def fill(
    K: np.ndarray, terms: np.ndarray, variances: np.ndarray, left: np.ndarray, axes: np.ndarray,
    lines: np.ndarray, spread: np.ndarray, upper_only: bool,
) -> None:  # fmt: skip
    """K[i, j] between the rows that `left` and `lines` describe, and those of `axes` and `spread`."""
    n = np.uint64(K.shape[1])
    row, exponent = np.empty(K.shape[1]), np.empty(K.shape[1])
    for i in range(len(K)):
        # Whole vectors are quicker than a ragged start.
        first = np.uint64(max(K.shape[1] - (K.shape[1] - i + 7) // 8 * 8, 0) if upper_only else 0)
        for j in range(first, n):
            K[i, j] = 0.0
        for t in range(len(terms)):
            _numeric_row(terms, t, variances[t], left, i, axes, first, row, exponent)
            for slot in range(terms[t, 3], terms[t, 4]):
                line = np.uint64(lines[slot, i])
                for j in range(first, n):
                    row[j] *= spread[line, j]
            for j in range(first, n):
                K[i, j] += row[j]


def _fall(kind: int, gap: float) -> float:
    """-d log k / d gap, along one axis."""
    if kind == GAUSSIAN:
        return gap
    r = abs(gap)
    if kind == MATERN52:
        return gap * (1 + r) / (3 + r * (3 + r))
    return gap / (1 + r) if kind == MATERN32 else gap / max(r, 1e-300)


_fall = compiled(_fall, forceinline=True)


@compiled
def gather(
    W: np.ndarray, alpha: np.ndarray, jitter: float, terms: np.ndarray, variances: np.ndarray,
    targets: np.ndarray, size: int, left: np.ndarray, left_motion: np.ndarray, lines: np.ndarray,
    axes: np.ndarray, motion: np.ndarray, spread: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """For each derivative D of the matrix that `fill` gives: the column sums of W ∘ D, and alphaᵀ D.

    `targets` has a line for each term, then for each axis: the parameter of its log variance or log
    length-scale, then the parameter that moves the axis by `motion` (or -1). The first two results,
    of shape (size, n), are by those parameters. The last two, shaped like `spread`, are by its entries.
    An empty W skips the sums.
    """
    width, weighted = axes.shape[1], len(W) > 0
    n = np.uint64(width)
    traces, pushes = np.zeros((size * weighted, width)), np.zeros((size, width))
    level_traces, level_pushes = np.zeros((len(spread) * weighted, width)), np.zeros(spread.shape)
    row, work, before = np.empty(width), np.empty(width), np.empty((len(lines), width))
    for i in range(len(alpha)):
        weight = alpha[i]
        for t in range(len(terms)):
            _numeric_row(terms, t, variances[t], left, i, axes, 0, row, work)
            if jitter:
                row[i] *= 1 + jitter
            # The product of the other slots, from both ends, since an entry of T may be zero.
            first, last = terms[t, 3], terms[t, 4] - 1
            for slot in range(first, last):
                line = np.uint64(lines[slot, i])
                for j in range(n):
                    before[slot, j] = row[j]
                    row[j] *= spread[line, j]
            if last >= first:
                line = np.uint64(lines[last, i])
                for j in range(n):
                    others, entry = row[j], spread[line, j]
                    row[j], work[j] = others * entry, entry
                    level_pushes[line, j] += others * weight
                    if weighted:
                        level_traces[line, j] += others * W[i, j]
            for slot in range(last - 1, first - 1, -1):
                line = np.uint64(lines[slot, i])
                for j in range(n):
                    others = before[slot, j] * work[j]
                    work[j] *= spread[line, j]
                    level_pushes[line, j] += others * weight
                    if weighted:
                        level_traces[line, j] += others * W[i, j]
            p = targets[t, 0]
            if p >= 0:
                for j in range(n):
                    pushes[p, j] += row[j] * weight
                    if weighted:
                        traces[p, j] += row[j] * W[i, j]
            for a in range(terms[t, 1], terms[t, 2]):
                here, kind, p = left[a, i], terms[t, 0], targets[len(terms) + a, 0]
                for j in range(n):
                    gap = axes[a, j] - here
                    change = row[j] * _fall(kind, gap) * gap
                    pushes[p, j] += change * weight
                    if weighted:
                        traces[p, j] += change * W[i, j]
                p = targets[len(terms) + a, 1]
                if p >= 0:
                    moved = left_motion[a, i]
                    for j in range(n):
                        change = row[j] * _fall(kind, axes[a, j] - here) * (moved - motion[a, j])
                        pushes[p, j] += change * weight
                        if weighted:
                            traces[p, j] += change * W[i, j]
    return traces, pushes, level_traces, level_pushes


@compiled
def pull_back_levels(
    jacobian: np.ndarray, codes: np.ndarray, first_line: int, first_parameter: int,
    level_traces: np.ndarray, level_pushes: np.ndarray, traces: np.ndarray, pushes: np.ndarray,
) -> None:  # fmt: skip
    """Add what `gather` found for one slot's entries to its kernel's parameters."""
    count, _, size = jacobian.shape
    push = np.empty(size)
    for j in range(len(codes)):
        b = codes[j]
        for p in range(size):
            push[p] = 0.0
        for a in range(count):
            weight = level_pushes[first_line + a, j]
            for p in range(size):
                push[p] += weight * jacobian[b, a, p]
        for p in range(size):
            pushes[first_parameter + p, j] += push[p]
    if len(traces) == 0:
        return
    summed, push = np.zeros((count, count)), np.zeros(size)
    for a in range(count):
        for j in range(len(codes)):
            summed[a, codes[j]] += level_traces[first_line + a, j]
        for b in range(count):
            for p in range(size):
                push[p] += summed[a, b] * jacobian[a, b, p]
    for p in range(size):
        traces[first_parameter + p, 0] += push[p]
