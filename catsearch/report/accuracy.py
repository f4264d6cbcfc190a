"""The section on accuracy and on whether the intervals hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from catsearch.ensemble.scores import held_out_table
from catsearch.gp import criteria
from catsearch.gp.threads import one_thread
from catsearch.model.fitted import Model
from catsearch.model.verdict import coverage_band, coverage_curve
from catsearch.model.wording import format_number, format_q2
from catsearch.report import drawing
from catsearch.report.parts import Chart, Section, Table, alike

_MOST_POINTS, _MOST_PARTS = 1000, 200


def accuracy_sections(model: Model) -> list[Section]:
    if model.ensemble.runs.constant:
        return []
    if model.held_out is None:
        rows, title, tables = _leave_one_out(model), "Leave-one-out check (not a validation)", []
        text = (
            "Each run is predicted from the others. The structures and their hyperparameters were "
            "chosen with all runs in sight, so these figures flatter the model."
        )
    else:
        rows, title = model.held_out.rows, "Accuracy on unseen rows"
        text = (
            "These rows come from the validation table, and took no part in fitting or choosing."
            if model.held_out.scores["source"] == "validation table"
            else "The search was made again in each outer fold, without the rows that it then predicted."
        )
        tables = [_scores(model.held_out.scores, rows), _worst(model, rows)]
        if (parts := model.held_out.parts) is not None and len(parts):
            tables.append(_by_part(parts))
    charts = [_predicted_against_observed(rows, model.schema.target), _alpha_pi(rows["level"].to_numpy())]
    return [Section("accuracy", title, [text], charts, tables)]


def _leave_one_out(model: Model) -> pd.DataFrame:
    with one_thread():
        return held_out_table(model.ensemble.left_out(), model.ensemble.runs.y)


def _predicted_against_observed(rows: pd.DataFrame, target: str) -> Chart:
    shown = rows.iloc[np.unique(np.linspace(0, len(rows) - 1, _MOST_POINTS).round().astype(int))]
    shown = shown.filter(["observed", "mean", "lower", "upper", "plain_gp", "random_forest"])
    y, mean, lower, upper = shown.to_numpy().T[:4]
    missed = (y < lower) | (y > upper)

    def draw() -> Figure:
        figure, axes = drawing.plot(f"Observed {target}", "Predicted")
        axes.plot(*[[y.min(), y.max()]] * 2, color=drawing.GREY, lw=0.8)
        for part, colour in ((~missed, drawing.BLUE), (missed, drawing.ORANGE)):
            bars = np.c_[lower[part], upper[part], np.full(part.sum(), np.nan)].ravel()
            axes.plot(y[part].repeat(3), bars, color=colour, lw=0.7, alpha=0.35)
            axes.plot(y[part], mean[part], "o", color=colour, ms=4 if len(y) < 300 else 2.5, alpha=0.85)
        # One very wide interval must not flatten the rest.
        low, high = min(y.min(), mean.min()), max(y.max(), mean.max())
        if high > low:
            axes.set_ylim(low - 0.1 * (high - low), high + 0.1 * (high - low))
        drawing.key(axes, [("● inside its 95% interval", drawing.BLUE), ("● outside it", drawing.ORANGE)])
        return figure

    caption = "A perfect model would put every point on the line. Bars are 95% intervals."
    if len(shown) < len(rows):
        caption += f" {len(shown):,} of the {len(rows):,} rows are shown, evenly picked."
    return Chart("predicted-observed", "Predicted against observed", caption, shown, draw)


def _alpha_pi(levels: np.ndarray) -> Chart:
    curve = coverage_curve(levels)
    strays = curve[curve["outside"] != 0]

    def draw() -> Figure:
        figure, axes = drawing.plot("Level α of the interval", "Share of results inside")
        axes.fill_between(curve["level"], curve["band_low"], curve["band_high"], color=drawing.PALE, lw=0)
        axes.plot([0, 1], [0, 1], color=drawing.GREY, lw=0.8)
        axes.vlines(0.95, *coverage_band(len(levels), 0.95), color=drawing.INK, lw=1.2)
        axes.plot(curve["level"], curve["share_inside"], color=drawing.BLUE, clip_on=False)
        axes.plot(strays["level"], strays["share_inside"], "o", color=drawing.ORANGE, clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1))
        entries = [("━ observed", drawing.BLUE), ("■ sampling band", drawing.GREY)]
        drawing.key(axes, entries + [("● outside it", drawing.ORANGE)] * bool(len(strays)))
        return figure

    caption = (
        f"The curve {'leaves' if len(strays) else 'stays in'} the band. Below it the intervals are too "
        "narrow, and above it too wide. With true intervals, the whole curve would stay in the band at "
        f"least 95 times in 100 on {len(levels):,} independent rows. The black bar is the stricter range "
        "for the 95% intervals alone."
    )
    return Chart("alpha-pi", "Coverage at every level (α-PI plot)", caption, curve, draw)


def _scores(scores: Mapping[str, Any], rows: pd.DataFrame) -> Table:
    floor = criteria.iae_noise_floor(scores["rows"])
    intervals = [f"{scores['coverage']:.1%}", f"{scores['iae']:.3f}", format_number(scores["pva"])]
    lines = [["This model", format_q2(scores["q2"]), format_number(scores["rmse"]), *intervals]]
    if "expected_rmse" in scores:
        lines.append(["This model's own forecast", "", format_number(scores["expected_rmse"]), "", "", ""])
    for column, name in (("plain_gp", "Plain Gaussian process"), ("random_forest", "Random forest")):
        if column in rows:
            error = np.sqrt(np.mean((rows["observed"] - rows[column]) ** 2))
            lines.append([name, format_q2(scores[f"q2_{column}"]), format_number(error), "", "", ""])
    caption = f"Sampling noise alone gives an IAE of about {floor:.3f}."
    return Table("", ["Model", "Q²", "RMSE", "95% coverage", "IAE", "PVA"], lines, ["Model"], caption)


def _by_part(parts: pd.DataFrame) -> Table:
    faults = {"coverage": "intervals too narrow", "error": "clearly worse", "": ""}
    lines = [
        [
            f"{row.column} {row.part}",
            row.rows,
            format_q2(row.q2),
            format_number(row.rmse),
            f"{row.coverage:.0%}",
            faults[row.fault],
        ]
        for row in parts.sort_values("fault", ascending=False, kind="stable").head(_MOST_PARTS).itertuples()
    ]
    header = ["Part", "Rows", "Q² within it", "RMSE", "95% coverage", "Fault"]
    return Table(
        "Scores by level and by region", header, lines, ["Part", "Fault"], folded=not parts["fault"].any()
    )


def suspect_sections(model: Model) -> list[Section]:
    if not model.left_out:
        return []
    lines = [
        [
            str(row.Index),
            row.column,
            f"{row.value:.10g}",
            "" if np.isnan(row.expected) else alike(model.ensemble.runs.y)(row.expected),
            row.reason,
        ]
        for row in model.suspects.head(_MOST_PARTS).itertuples()
    ]
    table = Table("", ["Row", "Column", "Value", "Expected", "Why"], lines, ["Row", "Column", "Why"])
    return [
        Section(
            "suspects", "Suspect runs", ["The model and its scores do without these runs."], tables=[table]
        )
    ]


def _worst(model: Model, rows: pd.DataFrame) -> Table:
    worst = rows.sort_values("level", ascending=False, kind="stable").head(5)
    lines = [
        list(map(alike(model.ensemble.runs.y), row))
        for row in worst[["observed", "mean", "lower", "upper"]].values
    ]
    header = ["Observed", "Predicted", "95% from", "to"]
    if "run" in worst:
        inputs = model.schema.decode(model.runs.points.take(worst["run"].to_numpy())).iloc[:, :8]
        for line, (_, run) in zip(lines, inputs.iterrows(), strict=True):
            line.append(
                ", ".join(f"{name} = {f'{v:.8g}' if isinstance(v, float) else v}" for name, v in run.items())
            )
        header.append("Inputs" if len(model.schema.columns) <= 8 else "First inputs")
    return Table("The most surprising results", header, lines, header[4:], folded=True)
