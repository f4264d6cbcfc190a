"""The section on which inputs matter."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from catsearch.report import drawing
from catsearch.report.labels import labels, room
from catsearch.report.parts import Chart, Section

_MOST_INPUTS, _MOST_PANELS, _MOST_NAMED_LEVELS = 25, 12, 12
_COLUMNS = 2


def sensitivity_sections(indices: pd.DataFrame | None, effects: pd.DataFrame | None) -> list[Section]:
    charts, notes = [], []
    if indices is not None and len(indices):
        charts.append(_indices(indices.reset_index()))
        notes = indices.attrs.get("notes", [])
    if effects is not None and len(effects):
        charts.append(_main_effects(effects, effects.attrs.get("output", "result")))
    return [Section("sensitivity", "What matters", notes, charts)] if charts else []


def _indices(table: pd.DataFrame) -> Chart:
    shown, is_joined = table.head(_MOST_INPUTS), "first_joint" in table

    def draw() -> Figure:
        figure, axes = drawing.rows_plot(shown["input"].tolist(), "Share of the variance")
        for kind, colour, shift in (("first", drawing.BLUE, -0.17), ("total", drawing.ORANGE, 0.17)):
            rows = np.arange(len(shown)) + shift
            axes.hlines(rows, 0, shown[kind], color=colour, lw=min(6, 70 / len(shown)), alpha=0.2)
            axes.hlines(rows, shown[f"{kind}_lower"], shown[f"{kind}_upper"], color=colour, lw=1.4)
            axes.plot(shown[kind], rows, "o", color=colour, clip_on=False)
        keys = [("● first order", drawing.BLUE), ("● total", drawing.ORANGE)]
        if is_joined:
            axes.plot(shown["first_joint"], np.arange(len(shown)), "D", color="black", ms=4, clip_on=False)
            keys.append(("◆ joint law", "black"))
        axes.set_xlim(left=min(0, shown["first_lower"].min()))
        drawing.key(axes, keys)
        return figure

    caption = "First order is what an input does alone, and total adds its interactions. Lines are intervals."
    if is_joined:
        caption += " Under the joint law, an input also gets the share of those that move with it."
    if len(shown) < len(table):
        caption += f" These are the first {len(shown)} of {len(table)} inputs."
    return Chart("sobol-indices", "Sobol indices", caption, table, draw)


def _main_effects(table: pd.DataFrame, target: str) -> Chart:
    curves = list(table.groupby("input", sort=False))[:_MOST_PANELS]
    low, high = table["lower"].min(), table["upper"].max()
    margin = 0.05 * (high - low) or 1.0
    columns = min(len(curves), _COLUMNS)
    titles = dict(zip(dict(curves), labels(dict(curves), 26), strict=True))
    rows = [curves[start : start + columns] for start in range(0, len(curves), columns)]

    def draw() -> Figure:
        below = [0.1 + room([n for _, curve in row for n in _level_names(curve)] + ["0"]) for row in rows]
        figure = Figure((drawing.WIDTH, sum(below) + 1.5 * len(rows)))
        panel, top = (drawing.WIDTH - 0.7) / columns, figure.get_figheight()
        for row, space in zip(rows, below, strict=True):
            for k, (name, curve) in enumerate(row):
                axes = drawing.axes_at(figure, 0.82 + k * panel, top - 1.5, panel - 0.3, 1.2)
                drawing.name_axes(axes, "", "" if k else target)
                axes.text(0.5, 1.05, titles[name], ha="center", weight="bold", transform=axes.transAxes)
                axes.yaxis.set_visible(k == 0)
                axes.set_ylim(low - margin, high + margin)
                (_levels if _is_factor(curve) else _curve)(axes, curve)
            top -= 1.5 + space
        return figure

    caption = f"Mean {target} with one input held and the others averaged out. All panels share one scale."
    return Chart("main-effects", "Main effects", caption, table, draw)


def _is_factor(curve: pd.DataFrame) -> bool:
    return math.isnan(curve["value"].iloc[0])


def _level_names(curve: pd.DataFrame) -> list[str]:
    """In order of effect. Of many levels only some are named, the extremes among them."""
    if not _is_factor(curve):
        return []
    named = np.linspace(0, len(curve) - 1, len(curve) if len(curve) <= _MOST_NAMED_LEVELS else 8).round()
    return [text * (k in named) for k, text in enumerate(labels(curve.sort_values("mean")["level"], 26))]


def _curve(axes: Axes, curve: pd.DataFrame) -> None:
    axes.fill_between(curve["value"], curve["lower"], curve["upper"], color=drawing.PALE, lw=0)
    axes.plot(curve["value"], curve["mean"], color=drawing.BLUE)


def _levels(axes: Axes, curve: pd.DataFrame) -> None:
    ranked, places = curve.sort_values("mean"), np.arange(len(curve))
    axes.vlines(places, ranked["lower"], ranked["upper"], color=drawing.BLUE, lw=1, alpha=0.6)
    axes.plot(places, ranked["mean"], "o", color=drawing.BLUE, ms=4.5 if len(curve) < 20 else 2.5)
    axes.set_xlim(-0.6, len(curve) - 0.4)
    axes.xaxis.set_visible(False)
    for place, name in enumerate(_level_names(curve)):
        axes.text(place, -0.04, name, size=8, transform=axes.get_xaxis_transform(), **drawing.UPRIGHT)
