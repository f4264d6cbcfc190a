"""The means of many Gaussian processes in one compiled call, for callers that ask one row at a time.

Python's overhead for each process would be many times the arithmetic. The formulas of the inputs' transforms
are those of `kernels.inputs`, for one number; the tests hold the two together.
"""

from collections.abc import Sequence

import numpy as np

from catsearch.data.runs import Runs
from catsearch.gp import pairs
from catsearch.gp.jit import compiled
from catsearch.gp.linalg import dot
from catsearch.gp.posterior import Posterior
from catsearch.kernels.inputs import Continuation, offset_ends


def input_scales(runs: Runs, logged: tuple[int, ...], past: Continuation) -> np.ndarray:
    """For each input: its two ends, its log's knee or else 0, the steepest slope, and its offset."""
    knees = np.where(np.isin(np.arange(len(runs.low)), logged), past.log_knees, 0.0)
    return np.c_[*offset_ends(runs), knees, np.full(len(knees), past.steepest), runs.log_offsets]


@compiled
def unit_coordinate(x: float, scale: np.ndarray) -> float:
    """`scale` is the input's row of `input_scales`."""
    x, low, high, knee, steepest = x + scale[4], scale[0], scale[1], scale[2], scale[3]
    width = high - low if high > low else 1.0
    unit = (x - low) / width
    if knee > 0:
        inside, log_width = max(x, knee), np.log(high / low)
        unit = np.log(inside / low) / log_width + (x - inside) * min(1 / (knee * log_width), steepest / width)
    return min(max(unit - 0.5, -50.0), 50.0)


@compiled
def _warped(unit: float, rate: float, reach: float, steepest: float) -> float:
    inside = min(max(unit, -0.5 - reach), 0.5 + reach)
    rise = np.expm1(min(rate * inside, 20.0))
    return rise / rate + (unit - inside) * min(rise + 1, steepest)


@compiled
def means_at(
    x: np.ndarray, z: np.ndarray, spans: np.ndarray, scales: np.ndarray, trends: np.ndarray,
    alphas: np.ndarray, terms: np.ndarray, variances: np.ndarray, placings: np.ndarray, axes: np.ndarray,
    slots: np.ndarray, level_entries: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """(processes, rows). The arguments after `z` come from `flattened`."""
    means, unit = np.empty((len(spans), len(x))), np.ones(x.shape[1] + 1)
    left, lines = np.empty((len(axes), 1)), np.empty((len(slots), 1), np.int64)
    cross, nothing = np.empty((1, alphas.shape[1])), np.empty((0, 0, 0))
    for i in range(len(x)):
        for slot in range(len(slots)):
            lines[slot, 0] = slots[slot, 1] + z[i, slots[slot, 0]]
        for m in range(len(spans)):
            for j in range(x.shape[1]):
                unit[j] = unit_coordinate(x[i, j], scales[m, j])
            first, last = spans[m, 0], spans[m, 1]
            for a in range(terms[first, 1], terms[last - 1, 2]):
                j, rate = int(placings[a, 0]), placings[a, 2]
                place = _warped(unit[j], rate, placings[a, 3], scales[m, j, 3]) if rate else unit[j]
                left[a, 0] = place * placings[a, 1]
            pairs.fill(
                cross,
                terms[first:last],
                variances[first:last],
                left,
                axes,
                lines,
                level_entries,
                False,
                nothing,
            )
            mean = dot(cross[0], alphas[m])
            for j in range(len(unit)):
                mean += unit[j] * dot(trends[m, j], unit)
            means[m, i] = mean
    return means


def flattened(posteriors: Sequence[Posterior], n_codes: np.ndarray) -> tuple[np.ndarray, ...]:
    """The arrays for processes on the same runs. `n_codes` may count untried levels."""
    spans, scales, trends, terms, placings, slots, entries = (list[np.ndarray]() for _ in range(7))
    runs, n_lines = posteriors[0].runs, 0
    for posterior in posteriors:
        layout, structure, past = posterior.layout, posterior.structure, posterior.likelihood.continuation
        spans.append(np.array([len(terms), len(terms) + len(layout.terms)]))
        terms += list(layout.terms + np.array([0, len(placings), len(placings), len(slots), len(slots)]))
        scales.append(input_scales(runs, structure.logged, past))
        trends.append(posterior.likelihood.trend.as_quadratic(posterior.coefficients, len(runs.low)))
        rates = np.zeros(len(runs.low))
        rates[list(structure.warped)] = np.where(
            np.abs(own := posterior.theta[layout.warps]) < 1e-7, 1e-7, own
        )
        stretch = layout.axis_scales * np.exp(-posterior.theta[layout.lengths])
        placings += list(
            np.c_[layout.columns, stretch, rates[layout.columns], np.full(len(stretch), past.warp_reach)]
        )
        for slot, T in zip(layout.slots, posterior.level_matrices(n_codes), strict=True):
            slots.append(np.array([slot.factor, n_lines]))
            entries.append(T[:, runs.points.z[:, slot.factor]])
            n_lines += len(T)
    arrays = (
        np.array(spans),
        np.array(scales),
        np.array(trends),
        np.array([posterior.alpha for posterior in posteriors]),
        np.array(terms),
        np.concatenate([posterior.state.variances for posterior in posteriors]),
        np.array(placings).reshape(-1, 4),
        np.concatenate([posterior.state.inputs.axes for posterior in posteriors]),
        np.array(slots, dtype=np.int64).reshape(-1, 2),
        np.concatenate([np.empty((0, len(runs))), *entries]),
    )
    return tuple(map(np.ascontiguousarray, arrays))
