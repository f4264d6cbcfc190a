"""First-order and total Sobol indices, by pick-freeze sampling.

The formula for the first-order index is noisy where inputs interact strongly. So for the estimate
itself, first_i is the covariance, over narrow bins of input i, between the bins' mean outputs in A and in B.
"""

from typing import Any

import numpy as np
import pandas as pd

from catsearch.analysis.along import curve_sensitivity
from catsearch.analysis.inputs import Laws, extrapolation, laws_for_effects
from catsearch.analysis.pick_freeze import design, indices, standardised
from catsearch.analysis.question import caution, curves_of, model_of, weakness
from catsearch.analysis.rows import REPLICATES, sobol_sample, stacked
from catsearch.analysis.surface import (
    LEADERS,
    anchor_count,
    central,
    interval,
    replicate_error,
    sampling_reach,
)
from catsearch.data.schema import Points
from catsearch.ensemble.average import Ensemble
from catsearch.options import check_count, check_probability, generator_from

_DRAWS = 200
_ROWS_WITH_DRAWS = 256
_BLOCK = 96  # rows drawn exactly together
_CELLS_PER_CHUNK = 2**21
_TAILS = 2.0 ** -np.arange(8, 11)
_BIN_EDGES = np.sort(np.r_[np.arange(1, 128) / 128, _TAILS, 1 - _TAILS])  # as probabilities


def sensitivity(
    model: Any,
    inputs: Any = None,
    *,
    output: str | None = None,
    level: float = 0.9,
    samples: int | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """The share of the output's variance that each input causes, alone and with its interactions.

    Parameters
    ----------
    model
        A fitted estimator.
    inputs : mapping, path or DataFrame, optional
        Laws as for `propagate`, for any of the inputs. The others follow the study that the model
        keeps, or else are spread as in the runs, with a factor's levels equally likely.
    output
        The output to explain, if the model has several.
    level
        The probability of each interval, which carries the model's error and the Monte Carlo error.
    samples
        Rows in each of the two base samples. By default 2,048 to 8,192, fewer for more inputs.

    Returns
    -------
    DataFrame
        Indexed by input, largest total first: `first` and `total`, each with `_lower` and `_upper`.
        Where the study joins inputs, `first_joint` is the first-order index under that joint law.
        `attrs["notes"]` says which laws were used, and repeats any warning. For curves, an outer index
        holds "whole curve", "peak" and up to 100 points, each with its `position`.
    """
    level, rng = check_probability("level", level), generator_from(random_state)
    if curves := curves_of(model, output):
        return curve_sensitivity(curves, inputs, level, samples, rng)
    model = model_of(model, output)
    laws, cautions = laws_for_effects(model, inputs)
    width = len(laws.marginals)
    if samples is None:
        samples = 8192 if width <= 4 else 4096 if width <= 16 else 2048
    unit = sobol_sample(2 * width, check_count("samples", samples, 2048, 2**20), rng, REPLICATES)
    a, b = laws.independent(unit[:, :width]), laws.independent(unit[:, width:])
    at_rest = model.schema.at_rest
    size = max(_CELLS_PER_CHUNK // (width * (width + 2)), 1)
    chunks = [slice(start, start + size) for start in range(0, a.n_rows, size)]
    values = np.concatenate(
        [central(model.ensemble, at_rest(design(a.take(c), b.take(c))), LEADERS) for c in chunks]
    )
    values = values.reshape(-1, width + 2)
    estimate = indices(values)
    error = replicate_error(np.array([indices(part) for part in np.split(values, REPLICATES)]))
    estimate[0], error[0] = _first_order(a, b, standardised(values)[:, -2:])

    # The whole average and its draws cost more, so they take fewer rows. Their shift from the leaders on
    # the same rows is nearly free of the sampling error of those rows.
    few = slice(_ROWS_WITH_DRAWS)
    rows, offset = at_rest(design(a.take(few), b.take(few))), estimate - indices(values[few])
    estimate = offset + indices(central(model.ensemble, rows).reshape(-1, width + 2))
    shifted = offset[..., None] + indices(_drawn(model.ensemble, rows, width + 2, rng))
    reach = sampling_reach(error, level)
    lower, upper = interval(estimate, shifted, reach, reach, level)
    estimate[0] = np.minimum(*estimate)
    lower = np.minimum(lower, estimate)
    # A first-order index is part of the total one, so each bounds the other's interval.
    upper[0], lower[1] = np.minimum(*upper), np.maximum(*lower)
    table = pd.DataFrame(
        np.clip([*estimate, lower[0], upper[0], lower[1], upper[1]], 0, 1).T,
        pd.Index(list(laws.marginals), name="input"),
        ["first", "total", "first_lower", "first_upper", "total_lower", "total_upper"],
    )
    if laws.dependence():
        table["first_joint"] = _joint_first_order(model.ensemble, laws, a.n_rows, rng)
    table = table.loc[list(model.schema.columns)].sort_values("total", ascending=False, kind="stable")
    if not np.ptp(values) > 1e-12 * np.abs(values).max():
        cautions.append("The predicted output does not vary under these laws, so no input has any share.")
    elif weak := weakness(model):
        cautions.append(f"{weak}. The indices divide only the variance that it explains.")
    table.attrs["notes"] = [
        *caution(cautions + extrapolation(model, at_rest(a))),
        f"The intervals are {100 * level:g}% ones, and carry the model's error. Noise has no share.",
        laws.note(joined=False),
    ]
    return table


def _drawn(ensemble: Ensemble, rows: Points, group: int, rng: np.random.Generator) -> np.ndarray:
    # Rows that differ in one input must be drawn together, or every input would seem to interact.
    block = group * max(_BLOCK // group, 1)
    return ensemble.draws(rows, _DRAWS, rng, False, anchor_count(ensemble), block).reshape(-1, group, _DRAWS)


def _joint_first_order(ensemble: Ensemble, laws: Laws, count: int, rng: np.random.Generator) -> np.ndarray:
    """Var E[y | input] / Var y under the joint law (Kucherenko et al. 2012). Bins need no independence."""
    a, b = (laws.sample(count, rng).take(slice(count)) for _ in range(2))
    outputs = standardised(np.column_stack([central(ensemble, rows) for rows in (a, b)]))
    return _first_order(a, b, outputs)[0].clip(0, 1)


def _first_order(a: Points, b: Points, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each index and its jackknife error, from the standardised outputs (rows, 2) at A and B."""
    both = stacked([a, b])
    binned = [np.searchsorted(np.quantile(x, _BIN_EDGES, method="inverted_cdf"), x) for x in both.x.T]
    part = np.arange(2 * REPLICATES).repeat(a.n_rows // REPLICATES)
    squares = np.mean(outputs.reshape(REPLICATES, -1) ** 2, axis=1)
    spread = np.r_[squares.mean(), (squares.sum() - squares) / (REPLICATES - 1)]
    found = []
    for bins in (*binned, *both.z.T):
        shape = (2, REPLICATES, bins.max() + 1)
        tallies = np.array([
            np.bincount(part * shape[2] + bins, weights, np.prod(shape)).reshape(shape)
            for weights in (None, outputs.T.ravel())
        ])  # fmt: skip
        # All the replicates, then all but each.
        every = tallies.sum(axis=2, keepdims=True)
        counts, sums = np.concatenate([every, every - tallies], axis=2)
        means = sums / np.maximum(counts, 1)
        covariance = np.average(means[0] * means[1], axis=1, weights=counts.sum(axis=0))
        found.append(covariance / np.where(spread > 0, spread, 1.0))
    indices = np.array(found).T
    return indices[0], indices[1:].std(axis=0) * np.sqrt(REPLICATES - 1)
