"""The two compiled passes over pairs of rows: one fills a covariance matrix, one gathers derivatives.

An *axis* is one numeric input of one term, and a *slot* is one factor of one term.

terms          (terms, 5): numeric kernel, first and last axis, first and last slot
variances      (terms,)
axes           (axes, n): coordinates over their length-scale, times √(2ν) for a Matérn kernel
warp_slopes    (axes, n): the derivative of each axis by its input's warp parameter
level_entries  (all slots' levels, n): for level a of a slot, T[a, level of row j]
level_index    (slots, n): the line of `level_entries` that belongs to row i's level
cached         (first few terms, n, n): their numeric kernels, which `fill` leaves for `gather`

Inner loops run along a row, so that they vectorise.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from catsearch.gp.jit import compiled, compiled_sums

GAUSSIAN, MATERN12, MATERN32, MATERN52 = range(4)
AXIS_SCALE = np.sqrt([1.0, 1.0, 3.0, 5.0])
NOTHING_CACHED = np.empty((0, 0, 0))
_CELLS_CACHED = 2**17  # what stays in the cache; more are quicker to compute again


def room(rows: int, columns: int, n_terms: int) -> tuple[np.ndarray, np.ndarray]:
    """K and `cached`. In one block, or the allocator hands the pages back to the system after each use."""
    block = np.empty((1 + min(n_terms, _CELLS_CACHED // max(rows * columns, 1)), rows, columns))
    return block[0], block[1:]


@intrinsic
def _power_of_two(_: Any, shifted: Any) -> Any:
    """2^k, from a float whose lowest bits hold k + 1023."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], context.get_value_type(types.int64))
        return builder.bitcast(builder.shl(bits, bits.type(52)), arguments[0].type)

    return types.float64(types.float64), build


def decay(x: float) -> float:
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


decay = compiled(decay, forceinline=True)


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
        row[j] = row[j] * decay(exponent[j]) if exponent[j] < 300 else 0.0


_numeric_row = compiled(_numeric_row, forceinline=True, _nrt=False)


@compiled
def scaled(
    unit: np.ndarray, columns: np.ndarray, scales: np.ndarray, theta: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """For each axis, its input's row of `unit` over its length-scale."""
    axes = np.empty((len(columns), unit.shape[1]))
    for a in range(len(columns)):
        scale = scales[a] * np.exp(-theta[lengths[a]])
        for j in range(unit.shape[1]):
            axes[a, j] = unit[columns[a], j] * scale
    return axes


@compiled
def _first_column(i: int, width: int, upper_only: bool) -> np.uint64:
    """At or a little before the diagonal: whole vectors are quicker than a ragged start."""
    return np.uint64(max(width - (width - i + 7) // 8 * 8, 0) if upper_only else 0)


@compiled
def fill(
    K: np.ndarray, terms: np.ndarray, variances: np.ndarray, left: np.ndarray, axes: np.ndarray,
    level_index: np.ndarray, level_entries: np.ndarray, upper_only: bool, cached: np.ndarray,
) -> None:  # fmt: skip
    """K[i, j] between the rows of `left` and `level_index`, and those of `axes` and `level_entries`."""
    n = np.uint64(K.shape[1])
    row, exponent = np.empty(K.shape[1]), np.empty(K.shape[1])
    for i in range(len(K)):
        first = _first_column(i, K.shape[1], upper_only)
        for j in range(first, n):
            K[i, j] = 0.0
        for t in range(len(terms)):
            _numeric_row(terms, t, variances[t], left, i, axes, first, row, exponent)
            if t < len(cached):
                for j in range(first, n):
                    cached[t, i, j] = row[j]
            for slot in range(terms[t, 3], terms[t, 4]):
                line = np.uint64(level_index[slot, i])
                for j in range(first, n):
                    row[j] *= level_entries[line, j]
            for j in range(first, n):
                K[i, j] += row[j]


def _radial_slope(
    kind: int, row: np.ndarray, first: Any, axes: np.ndarray, a: int, here: float, radial_slope: np.ndarray
) -> None:
    """radial_slope[j] = -d row[j] / d gap, along axis a."""
    if kind == GAUSSIAN:
        for j in range(first, np.uint64(len(row))):
            radial_slope[j] = row[j] * (axes[a, j] - here)
        return
    # One fraction for all three: branches would each be computed, and divisions are slow.
    top = 1.0 if kind == MATERN52 else 0.0
    linear = 1 + 2 * top
    constant = 1e-300 if kind == MATERN12 else linear
    for j in range(first, np.uint64(len(row))):
        gap = axes[a, j] - here
        r = abs(gap)
        radial_slope[j] = row[j] * gap * (1 + top * r) / (constant + r * (linear + top * r))


_radial_slope = compiled(_radial_slope, forceinline=True, _nrt=False)


def _collect(
    change: np.ndarray, first: Any, i: int, W: np.ndarray, alpha: np.ndarray, p: int,
    traces: np.ndarray, variates: np.ndarray,
) -> None:  # fmt: skip
    """Add row i of the derivative by parameter p, and with W its mirror image too."""
    weight, n = alpha[i], np.uint64(len(change))
    if len(W):
        trace = mirrored = 0.0
        for j in range(first, n):
            variates[p, j] += change[j] * weight
            mirrored += change[j] * alpha[j]
            trace += change[j] * W[i, j]
        variates[p, i] += mirrored
        traces[p] += 2 * trace
    else:
        for j in range(first, n):
            variates[p, j] += change[j] * weight


_collect = compiled_sums(_collect, forceinline=True, _nrt=False)


@compiled
def gather(
    W: np.ndarray, alpha: np.ndarray, jitter: float, terms: np.ndarray, variances: np.ndarray,
    targets: np.ndarray, size: int, left: np.ndarray, left_warp_slopes: np.ndarray, level_index: np.ndarray,
    axes: np.ndarray, warp_slopes: np.ndarray, level_entries: np.ndarray, cached: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """For each derivative D of the matrix that `fill` gives: tr(W D), and alphaᵀ D.

    `targets` has a line for each term, then for each axis: the parameter of its log variance or log
    length-scale, then the parameter that moves the axis by `warp_slopes` (or -1). The first two results
    are by those parameters. The last two, shaped like `level_entries`, are by its entries.

    An empty W skips the traces. With W, D is symmetric, and only its upper triangle is computed.
    """
    width, symmetric = axes.shape[1], len(W) > 0
    n = np.uint64(width)
    traces, variates = np.zeros(size), np.zeros((size, width))
    level_traces, level_variates = (
        np.zeros((len(level_entries) * symmetric, width)),
        np.zeros(level_entries.shape),
    )
    row, work, radial_slope, before = (
        np.empty(width),
        np.empty(width),
        np.empty(width),
        np.empty((len(level_index), width)),
    )
    for i in range(len(alpha)):
        weight, first = alpha[i], _first_column(i, width, symmetric)
        for t in range(len(terms)):
            if t < len(cached):
                for j in range(first, n):
                    row[j] = cached[t, i, j]
            else:
                _numeric_row(terms, t, variances[t], left, i, axes, first, row, work)
            if jitter:
                row[i] *= 1 + jitter
            if symmetric:  # the diagonal is its own mirror image
                row[i] /= 2
                for j in range(first, np.uint64(i)):
                    row[j] = 0.0
            # The product of the other slots, from both ends, since an entry of T may be zero.
            for slot in range(terms[t, 3], terms[t, 4]):
                line = np.uint64(level_index[slot, i])
                for j in range(first, n):
                    before[slot, j], work[j] = row[j], 1.0
                    row[j] *= level_entries[line, j]
            for slot in range(terms[t, 4] - 1, terms[t, 3] - 1, -1):
                line = np.uint64(level_index[slot, i])
                for j in range(first, n):
                    others = before[slot, j] * work[j]
                    work[j] *= level_entries[line, j]
                    level_variates[line, j] += others * weight
                    if symmetric:
                        level_traces[line, j] += 2 * others * W[i, j]
                        before[slot, j] = others * alpha[j]
                for j in range(np.uint64(i), n if symmetric else np.uint64(0)):
                    level_variates[np.uint64(level_index[slot, j]), np.uint64(i)] += before[slot, j]
            if targets[t, 0] >= 0:
                _collect(row, first, i, W, alpha, targets[t, 0], traces, variates)
            for a in range(terms[t, 1], terms[t, 2]):
                here, moved = left[a, i], left_warp_slopes[a, i]
                length, mover = targets[len(terms) + a, 0], targets[len(terms) + a, 1]
                _radial_slope(terms[t, 0], row, first, axes, a, here, radial_slope)
                for j in range(first, n):
                    work[j] = radial_slope[j] * (axes[a, j] - here)
                _collect(work, first, i, W, alpha, length, traces, variates)
                if mover >= 0:
                    for j in range(first, n):
                        work[j] = radial_slope[j] * (moved - warp_slopes[a, j])
                    _collect(work, first, i, W, alpha, mover, traces, variates)
    return traces, variates, level_traces, level_variates


@compiled
def pull_back_levels(
    jacobian: np.ndarray, codes: np.ndarray, first_line: int, first_parameter: int,
    level_traces: np.ndarray, level_variates: np.ndarray, traces: np.ndarray, variates: np.ndarray,
) -> None:  # fmt: skip
    """Add what `gather` found for one slot's entries to its kernel's parameters."""
    count, _, size = jacobian.shape
    variate = np.empty(size)
    for j in range(len(codes)):
        b = codes[j]
        for p in range(size):
            variate[p] = 0.0
        for a in range(count):
            weight = level_variates[first_line + a, j]
            for p in range(size):
                variate[p] += weight * jacobian[b, a, p]
        for p in range(size):
            variates[first_parameter + p, j] += variate[p]
    if len(level_traces) == 0:
        return
    summed, variate = np.zeros((count, count)), np.zeros(size)
    for a in range(count):
        for j in range(len(codes)):
            summed[a, codes[j]] += level_traces[first_line + a, j]
        for b in range(count):
            for p in range(size):
                variate[p] += summed[a, b] * jacobian[a, b, p]
    for p in range(size):
        traces[first_parameter + p] += variate[p]
