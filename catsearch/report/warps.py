"""The section on the scales on which the leading structure reads the inputs and the output."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from catsearch.gp.estimate import Estimate
from catsearch.gp.layout import Layout
from catsearch.gp.likelihood import Likelihood
from catsearch.kernels.inputs import Continuation, unit_coordinates, warp
from catsearch.model.fitted import Model
from catsearch.model.verdict import predictive
from catsearch.report import drawing
from catsearch.report.parts import Chart, Section

_MOST_CURVES = 8
_SHARES = np.linspace(0, 1, 41)


def warp_sections(model: Model) -> list[Section]:
    weights = model.leaderboard["weight"].filter(model.estimates)
    if not predictive(model) or not weights.any():
        return []
    leader = model.estimates[weights.idxmax()]
    charts = [_output_warp(model, leader)] if leader.structure.output != "none" else []
    charts += [_input_warps(model, leader)] if leader.structure.logged or leader.structure.warped else []
    text = f"Structure number {weights.idxmax()} bends these scales. A steep part of a curve is stretched."
    return [Section("warpings", "Warpings", [text], charts)] if charts else []


def _output_warp(model: Model, leader: Estimate) -> Chart:
    target, runs = model.schema.target, model.ensemble.runs
    y = runs.y.min() + np.ptp(runs.y) * _SHARES**2
    warped = Likelihood(leader.structure, runs).transform(leader.theta).forward(y)[0]

    def draw() -> Figure:
        figure, axes = drawing.plot(target, "On the model's scale")
        axes.plot(y[[0, -1]], warped[[0, -1]], color=drawing.GREY, lw=0.8, ls="--")
        axes.plot(y, warped, color=drawing.BLUE)
        return figure

    caption = f"The {leader.structure.output} transform of {target}. Predictions come back in its own units."
    return Chart("output-warping", "Output", caption, pd.DataFrame({"result": y, "warped": warped}), draw)


def _input_warps(model: Model, leader: Estimate) -> Chart:
    structure, runs = leader.structure, model.ensemble.runs
    x = runs.low + np.outer(_SHARES, runs.high - runs.low)
    unit = unit_coordinates(x, runs, structure.logged, Continuation.of(runs))
    if warped := list(structure.warped):
        unit[warped] = warp(unit[warped], leader.theta[Layout(structure, runs).warps])[0]
    curves = {j: (unit[j] - unit[j, 0]) / np.ptp(unit[j]) for j in sorted({*structure.logged, *warped})}
    shown = sorted(curves, key=lambda j: -np.abs(curves[j] - _SHARES).max())[:_MOST_CURVES]
    names = [model.schema.numeric[j] for j in shown]

    def draw() -> Figure:
        figure, axes = drawing.named_points(names, "From lowest to highest value", "Up: on the model's scale")
        axes.plot([0, 1], [0, 1], color=drawing.GREY, lw=0.8, ls="--")
        for j, colour in zip(shown, drawing.PALETTE, strict=False):
            axes.plot(_SHARES, curves[j], color=colour)
        # Each name points at its curve on the side of the diagonal on which the curve lies.
        places = [12 if curves[j][20] > 0.5 else 28 for j in shown]
        anchors = np.array([(_SHARES[k], curves[j][k]) for j, k in zip(shown, places, strict=True)])
        drawing.name_in_margin(axes, anchors, names, drawing.PALETTE)
        return figure

    numbers = pd.concat(
        pd.DataFrame({"input": name, "value": x[:, j], "warped": curves[j]})
        for j, name in zip(shown, names, strict=True)
    )
    caption = "Each input over its range in the table. The dashed line is no warping."
    if len(curves) > len(shown):
        caption += f" These are the {len(shown)} most bent of {len(curves)}."
    return Chart("input-warping", "Inputs", caption, numbers, draw)
