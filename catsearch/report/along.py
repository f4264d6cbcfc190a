"""The sections on sensitivity and propagation along a curve."""

import pandas as pd
from matplotlib.figure import Figure

from catsearch.analysis.along import PEAK, WHOLE, CurvePropagation
from catsearch.curves.model import Curves
from catsearch.report import drawing
from catsearch.report.analyses import Analyses
from catsearch.report.parts import Chart, Section, Table


def along_sections(model: Curves, analyses: Analyses) -> list[Section]:
    found = [] if analyses.sensitivity is None else [_sensitivity(model, analyses.sensitivity)]
    if isinstance(analyses.propagation, CurvePropagation):
        found.append(_propagation(model, analyses.propagation))
    return found


def _sensitivity(model: Curves, table: pd.DataFrame) -> Section:
    totals = (
        table[["position", "total", "total_lower", "total_upper"]]
        .set_axis(["position", "estimate", "lower", "upper"], axis=1)
        .reset_index()
    )
    whole, peak = (totals[totals["point"] == name].set_index("input") for name in (WHOLE, PEAK))
    names = whole.sort_values("estimate", ascending=False).index
    rows = [[name, _figure(whole.loc[name], ".2f"), _figure(peak.loc[name], ".2f")] for name in names]
    drawn = totals[totals["input"].isin(names[: len(drawing.PALETTE)])]
    caption = "The share of the variance at each point that an input causes, with its interactions."
    return Section(
        "sensitivity",
        "Which inputs matter",
        list(table.attrs.get("notes", [])),
        [_lines(model, "sensitivity", "Along the curve", caption, "Share of the variance", drawn, "input")],
        [Table("Total shares of the variance", ["Input", "Whole curve", "Peak"], rows, ["Input"])],
    )


def _propagation(model: Curves, found: CurvePropagation) -> Section:
    quantiles, risks = found.quantiles(), found.risks()
    quantiles["figure"] = [f"{p:g} quantile" for p in quantiles["probability"]]
    caption = "Under the inputs' laws. The bands are the intervals of the figures."
    charts = [
        _lines(model, "quantiles", "Quantiles along the curve", caption, found.output, quantiles, "figure")
    ]
    rows = [
        [row["figure"], _figure(row, ".5g")] for _, row in quantiles[quantiles["point"] == PEAK].iterrows()
    ]
    if len(risks):
        charts.append(
            _lines(model, "risks", "Chances along the curve", caption, "Probability", risks, "event")
        )
        peak = risks[risks["point"] == PEAK]
        rows += [[f"Probability to be {row['event']}", _figure(row, ".2g")] for _, row in peak.iterrows()]
    table = Table("The peak", ["Figure", "Estimate"], rows, ["Figure"])
    return Section("propagation", "Under uncertain inputs", list(found.notes), charts, [table])


def _figure(row: pd.Series, digits: str) -> str:
    return f"{row['estimate']:{digits}} ({row['lower']:{digits}} to {row['upper']:{digits}})"


def _lines(
    model: Curves, name: str, title: str, caption: str, up: str, table: pd.DataFrame, by: str
) -> Chart:
    table = table.dropna(subset="position")

    def draw() -> Figure:
        figure, axes = drawing.plot(model.axis.along or "Position", up)
        for k, (label, line) in enumerate(table.groupby(by, sort=False)):
            colour = drawing.PALETTE[k % len(drawing.PALETTE)]
            axes.fill_between(line["position"], line["lower"], line["upper"], color=colour, alpha=0.2, lw=0)
            axes.plot(line["position"], line["estimate"], color=colour, label=f" {drawing.label(label)}")
        axes.legend(frameon=False)
        return figure

    return Chart(name, title, caption, table, draw)
