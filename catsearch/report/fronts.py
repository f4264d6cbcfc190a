"""Figures of the two Pareto fronts: among structures, and among the leader's hyperparameters."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from catsearch.data.text import listed
from catsearch.gp.criteria import iae_noise_floor
from catsearch.kernels.base import flagged
from catsearch.model.fitted import Model
from catsearch.model.front import CRITERIA, TRADE_OFF
from catsearch.report import drawing
from catsearch.report.parts import Chart

NAMES = {
    "log_evidence": "Log evidence",
    "bic": "BIC",
    "n_parameters": "Parameters",
    "loo_rmse": "Leave-one-out error",
    "miscalibration": "Miscalibration",
    "loo_q2": "Leave-one-out Q²",
    "loo_iae": "Leave-one-out IAE",
    "loo_pva": "Leave-one-out PVA",
    "refit_q2": "Refit Q²",
    "refit_coverage_error": "Coverage error",
    "refit_instability": "Instability",
    "seconds": "Seconds",
}


def anchor(row: int) -> str:
    """The id of a candidate's row in the page."""
    return f"candidate-{row}"


def choices(board: pd.DataFrame) -> pd.DataFrame:
    """The front and the leader, the simplest first."""
    chosen = board["pareto"] | board["simplest"] | (board.index == board["weight"].idxmax())
    return board[chosen].sort_values(["n_parameters", "loo_rmse"], ascending=[True, False], kind="stable")


def front_charts(model: Model) -> list[Chart]:
    board, charts = model.leaderboard, []
    # Files from before the error was recorded have Q², from which it follows.
    board["loo_rmse"] = board["loo_rmse"].fillna(np.sqrt(1 - board["loo_q2"]) * model.ensemble.runs.y.std())
    board = board[board["n_parameters"].notna() & (board["loo_rmse"] > 0)]
    if len(board) > 1:
        charts.append(_structures(board, model))
    if (front := model.candidates.nsga2_front) is not None:
        charts.append(_hyperparameters(front, len(model.ensemble.runs)))
    return charts


def _axis(name: str) -> str:
    return f"{NAMES.get(name, name)} ({'higher' if CRITERIA[name] else 'lower'} is better)"


def _structures(board: pd.DataFrame, model: Model) -> Chart:
    """All candidates as dots, and in the margin the number of each choice, where none can hide another."""
    chosen, heaviest = choices(board), board["weight"].idxmax()
    leader = model.candidates.board["weight"].idxmax()  # networks and ridges can lead, and have no dot
    colours = {
        row: drawing.ORANGE if tier > 0 else drawing.BLUE for row, tier in chosen["miscalibration"].items()
    }
    colours |= {} if board.loc[heaviest, "pareto"] else {heaviest: drawing.INK}
    ceiling = max(1.1 * model.ensemble.runs.y.std(), chosen["loo_rmse"].max())
    errors = board["loo_rmse"].clip(upper=ceiling)

    def draw() -> Figure:
        height = max(3.0, 0.17 * len(chosen))
        figure = Figure((drawing.WIDTH, height + 0.9))
        axes = drawing.axes_at(figure, 0.82, 0.52, 2.4, height)
        drawing.name_axes(axes, "Parameters", f"Leave-one-out error of {model.schema.target}")
        drawing.log_ticks(
            axes, (board["n_parameters"].min(), board["n_parameters"].max()), (errors.min(), errors.max())
        )
        others = board.drop(chosen.index)
        dots = axes.scatter(
            others["n_parameters"], errors[others.index], 14, drawing.GREY, alpha=0.5, linewidths=0
        )
        dots.set_urls([f"#{anchor(row)}" for row in others.index])
        places = np.linspace(0.98, 0.02, max(len(chosen), 8))
        for place, row in zip(
            places, chosen.sort_values("loo_rmse", ascending=False, kind="stable").index, strict=False
        ):
            point, link = (board.loc[row, "n_parameters"], errors[row]), f"#{anchor(row)}"
            marks = flagged({"simplest": board.loc[row, "simplest"], "leader": row == leader})
            text = f"No. {row} {', '.join(marks)}".strip()
            tie = {"arrowstyle": "-", "color": colours[row], "lw": 0.4, "alpha": 0.55, "relpos": (0, 0.5)}
            axes.annotate(
                text,
                point,
                (1.04, place),
                textcoords="axes fraction",
                arrowprops=tie,
                color=colours[row],
                size=8.5,
                va="center",
                weight="bold" if marks else "normal",
                url=link,
            )
            marker = "*" if board.loc[row, "simplest"] else "D" if row == leader else "o"
            looks: dict[str, Any] = {"marker": marker, "edgecolors": "white", "linewidths": 0.6, "zorder": 3}
            axes.scatter(point[0], point[1], 120 if marker == "*" else 32, colours[row], **looks).set_urls(
                [link]
            )
        entries = [("● on the front", drawing.BLUE), ("● on it, but miscalibrated", drawing.ORANGE)]
        drawing.key(axes, [*entries, ("● beaten by another", drawing.GREY)])
        return figure

    criteria = listed(NAMES.get(name, name).lower() for name in model.candidates.front_criteria)
    caption = (
        f"All {len(board)} fitted candidates. None beats one on the front on all of {criteria}. The star "
        "marks the simplest whose error is within one standard error of the least. Click a point to go to "
        "its row."
    )
    if (board["loo_rmse"] > ceiling).any():
        caption += " Those that do worse than the mean stand at the top edge."
    columns = dict.fromkeys([*TRADE_OFF, *model.candidates.front_criteria, "pareto", "simplest", "weight"])
    numbers = board[list(columns)].reset_index()
    return Chart("pareto-front", "Pareto front of structures", caption, numbers, draw)


def _hyperparameters(front: pd.DataFrame, n_rows: int) -> Chart:
    floor = iae_noise_floor(n_rows)
    points = front[["nll", "loo_iae"]].to_numpy()
    feasible, chosen, optimum = (front[name].to_numpy(bool) for name in ("feasible", "chosen", "optimum"))

    def draw() -> Figure:
        figure, axes = drawing.plot("Negative log-likelihood (lower is better)", _axis("loo_iae"))
        axes.axhspan(0, floor, color=drawing.PALE, lw=0)
        axes.text(0.02, 0.03, "noise floor", color=drawing.BLUE, size=8.5, transform=axes.transAxes)
        axes.plot(*points[~feasible].T, "x", color=drawing.GREY, mew=1)
        axes.plot(*points[feasible].T, "o", color=drawing.BLUE)
        axes.plot(*points[optimum].T, "D", color=drawing.INK, ms=5.5)
        axes.plot(*points[chosen].T, "o", mfc="none", mec=drawing.ORANGE, mew=1.6, ms=13)
        axes.margins(x=0.08)
        axes.set_ylim(0, 1.15 * max(floor, points[:, 1].max()))
        entries = [("● front", drawing.BLUE), ("◆ likeliest", drawing.INK), ("○ chosen", drawing.ORANGE)]
        drawing.key(axes, entries if feasible.all() else [*entries, ("× Q² too low", drawing.GREY)])
        return figure

    caption = (
        "The leading structure's trade-off between likelihood and true intervals. A perfect model "
        f"would score an IAE of about {floor:.3f} on {n_rows:,} runs, so points in the shaded band are tied."
    )
    if not feasible.any():
        caption += " No point meets the floor on Q², so the most accurate one was chosen."
    return Chart(
        "nsga2-front", "NSGA-II front of hyperparameters", caption, front.assign(noise_floor=floor), draw
    )
