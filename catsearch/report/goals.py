"""The predicted Pareto front of the results, with the finished runs and the batch."""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from catsearch.analysis.aims import Goal
from catsearch.report import drawing
from catsearch.report.labels import label
from catsearch.report.parts import Chart

_MOST_ZOOM = 200
_MOST_PAIRS, _MOST_NUMBERED, _MOST_DOTS = 6, 16, 1000


def front_charts(batch: pd.DataFrame) -> list[Chart]:
    """One for each pair of outputs that have a goal or a limit."""
    names = list(dict.fromkeys([*batch.attrs["goals"], *batch.attrs["limits"]]))
    proposed = {
        f"output {k}": batch[batch.attrs["outputs"][name]["mean"]].to_numpy() for k, name in enumerate(names)
    }
    table = pd.concat([pd.DataFrame(batch.attrs["front"]), pd.DataFrame(proposed).assign(kind="proposed")])
    pairs = list(combinations(range(len(names)), 2))[:_MOST_PAIRS]
    return [_front(batch, table, names, up, across) for up, across in pairs]


def _front(batch: pd.DataFrame, table: pd.DataFrame, names: list[str], up: int, across: int) -> Chart:
    goals, limits = {name: Goal(*own) for name, own in batch.attrs["goals"].items()}, batch.attrs["limits"]
    numbers = table[["kind", f"output {across}", f"output {up}"]]

    def places(kind: str) -> np.ndarray:
        rows = numbers[numbers["kind"] == kind].iloc[:, 1:].to_numpy(float)
        return rows[:: len(rows) // _MOST_DOTS + 1]

    def title(name: str) -> str:
        return f"{label(name)} (wanted {goals[name]})" if name in goals else name

    def draw() -> Figure:
        figure, axes = drawing.plot(title(names[across]), title(names[up]))
        front, barred = places("front"), places("not allowed")
        # In a view of more outputs, or around a value to hit, the front is no line.
        is_line = len(names) == 2 and all(goal.sign for goal in goals.values())
        axes.plot(*front[np.argsort(front[:, 0])].T, ".-" if is_line else ".", color=drawing.BLUE, lw=1.2)
        axes.plot(*places("finished").T, "o", color=drawing.GREY)
        axes.plot(*barred.T, "x", color=drawing.GREY, mew=1)
        axes.plot(*places("proposed").T, "o", ms=9, mfc="none", mec=drawing.ORANGE, mew=1.6)
        for number, place in enumerate(places("proposed")[:_MOST_NUMBERED], 1):
            axes.annotate(
                str(number), place, (5, 5), textcoords="offset points", color=drawing.ORANGE, size=8
            )
        for name, line in ((names[across], axes.axvline), (names[up], axes.axhline)):
            for end in filter(np.isfinite, limits.get(name, ())):
                line(end, color=drawing.INK, lw=0.8, ls="--")
        # Runs far from the front must not squeeze it into a corner.
        shown = np.r_[front, places("proposed")]
        for side, values, (low, high) in zip("xy", shown.T, (axes.get_xlim(), axes.get_ylim()), strict=True):
            if len(values) and (reach := np.ptp(values)) > (high - low) / _MOST_ZOOM:
                axes.set(**{f"{side}lim": (max(low, values.min() - reach), min(high, values.max() + reach))})
        entries = [
            ("━ predicted front", drawing.BLUE),
            ("● finished", drawing.GREY),
            ("○ proposed", drawing.ORANGE),
        ]
        drawing.key(axes, entries + [("× not allowed", drawing.GREY)] * bool(len(barred)))
        return figure

    caption = (
        "On the front, no allowed run is predicted to be better on one output without being worse on "
        "another. Proposed runs stand at their expected results, numbered as in the sheet. Runs far from "
        "the front may lie outside the frame."
    )
    if limits:
        caption += " Dashed lines are limits."
    named = numbers.set_axis(["kind of point", names[across], names[up]], axis=1).reset_index(drop=True)
    return Chart(
        f"result-front-{up + 1}-{across + 1}",
        f"Pareto front of {names[up]} and {names[across]}",
        caption,
        named,
        draw,
    )
