"""The sections of a model of curves."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from catsearch.curves.model import Curves
from catsearch.report import drawing
from catsearch.report.parts import Chart, Section, Table

_MOST_POINTS, _MOST_CURVES = 300, 60


def curve_sections(model: Curves) -> list[Section]:
    shown = slice(None, None, -(-len(model.axis.labels) // _MOST_POINTS))
    charts = [*([_held_out(model, shown)] if model.held_out else []), _runs(model, shown)]
    rows = [
        [part.schema.target, part.leaderboard["description"][part.leaderboard["weight"].idxmax()]]
        for part in model.parts
    ]
    text = "Each curve is turned into a few scores, and each score has a searched model of its own."
    table = Table("", ["Score", "Its leading model"], rows, ["Score", "Its leading model"])
    return [
        Section("curves", "Curves", charts=charts),
        Section("search", "Structures", [text], tables=[table]),
    ]


def _held_out(model: Curves, shown: slice) -> Chart:
    assert model.held_out is not None
    positions, examples = model.axis.positions[shown], model.held_out.examples[:, :, shown]

    def draw() -> Figure:
        figure = Figure((drawing.WIDTH, 5.7))
        for k, (observed, mean, lower, upper) in enumerate(examples):
            axes = drawing.axes_at(figure, 0.82 + 2.1 * (k % 2), 4.02 - 1.75 * (k // 2), 1.65, 1.25)
            drawing.name_axes(
                axes,
                (model.axis.along or "Position") * (k >= len(examples) - 2),
                "" if k % 2 else model.axis.target,
            )
            axes.fill_between(positions, lower, upper, color=drawing.PALE, lw=0)
            axes.plot(positions, mean, color=drawing.BLUE)
            axes.plot(positions, observed, color=drawing.INK, lw=1, ls="--")
            if not k:
                drawing.key(
                    axes,
                    [
                        ("━ predicted", drawing.BLUE),
                        ("╌ observed", drawing.INK),
                        ("■ 95% interval", drawing.GREY),
                    ],
                    lift=14,  # it passes over the top tick of the next panel
                )
        return figure

    caption = "Six runs that the model had not seen, from a well predicted one to the very worst."
    parts = ("observed", "mean", "lower", "upper")
    numbers = pd.concat(
        [
            pd.DataFrame(dict(zip(parts, one, strict=True))).assign(example=k + 1, position=positions)
            for k, one in enumerate(examples)
        ]
    )
    return Chart("held-out-curves", "Predicted curves over unseen ones", caption, numbers, draw)


def _runs(model: Curves, shown: slice) -> Chart:
    positions = model.axis.positions[shown]
    curves = model.curves[:: -(-len(model.curves) // _MOST_CURVES), shown]

    def draw() -> Figure:
        figure, axes = drawing.plot(model.axis.along or "Position", model.axis.target)
        axes.plot(positions, curves.T, color=drawing.BLUE, lw=0.6, alpha=0.4)
        return figure

    numbers = pd.DataFrame(np.round(curves.T, 12)).add_prefix("curve_").assign(position=positions)
    return Chart("curves", "The runs", f"{len(curves)} of the {len(model.curves):,} curves.", numbers, draw)
