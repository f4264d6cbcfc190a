"""The section on what could happen under uncertain inputs."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from catsearch.model.wording import format_number
from catsearch.report import drawing
from catsearch.report.analyses import Tails
from catsearch.report.parts import Chart, Section, Table, alike

_MOST_DECADES = 10
_COLUMNS = {
    "estimate": "Estimate",
    "lower": "From",
    "upper": "To",
    "model_error": "Model error",
    "monte_carlo_error": "Monte Carlo error",
}


def propagation_sections(found: Tails | None) -> list[Section]:
    if found is None:
        return []
    target, quantiles, risks = found.output, found.quantiles, found.risks
    section = Section("propagation", "What could happen", [*risks["sentence"], *found.notes])
    if found.exceedance is not None:
        section.charts.append(_exceedance(found.exceedance, quantiles, target, below=False))
    if found.lower_tail is not None:
        section.charts.append(_exceedance(found.lower_tail, quantiles[:0], target, below=True))
    if len(risks):
        rows = [
            [row["event"], *(format_number(row[c]) for c in _COLUMNS)] for row in risks.to_dict("records")
        ]
        section.tables.append(Table("Probabilities", ["Event", *_COLUMNS.values()], rows, ["Event"]))
    if len(quantiles):
        section.tables.append(_quantiles(quantiles, target))
    return [section]


def _quantiles(table: pd.DataFrame, target: str) -> Table:
    columns = _COLUMNS | (
        {"order_bound": "Bound from the runs"} if table["order_bound"].notna().any() else {}
    )
    # The errors are far below the spread, so they keep three digits.
    show = alike(table[["lower", "upper"]])
    rows = [
        [
            f"{100 * row['probability']:g}%",
            *("" if pd.isna(row[c]) else show(row[c]) for c in columns),
        ]
        for row in table.to_dict("records")
    ]
    caption = (
        "The two errors are standard deviations. More runs shrink the first, and more samples the second."
    )
    return Table(f"Quantiles of {target}", ["Probability", *columns.values()], rows, caption=caption)


def _exceedance(curve: pd.DataFrame, quantiles: pd.DataFrame, target: str, below: bool) -> Chart:
    bounds = quantiles.dropna(subset="order_bound") if len(quantiles) else quantiles
    asked = curve[curve["asked"]]
    # The line ends where the sample does. A limit beyond that has its own estimate, and nothing lies between.
    line = curve[~curve["asked"] & (curve["estimate"] > 0)]
    smallest = curve.loc[curve["estimate"] > 0, "estimate"].to_numpy().min(initial=0.1)
    decades = min(int(np.ceil(0.1 - np.log10(smallest))), _MOST_DECADES)

    def height(probability: pd.Series) -> np.ndarray:
        # Log axes would write their ticks as formulas, which are off so that labels stay text.
        return np.log10(np.maximum(probability.to_numpy(), 10.0 ** -(decades + 1)))

    def draw() -> Figure:
        figure, axes = drawing.plot(
            f"Limit on {target}", f"Probability of {'falling below' if below else 'exceeding'} it"
        )
        axes.fill_between(
            line["limit"], height(line["lower"]), height(line["upper"]), color=drawing.PALE, lw=0
        )
        axes.plot(line["limit"], height(line["estimate"]), color=drawing.BLUE)
        entries = [("━ estimate", drawing.BLUE)]
        if len(asked):
            axes.vlines(asked["limit"], -decades, 0, color=drawing.ORANGE, lw=0.8, ls="--")
            axes.vlines(
                asked["limit"], height(asked["lower"]), height(asked["upper"]), color=drawing.ORANGE, lw=2.5
            )
            axes.plot(asked["limit"], height(asked["estimate"]), "o", color=drawing.ORANGE, ms=6)
            entries.append(("● your limit", drawing.ORANGE))
        if len(bounds):
            axes.plot(bounds["order_bound"], height(1 - bounds["probability"]), "D", color=drawing.INK)
            entries.append(("◆ bound from the runs", drawing.INK))
        axes.set_yticks(
            -np.arange(decades + 1), [f"{100 / 10**k:g}%" if k < 4 else f"1e-{k}" for k in range(decades + 1)]
        )
        axes.set_ylim(-decades, 0.04)
        drawing.key(axes, entries)
        return figure

    caption = "The band carries the model's error and the Monte Carlo error."
    if len(bounds):
        caption += " Diamonds are order-statistic bounds, valid only for runs drawn at random from the laws."
    name, title = ("lower-tail", "Lower tail") if below else ("exceedance", "Exceedance curve")
    return Chart(name, title, caption, curve, draw)
