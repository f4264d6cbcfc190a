"""The sections on sensitivity and propagation along a curve."""

from collections.abc import Callable

import pandas as pd
from matplotlib.figure import Figure

from catsearch.analysis.along import PEAK, WHOLE
from catsearch.curves.model import Curves
from catsearch.report import drawing
from catsearch.report.analyses import Tails
from catsearch.report.labels import labels
from catsearch.report.parts import Chart, Section, Table, alike


def sensitivity_along(model: Curves, table: pd.DataFrame) -> Section:
    totals = (
        table[["position", "total", "total_lower", "total_upper"]]
        .set_axis(["position", "estimate", "lower", "upper"], axis=1)
        .reset_index()
    )
    whole, peak = (totals[totals["point"] == name].set_index("input") for name in (WHOLE, PEAK))
    names = whole.sort_values("estimate", ascending=False).index
    rows = [[name, *(_figure(part.loc[name], "{:z.2f}".format) for part in (whole, peak))] for name in names]
    drawn = totals[totals["input"].isin(names[: len(drawing.PALETTE)])]
    caption = "The share of the variance at each point that an input causes, with its interactions."
    return Section(
        "sensitivity",
        "Which inputs matter",
        list(table.attrs.get("notes", [])),
        [_lines(model, "sensitivity", "Along the curve", caption, "Share of the variance", drawn, "input")],
        [Table("Total shares of the variance", ["Input", "Whole curve", "Peak"], rows, ["Input"])],
    )


def propagation_along(model: Curves, found: Tails) -> Section:
    quantiles, risks = found.quantiles.copy(), found.risks
    quantiles["figure"] = [f"{p:g} quantile" for p in quantiles["probability"]]
    caption = "Under the inputs' laws. The bands are the intervals of the figures."
    charts = [
        _lines(model, "quantiles", "Quantiles along the curve", caption, found.output, quantiles, "figure")
    ]
    peak = quantiles[quantiles["point"] == PEAK]
    rows = [[row["figure"], _figure(row, alike(peak[["lower", "upper"]]))] for _, row in peak.iterrows()]
    if len(risks):
        charts.append(
            _lines(model, "risks", "Chances along the curve", caption, "Probability", risks, "event")
        )
        peak = risks[risks["point"] == PEAK]
        rows += [
            [f"Probability to be {row['event']}", _figure(row, "{:.2g}".format)] for _, row in peak.iterrows()
        ]
    table = Table("The peak", ["Figure", "Estimate"], rows, ["Figure"])
    return Section("propagation", "Under uncertain inputs", list(found.notes), charts, [table])


def _figure(row: pd.Series, show: Callable[[float], str]) -> str:
    return f"{show(row['estimate'])} ({show(row['lower'])} to {show(row['upper'])})"


def _lines(
    model: Curves, name: str, title: str, caption: str, up: str, table: pd.DataFrame, by: str
) -> Chart:
    table = table.dropna(subset="position")

    def draw() -> Figure:
        figure, axes = drawing.plot(model.axis.along or "Position", up)
        names = labels(table[by].unique())
        for k, (_, line) in enumerate(table.groupby(by, sort=False)):
            colour = drawing.PALETTE[k % len(drawing.PALETTE)]
            axes.fill_between(line["position"], line["lower"], line["upper"], color=colour, alpha=0.2, lw=0)
            axes.plot(line["position"], line["estimate"], color=colour, label=f" {names[k]}")
        axes.legend(frameon=False)
        return figure

    return Chart(name, title, caption, table, draw)
