"""The law of the output when the inputs are uncertain.

One sample of the inputs goes through many joint draws of the model. Each draw is a function that the
simulator might be, and gives its own quantile or probability: their spread is the model's error. The
sample comes in independent replicates: their spread is the Monte Carlo error.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from catsearch.analysis.distributions import number
from catsearch.analysis.inputs import REPLICATES, Laws, extrapolation, read_inputs, stacked
from catsearch.analysis.question import caution, model_of, weakness
from catsearch.analysis.strata import WeightedOutputs, representatives
from catsearch.analysis.surface import anchor_count, interval, replicate_error, sampling_reach
from catsearch.errors import InputError
from catsearch.model.fitted import Model
from catsearch.options import check_count, check_probability, generator_from

_USUAL = (0.05, 0.5, 0.95, 0.99)
_SAMPLES, _MOST_SAMPLES = 2**16, 2**23
_STRATA = 512  # in each replicate
_FEWEST_IN_TAIL = 10
_FEWEST_FOR_REPLICATES = 50  # rows past a limit; with fewer, the replicates' spread is itself too noisy


@dataclass(frozen=True)
class Figure:
    """Unpacks as estimate, lower, upper. The interval holds both errors, given as standard deviations."""

    estimate: float
    lower: float
    upper: float
    model_error: float
    monte_carlo_error: float

    def __iter__(self) -> Iterator[float]:
        return iter((self.estimate, self.lower, self.upper))

    def __len__(self) -> int:
        return 3

    def __getitem__(self, key: Any) -> Any:
        return asdict(self)[key] if isinstance(key, str) else tuple(self)[key]


class Shown(NamedTuple):
    """What the tables and the report show unless they are asked for something else."""

    quantiles: tuple[float, ...] = ()
    limits: tuple[float, ...] = ()


class Propagation:
    """What `propagate` found. `notes` says which laws were used, and repeats any warning."""

    def __init__(
        self,
        model: Model,
        outputs: np.ndarray,
        weights: list[np.ndarray],
        level: float,
        random: bool,
        shown: Shown = Shown(),  # noqa: B008  (immutable)
    ) -> None:
        """`outputs` is (draws, rows), with `weights` by replicate. `random` is false for Sobol samples."""
        self.level, self.shown, self.notes = level, shown, list[str]()
        self._results, self._limits, self._random = (
            np.sort(model.ensemble.runs.y),
            model.ensemble.limits,
            random,
        )
        self._outputs = WeightedOutputs(outputs, np.concatenate(weights))
        self.samples = int(sum(part.sum() for part in weights))
        # Some of the draws show how the replicates differ as well as all would.
        parts = np.hsplit(outputs[:64], np.cumsum([len(part) for part in weights])[:-1])
        self._replicates = list(map(WeightedOutputs, parts, weights))

    def __repr__(self) -> str:
        table = self.quantiles().to_string(index=False)
        return f"Output quantiles, with {100 * self.level:g}% intervals:\n{table}"

    def quantile(self, p: float, level: float | None = None) -> Figure:
        """The value that the output stays under with probability `p`, over the inputs' laws."""
        p, level = check_probability("p", p), self._level(level)
        if self.samples * min(p, 1 - p) < 1:
            raise InputError(
                f"{self.samples:,} samples cannot show the {p:g} quantile. "
                f"Use {_FEWEST_IN_TAIL / min(p, 1 - p):,.0f} or more."
            )
        drawn = self._outputs.quantiles(p)
        estimate = np.median(drawn)
        if self._random or self.samples * min(p, 1 - p) < _FEWEST_FOR_REPLICATES:
            # The order statistics that bracket a quantile, whatever the law.
            ranks = np.array(stats.binom.interval(level, self.samples, p)) + np.array([-0.5, 0.5])
            ends = np.median(self._outputs.quantiles(ranks / self.samples), axis=1)
            down, up = np.abs(ends - estimate)
            error = (down + up) / (2 * stats.norm.ppf(0.5 + level / 2))
        else:
            error = replicate_error(np.array([part.quantiles(p).mean() for part in self._replicates]))
            down = up = sampling_reach(error, level)
        lower, upper = np.clip(interval(estimate, drawn, down, up, level), *self._limits)
        return Figure(*map(float, (estimate, lower, upper, drawn.std(), error)))

    def exceedance(self, limit: float, level: float | None = None) -> Figure:
        """The probability that the output is above `limit`."""
        row = self._exceedances(np.array([number(limit, "limit")]), self._level(level)).iloc[0]
        return Figure(*map(float, row.drop("limit")))

    def quantiles(self, probabilities: Sequence[float] | None = None) -> pd.DataFrame:
        """A row for each quantile, with its `order_bound`. By default: 0.05, 0.5, 0.95 and 0.99."""
        usual = [p for p in _USUAL if self.samples * min(p, 1 - p) >= 1]
        shown = self.shown.quantiles or usual if probabilities is None else probabilities
        return pd.DataFrame(
            [
                {"probability": p, **asdict(self.quantile(p)), "order_bound": self.order_bound(p)}
                for p in shown
            ]
        )

    def curve(self, limits: ArrayLike | None = None) -> pd.DataFrame:
        """The exceedance curve with its band. Its rows include `limits`, marked as `asked`."""
        asked = [
            number(limit, "limit")
            for limit in np.ravel(self.shown.limits if limits is None else limits).tolist()
        ]
        low, high = np.median(self._outputs.quantiles(np.array([0.001, 1 - 3 / self.samples])), axis=1)
        grid = np.union1d(np.linspace(low, high, 100), np.array(asked))
        return self._exceedances(grid, self.level).assign(asked=np.isin(grid, asked))

    def order_bound(self, p: float = 0.95, confidence: float = 0.95) -> float:
        """Wilks' upper bound on a quantile, from the runs alone, or NaN if they are too few.

        It holds only if the runs were drawn independently from these laws, and none was dropped.
        """
        rank = int(
            stats.binom.ppf(
                check_probability("confidence", confidence), len(self._results), check_probability("p", p)
            )
        )
        return float(self._results[rank]) if rank < len(self._results) else np.nan

    def _level(self, level: float | None) -> float:
        return self.level if level is None else check_probability("level", level)

    def _exceedances(self, limits: np.ndarray, level: float) -> pd.DataFrame:
        drawn = self._outputs.shares_above(limits)
        estimate, count = drawn.mean(axis=1), self.samples
        # Clopper and Pearson's interval, which does not shrink to nothing when no sample passes the limit.
        past, tail = estimate * count, 0.5 - level / 2
        down = estimate - np.nan_to_num(stats.beta.ppf(tail, past, count - past + 1), nan=0.0)
        up = np.nan_to_num(stats.beta.isf(tail, past + 1, count - past), nan=1.0) - estimate
        error = np.sqrt(estimate * (1 - estimate) / count)
        if not self._random:
            shares = np.array([part.shares_above(limits).mean(axis=1) for part in self._replicates])
            common = np.minimum(past, count - past) >= _FEWEST_FOR_REPLICATES
            error = np.where(common, replicate_error(shares), error)
            down, up = np.where(common, np.maximum(sampling_reach(error, level), 1 / count), [down, up])
        lower, upper = np.clip(interval(estimate, drawn, down, up, level), 0, 1)
        possible = (limits >= self._limits[0]) & (limits < self._limits[1])
        return pd.DataFrame({
            "limit": limits,
            "estimate": estimate,
            "lower": np.where(possible, lower, estimate),
            "upper": np.where(possible, upper, estimate),
            "model_error": drawn.std(axis=1),
            "monte_carlo_error": error,
        })  # fmt: skip


def propagate(
    model: Any,
    inputs: Any,
    *,
    level: float = 0.9,
    samples: int | None = None,
    draws: int = 200,
    noise: bool = True,
    quantiles: Sequence[float] = (),
    limits: Sequence[float] = (),
    random_state: Any = 0,
) -> Propagation:
    """Push uncertain inputs through the model, for quantiles of the output and exceedance probabilities.

    Parameters
    ----------
    model
        A fitted estimator.
    inputs : mapping, path or DataFrame
        Each input's law: a SciPy distribution, probabilities by level, or a fixed value. Or the path of a
        TOML file of laws. Or a table of samples, which may depend on one another.
    level
        The probability of each interval.
    samples
        Rows of inputs: by default 65,536 from laws (rounded up to a power of two), or all of a table.
        A probability p needs about 100 / p.
    draws
        Joint draws of the model.
    noise
        Whether the output includes the scatter of single runs, and so that of any input left out.
    quantiles, limits
        The probabilities and the limits that the report shows. Any others can be asked for later.
    random_state : int, Generator or RandomState

    Returns
    -------
    Propagation
        With `quantile(p)` and `exceedance(limit)`, each a figure with its interval.
    """
    model, level, rng = model_of(model), check_probability("level", level), generator_from(random_state)
    draws = check_count("draws", draws, 20, 5000)
    samples = None if samples is None else check_count("samples", samples, 128, _MOST_SAMPLES)
    given, ensemble = read_inputs(model, inputs, complete=True), model.ensemble
    if isinstance(given, Laws):
        source = given.note(model.schema)
        replicates = (given.sample((samples or _SAMPLES) // REPLICATES, rng) for _ in range(REPLICATES))
    elif given.n_rows < 20:
        raise InputError(f"The table of samples has {given.n_rows} rows; give at least 20, or give laws.")
    else:
        source = "The inputs are rows of the table, which is taken as a random sample."
        replicates = (
            given.take(rows) for rows in np.array_split(rng.permutation(given.n_rows)[:samples], REPLICATES)
        )
    parts, weights = zip(*(representatives(ensemble, part, _STRATA, rng) for part in replicates), strict=True)
    points = stacked(parts)
    outputs = ensemble.draws(points, draws, rng, noise, anchor_count(ensemble)).T
    shown = Shown(tuple(np.ravel(quantiles).tolist()), tuple(np.ravel(limits).tolist()))
    found = Propagation(model, outputs, list(weights), level, not isinstance(given, Laws), shown)
    cautions = extrapolation(model, points, np.concatenate(weights))
    if weak := weakness(model):
        cautions.append(f"{weak}, so the tails rest more on its assumptions than on the runs.")
    found.notes += [
        *caution(cautions),
        f"The intervals are {100 * level:g}% ones, from {draws} draws of the model and "
        f"{found.samples:,} rows of inputs, {'with' if noise else 'without'} the noise of single runs.",
        source,
        "The order-statistic bound (95% confidence) uses the runs alone. It holds only if they were drawn "
        "independently from these laws and none was dropped, so not for a space-filling design.",
    ]
    return found
