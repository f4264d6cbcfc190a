"""Sensitivity and propagation along a curve, and for its peak.

The scores are predicted or drawn, and turned into whole curves, so the peak is that of each curve. The
answers are indexed by `point`: "peak", and then the labels of the curve's points.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from catsearch.analysis.distributions import number
from catsearch.analysis.inputs import Laws, extrapolation, laws_for_effects, read_inputs, study_or_samples
from catsearch.analysis.pick_freeze import design, indices
from catsearch.analysis.question import caution
from catsearch.analysis.risks import binomial_reach
from catsearch.analysis.rows import REPLICATES, sobol_sample, stacked
from catsearch.analysis.study import with_study_levels
from catsearch.analysis.surface import anchor_count, central, interval, replicate_error, sampling_reach
from catsearch.curves.model import Curves, peaks
from catsearch.data.schema import Points
from catsearch.errors import InputError
from catsearch.gp.criteria import WEAK_Q2
from catsearch.options import check_count, check_probability

MOST_POINTS = 100  # of a longer curve, evenly spaced ones are reported
WHOLE, PEAK = "whole curve", "peak"
_DRAWS, _SAMPLES, _ROWS_WITH_DRAWS = 40, 2048, 128
_MOST_SAMPLES = 2**13  # each is kept for every draw and point
_CELLS_PER_CHUNK = 2**20


class _Reader:
    """The peak and the reported points of the curves at some rows, on the last axis."""

    def __init__(self, model: Curves) -> None:
        count = len(model.axis.labels)
        self.model, self._shown = (
            model,
            np.linspace(0, count - 1, min(count, MOST_POINTS)).round().astype(int),
        )
        self.labels = pd.Index([PEAK, *(model.axis.labels[k] for k in self._shown)], name="point")
        self.positions = np.r_[np.nan, model.axis.positions[self._shown]]

    def central(self, points: Points) -> np.ndarray:
        return self._read(self._scores(points))

    def drawn(self, points: Points, rng: np.random.Generator, noise: bool, block: int = 1) -> np.ndarray:
        """(draws, rows, points). With `noise`, each curve has the remainder of a random run."""
        model, middle = self.model, self._scores(points)
        ensembles = [part.ensemble for part in model.parts]
        draws = np.array(
            [one.draws(points, _DRAWS, rng, noise, anchor_count(one), block) for one in ensembles]
        )
        left = model.basis.leftovers(model.curves) * noise
        calibrated = middle + model.spread * (draws.T - middle)
        return np.array([self._read(one, left, rng.integers(len(left), size=len(one))) for one in calibrated])

    def _scores(self, points: Points) -> np.ndarray:
        return np.column_stack([central(part.ensemble, points) for part in self.model.parts])

    def _read(self, scores: np.ndarray, left: Any = None, runs: Any = None) -> np.ndarray:
        size, found = max(_CELLS_PER_CHUNK // len(self.model.axis.labels), 1), []
        for rows in (slice(start, start + size) for start in range(0, len(scores), size)):
            curves = self.model.basis.decode(scores[rows], 0.0 if left is None else left[runs[rows]])
            found.append(np.c_[peaks(curves), curves[:, self._shown]].clip(*self.model.limits))
        return np.concatenate(found)

    def cautions(self, points: Points) -> list[str]:
        scores = self.model.validation
        weak = (
            [f"The model is weak (Q² is {scores['q2']:.2f} on unseen curves)."]
            if scores and scores["q2"] < WEAK_Q2
            else []
        )
        return extrapolation(self.model.first, points) + weak


def _shares(values: np.ndarray) -> np.ndarray:
    """(2, inputs, 1 + points). The whole curve comes first, with each point weighed by its variance."""
    found, variances = indices(values), values[:, -2:, 1:].var(axis=(0, 1))
    whole = found[..., 1:] @ (variances / (variances.sum() or 1.0))
    return np.concatenate([whole[..., None], found], axis=-1)


def curve_sensitivity(
    model: Curves, inputs: Any, level: float, samples: int | None, rng: np.random.Generator
) -> pd.DataFrame:
    """The table of `sensitivity`, with an outer index of points."""
    reader, (laws, cautions) = _Reader(model), laws_for_effects(model.first, inputs)
    width, count = len(laws.marginals), check_count("samples", samples or _SAMPLES, _SAMPLES, _MOST_SAMPLES)
    unit = sobol_sample(2 * width, count, rng, REPLICATES)
    a, b = laws.independent(unit[:, :width]), laws.independent(unit[:, width:])
    rows, shape = model.schema.at_rest(design(a, b)), (-1, width + 2, len(reader.labels))
    values = reader.central(rows).reshape(shape)
    estimate = _shares(values)
    reach = sampling_reach(replicate_error(np.array(list(map(_shares, np.split(values, REPLICATES))))), level)
    drawn = reader.drawn(rows.take(slice(_ROWS_WITH_DRAWS * (width + 2))), rng, False, width + 2)
    offset = estimate - _shares(values[:_ROWS_WITH_DRAWS])
    shifted = np.stack([offset + _shares(one.reshape(shape)) for one in drawn], axis=-1)
    estimate[0] = np.minimum(*estimate)
    lower, upper = interval(estimate, shifted, reach, reach, level)
    table = pd.DataFrame(
        np.clip([*estimate, lower[0], upper[0], lower[1], upper[1]], 0, 1).T.reshape(-1, 6),
        pd.MultiIndex.from_product([[WHOLE, *reader.labels], list(laws.marginals)], names=["point", "input"]),
        ["first", "total", "first_lower", "first_upper", "total_lower", "total_upper"],
    ).assign(position=np.repeat(np.r_[np.nan, reader.positions], width))
    table.attrs["notes"] = [
        *caution(cautions + reader.cautions(model.schema.at_rest(a))),
        f"The intervals are {100 * level:g}% ones, and carry the model's error. For the whole curve, each "
        "point counts by its variance.",
        laws.note(joined=False),
    ]
    return table


class CurvePropagation:
    """What `propagate` found for curves. Each answer gives `estimate`, `lower` and `upper` by point."""

    def __init__(
        self,
        model: Curves,
        inputs: Any,
        level: float,
        samples: int | None,
        noise: bool,
        rng: np.random.Generator,
        quantiles: Sequence[float],
        above: Sequence[float],
        below: Sequence[float],
    ) -> None:
        self.output, self.level, self._reader, lead = model.axis.target, level, _Reader(model), model.first
        self._asked = quantiles, above, below
        schema = with_study_levels(lead.schema, lead.dataset.study)
        given = read_inputs(lead, schema, study_or_samples(lead, inputs), complete=True)
        count = check_count("samples", samples or _SAMPLES, 128, _MOST_SAMPLES)
        if isinstance(given, Laws):
            size = count // REPLICATES
            points = stacked(given.sample(size, rng).take(slice(size)) for _ in range(REPLICATES))
        elif given.n_rows < 20:
            raise InputError(f"The table of samples has {given.n_rows} rows; give at least 20, or give laws.")
        else:
            points = given.take(rng.permutation(given.n_rows)[:count])
        self.samples, self._drawn = points.n_rows, self._reader.drawn(points, rng, noise)
        self.notes = [
            *caution(self._reader.cautions(points)),
            f"The intervals are {100 * level:g}% ones, from {_DRAWS} draws of the model and "
            f"{self.samples:,} rows "
            "of inputs. Each figure holds for its own point, so read the peak's for the curve as a whole.",
            given.note() if isinstance(given, Laws) else "The inputs are rows of the table.",
        ]

    def quantile(self, p: float) -> pd.DataFrame:
        """The value that the curve stays under with probability `p`, at each point and at its peak."""
        p = check_probability("p", p)
        if self.samples * min(p, 1 - p) < 1:
            raise InputError(
                f"{self.samples:,} samples cannot show the {p:g} quantile. Use the model's `at`."
            )
        drawn = np.quantile(self._drawn, p, axis=1).T
        # The order statistics that bracket a quantile, whatever the law.
        down, up = binomial_reach(np.array(p), self.samples, 0.5 - self.level / 2)
        low, middle, high = np.median(np.quantile(self._drawn, [p - down, p, p + up], axis=1), axis=1)
        return self._table(middle, drawn, middle - low, high - middle, self._reader.model.limits)

    def exceedance(self, limit: float) -> pd.DataFrame:
        """The probability that the curve is above `limit`, at each point and at its peak."""
        return self._chance(self._drawn > number(limit, "limit"))

    def below(self, limit: float) -> pd.DataFrame:
        """The probability that the curve is below `limit`, at each point and at its peak."""
        return self._chance(self._drawn < number(limit, "limit"))

    def quantiles(self, probabilities: Sequence[float] | None = None) -> pd.DataFrame:
        """A row for each probability and point. By default: 0.05, 0.5 and 0.95."""
        wanted = self._asked[0] or (0.05, 0.5, 0.95) if probabilities is None else probabilities
        return pd.concat({p: self.quantile(p) for p in wanted}, names=["probability"]).reset_index()

    def risks(self) -> pd.DataFrame:
        """A row for each limit that `propagate` was given, and each point."""
        found = {f"above {limit:.12g}": self.exceedance(limit) for limit in self._asked[1]}
        found |= {f"below {limit:.12g}": self.below(limit) for limit in self._asked[2]}
        if not found:
            return pd.DataFrame(columns=["event", "point", "position", "estimate", "lower", "upper"])
        return pd.concat(found, names=["event"]).reset_index()

    def _chance(self, happens: np.ndarray) -> pd.DataFrame:
        drawn = happens.mean(axis=1).T
        estimate = drawn.mean(axis=1)
        down, up = binomial_reach(estimate, self.samples, 0.5 - self.level / 2)
        return self._table(estimate, drawn, down, up, (0.0, 1.0))

    def _table(
        self,
        estimate: np.ndarray,
        drawn: np.ndarray,
        down: np.ndarray,
        up: np.ndarray,
        ends: tuple[float, float],
    ) -> pd.DataFrame:
        lower, upper = np.clip(interval(estimate, drawn, down, up, self.level), *ends)
        columns = {"position": self._reader.positions, "estimate": estimate, "lower": lower, "upper": upper}
        return pd.DataFrame(columns, self._reader.labels)
