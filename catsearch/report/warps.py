"""The section on the scales on which the leading structure reads the inputs and the output."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from catsearch.gp.posterior import Posterior
from catsearch.kernels.inputs import unit_coordinates, warp
from catsearch.model.fitted import Model
from catsearch.model.verdict import predictive
from catsearch.report import drawing
from catsearch.report.parts import Chart, Section

_MOST_CURVES = 8
_SHARES = np.linspace(0, 1, 41)


def warp_sections(model: Model) -> list[Section]:
    if not predictive(model):
        return []
    leader = model.ensemble.leader
    charts = [_output_warp(model, leader)] if leader.structure.output != "none" else []
    charts += [_input_warps(model, leader)] if leader.structure.logged or leader.structure.warped else []
    text = "The structure with the most weight bends these scales. A steep part of a curve is stretched."
    return [Section("warpings", "Warpings", [text], charts)] if charts else []


def _output_warp(model: Model, leader: Posterior) -> Chart:
    target, results = model.schema.target, model.runs.y
    y = results.min() + np.ptp(results) * _SHARES**2
    warped = leader.transform.forward(y)[0]

    def draw() -> Figure:
        figure, axes = drawing.plot(target, "On the model's scale")
        axes.plot(y[[0, -1]], warped[[0, -1]], color=drawing.GREY, lw=0.8, ls="--")
        axes.plot(y, warped, color=drawing.BLUE)
        return figure

    caption = f"The {leader.structure.output} transform of {target}. Predictions come back in its own units."
    return Chart("output-warping", "Output", caption, pd.DataFrame({"result": y, "warped": warped}), draw)


def _input_warps(model: Model, leader: Posterior) -> Chart:
    structure, low, high = leader.structure, model.runs.low, model.runs.high
    x = low + np.outer(_SHARES, high - low)
    unit = unit_coordinates(x, low, high, structure.logged)
    if warped := list(structure.warped):
        unit[warped] = warp(unit[warped], leader.theta[leader.layout.warps])[0]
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
        drawing.name_in_margins(axes, anchors, names, drawing.PALETTE)
        return figure

    numbers = pd.concat(
        pd.DataFrame({"input": name, "value": x[:, j], "warped": curves[j]})
        for j, name in zip(shown, names, strict=True)
    )
    caption = "Each input over its range in the table. The dashed line is no warping."
    if len(curves) > len(shown):
        caption += f" These are the {len(shown)} most bent of {len(curves)}."
    return Chart("input-warping", "Inputs", caption, numbers, draw)
