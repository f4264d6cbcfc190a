"""The positions that a stated level kernel has fitted to the levels.

A searched model shows none, since one candidate's map can contradict the groups of the whole model.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from catsearch.gp.layout import Layout
from catsearch.model.fitted import Model
from catsearch.report import drawing
from catsearch.report.parts import Chart


def kernel_maps(model: Model, factor: int, codes: list[int], slug: str) -> Iterator[Chart]:
    """For the levels with these codes."""
    if model.origin.search is not None:
        return
    estimate, labels = model.candidates.estimates[0], list(model.schema.factors.values())[factor]
    for slot in Layout(estimate.structure, model.ensemble.runs).slots:
        if (
            slot.factor == factor
            and (positions := slot.kernel.coordinates(estimate.theta[slot.parameters])) is not None
        ):
            draw = _warping if positions.shape[1] == 1 else _latent_map
            yield draw(positions[codes], [labels[code] for code in codes], slug)
            return


def _warping(positions: np.ndarray, names: list[object], slug: str) -> Chart:
    order = np.argsort(positions[:, 0], kind="stable")
    labels, along = [names[k] for k in order], positions[order, 0] - positions.min()

    def draw() -> Figure:
        figure, axes = drawing.rows_plot(labels, "Fitted position")
        axes.plot(along, range(len(along)), color=drawing.GREY, lw=1, zorder=1)
        axes.scatter(along, range(len(along)), 36, drawing.BLUE, linewidths=0)
        return figure

    caption = "The levels on the kernel's fitted axis: a long step parts levels that differ."
    numbers = pd.DataFrame({"level": labels, "position": along})
    return Chart(f"warping-{slug}", "Warping of the levels", caption, numbers, draw)


def _latent_map(positions: np.ndarray, names: list[object], slug: str) -> Chart:
    centred = positions - positions.mean(axis=0)
    plane = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    span = np.ptp(plane, axis=0).max() or 1.0
    unit = 0.5 + (plane - (plane.min(axis=0) + plane.max(axis=0)) / 2) / span

    def draw() -> Figure:
        figure, axes = drawing.named_points(names, f"The points span {span:.2g} latent units", "")
        axes.scatter(unit[:, 0], unit[:, 1], 36, drawing.BLUE, linewidths=0, alpha=0.85, zorder=2)
        drawing.name_in_margin(axes, unit, names, [drawing.INK] * len(names))
        return figure

    caption = "Levels that lie close are strongly correlated. Only distances have a meaning."
    if positions.shape[1] > 2:
        caption += f" These are the two main axes of {positions.shape[1]}."
    numbers = pd.DataFrame({"level": names, "axis_1": plane[:, 0], "axis_2": plane[:, 1]})
    return Chart(f"latent-{slug}", "Latent map", caption, numbers, draw)
