"""The law of the output when the inputs are uncertain.

One sample of the inputs goes through many joint draws of the model. Each draw is a function that the
simulator might be, and gives its own quantile or probability: their spread is the model's error. The
sample comes in independent replicates: their spread is the Monte Carlo error.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from catsearch.analysis.aims import read_limits
from catsearch.analysis.along import CurvePropagation
from catsearch.analysis.distributions import number
from catsearch.analysis.figures import Figure, Risk, in_words
from catsearch.analysis.inputs import Laws, extrapolation, read_inputs, study_or_samples, unsupported
from catsearch.analysis.panel import Panel
from catsearch.analysis.question import caution, curves_of, output_name, weakness
from catsearch.analysis.rare import Event
from catsearch.analysis.risks import Estimate, Setting, binomial_reach
from catsearch.analysis.rows import REPLICATES, stacked
from catsearch.analysis.strata import WeightedOutputs, representatives
from catsearch.analysis.surface import anchor_count, central, interval, replicate_error, sampling_reach
from catsearch.analysis.wilks import ordered_results
from catsearch.errors import InputError
from catsearch.options import check_count, check_probability, generator_from, seed_from

_USUAL = (0.05, 0.5, 0.95, 0.99)
_SAMPLES, _MOST_SAMPLES = 2**16, 2**23
_STRATA = 512  # in each replicate
_FEWEST_IN_TAIL = 10
_FEWEST_FOR_REPLICATES = 50  # rows past a limit; with fewer, the replicates' spread is itself too noisy
_FEWEST_FOR_PLAIN = 500  # rows past a limit; with fewer, the method for rare events is the more precise


class Shown(NamedTuple):
    """What the tables and the report show unless they are asked for something else."""

    quantiles: tuple[float, ...] = ()
    events: tuple[Event, ...] = ()


class Propagation:
    """What `propagate` found for its `output`. `notes` says which laws were used, and repeats any warning."""

    def __init__(self, setting: Setting, output: str, level: float, shown: Shown) -> None:
        self.output, self.level, self.shown = output, level, shown
        self._setting, self._estimates = setting, dict[str, Estimate]()
        panel, given, rng = setting.panel, setting.given, np.random.default_rng(setting.seed)
        model, self._random = panel.models[output], not isinstance(given, Laws)
        if isinstance(given, Laws):
            replicates = (given.sample(setting.samples // REPLICATES, rng) for _ in range(REPLICATES))
        else:
            order = rng.permutation(given.n_rows)[: setting.samples]
            replicates = (given.take(rows) for rows in np.array_split(order, REPLICATES))
        parts, weights = [], []
        for replicate in replicates:
            ensemble, points = panel.ask(output, replicate)
            rows, sizes = representatives(central(ensemble, points, most=1), _STRATA, rng)
            parts.append(points.take(rows))
            weights.append(sizes)
        plain = points if isinstance(given, Laws) else panel.ask(output, given)[1]
        self._results, bound = ordered_results(model, plain.take(slice(_SAMPLES)))
        self._model, self._points, self._weights = model, stacked(parts), np.concatenate(weights)
        outputs = ensemble.draws(self._points, setting.draws, rng, setting.noise, anchor_count(ensemble)).T
        self._limits, self._medians = ensemble.limits, np.median(outputs, axis=0)
        self._outputs, self.samples = WeightedOutputs(outputs, self._weights), int(self._weights.sum())
        # Some of the draws show how the replicates differ as well as all would.
        split = np.hsplit(outputs[:64], np.cumsum([len(part) for part in weights])[:-1])
        self._replicates = list(map(WeightedOutputs, split, weights, strict=True))
        cautions = extrapolation(model, self._points, self._weights)
        if weak := weakness(model):
            cautions.append(f"{weak}, so the tails rest more on its assumptions than on the runs.")
        self.notes = [
            *caution(cautions),
            f"The intervals are {100 * level:g}% ones, from {setting.draws} draws of the model and "
            f"{self.samples:,} rows of inputs, {'with' if setting.noise else 'without'} the noise of "
            "single runs.",
            given.note()
            if isinstance(given, Laws)
            else "The inputs are rows of the table, which is taken as a random sample.",
            bound,
        ]
        if len(panel.models) > 1:
            self.notes.append(
                f"The quantiles are those of {output}. In an event on several outputs, they share the inputs "
                "and the correlation of their noise, and their models' own errors are taken as independent."
            )

    def __getitem__(self, output: str) -> Propagation:
        """The same for another output of the model."""
        name = output_name(self._setting.panel.models, output)
        return self if name == self.output else Propagation(self._setting, name, self.level, self.shown)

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

    def exceedance(self, limit: float, level: float | None = None) -> Risk:
        """The probability that the output is above `limit`."""
        return self._risk(Event({self.output: (-np.inf, number(limit, "limit"))}), self._level(level))

    def below(self, limit: float, level: float | None = None) -> Risk:
        """The probability that the output is below `limit`."""
        return self._risk(Event({self.output: (number(limit, "limit"), np.inf)}), self._level(level))

    def outside(self, limits: Mapping[str, Any], every: bool = False, level: float | None = None) -> Risk:
        """The probability that some output lies outside its (low, high), or with `every`, that all do."""
        if not (read := read_limits(limits, self._setting.panel.models)):
            raise InputError("limits is empty. Give an output its ends, as in {'cost': (None, 0.04)}.")
        return self._risk(Event(read, bool(every)), self._level(level))

    def risks(self) -> pd.DataFrame:
        """A row for each event that `propagate` was given, with its `sentence`."""
        rows = [{"event": str(event), **asdict(self._risk(event, self.level))} for event in self.shown.events]
        return pd.DataFrame(rows, columns=["event", *Risk.__dataclass_fields__])

    def _risk(self, event: Event, level: float) -> Risk:
        low, high = event.limits.get(self.output, (0, 0))
        if len(event.limits) == 1 and np.isinf([low, high]).any():
            below, limit = np.isinf(high), high if np.isinf(low) else low
            figure = Figure(*self._tail(np.array([limit]), level, below).iloc[0].drop("limit").tolist())
            common = figure.estimate * self.samples >= _FEWEST_FOR_PLAIN
            if common or self._random or figure.lower == figure.upper:
                past = self._weights * (self._medians < limit if below else self._medians > limit)
                return in_words(str(event), figure, level, unsupported(self._model, self._points, past))
        if repr(event) not in self._estimates:
            self._estimates[repr(event)] = Estimate(self._setting, event)
        found = self._estimates[repr(event)]
        return in_words(str(event), found.figure(level), level, found.unsupported, found.freak)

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

    def stated_limits(self, below: bool = False) -> list[float]:
        """The upper limits that `propagate` was given for this output, or the lower ones."""
        ends = [
            event.limits[self.output][not below] for event in self.shown.events if self.output in event.limits
        ]
        return sorted({end for end in ends if np.isfinite(end)})

    def curve(self, limits: ArrayLike | None = None, below: bool = False) -> pd.DataFrame:
        """The probability to be above each limit, or `below`, with its band. `limits` are marked `asked`."""
        asked = [
            number(limit, "limit")
            for limit in np.ravel(self.stated_limits(below) if limits is None else limits).tolist()
        ]
        reach = np.array([0.001, 1 - 3 / self.samples])
        low, high = np.median(self._outputs.quantiles(1 - reach[::-1] if below else reach), axis=1)
        grid = np.union1d(np.linspace(low, high, 100), np.array(asked))
        curve = self._tail(grid, self.level, below)
        for limit in asked:
            risk = self.below(limit) if below else self.exceedance(limit)
            curve.loc[grid == limit, curve.columns[1:]] = [risk[name] for name in curve.columns[1:]]
        return curve.assign(asked=np.isin(grid, asked))

    def order_bound(self, p: float = 0.95, confidence: float = 0.95) -> float:
        """Wilks' upper bound on a quantile, from the runs alone.

        It is NaN if they are too few or are plainly no random sample of the laws, and `notes` then says why.
        """
        rank = int(
            stats.binom.ppf(
                check_probability("confidence", confidence), len(self._results), check_probability("p", p)
            )
        )
        return float(self._results[rank]) if rank < np.isfinite(self._results).sum() else np.nan

    def _level(self, level: float | None) -> float:
        return self.level if level is None else check_probability("level", level)

    def _tail(self, limits: np.ndarray, level: float, below: bool) -> pd.DataFrame:
        # What is not above the number just before a limit is below the limit.
        edges = np.nextafter(limits, -np.inf) if below else limits
        drawn = np.abs(below - self._outputs.shares_above(edges))
        estimate, count = drawn.mean(axis=1), self.samples
        past, (down, up) = estimate * count, binomial_reach(estimate, count, 0.5 - level / 2)
        error = np.sqrt(estimate * (1 - estimate) / count)
        if not self._random:
            shares = np.array([part.shares_above(edges).mean(axis=1) for part in self._replicates])
            common = np.minimum(past, count - past) >= _FEWEST_FOR_REPLICATES
            error = np.where(common, replicate_error(shares), error)
            down, up = np.where(common, np.maximum(sampling_reach(error, level), 1 / count), [down, up])
        lower, upper = np.clip(interval(estimate, drawn, down, up, level), 0, 1)
        possible = (edges >= self._limits[0]) & (edges < self._limits[1])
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
    inputs: Any = None,
    *,
    output: str | None = None,
    level: float = 0.9,
    samples: int | None = None,
    draws: int = 200,
    noise: bool = True,
    quantiles: Sequence[float] = (),
    limits: Sequence[float] | Mapping[str, Any] | None = None,
    below: Sequence[float] = (),
    random_state: Any = 0,
) -> Propagation | CurvePropagation:
    """Push uncertain inputs through the model, for quantiles of an output and the probabilities of events.

    Parameters
    ----------
    model
        A fitted estimator, or a mapping from outputs to estimators.
    inputs : mapping, path or DataFrame, optional
        Each input's law: a SciPy distribution, a range, probabilities by level, or a fixed value. Or a whole
        study, as a mapping or a TOML file. Or a table of samples, which may depend on one another.
        By default the study that the model keeps.
    output
        The one whose quantiles are given: by default the first that has a limit, or else the first.
    level
        The probability of each interval.
    samples
        Rows of inputs: by default 65,536 from laws (rounded up to a power of two), or all of a table.
        A rare event takes as many again for each factor of 8 in its probability.
    draws
        Joint draws of the model.
    noise
        Whether the output includes the scatter of single runs, and so that of any input left out.
    quantiles, limits, below
        What the report shows, by default as in the study. `limits` lists numbers that the output may exceed,
        or maps outputs to (low, high). `below` lists lower limits. Any others can be asked for later.
    random_state : int, Generator or RandomState

    Returns
    -------
    Propagation
        With `quantile(p)`, `exceedance(limit)`, `below(limit)` and `outside(limits)`, each a figure with its
        interval. A probability prints as a sentence. For curves it is a `CurvePropagation`, whose answers are
        tables by point, from 2,048 rows of inputs and 40 draws.
    """
    level, draws = check_probability("level", level), check_count("draws", draws, 20, 5000)
    if curves := curves_of(model, output):
        if isinstance(limits, Mapping):
            raise InputError("For curves, give each limit as one number: in limits, or in below.")
        asked = (np.ravel(() if one is None else one).tolist() for one in (quantiles, limits, below))
        return CurvePropagation(curves, inputs, level, samples, noise, generator_from(random_state), *asked)
    panel = Panel(model)
    samples = None if samples is None else check_count("samples", samples, 128, _MOST_SAMPLES)
    stated = study_or_samples(panel.lead, inputs)
    given = read_inputs(panel.lead, panel.schema, stated, complete=True)
    if not isinstance(given, Laws) and given.n_rows < 20:
        raise InputError(f"The table of samples has {given.n_rows} rows; give at least 20, or give laws.")
    study = panel.study if hasattr(stated, "columns") else stated
    if limits is None and not np.size(below):
        limits = study.get("limits")
    by_output = read_limits(limits, panel.models) if isinstance(limits, Mapping) else {}
    name = output_name(panel.models, next(iter(by_output or panel.models)) if output is None else output)
    above = [] if limits is None or isinstance(limits, Mapping) else np.ravel(limits).tolist()
    events = [Event({name: (-np.inf, number(limit, "limit"))}) for limit in above]
    events += [Event({name: (number(limit, "limit"), np.inf)}) for limit in np.ravel(below).tolist()]
    events += [Event({own: ends}) for own, ends in by_output.items()] + [Event(by_output)] * (
        len(by_output) > 1
    )
    wanted = np.ravel(quantiles if np.size(quantiles) else study.get("quantiles", ())).tolist()
    shown = Shown(tuple(check_probability("quantiles", p) for p in wanted), tuple(events))
    samples = samples or (_SAMPLES if isinstance(given, Laws) else given.n_rows)
    return Propagation(
        Setting(panel, given, samples, draws, noise, seed_from(random_state)), name, level, shown
    )
