"""What every run obeys without anybody having said so: totals, columns that go together, log scales."""

from collections.abc import Collection, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import stats

from catsearch.analysis.axes import DECADES, Choice
from catsearch.analysis.linear import Constraint, tied_by
from catsearch.analysis.rows import names_of
from catsearch.data.columns import label_key
from catsearch.data.schema import Points, Schema
from catsearch.data.text import listed

_BY_CHANCE = 0.01  # a pattern counts if luck would show it, in any of the places tried, less often than this
_MOST_SCATTER = 0.15  # of an input's deviation, which rounding may leave around a linear relation
_SWITCHES = {"false": 0, "true": 1, "0": 0, "1": 1, "no": 0, "yes": 1}


class Habits(NamedTuple):
    """`ties` list the only combinations of some columns, and `logs` the inputs on a log scale."""

    constraints: tuple[Constraint, ...] = ()
    ties: tuple[Choice, ...] = ()
    logs: tuple[int, ...] = ()
    words: tuple[str, ...] = ()


def habits_of(schema: Schema, runs: Points, ranged: Collection[int], constrained: Collection[int]) -> Habits:
    """The user has described the `ranged` and the `constrained` columns, which settles what it covers."""
    rows, names = np.unique(np.hstack(runs), axis=0), names_of(schema)
    order = [names.index(name) for name in schema.columns if name not in schema.conditions]
    free = [j for j in order if np.ptp(rows[:, j]) > 0 and j not in constrained]
    words, groups = [], list(_exclusive(schema, rows, free))
    words += [f"at most one of {listed(names[j] for j in group)} is set" for group in groups]
    free = [j for j in free if not any(j in group for group in groups)]
    for factor, *own in _fixed_by_levels(schema, rows, free, ranged):
        words.append(f"each {names[factor]} keeps its own {listed(names[j] for j in own)}")
        joined = [group for group in groups if {factor, *own} & set(group)]
        groups = [group for group in groups if group not in joined]
        groups.append(list(dict.fromkeys([factor, *own, *(j for group in joined for j in group)])))
    words += [f"each {name} keeps its own {listed(own)}" for name, own in schema.joined.items()]
    loose = [j for j in free if j < len(schema.numeric) and not any(j in group for group in groups)]
    constraints = tuple(_relations(schema, rows[:, : len(schema.numeric)], loose))
    words += [one.text for one in constraints]
    taken = {*tied_by(constraints), *ranged, *constrained, *(j for group in groups for j in group)}
    logs = [j for j, x in enumerate(schema.blanked(runs).T) if j not in taken and _spans_decades(x[x == x])]
    words += [f"{names[j]} is on a log scale" for j in logs]
    ties = tuple(Choice(tuple(group), np.unique(rows[:, group], axis=0)) for group in groups)
    return Habits(constraints, ties, tuple(logs), tuple(words))


def _spans_decades(values: np.ndarray) -> bool:
    """Whether the values are spread more evenly in their logarithm than as they are."""
    values = np.unique(values)
    if len(values) < 3 or not 0 < DECADES * values[0] < values[-1]:
        return False
    even = np.linspace(0, 1, len(values))
    plain, log = (np.abs((v - v[0]) / np.ptp(v) - even).mean() for v in (values, np.log(values)))
    return bool(log < plain)


def _exclusive(schema: Schema, rows: np.ndarray, free: list[int]) -> Iterator[list[int]]:
    """One-hot columns: switches of which no run has two on."""
    switches, levels = {}, list(schema.all_levels.values())
    for j in free:
        values = rows[:, j]
        if j >= len(schema.numeric):
            labels = levels[j - len(schema.numeric)]
            values = np.array([_SWITCHES.get(label_key(label).lower(), 2) for label in labels])[
                values.astype(int)
            ]
        if np.isin(values, (0, 1)).all():
            switches[j] = values
    groups: list[tuple[list[int], np.ndarray, list[float]]] = []
    for j, on in switches.items():
        for members, taken, chances in groups:
            if not on @ taken:
                chances.append(stats.hypergeom.pmf(0, len(on), taken.sum(), on.sum()))
                members.append(j)
                taken += on
                break
        else:
            groups.append(([j], on.astype(float), []))
    pairs = len(list(combinations(switches, 2)))
    yield from (
        members for members, _, chances in groups if chances and pairs * np.prod(chances) < _BY_CHANCE
    )


def _fixed_by_levels(
    schema: Schema, rows: np.ndarray, free: list[int], ranged: Collection[int]
) -> Iterator[list[int]]:
    """Each factor that fixes other columns, and then those."""
    factors = [j for j in free if j >= len(schema.numeric)]
    for factor in factors:
        _, first, level = np.unique(rows[:, factor], return_index=True, return_inverse=True)
        own = []
        for j in (j for j in free if j != factor and j not in ranged):
            if np.array_equal(rows[first, j][level], rows[:, j]):
                agreement = np.sum((np.unique(rows[:, j], return_counts=True)[1] / len(rows)) ** 2)
                if len(factors) * (len(free) - 1) * agreement ** (len(rows) - len(first)) < _BY_CHANCE:
                    own.append(j)
        if own:
            yield [factor, *own]


def _relations(schema: Schema, x: np.ndarray, free: list[int]) -> Iterator[Constraint]:
    """The inputs that those before them give, to within the rounding of the table."""
    grain, earlier = np.array([_grain(column) for column in x.T]), list[int]()

    def weights_of(j: int, others: list[int]) -> np.ndarray:
        weights, centred = np.eye(x.shape[1])[j], x - x.mean(axis=0)
        scales = centred[:, others].std(axis=0)
        weights[others] = -np.linalg.lstsq(centred[:, others] / scales, centred[:, j])[0] / scales
        return weights

    def holds(j: int, weights: np.ndarray, spare: int) -> bool:
        sums = x @ weights
        scatter = sums.std() / x[:, j].std() * np.sqrt(len(x) / spare)
        unlikely = scatter < _MOST_SCATTER and len(free) * scatter**spare < _BY_CHANCE**2
        return bool(unlikely and np.ptp(sums) <= np.abs(weights) @ grain)

    for j in free:
        spare = len(np.unique(x[:, [*earlier, j]], axis=0)) - len(earlier) - 1
        if not earlier or spare < 1 or not holds(j, weights := weights_of(j, earlier), spare):
            earlier.append(j)
            continue
        others = earlier
        for k in earlier:
            if (fewer := [i for i in others if i != k]) and holds(j, simpler := weights_of(j, fewer), spare):
                others, weights = fewer, simpler
        weights = next((w for digits in range(9) if holds(j, w := weights.round(digits), spare)), weights)
        sums = x @ weights
        # The roundest number that the runs' own sums allow.
        slack = np.ptp(sums) / 2 + 1e-6 * np.abs(x * weights).sum(axis=1).max()
        rounder = (0.0, *(float(f"{sums.mean():.{digits}g}") for digits in range(1, 18)))
        total = next(value for value in rounder if abs(value - sums.mean()) <= slack)
        yield Constraint(weights, total, True, _equation(schema, weights, total))


def _grain(values: np.ndarray) -> float:
    """The last decimal place that a column uses, or single precision."""
    top = np.abs(values).max() or 1.0
    places = 10.0 ** (min(np.floor(np.log10(top)), 0) - np.arange(7))
    written = (place for place in places if np.abs(values / place - np.rint(values / place)).max() < 1e-6)
    return max(next(written, 0.0), 1e-6 * top)


def _equation(schema: Schema, weights: np.ndarray, total: float) -> str:
    by_name = dict(zip(schema.numeric, weights, strict=True))
    terms = [
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g} * '}{name}"
        for name in schema.columns
        if (weight := by_name.get(name))
    ]
    return f"{' '.join(terms).removeprefix('+ ')} = {total:g}"
