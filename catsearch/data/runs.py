"""The training runs as arrays, and their folds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catsearch.data import columns, limits
from catsearch.data.descriptors import Descriptors
from catsearch.data.schema import Points, Schema
from catsearch.data.series import series_in
from catsearch.errors import InputError, warn_user

Bounds = tuple[float | None, float | None]
_GATHERED = 3  # times the usual count of a value
_FEWEST_BLOCKS = 3  # with fewer, leaving one out leaves nothing to learn from


class Donor(NamedTuple):
    """Another output, which is known at more settings. It leaves a fold together with the run at its row."""

    name: str
    at_runs: np.ndarray  # NaN where it is missing
    points: Points  # of its further runs
    y: np.ndarray


@dataclass(frozen=True, eq=False)
class Runs:
    """Inputs and results. Ranges and level counts are the whole table's, also in a subset of rows."""

    points: Points
    y: np.ndarray
    n_levels: tuple[int, ...]
    low: np.ndarray  # of each numeric input
    high: np.ndarray
    blocks: np.ndarray  # rows with one number here stay in one fold
    noise_std: np.ndarray | None = None  # known noise of each run, in the units of y
    bounds: Bounds = (None, None)  # declared limits of y
    group_blocks: dict[str, int] = field(default_factory=dict)  # the block of each of the user's groups
    saved_limits: tuple[float, float] | None = None  # of a loaded model, which no later rule may move
    descriptors: Mapping[int, Descriptors] = field(default_factory=dict)  # by factor
    finest: tuple[int, int] | None = None  # the factor of coarse and fine runs, and the level that counts
    donor: Donor | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> Runs:
        noise_std = None if self.noise_std is None else self.noise_std[rows]
        donor = self.donor and self.donor._replace(at_runs=self.donor.at_runs[rows])
        return replace(
            self,
            points=self.points.take(rows),
            y=self.y[rows],
            blocks=self.blocks[rows],
            noise_std=noise_std,
            donor=donor,
        )

    @property
    def constant(self) -> bool:
        """Whether all results are the same."""
        return bool(np.ptp(self.y) == 0)

    @cached_property
    def deviation(self) -> float:
        """Of the results, or 1 if they have none."""
        return float(self.y.std()) or 1.0

    @property
    def varying_inputs(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(np.ptp(self.points.x, axis=0) > 0).tolist())

    @property
    def varying_factors(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(np.ptp(self.points.z, axis=0) > 0).tolist())

    @cached_property
    def log_offsets(self) -> np.ndarray:
        """What is added to each input before its log: nothing, or its least positive value if it holds zeros.

        A control at dose zero then lies one doubling below the least dose.
        """
        x = self.points.x
        return np.where(self.low == 0, np.where(x > 0, x, self.high).min(axis=0, initial=np.inf), 0.0)

    def level_counts(self, factor: int) -> np.ndarray:
        return np.bincount(self.points.z[:, factor], minlength=self.n_levels[factor])

    def level_quantiles(self, factor: int, count: int = 20) -> np.ndarray:
        """Quantiles of the standardised results at each level. A level with no run gets the whole table's."""
        standard = np.round((self.y - self.y.mean()) / (self.y.std() or 1.0), 8)
        samples = [standard[self.points.z[:, factor] == level] for level in range(self.n_levels[factor])]
        probabilities = (np.arange(count) + 0.5) / count
        return np.array(
            [np.quantile(sample if len(sample) else standard, probabilities) for sample in samples]
        )

    @cached_property
    def limits(self) -> tuple[float, float]:
        """What no result can pass: the declared bounds, or else an extreme at which results gather."""
        if self.saved_limits is not None:
            return self.saved_limits
        if self.constant and len(self) > 1:
            return self.y[0], self.y[0]
        (low, high), (values, counts) = self.bounds, np.unique(self.y, return_counts=True)
        usual = counts[1:-1].mean() if len(counts) > 2 else 1.0  # ties come from rounding too
        gathered = counts[[0, -1]] >= _GATHERED * usual
        if low is None:
            low = values[0] if gathered[0] else 0.0 if _crowds_at_zero(self.y) else -np.inf
        if high is None:
            high = values[-1] if gathered[1] else np.inf
        return float(low), float(high)

    @cached_property
    def sides(self) -> np.ndarray:
        """For each run, -1 if its result lies on the lower limit, 1 if on the upper, and else 0."""
        low, high = self.limits
        return (self.y >= high).astype(int) - (self.y <= low)

    @property
    def within_limits(self) -> np.ndarray:
        """Whether each result is a value and no mere bound. Where all lie on limits, all count."""
        free = self.sides == 0
        return free if free.any() else ~free

    @cached_property
    def repeat_steps(self) -> np.ndarray:
        """For a result that repeats an earlier one off the limits, the gap to the next value. Else 0."""
        values, first, which = np.unique(self.y, return_index=True, return_inverse=True)
        gaps = np.diff(values, prepend=-np.inf, append=np.inf)
        repeats = (first[which] < np.arange(len(self))) & (self.sides == 0) & (len(values) > 1)
        return np.where(repeats, np.minimum(gaps[:-1], gaps[1:])[which], 0.0)

    @cached_property
    def piled_up(self) -> np.ndarray:
        """The repeats off the limits that rounding cannot explain: the values beside theirs have fewer."""
        _, which, counts = np.unique(self.y, return_inverse=True, return_counts=True)
        beside = np.maximum(np.r_[1, counts[:-1]], np.r_[counts[1:], 1])
        return (pd.Series(which).groupby(which).cumcount().to_numpy() >= beside[which]) & (self.sides == 0)

    @cached_property
    def block_members(self) -> list[np.ndarray]:
        """The rows of each block of several runs, as one (blocks, size) array for each size."""
        _, block, sizes = np.unique(self.blocks, return_inverse=True, return_counts=True)
        if len(sizes) < _FEWEST_BLOCKS:
            return []
        order = np.argsort(block, kind="stable")
        return [order[sizes[block[order]] == size].reshape(-1, size) for size in np.unique(sizes[sizes > 1])]

    @cached_property
    def batched(self) -> bool:
        """Whether the user's groups hold several runs each, and are not simply the levels of a factor."""
        pattern = pd.factorize(self.blocks)[0]
        as_factor = any(np.array_equal(pattern, pd.factorize(codes)[0]) for codes in self.points.z.T)
        return bool(self.group_blocks and self.block_members and not as_factor)

    @cached_property
    def scored(self) -> np.ndarray:
        """The runs on which a model is judged: those of the finest level, if there is one."""
        fine = (
            np.zeros(len(self), bool)
            if self.finest is None
            else self.points.z[:, self.finest[0]] == self.finest[1]
        )
        return fine if fine.any() else np.ones(len(self), bool)

    @cached_property
    def weights(self) -> np.ndarray:
        """With a mean of 1, for comparing models' errors: runs known to be noisy tell little of those."""
        weights = self.scored.astype(float)
        if self.noise_std is not None and not self.constant:
            weights /= (self.noise_std / self.y.std()) ** 2 + 0.05**2
        return weights / weights.mean()

    def with_finest(self, factor: int, level: int) -> Runs:
        """Coarse and fine runs at one setting become one block, since a new setting has neither."""
        others = np.c_[self.points.x, np.delete(self.points.z, factor, axis=1)]
        twins = np.unique(others, axis=0, return_inverse=True)[1].ravel()
        blocks = _joined(pd.factorize(self.blocks)[0], twins)
        first = dict(zip(self.blocks.tolist(), blocks.tolist(), strict=True))
        named = {name: first[block] for name, block in self.group_blocks.items()}
        return replace(self, finest=(factor, level), blocks=blocks, group_blocks=named)

    def folds(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Held-out rows of each fold. Blocks stay whole, and the levels are spread over the folds."""
        _, first, block_of_row = np.unique(self.blocks, return_index=True, return_inverse=True)
        coarse_to_fine = np.argsort(self.n_levels, kind="stable")
        judged = np.bincount(block_of_row, self.scored) > 0
        dealt = np.lexsort([rng.random(len(first)), *self.points.z[first][:, coarse_to_fine].T, judged])
        count = min(count, len(first))
        fold_of_block = np.empty(len(first), dtype=int)
        fold_of_block[dealt] = np.arange(len(first)) % count
        return [np.flatnonzero(fold_of_block[block_of_row] == fold) for fold in range(count)]

    def only(self, rows: np.ndarray) -> Runs:
        """Those rows as a table of their own, which knows nothing of the others' ranges."""
        runs = self.take(rows)
        return replace(runs, low=runs.points.x.min(axis=0), high=runs.points.x.max(axis=0))

    def without(self, rows: np.ndarray) -> Runs:
        return self.only(np.delete(np.arange(len(self)), rows))


def _crowds_at_zero(y: np.ndarray) -> bool:
    """No result is negative, though many are next to zero, as with yields and concentrations."""
    if y.min() < 0:
        return False
    return bool(np.sum(y < y.std() / 20) >= max(5, len(y) / 10))


def aligned(values: Any, table: pd.DataFrame, name: str) -> pd.Series:
    """One value per row, by position, under the table's row labels so that errors can name them."""
    if isinstance(values, str):
        raise InputError(
            f"{name!r} is the text {values!r}. Give the column itself, such as table[{values!r}]."
        )
    array = columns.unmasked(values)
    if array.ndim == 2 and array.shape[1] > 1:
        raise InputError(f"{name!r} has {array.shape[1]} columns. Fit one model for each output.")
    if array.size != len(table):
        raise InputError(f"The table has {len(table)} rows, but {name!r} has {array.size} values.")
    if isinstance(values, pd.Series | pd.DataFrame) and _shuffled(values.index, table.index):
        message = (
            f"{name!r} has the table's row labels in another order, and is matched by position. "
            "If the labels should decide, reorder it with .loc[X.index]."
        )
        warn_user(message)
    return pd.Series(array.ravel(), index=table.index, name=name)


def _shuffled(index: pd.Index, rows: pd.Index) -> bool:
    # A table that merely counts its rows may be an array, or have had its index reset.
    counted = rows.equals(pd.RangeIndex(len(rows)))
    return not counted and not index.equals(rows) and set(index) == set(rows)


def read_noise(noise_std: Any, table: pd.DataFrame) -> np.ndarray:
    """One standard deviation for each row, from as many or from one for all."""
    noise_std = np.full(len(table), noise_std) if np.ndim(noise_std) == 0 else noise_std
    noise_std = columns.numbers(aligned(noise_std, table, "noise_std"))
    _refuse(noise_std < 0, table, "noise_std", "is negative. Give a standard deviation.")
    return noise_std


def noise_of_rows(schema: Schema, table: pd.DataFrame, given: Any = None) -> np.ndarray | None:
    """The known noise of new rows: as given, or from the column that held it for the runs, or None."""
    if given is None and schema.noise_column in table:
        given = table[schema.noise_column]
    return None if given is None else read_noise(given, table)


def _read_bounds(bounds: Any) -> Bounds:
    given = [None, None] if bounds is None else list(bounds) if np.iterable(bounds) else []
    if len(given) == 2 and all(limit is None or isinstance(limit, Real) for limit in given):
        low, high = (
            end if limit is None else float(limit)
            for limit, end in zip(given, (-np.inf, np.inf), strict=True)
        )
        if low < high:
            return None if low == -np.inf else low, None if high == np.inf else high
    raise InputError(f"bounds is {bounds!r}; give (low, high), such as (0, 100) or (0, None).")


def read_runs(
    schema: Schema,
    table: pd.DataFrame,
    y: Any,
    noise_std: Any = None,
    groups: Any = None,
    bounds: Bounds | None = None,
) -> Runs:
    """Check and encode a training table."""
    points = schema.encode(table)
    results = columns.numbers(aligned(y, table, schema.target))
    for name, values in (*zip(schema.numeric, points.x.T, strict=True), (schema.target, results)):
        limits.check_magnitude(name, np.abs(values).max(initial=0))
    noise_std = None if noise_std is None else read_noise(noise_std, table)
    low, high = _read_bounds(bounds)
    if low is not None:
        _refuse(results < low, table, schema.target, f"is below the bound {low:g}. Correct one of them.")
    if high is not None:
        _refuse(results > high, table, schema.target, f"is above the bound {high:g}. Correct one of them.")
    blocks = pd.factorize(np.unique(np.c_[points.x, points.z], axis=0, return_inverse=True)[1].ravel())[0]
    if not points.x.shape[1] and points.z.shape[1] == 1:  # a new run of a lone factor is always a replicate
        blocks = np.arange(len(results))
    if series := series_in(points):
        blocks = _joined(blocks, series.runs)
    group_blocks = {}
    if groups is not None:
        codes, names = columns.labels(aligned(groups, table, "groups"))
        blocks = _joined(blocks, codes)
        first = np.unique(codes, return_index=True)[1]
        group_blocks = dict(zip(map(columns.label_key, names), blocks[first].tolist(), strict=True))
    extremes = points.x.min(axis=0), points.x.max(axis=0)
    return Runs(points, results, schema.n_levels, *extremes, blocks, noise_std, (low, high), group_blocks)


def _refuse(faulty: np.ndarray, table: pd.DataFrame, name: str, complaint: str) -> None:
    if faulty.any():
        raise InputError(f"Column {name!r}, row {table.index[np.argmax(faulty)]} {complaint}")


def _joined(replicates: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The user's groups, joined where they share a replicate."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = len(groups)
    links = coo_array((np.ones(n), (groups, n + replicates)), shape=(2 * n, 2 * n))
    return pd.factorize(connected_components(links, directed=False)[1][groups])[0]


def repeats_runs(runs: Runs, points: Points, y: np.ndarray) -> np.ndarray:
    """Which of these rows have the inputs and the result of one of the runs."""
    known = set(map(tuple, np.c_[runs.points.x, runs.points.z, runs.y].tolist()))
    return np.array([tuple(row) in known for row in np.c_[points.x, points.z, y].tolist()], dtype=bool)


def distinct_runs(runs: Runs) -> np.ndarray:
    """The rows to keep. If all repeats agree exactly, they say nothing new, and one of each is kept."""
    inputs = np.c_[runs.points.x, runs.points.z]
    first = np.unique(inputs, axis=0, return_index=True)[1]
    exact = runs.noise_std is None and len(np.unique(np.c_[inputs, runs.y], axis=0)) == len(first)
    return np.sort(first) if exact else np.arange(len(runs))
