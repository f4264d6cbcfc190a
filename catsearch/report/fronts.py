"""Figures of the two Pareto fronts: among structures, and among the leader's hyperparameters."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from catsearch.gp.criteria import iae_noise_floor
from catsearch.model.fitted import Model
from catsearch.model.front import CRITERIA
from catsearch.report import drawing
from catsearch.report.parts import Chart

NAMES = {
    "log_evidence": "Log evidence",
    "bic": "BIC",
    "n_parameters": "Parameters",
    "loo_q2": "Leave-one-out Q²",
    "loo_iae": "Leave-one-out IAE",
    "loo_pva": "Leave-one-out PVA",
    "refit_q2": "Refit Q²",
    "refit_coverage_error": "Coverage error",
    "refit_instability": "Instability",
    "seconds": "Seconds",
}
_MOST_POINTS = 40


def front_charts(model: Model) -> list[Chart]:
    names = list(dict.fromkeys(model.candidates.front_criteria))
    board = model.leaderboard.dropna(subset=names)
    board = board[board["rows"] == board["rows"].max()]
    # Hopeless candidates would squeeze the interesting ones into a corner.
    board = board[board["pareto"] | (board["log_evidence"].rank(ascending=False) <= _MOST_POINTS)]
    axes = [*names, "loo_q2" if names[-1] != "loo_q2" else "bic"] if len(names) % 2 else names
    pairs = list(zip(axes[::2], axes[1::2], strict=True))[:2] if len(board) > 1 else []
    charts = [_structures(board, pair, names, number) for number, pair in enumerate(pairs, 1)]
    if (front := model.candidates.nsga2_front) is not None:
        charts.append(_hyperparameters(front, len(model.ensemble.runs)))
    return charts


def _axis(name: str) -> str:
    return f"{NAMES.get(name, name)} ({'higher' if CRITERIA[name] else 'lower'} is better)"


def _structures(board: pd.DataFrame, pair: tuple[str, str], criteria: list[str], number: int) -> Chart:
    points, on_front = board[list(pair)].to_numpy(), board["pareto"].to_numpy()

    def draw() -> Figure:
        figure, axes = drawing.plot(*map(_axis, pair))
        axes.plot(*points[~on_front].T, "o", color=drawing.GREY, alpha=0.6)
        axes.plot(*points[on_front].T, "o", color=drawing.BLUE, ms=6.5)
        axes.margins(0.09)
        _number(axes, points, board.index, board["pareto"] | (len(board) <= 12))
        drawing.key(axes, [("● on the front", drawing.BLUE), ("● beaten by another", drawing.GREY)])
        return figure

    if number == 1:
        caption = (
            f"No candidate beats one on the front on all of: {', '.join(NAMES.get(n, n) for n in criteria)}. "
            "Numbers are those of the leaderboard."
        )
    else:
        caption = "The same candidates, on further criteria."
    numbers = board[[*dict.fromkeys([*criteria, *pair]), "pareto", "weight"]].reset_index()
    title = "Pareto front of structures" if number == 1 else "Pareto front of structures, continued"
    return Chart(f"pareto-front-{number}", title, caption, numbers, draw)


def _number(axes: Axes, points: np.ndarray, names: pd.Index, wanted: pd.Series) -> None:
    """Number the wanted points, save where a number would cover an earlier one."""
    span = np.ptp(points, axis=0)
    span = np.where(span > 0, span, np.inf)
    taken = np.empty((0, 2))
    for point, name in zip(points[wanted.to_numpy()], names[wanted], strict=True):
        if not np.all(np.abs(taken - point) / span < 0.07, axis=1).any():
            axes.annotate(str(name), point, (4, 4), textcoords="offset points", size=8)
            taken = np.vstack([taken, point])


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
