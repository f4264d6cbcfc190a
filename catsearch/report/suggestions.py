"""The section on what to run next."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from catsearch.analysis.aims import Goal
from catsearch.analysis.campaign import shown_columns
from catsearch.errors import InputError
from catsearch.report import drawing
from catsearch.report.goals import front_charts
from catsearch.report.parts import Chart, Section, Table, alike

_MOST_RUNS, _MOST_LEVELS = 30, {"row": 30, "column": 18}  # on a figure


def suggestion_sections(batch: pd.DataFrame | None) -> list[Section]:
    if batch is None:
        return []
    if "outputs" not in batch.attrs:
        raise InputError("suggestions has lost its attrs. Give the table as catsearch.suggest returned it.")
    runs, charts, goals = shown_columns(batch), [], batch.attrs["goals"]
    outputs = batch.attrs["outputs"]
    target = next(iter(goals or batch.attrs["limits"] or outputs))
    section = Section("suggestions", "What to run next", list(batch.attrs["notes"]))
    if len(runs):
        section.tables.append(_bench_sheet(runs, len(batch.attrs["inputs"]), list(outputs)))
        charts.append(_expected(runs, outputs[target], target))
    if "front" in batch.attrs:
        charts += front_charts(batch)
    if cells := batch.attrs.get("level_map"):
        charts.append(_map(pd.DataFrame(cells).astype({"best": float}), target, Goal(*goals[target])))
    if progress := batch.attrs.get("progress"):
        charts.append(_best_so_far(pd.DataFrame(progress, dtype=float), target))
    return [section, Section("suggestions-drawn", "", charts=charts, minor=True)]


def _bench_sheet(runs: pd.DataFrame, n_inputs: int, outputs: list[str]) -> Table:
    """Columns are taken by position, since an input may bear the name of a prediction."""
    shows = [alike(runs.iloc[:, start : start + 3]) for start in range(n_inputs, runs.shape[1] - 1, 3)]

    def results(cells: list[str]) -> list[Any]:
        """With several outputs, each interval stands under its mean, which leaves room for the reason."""
        stacked = [(cells[k], f"{cells[k + 1]} to {cells[k + 2]}") for k in range(0, len(cells), 3)]
        return [*stacked] if len(outputs) > 1 else [*cells]

    rows = [
        [
            number,
            *(("" if v != v else f"{v:.8g}") if isinstance(v, float) else v for v in run[:n_inputs]),
            *results([shows[k // 3](value) for k, value in enumerate(run[n_inputs:-1])]),
            run[-1],
        ]
        for number, run in enumerate(runs.itertuples(index=False, name=None), 1)
    ]
    inputs = list(map(str, runs.columns[:n_inputs]))
    expected = (
        [f"Expected {name}" for name in outputs] if len(outputs) > 1 else ["Expected", "95% from", "to"]
    )
    caption = "Under each expected result stands its 95% interval." if len(outputs) > 1 else ""
    return Table(
        "",
        ["No.", *inputs, *expected, "Why"],
        rows,
        ["No.", *inputs, *expected * bool(caption), "Why"],
        caption,
    )


def _expected(runs: pd.DataFrame, columns: dict[str, str], target: str) -> Chart:
    expected, lower, upper = (
        runs[columns[k]].to_numpy(float)[:_MOST_RUNS] for k in ("mean", "lower", "upper")
    )

    def draw() -> Figure:
        figure, axes = drawing.rows_plot([f"No. {k + 1}" for k in range(len(expected))], target)
        axes.hlines(range(len(expected)), lower, upper, color=drawing.BLUE, lw=1.4)
        axes.plot(expected, range(len(expected)), "o", color=drawing.BLUE, ms=6)
        return figure

    caption = "The expected result of each proposed run, with its 95% interval."
    if len(runs) > len(expected):
        caption += f" The first {len(expected)} are shown."
    return Chart("suggestions", "Expected results", caption, runs, draw)


def _best_so_far(table: pd.DataFrame, target: str) -> Chart:
    def draw() -> Figure:
        figure, axes = drawing.plot("Run, in the table's order", target)
        dots = table.iloc[:: len(table) // 1000 + 1]
        axes.plot(dots["run"], dots["result"], "o", color=drawing.GREY, ms=3.5)
        axes.plot(table["run"], table["best"], color=drawing.BLUE, drawstyle="steps-post")
        drawing.key(axes, [("━ best allowed so far", drawing.BLUE), ("● result", drawing.GREY)])
        return figure

    return Chart(
        "best-so-far", "Progress", "A long flat stretch means that runs have stopped improving.", table, draw
    )


def _map(table: pd.DataFrame, target: str, goal: Goal) -> Chart:
    cells = table.assign(utility=goal.utility(table["best"].to_numpy()))
    for side in ("row", "column"):
        interest = cells.groupby(side, sort=False)[["proposed", "utility"]].max()
        kept = interest.sort_values(["proposed", "utility"], ascending=False).index[: _MOST_LEVELS[side]]
        cells = cells[cells[side].isin(kept)]
    rows, columns = (
        cells.groupby(side)["utility"].max().sort_values(ascending=False).index for side in ("row", "column")
    )
    best, tried, proposed = (
        cells.pivot(index="row", columns="column", values=name).loc[rows, columns].to_numpy(float)
        for name in ("best", "tried", "proposed")
    )
    low, high = cells["best"].min(), cells["best"].max()

    def draw() -> Figure:
        ends = {end: alike([low, high])(end) for end in (low, high)}
        figure, axes = drawing.heat_map(
            best, list(rows), list(columns), "Blues_r" if goal.sign < 0 else "Blues", ends
        )
        dots, rings = (np.argwhere(counts > 0)[:, ::-1].T + 0.5 for counts in (tried, proposed))
        axes.plot(*dots, "o", mfc="white", mec=drawing.INK, mew=0.8)
        axes.plot(*rings, "o", ms=11, mfc="none", mec=drawing.ORANGE, mew=2)
        return figure

    title = f"Best predicted {target}, by {table['row_factor'].iloc[0]} and {table['column_factor'].iloc[0]}"
    caption = (
        "A dot marks a cell that was tried. A ring marks one that is proposed, and has the colour of its "
        "best proposed run. Grey cells are ruled out."
    )
    if len(cells) < len(table):
        caption += " Only the most promising levels are shown."
    return Chart("suggestion-map", title, caption, cells.drop(columns="utility"), draw)
