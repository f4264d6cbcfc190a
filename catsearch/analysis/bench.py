"""A batch as a table for the bench, and the sentences that go with it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from catsearch.analysis.axes import Choice
from catsearch.analysis.batches import Batch, Chooser
from catsearch.analysis.question import weakness
from catsearch.analysis.rows import names_of
from catsearch.data.schema import Points, as_frame
from catsearch.data.text import PREDICTION_COLUMNS, clash_prefix, counted, fold, listed
from catsearch.ensemble.predictive import Predictive
from catsearch.errors import warn_user
from catsearch.model.wording import format_number

_RISK_WORTH_A_WORD = 0.05
_VARIED = 0.6  # of the mean distance between open rows, from which a batch is no set of near copies


def sheet(
    chooser: Chooser, batch: Batch, candidates: pd.DataFrame | None, steps: Any
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table and its `attrs`. `candidates` are the chosen rows as given, and `steps` a pipeline's."""
    panel, points = chooser.panel, batch.points
    table = panel.table(points)
    if steps is not None:
        table = _before(steps, table) if candidates is None else candidates
    inputs, prefix = (
        list(table.columns),
        clash_prefix([*PREDICTION_COLUMNS, "reason"], [*table, *panel.models]),
    )
    added = {
        name: {
            column: f"{name}_{prefix}{column}" if len(panel.models) > 1 else prefix + column
            for column in PREDICTION_COLUMNS
        }
        for name in panel.models
    }
    if candidates is not None:
        taken = {
            *inputs,
            *panel.models,
            prefix + "reason",
            *(c for own in added.values() for c in own.values()),
        }
        others = candidates[[name for name in candidates if fold(name) not in set(map(fold, taken))]]
        table = table.set_axis(candidates.index).assign(**{name: others[name].array for name in others})

    def read(found: Predictive) -> np.ndarray:
        return np.column_stack([*found.moments(), found.interval])

    means = {}
    for name, names in added.items():
        ensemble, own = panel.ask(name, points)
        table[list(names.values())] = values = ensemble.map(read, own, noise=True)
        means[name] = values[:, 0]
    table[prefix + "reason"], explores = _reasons(chooser, batch, means)
    return table, {
        "chance_of_gain": batch.chance,
        "chance_of_failing": batch.failing.tolist(),
        "inputs": inputs,
        "outputs": added,
        "reason": prefix + "reason",
        "explores": explores,
    }


def _before(steps: Any, table: pd.DataFrame) -> pd.DataFrame:
    """The rows as a pipeline takes them, if its steps can be undone."""
    if not hasattr(steps, "inverse_transform"):
        warn_user(
            "The pipeline's steps cannot be undone, so the batch holds the inputs of its last step. "
            "Give candidates to get rows as the pipeline takes them."
        )
        return table
    if table.empty:
        return table
    undone = steps.inverse_transform(table)
    return as_frame(pd.DataFrame(undone, columns=getattr(steps, "feature_names_in_", None)))


def _percent(chance: float) -> str:
    return "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"


def _reasons(chooser: Chooser, batch: Batch, means: dict[str, np.ndarray]) -> tuple[list[str], bool]:
    """A few words on each row, and whether the batch mostly explores."""
    aims, schema, reasons, exploring = chooser.aims, chooser.panel.schema, [], 0
    for row, (codes, gain, failing) in enumerate(
        zip(batch.points.z, batch.gains, batch.failing, strict=True)
    ):
        new = [
            name
            for (name, seen), code in zip(schema.factors.items(), codes, strict=True)
            if code >= len(seen)
        ]
        parts = [f"untried {listed(new)}"] if new else []
        if aims.learning:
            doubt = "the model's variance" if aims.learning == "learn" else "the doubt about the limit"
            parts.append(f"removes {100 * gain:.2g}% of {doubt}" if gain >= 1e-3 else "fills a gap")
        else:
            good = [
                f"{name} {goal}" if len(means) > 1 else str(goal)
                for name, goal in aims.goals.items()
                if goal.utility(means[name][row])
                > np.quantile(goal.utility(chooser.results[name][_compared(chooser)]), 0.75)
            ]
            exploring += not good
            parts += [
                f"predicted {listed(good)}" if good else "explores",
                f"{_percent(gain)} chance of a gain",
            ]
        if failing >= _RISK_WORTH_A_WORD:
            parts.append(f"{_percent(failing)} chance to fail")
        reasons.append("; ".join(parts))
    return reasons, bool(2 * exploring > len(reasons) and _is_varied(chooser, batch))


def _compared(chooser: Chooser) -> np.ndarray:
    kept = chooser.allowed & chooser.aims.within(chooser.results)
    return kept if kept.any() else ~kept


def _is_varied(chooser: Chooser, batch: Batch) -> bool:
    def spread(points: Points) -> float:
        numbers = pdist(chooser.region.unit(points), "cityblock")
        return float(
            np.mean(numbers + (pdist(points.z, "hamming") * points.z.shape[1] if points.z.size else 0))
        )

    rows = batch.openings.rows
    usual = batch.openings.points.take(rows[:: len(rows) // 200 + 1])
    return len(batch.rows) > 1 and spread(batch.points) >= _VARIED * spread(usual)


def remarks(chooser: Chooser, batch: Batch, explores: bool) -> tuple[list[str], list[str]]:
    """Warnings, and plain notes."""
    question, cautions, notes = chooser.question, [], []
    if len(batch.rows) < question.n:
        cautions.append(batch.openings.shortfall(len(batch.rows), question.n))
    for name in question.outputs if chooser.aims.goals else ():
        if weak := weakness(chooser.panel.models[name]):
            outcome = (
                "this batch mostly explores" if explores else "its predictions for this batch are unsure"
            )
            cautions.append(f"{f'For {name}: ' * (len(chooser.panel.models) > 1)}{weak}, so {outcome}.")
    schema = chooser.panel.schema
    for tie in (axis for axis in chooser.region.axes if isinstance(axis, Choice) and len(axis.columns) > 1):
        for j in (j for j in tie.columns if names_of(schema)[j] in schema.untried):
            levels, tried = schema.all_levels[name := names_of(schema)[j]], len(schema.factors[name])
            if unknown := [
                levels[k] for k in range(tried, len(levels)) if k not in tie.values[:, tie.columns.index(j)]
            ]:
                cautions.append(
                    f"{listed(map(repr, unknown))} of {name!r} cannot be proposed, since the values that go "
                    "with a level are not known for an untried one. Give such runs as candidates."
                )
    if batch.reopened:
        notes.append(
            "Every open candidate stands in the table without a result, so those rows were not taken "
            "as under way."
        )
    if batch.openings.free and np.isfinite(size := chooser.region.size):
        notes.append(f"There are {size:.3g} combinations, too many to list, so they were sampled.")
    if chooser.failed.n_rows and len(batch.rows):
        notes.append(
            f"The {counted(chooser.failed.n_rows, 'failed run')} taught a chance of failing, which the batch "
            f"weighs. About {batch.failing.sum():.1f} of its {counted(len(batch.rows), 'run')} may fail."
        )
    if np.isfinite(batch.chance):
        notes += _on_gains(chooser, batch)
    return cautions, notes


def _on_gains(chooser: Chooser, batch: Batch) -> list[str]:
    aims, leaders, chance = chooser.aims, chooser.leaders(), _percent(batch.chance)
    if not len(leaders):
        return [
            "No finished run lies in the allowed region and within the limits, so any that does is a gain. "
            f"The chance that there is one is {chance}."
        ]
    notes, best = [], "the best so far"
    if left_out := int(np.sum(~(chooser.allowed & aims.within(chooser.results)))):
        best = "the best allowed run"
        notes.append(
            f"Gains are not counted from the {counted(left_out, 'run')} outside the allowed region or "
            "the limits."
        )
    if len(aims.goals) > 1:
        sizes = " or ".join(
            f"{size:.3g} in {name}" for name, size in zip(aims.goals, batch.margins, strict=True)
        )
        gain = f"truly beats each finished run on some goal, noise aside, by {sizes}"
    else:
        y = chooser.results[next(iter(aims.goals))]
        best += f" ({format_number(y[leaders[0]], np.nanmax(y) - np.nanmin(y))})"
        if chooser.room()[0] <= batch.margins[0]:
            by = f" by {batch.margins[0]:.3g}" if batch.margins[0] else ""
            return [*notes, f"No result can beat {best}{by}, since a bound or the goal itself lies there."]
        gain = f"truly beats {best}, noise aside, by {batch.margins[0]:.3g} or more"
    return [*notes, f"A gain is a run that {gain}. The chance that some run not yet made is one is {chance}."]
