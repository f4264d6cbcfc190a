"""The next batch of runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from catsearch.analysis.acquisition import Batch, expected_improvement, improving_batch, informative_batch
from catsearch.analysis.campaign import added_names, level_map
from catsearch.analysis.distributions import number
from catsearch.analysis.inputs import check_names, encode_known, stacked
from catsearch.analysis.question import caution, model_of, weakness
from catsearch.analysis.region import MOST_LISTED, Forbidden, Region
from catsearch.data import columns
from catsearch.data.schema import Points, Schema
from catsearch.data.text import counted, fold, listed
from catsearch.errors import InputError, did_you_mean
from catsearch.model.fitted import Model
from catsearch.options import check_count, generator_from

MOST_RUNS = 500
SIGNS = {"maximize": 1, "minimize": -1, "learn": 0}
_SAMPLED, _SHORTLIST, _REFERENCE = 2048, 512, 512
_STEPS = (0.2, 0.07, 0.02)
_OVERSHOOT = 0.1
_USEFUL_MARGIN = 0.05  # of the range of the results


def suggest(
    model: Any,
    n: int = 8,
    goal: str = "maximize",
    *,
    candidates: Any = None,
    fixed: Mapping[str, Any] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    forbidden: Forbidden | None = None,
    untried: Mapping[str, Sequence[Any]] | None = None,
    pending: Any = None,
    margin: float | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Choose the next `n` runs jointly. None repeats a finished or pending run.

    Parameters
    ----------
    model
        A fitted estimator.
    goal : "maximize", "minimize" or "learn"
        "learn" makes the model more accurate everywhere.
    candidates : DataFrame, optional
        The only rows to choose from. By default: every level, and each number's range in the runs.
    fixed : mapping, optional
        For any input, its one value, or a list of the values that it may take.
    ranges : mapping, optional
        (low, high) for any numeric input.
    forbidden : list of mappings, DataFrame or function, optional
        Combinations to avoid. In a mapping, an input takes a value, a list, or a (low, high) tuple if it
        is numeric. A function takes a table and returns True for its forbidden rows.
    untried : mapping, optional
        Further levels of any factor, which no run has had yet.
    pending : DataFrame, optional
        Runs under way. The batch is chosen to complement them.
    margin : float, optional
        The smallest gain worth having, in the units of the output. By default 5% of the results' range.

    Returns
    -------
    DataFrame
        The inputs; the `mean`, `std`, `lower` and `upper` (95%) of each result; and a `reason`. Rows from
        `candidates` keep their index. `attrs["notes"]` holds remarks, and `attrs["chance_of_gain"]` the
        chance that some run not yet made beats the best so far by the margin.
        The other `attrs` are for the report.
    """
    model, n, rng = model_of(model), check_count("n", n, 1, MOST_RUNS), generator_from(random_state)
    sign, runs = _sign(goal), model.ensemble.runs
    margin = _USEFUL_MARGIN * float(np.ptp(runs.y)) if margin is None else number(margin, "margin")
    if margin < 0:
        raise InputError(f"margin is {margin:g}. Give the size of a useful gain, also when minimising.")
    given = {"candidates": candidates, "pending": pending}
    tables = {role: model.schema.frame(_as_table(rows)) for role, rows in given.items() if rows is not None}
    schema, cautions = _with_levels(model.schema, untried or {}, tables)
    region = Region(schema, runs, fixed or {}, ranges or {}, forbidden)
    awaited = _without_result(schema, [model.dataset.unfinished.get("pending"), tables.get("pending")])
    made = stacked(
        [model.runs.points, awaited, _without_result(schema, [model.dataset.unfinished.get("failed")])]
    )

    free = candidates is None and region.size > MOST_LISTED
    if free:
        pool = _explored(model, region, made, sign, n, rng)
    else:
        pool = region.listed() if candidates is None else encode_known(schema, tables["candidates"])
    allowed, repeated = region.allows(pool), region.repeats(pool, made, free)
    distinct = ~pd.DataFrame(np.c_[pool.x, pool.z]).duplicated().to_numpy()
    rows = np.flatnonzero(allowed & ~repeated & distinct)
    rows = rows[_shortlist(model, pool.take(rows), sign, n, rng)]
    points = pool.take(rows)
    places = region.coordinates(stacked([points, awaited]), free)
    if not len(rows):
        batch = Batch([], np.empty(0))
    elif sign:
        batch = improving_batch(model.ensemble, points, awaited, n, places, sign, margin, rng)
    else:
        reference = _reference(region, pool.take(allowed & distinct), free, rng)
        batch = informative_batch(model.ensemble, points, awaited, n, places, reference)
    table = _sheet(model, schema, points.take(np.array(batch.rows, int)), batch, sign)
    if candidates is not None:
        table.index = tables["candidates"].index[rows[batch.rows]]

    if len(table) < n:
        barred, done = np.sum(distinct & ~allowed), np.sum(distinct & allowed & repeated)
        kind = "sampled run" if free else "combination" if candidates is None else "candidate"
        cautions.append(
            f"Only {len(table)} of the {n} runs asked for can be proposed. "
            f"Of {counted(distinct.sum(), kind)}: {done:,} finished, pending or failed, "
            f"and {barred:,} forbidden or outside the given values."
        )
    if sign and (weak := weakness(model)):
        cautions.append(f"{weak}, so this batch mostly explores.")
    notes = caution(cautions)
    if free and np.isfinite(region.size):
        notes.append(f"There are {region.size:.3g} combinations, too many to list, so they were sampled.")
    if np.isfinite(batch.chance):
        notes.append(
            f"The chance that some run not yet made truly beats the best so far, noise aside, "
            f"by {margin:.3g} or more is about {batch.chance:.0%}."
        )
    table.attrs = {"notes": notes, "chance_of_gain": batch.chance, "direction": sign}
    if sign and (cells := level_map(model, region, points.take(np.array(batch.rows, int)), sign)) is not None:
        table.attrs["level_map"] = cells.astype(object).where(cells.notna(), None).to_dict("list")
    return table


def _sign(goal: Any) -> int:
    if (word := str(goal).replace("ise", "ize")) not in SIGNS:
        raise InputError(f"goal is {goal!r}; use one of {list(SIGNS)}.{did_you_mean(goal, SIGNS)}")
    return SIGNS[word]


def _as_table(rows: Any) -> Any:
    return pd.DataFrame(rows) if isinstance(rows, list) and rows and isinstance(rows[0], Mapping) else rows


def _with_levels(
    schema: Schema, untried: Mapping[str, Sequence[Any]], tables: dict[str, pd.DataFrame]
) -> tuple[Schema, list[str]]:
    """The schema with every level that the user names, and a sentence on each that may be a slip."""
    check_names(untried, schema, "untried")
    for name in untried:
        schema.factor_index(name)
    added, cautions = {}, []
    for name, levels in schema.all_levels.items():
        known = {columns.label_key(label): label for label in levels}
        sources = {"untried": np.ravel(np.array(untried.get(name, ()), dtype=object)).tolist()}
        sources |= {role: columns.labels(table[name])[1] for role, table in tables.items()}
        for role, labels in sources.items():
            for label in (label for label in labels if columns.label_key(label) not in known):
                known[columns.label_key(label)] = columns.as_label(label)
                if alike := [level for level in levels if fold(str(level)) == fold(str(label))]:
                    cautions.append(
                        f"{label!r} in {role} is taken as a new level of {name!r}. Did you mean {alike[0]!r}?"
                    )
        added[name] = tuple(known.values())[len(schema.factors[name]) :]
    return replace(schema, untried=added), cautions


def _without_result(schema: Schema, tables: list[pd.DataFrame | None]) -> Points:
    empty = Points(np.empty((0, len(schema.numeric))), np.empty((0, len(schema.factors)), np.intp))
    return stacked(
        [empty, *(encode_known(schema, table) for table in tables if table is not None and len(table))]
    )


def _explored(
    model: Model, region: Region, made: Points, sign: int, n: int, rng: np.random.Generator
) -> Points:
    """A sample of a region that is too large to list, refined around its most promising rows."""
    for growth in (1, 8, 64):
        pool = region.sampled(growth * _SAMPLED, rng, _OVERSHOOT)
        open_rows = np.flatnonzero(region.allows(pool) & ~region.repeats(pool, made, True))
        if len(open_rows) >= max(_SHORTLIST // 2, 2 * n):
            break
    if not (sign and len(open_rows)):
        return pool
    pool = pool.take(open_rows[:_SAMPLED])
    scores = expected_improvement(model.ensemble, pool, sign)
    best_runs = model.ensemble.runs.points.take(np.argsort(-sign * model.ensemble.runs.y)[:8])
    for step in _STEPS:
        parents = stacked([pool.take(np.argsort(-scores)[:24]), best_runs])
        moved = region.around(parents.take(np.arange(parents.n_rows).repeat(8)), step, rng)
        moved = moved.take(region.allows(moved) & ~region.repeats(moved, made, True))
        pool, scores = (
            stacked([pool, moved]),
            np.r_[scores, expected_improvement(model.ensemble, moved, sign)],
        )
    return pool


def _shortlist(model: Model, points: Points, sign: int, n: int, rng: np.random.Generator) -> np.ndarray:
    """The rows that get the joint treatment: the most promising, and others ever more thinly."""
    size = max(_SHORTLIST, 3 * n) if sign else max(2 * _SHORTLIST, 3 * n)
    if points.n_rows <= size or not sign:
        return rng.permutation(points.n_rows)[:size]
    ranked = np.argsort(-expected_improvement(model.ensemble, points, sign), kind="stable")
    # The best rows are often near copies of each other, and a batch needs alternatives.
    return ranked[np.argsort(rng.exponential(size=len(ranked)) * np.arange(len(ranked)) ** 2)[:size]]


def _reference(region: Region, allowed: Points, free: bool, rng: np.random.Generator) -> Points:
    """The rows on which accuracy counts."""
    if free:
        even = region.sampled(_REFERENCE, rng)
        if (kept := region.allows(even)).mean() > 0.25:
            return even.take(kept)
    return allowed.take(rng.permutation(allowed.n_rows)[:_REFERENCE])


def _sheet(model: Model, schema: Schema, points: Points, batch: Batch, sign: int) -> pd.DataFrame:
    inputs = schema.decode(points).infer_objects()
    results = model.predict_table(inputs).drop(columns="note")
    y = model.ensemble.runs.y
    good = np.quantile(sign * y, 0.75)
    reasons = []
    for codes, mean, gain in zip(points.z, results["mean"], batch.gains, strict=True):
        new = [
            name
            for (name, seen), code in zip(schema.factors.items(), codes, strict=True)
            if code >= len(seen)
        ]
        if not sign:
            reason = f"removes {100 * gain:.2g}% of the model's variance" if gain >= 1e-3 else "fills a gap"
        else:
            kind = f"predicted {'high' if sign > 0 else 'low'}" if sign * mean > good else "explores"
            reason = f"{kind}; {f'{gain:.0%}' if gain >= 0.01 else 'under 1%'} chance to beat the best run"
        reasons.append(f"untried {listed(new)}; {reason}" if new else reason)
    results["reason"] = reasons
    results = results.rename(columns=added_names(model))
    return pd.concat([inputs, results], axis=1)
