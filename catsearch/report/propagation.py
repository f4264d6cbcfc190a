"""The section on what could happen under uncertain inputs."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from catsearch.analysis.propagation import Propagation
from catsearch.model.fitted import Model
from catsearch.model.wording import format_number
from catsearch.report import drawing
from catsearch.report.parts import Chart, Section, Table

_COLUMNS = {
    "estimate": "Estimate",
    "lower": "From",
    "upper": "To",
    "model_error": "Model error",
    "monte_carlo_error": "Monte Carlo error",
}


def propagation_sections(model: Model, found: Propagation | None) -> list[Section]:
    if found is None:
        return []
    target, curve, quantiles = model.schema.target, found.curve(), found.quantiles()
    section = Section("propagation", "What could happen", list(found.notes))
    if len(curve):
        section.charts.append(_exceedance(curve, quantiles, target))
        if len(asked := curve[curve["asked"]]):
            rows = [
                [f"{row['limit']:g}", *(format_number(row[c]) for c in _COLUMNS)]
                for row in asked.to_dict("records")
            ]
            section.tables.append(
                Table(f"Probability that {target} exceeds a limit", ["Limit", *_COLUMNS.values()], rows)
            )
    if len(quantiles):
        section.tables.append(_quantiles(quantiles, target))
    return [section] if section.charts or section.tables else []


def _quantiles(table: pd.DataFrame, target: str) -> Table:
    columns = _COLUMNS | (
        {"order_bound": "Bound from the runs"} if table["order_bound"].notna().any() else {}
    )
    rows = [
        [
            f"{100 * row['probability']:g}%",
            *("" if pd.isna(row[c]) else format_number(row[c]) for c in columns),
        ]
        for row in table.to_dict("records")
    ]
    caption = (
        "The two errors are standard deviations. More runs shrink the first, and more samples the second."
    )
    return Table(f"Quantiles of {target}", ["Probability", *columns.values()], rows, caption=caption)


def _exceedance(curve: pd.DataFrame, quantiles: pd.DataFrame, target: str) -> Chart:
    bounds = quantiles.dropna(subset="order_bound") if len(quantiles) else quantiles
    limits = curve.loc[curve["asked"], "limit"]
    smallest = curve.loc[curve["estimate"] > 0, "estimate"].to_numpy().min(initial=0.1)
    decades = min(int(np.ceil(-np.log10(smallest))), 6)

    def height(probability: pd.Series) -> np.ndarray:
        # Log axes would write their ticks as formulas, which are off so that labels stay text.
        return np.log10(np.maximum(probability.to_numpy(), 10.0 ** -(decades + 1)))

    def draw() -> Figure:
        figure, axes = drawing.plot(f"Limit on {target}", "Probability of exceeding it")
        axes.fill_between(
            curve["limit"], height(curve["lower"]), height(curve["upper"]), color=drawing.PALE, lw=0
        )
        axes.plot(curve["limit"], height(curve["estimate"]), color=drawing.BLUE)
        entries = [("━ estimate", drawing.BLUE)]
        if len(limits):
            axes.vlines(limits, -decades, 0, color=drawing.ORANGE, lw=1.2, ls="--")
            entries.append(("┆ your limit", drawing.ORANGE))
        if len(bounds):
            axes.plot(bounds["order_bound"], height(1 - bounds["probability"]), "D", color=drawing.INK)
            entries.append(("◆ bound from the runs", drawing.INK))
        axes.set_yticks(-np.arange(decades + 1), [f"{100 / 10**k:g}%" for k in range(decades + 1)])
        axes.set_ylim(-decades, 0.04)
        drawing.key(axes, entries)
        return figure

    caption = "The band carries the model's error and the Monte Carlo error."
    if len(bounds):
        caption += " Diamonds are order-statistic bounds, valid only for runs drawn at random from the laws."
    return Chart("exceedance", "Exceedance curve", caption, curve, draw)
