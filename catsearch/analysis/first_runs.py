"""The first runs of a study: a Latin hypercube with balanced levels, improved by swaps within its columns.

Each part of the design gives two runs a likeness, and the swaps lower the sum over all pairs of the product
of their likenesses. For levels this balances their pairs. For numbers it is close to the maximum projection
criterion (Joseph, Gul and Ba 2020), which spreads the runs in every subset of the inputs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree, distance
from scipy.stats import qmc

from catsearch.analysis.axes import Span
from catsearch.analysis.inputs import Laws, laws_of
from catsearch.analysis.linear import tied_by
from catsearch.analysis.region import MOST_LISTED, Region, described_region
from catsearch.analysis.rows import as_points, encode_known, first_copies, stacked, with_levels
from catsearch.analysis.rules import Forbidden
from catsearch.analysis.study import marginals_of, read_study, schema_of
from catsearch.data import columns
from catsearch.data.schema import Points
from catsearch.errors import InputError, warn_user
from catsearch.gp.threads import one_thread
from catsearch.options import check_count, generator_from

MOST_RUNS = 2000
_POOL = 4096
_SWEEPS, _PARTNERS, _MOST_SWAPS = 8, 96, 20_000
_REACH = 0.25  # of a range: numbers this far apart are a quarter as alike as equal ones
_SAME_LEVEL = 2.0  # times as alike as different levels
# Of the spacing of one level's runs. On an exact lattice no two runs are close, and a fit cannot tell a
# quickly varying function from noise.
_BLUR = 0.3
_GRID = (np.arange(1000) + 0.5) / 1000
_LLOYD_STEPS, _RAKINGS = 15, 20
_LEAST_WEIGHT = 0.5  # of a fair share of the runs, which each allowed combination of levels keeps


def design(
    inputs: Any,
    n: int = 30,
    *,
    constraints: Sequence[str] | None = None,
    forbidden: Forbidden | None = None,
    existing: Any = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Choose the first runs of a study. They fill the space, and balance the levels and their pairs.

    Parameters
    ----------
    inputs : mapping or path
        Each input's range, law or levels, as for `propagate`. Or a whole study, as a mapping or a TOML file.
    n
        The number of runs.
    constraints, forbidden : optional
        As for `suggest`. They add to those of the study.
    existing : DataFrame, optional
        Runs that are made already. The new ones fill the gaps between them.
    random_state : int, Generator or RandomState

    Returns
    -------
    DataFrame
        The `n` new runs in random order, with a column for each input. An input is NaN where it does not
        apply.

    Examples
    --------
    >>> runs = design({"T": {"low": 20, "high": 80, "step": 5}, "base": ["amine", "carbonate"]}, n=8)
    >>> runs["base"].value_counts().tolist()
    [4, 4]
    """
    n, rng, study = check_count("n", n, 1, MOST_RUNS), generator_from(random_state), read_study(inputs)
    study = {**study, "inputs": {name: _as_range(given) for name, given in study["inputs"].items()}}
    schema = schema_of(study)
    if existing is not None:
        existing = schema.frame(existing)
        check_count("The number of existing runs", len(existing), 0, MOST_RUNS)
        schema = with_levels(schema, {name: columns.labels(existing[name])[1] for name in schema.factors})
    laws = laws_of(study, schema, marginals_of(study, schema))
    laws = replace(laws, rules=laws.rules.plus(constraints, forbidden))
    with one_thread():
        points = _Plan(laws, encode_known(schema, existing), n, rng).improved()
    if (distinct := first_copies(points).sum()) < n:
        warn_user(
            f"Only {distinct} of the {n} runs differ, since the inputs allow no more. The others repeat."
        )
    table = schema.decode(points.take(rng.permutation(n))).infer_objects()
    counts = [name for name, law in laws.marginals.items() if law.step or law.values is not None]
    whole = [name for name in schema.numeric if name in counts and (table[name].abs() < 2**53).all()]
    return table.astype({name: int for name in whole if not (table[name] % 1).any()})


def _as_range(given: Any) -> Any:
    """A pair is a range, as in `suggest`."""
    is_pair = (
        isinstance(given, tuple) and len(given) == 2 and not any(isinstance(v, str | bool) for v in given)
    )
    return {"low": given[0], "high": given[1]} if is_pair else given


@dataclass
class _Part:
    """Columns whose values move from run to run together. `unit` places them; levels have none."""

    columns: list[int]
    unit: np.ndarray | None
    movable: np.ndarray


class _Plan:
    """`rows` holds the existing runs and then the new ones."""

    def __init__(self, laws: Laws, existing: Points, n: int, rng: np.random.Generator) -> None:
        self.laws, self.schema, self.rng = laws, laws.schema, rng
        self.region: Region = described_region(laws.marginals, laws.rules)
        self.pool = self._pool(n)
        self.rows = np.r_[np.hstack(existing), np.hstack(self.pool)[np.arange(n) % self.pool.n_rows]]
        self.new = existing.n_rows + np.arange(n)
        self.alike, self.weights = np.ones((len(self.rows),) * 2), np.ones(self.pool.n_rows)

    def improved(self) -> Points:
        """Listed values are settled first, since they decide where the other inputs apply."""
        joined = sorted({*tied_by(self.laws.rules.constraints), *self.laws.correlated, *self._cut_together()})
        alone = {j: law for j, law in enumerate(self.laws.marginals.values()) if j not in joined}
        conditional = [self.schema.numeric_index(name) for name in self.schema.conditions]
        listed = [j for j, law in alone.items() if law.values is not None and j not in conditional]
        self.weights = self._balancing(listed)
        self._swap([self._single(j) for j in listed])
        self._swap(
            [self._single(j) for j in alone if j not in listed] + ([self._joint(joined)] if joined else [])
        )
        self._replace_strays()
        return self._points(self.rows[self.new])

    def _cut_together(self) -> list[int]:
        """The ranges that a forbidden rule joins. Filling each evenly would leave parts of the rest empty."""
        ranges = {name for name in self.schema.numeric if self.laws.marginals[name].values is None}
        named = [ranges if callable(rule) else ranges & set(rule) for rule in self.laws.rules.forbidden]
        return [self.schema.numeric_index(name) for names in named if len(names) > 1 for name in names]

    def _balancing(self, listed: list[int]) -> np.ndarray:
        """Weights of the pool that even out the levels, as far as that starves no allowed combination."""
        weights = np.ones(self.pool.n_rows)
        codes = [np.unique(column, return_inverse=True)[1] for column in np.hstack(self.pool).T[listed]]
        for _ in range(_RAKINGS * len(codes) if self.laws.rules.forbidden else 0):
            weights /= np.exp(np.mean([np.log(np.bincount(own, weights)[own]) for own in codes], axis=0))
            weights = np.maximum(weights / weights.mean(), _LEAST_WEIGHT)
        return weights

    def _points(self, rows: np.ndarray) -> Points:
        return self.schema.at_rest(as_points(self.schema, rows))

    def _pool(self, n: int) -> Points:
        """Allowed runs in random order."""
        region, count = self.region, max(_POOL, 4 * n)
        for growth in (1, 32):
            pool = region.listed() if region.size <= MOST_LISTED else region.sampled(growth * count, self.rng)
            if (joined := self.laws.correlated).size:
                drawn = self.laws.sample(pool.n_rows, self.rng)
                for j in joined:
                    pool.x[:, j] = self._settable(j, drawn.x[: pool.n_rows, j])
            kept = np.flatnonzero(region.rules.allows(pool) & first_copies(pool))
            if len(kept) >= n:
                break
        if not len(kept):
            raise InputError("The constraints and the forbidden combinations leave no run. Loosen them.")
        return pool.take(self.rng.permutation(kept)[:count])

    def _settable(self, j: int, values: np.ndarray) -> np.ndarray:
        axis = self.region.axes[j]
        if not isinstance(axis, Span) or axis.step:
            return values
        return axis.snapped(values) if self._law(j).bounded else axis.rounded(values)

    def _law(self, j: int) -> Any:
        return list(self.laws.marginals.values())[j]

    def _unit(self, j: int, values: np.ndarray) -> np.ndarray:
        """The probability below each value, under the input's law."""
        quantiles = self._law(j).quantile(_GRID)
        return (quantiles.searchsorted(values) + quantiles.searchsorted(values, "right")) / (2 * len(_GRID))

    def _single(self, j: int) -> _Part:
        """Give the new runs the values that the existing ones lack, in random order."""
        applies = np.ones(len(self.rows), bool)
        if j < len(self.schema.numeric):
            applies = ~self.schema.idle(as_points(self.schema, self.rows))[:, j]
        law, values = self._law(j), self.rows[:, j]
        movable, old = self.new[applies[self.new]], values[: self.new[0]][applies[: self.new[0]]]
        if law.values is not None:
            # Only what some allowed run has, in an order that favours no level.
            pooled = np.hstack(self.pool)[:, j]
            listed = self.rng.permutation(np.intersect1d(law.values, pooled))
            shares = self.weights @ (pooled[:, None] == listed) if self.laws.rules.forbidden else np.ones(1)
            turns = np.sum(old[:, None] == listed, axis=0) + np.arange(0.5, len(movable))[:, None]
            turns /= np.maximum(np.round(shares / shares.max(), 2), 0.01)
            wanted = listed[np.argsort(turns, axis=None, kind="stable")[: len(movable)] % len(listed)]
            values[movable] = self.rng.permutation(wanted)
        elif len(movable):
            total = len(old) + len(movable)
            empty = np.setdiff1d(np.arange(total), (self._unit(j, old) * total).astype(int))
            places = qmc.LatinHypercube(1, scramble=False, rng=self.rng).random(len(movable))[:, 0]
            strata = empty[(places * len(empty)).astype(int)]
            # A range is used to its ends, so that the model never has to extrapolate within it.
            u = strata / (total - 1) if law.shape and total > 2 else (strata + 0.5) / total
            values[movable] = self._settable(j, law.quantile(u))
        if j >= len(self.schema.numeric):
            return _Part([j], None, movable)
        unit = self._unit(j, values)
        if law.values is None:
            spacing = max(self.schema.n_levels, default=1) / len(self.rows)
            unit += _BLUR * min(spacing, _REACH) * self.rng.standard_normal(len(unit))
        return _Part([j], np.where(applies, unit, 0.5)[:, None], movable)

    def _joint(self, joined: list[int]) -> _Part:
        """Inputs that depend on one another take allowed values at the centres of cells of like size."""
        pool = self.pool.x[:, joined]
        places, unit = (
            np.column_stack([self._unit(j, x) for j, x in zip(joined, table.T, strict=True)])
            for table in (pool, self.rows[:, joined])
        )
        for _ in range(_LLOYD_STEPS):
            cell = KDTree(unit).query(places)[1]
            sizes = np.bincount(cell, minlength=len(unit))
            moved = self.new[sizes[self.new] > 0]
            unit[moved] = np.column_stack([np.bincount(cell, u, len(unit))[moved] for u in places.T])
            unit[moved] /= sizes[moved, None]
        nearest = KDTree(places).query(unit[self.new])[1]
        self.rows[np.ix_(self.new, np.array(joined))], unit[self.new] = pool[nearest], places[nearest]
        return _Part(joined, unit, self.new)

    def _likeness(self, part: _Part) -> np.ndarray:
        if part.unit is None:
            codes = self.rows[:, part.columns]
            return np.where(codes == codes.T, _SAME_LEVEL, 1.0)
        return 1 / (1 + distance.cdist(part.unit, part.unit) / _REACH) ** 2

    def _swap(self, parts: list[_Part]) -> None:
        """Each run in turn trades its values of one part with the partner that helps the most."""
        for part in parts:
            self.alike *= self._likeness(part)
        np.fill_diagonal(self.alike, 0)
        turns = max(_MOST_SWAPS // (_SWEEPS * len(parts) or 1), 1)
        for part in parts * _SWEEPS:
            own = self._likeness(part)
            others = self.alike / own
            for a in self.rng.permutation(part.movable)[:turns]:
                b = self.rng.permutation(part.movable)[:_PARTNERS]
                change = np.einsum("ij,ij->i", others[a] - others[b], own[b] - own[a])
                # The pair's likeness to each other stays as it is.
                change -= others[a, b] * (own[a, a] + own[b, b] - 2 * own[a, b])
                strays = self._further_strays(a, b, part.columns)
                best = np.lexsort([change, strays])[0]
                if (strays[best], change[best]) < (0, 0):
                    pair, turned = [a, b[best]], [b[best], a]
                    self.rows[np.ix_(pair, part.columns)] = self.rows[np.ix_(turned, part.columns)]
                    own[pair] = own[turned]
                    own[:, pair] = own[:, turned]
                    if part.unit is not None:
                        part.unit[pair] = part.unit[turned]
            self.alike = others * own

    def _further_strays(self, a: int, b: np.ndarray, columns: list[int]) -> np.ndarray:
        """By how many each swap would raise the number of forbidden runs."""
        if not self.laws.rules.forbidden:
            return np.zeros(len(b))
        before = self.rows[np.r_[np.full(len(b), a), b]]
        after = before.copy()
        after[:, columns] = np.roll(before[:, columns], len(b), axis=0)
        allowed = self.laws.rules.allows(self._points(np.r_[before, after])).reshape(2, 2, -1).sum(axis=1)
        return allowed[0] - allowed[1]

    def _replace_strays(self) -> None:
        """A run that is still forbidden, or a copy, gives way to the allowed one least like the rest."""
        points = self._points(self.rows)
        allowed = self.laws.rules.allows(points)
        strays = np.intersect1d(np.flatnonzero(~(allowed & first_copies(points))), self.new)
        if not len(strays):
            return
        both = stacked([self.pool, points])
        unit, size = self.region.unit(both), self.pool.n_rows

        def likeness(row: int) -> np.ndarray:
            gaps, same = np.abs(unit[:size] - unit[row]), both.z[:size] == both.z[row]
            copy = same.all(axis=1) & ~gaps.any(axis=1)
            numbers = np.prod(1 / (1 + gaps / _REACH) ** 2, axis=1)
            return numbers * _SAME_LEVEL ** (same - 1.0).sum(axis=1) + len(self.rows) * copy

        crowding = np.zeros(size) + sum(
            likeness(size + row) for row in np.setdiff1d(np.arange(len(self.rows)), strays).tolist()
        )
        for row in strays:
            self.rows[row] = np.hstack(self.pool.take(np.array([best := int(np.argmin(crowding))])))
            crowding += likeness(best)
