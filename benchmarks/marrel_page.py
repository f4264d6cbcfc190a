"""The page and figures of `benchmarks.marrel`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from benchmarks.marrel_functions import STUDIES, TEST_ROWS
from benchmarks.pages import markdown, save_figure, write_page
from catsearch.estimation.nsga2 import Tradeoff
from catsearch.gp.criteria import iae_noise_floor

METHODS = {
    (LIKELIHOOD := "maximum likelihood"): "No priors, unrestricted, 8 starts",
    (
        RESCALED := "rescaled variance"
    ): "The same point, with the variance times the leave-one-out mean of e²/s²",
    (ROBUST := "robust prior"): "The jointly robust prior, with Student's law",
    (LOO := "leave-one-out"): "The least leave-one-out error, then the variance rescaled",
    (NSGA2 := "NSGA-II"): "80 individuals for 50 generations from that optimum; default floors and rule",
    (LEAST_IAE := "NSGA-II, least IAE"): "The far end of the same front",
    (PRIORS := "priors"): "`GPRegressor`'s defaults: the restricted likelihood under shrinkage priors",
    (PRIORS_NSGA2 := "priors, small NSGA-II"): "12 individuals for 4 generations from that point",
}
CASE = ["function", "kernel", "nugget", "seed"]
ALLOWED_ERROR = 1.05


class Landscape(NamedTuple):
    inputs: tuple[str, ...]
    lengths: np.ndarray
    criteria: np.ndarray  # NLL, 1 - Q², PVA and IAE; each by the second length, then the first
    tradeoff: Tradeoff


def against(results: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """With each row's change in IAE and log ratio of errors, from the baseline on the same case."""
    both = results.merge(results[results["method"] == baseline], on=CASE, suffixes=("", "_0"))
    return both.assign(
        change=both["iae"] - both["iae_0"], log_ratio=np.log((1 - both["q2"]) / (1 - both["q2_0"])) / 2
    )


def comparison(rows: pd.DataFrame) -> pd.Series:
    # Covariances fitted to one design are not independent, so the designs give the standard error.
    by_design = rows.groupby(["function", "seed"])["change"].mean()
    counts = [
        (rows["change"] < -1e-4).sum(),
        (rows["change"].abs() <= 1e-4).sum(),
        (rows["change"] > 1e-4).sum(),
    ]
    return pd.Series(
        {
            "IAE before": rows["iae_0"].mean(),
            "IAE after": rows["iae"].mean(),
            "Change ± standard error": f"{by_design.mean():+.3f} ± {by_design.sem():.3f}",
            "Better / same / worse": " / ".join(map(str, counts)),
            "Error ratio": np.exp(rows["log_ratio"].mean()),
            "Largest error ratio": np.exp(rows["log_ratio"].max()),
        }
    )


def verdicts(rows: pd.DataFrame) -> pd.DataFrame:
    table = rows.groupby("function", sort=False)[rows.columns].apply(comparison)
    table.loc["All"] = comparison(rows)
    met = (table["IAE after"] < table["IAE before"]) & (table["Error ratio"] <= ALLOWED_ERROR)
    return table.assign(Aim=np.where(met, "met", "**missed**")).rename_axis("Function")


def by_method(rows: pd.DataFrame) -> pd.DataFrame:
    means = rows.groupby("method", sort=False).mean(numeric_only=True).rename_axis("Method")
    names = {
        "q2": "Q²",
        "log_ratio": "Error ratio",
        "iae": "IAE",
        "loo_iae": "Leave-one-out IAE",
        "pva": "PVA",
    }
    names["coverage"] = "Coverage at 95%"
    return means.assign(log_ratio=np.exp(means["log_ratio"]))[list(names)].rename(columns=names)


def by_covariance(rows: pd.DataFrame) -> pd.DataFrame:
    shown = [LIKELIHOOD, RESCALED, ROBUST, NSGA2]
    means = rows.groupby(["Covariance", "method"], sort=False)[["q2", "iae"]].mean()
    cells = means["q2"].map("{:.3f}".format) + " / " + means["iae"].map("{:.3f}".format)
    return cells.unstack().loc[rows["Covariance"].unique(), shown]


def failures(rows: pd.DataFrame) -> str:
    cells = rows.groupby(["function", "Covariance"], sort=False)[rows.columns].apply(comparison)
    failing = cells[(cells["IAE after"] >= cells["IAE before"]) | (cells["Error ratio"] > ALLOWED_ERROR)]
    text = f"In {len(failing)} of the {len(cells)} settings, IAE does not fall or the error rises by over 5%."
    return text + (
        "\n\n" + markdown(failing.rename_axis(["Function", "Covariance"]), "{:.3f}") if len(failing) else ""
    )


def against_rescaling(results: pd.DataFrame) -> str:
    iae = results.groupby("method")["iae"].mean()
    return (
        "Rescaling the variance needs no search and changes no mean. Its held-out IAE averages "
        f"{iae[RESCALED]:.3f}, against NSGA-II's {iae[NSGA2]:.3f}."
    )


def landscape_figure(landscape: Landscape) -> Figure:
    figure = Figure((8, 7), layout="constrained")
    figure.suptitle("G-Sobol, 2 inputs: the criteria over the length-scales (darker is better)")
    nll, error, pva, iae = landscape.criteria
    panels = {
        "NLL above its minimum": (nll - nll.min(), [0, 1, 2, 4, 8, 16, 32, 64]),
        "Leave-one-out 1 - Q², over its minimum": (error / error.min(), [1, 1.1, 1.25, 1.5, 2, 4, 8, 16]),
        "Leave-one-out PVA": (pva, [0, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2]),
        "Leave-one-out IAE": (iae, [0, 0.03, 0.045, 0.06, 0.08, 0.1, 0.15, 0.2]),
    }
    front, points = landscape.tradeoff.front, np.exp(landscape.tradeoff.thetas)
    shades = ["#08306b", "#08519c", "#2171b5", "#4292c6", "#6baed6", "#9ecae1", "#c6dbef", "#eff5fc"]
    for axes, (title, (values, levels)) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        filled = axes.contourf(
            landscape.lengths, landscape.lengths, values, levels, colors=shades, extend="max"
        )
        figure.colorbar(filled, format="%g")
        axes.plot(*points.T, ".", color="#f28e2b", markersize=4, label="NSGA-II's front")
        axes.plot(
            *points[front["optimum"]].T,
            "o",
            color="white",
            markeredgecolor="black",
            markersize=9,
            label="maximum likelihood",
        )
        axes.plot(
            *points[front["chosen"]].T,
            "X",
            color="#f28e2b",
            markeredgecolor="black",
            markersize=9,
            label="default point",
        )
        axes.set(
            xscale="log",
            yscale="log",
            xlabel=f"length of {landscape.inputs[0]}",
            ylabel=f"length of {landscape.inputs[1]}",
        )
        axes.set_title(title, fontsize=10)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def spread_figure(results: pd.DataFrame) -> Figure:
    figure = Figure((9, 5.5), layout="constrained")
    figure.suptitle("Held-out scores over all covariances and seeds (lower is better)")
    grid = figure.subplots(2, len(STUDIES), sharey=True)
    for column, (name, rows) in zip(grid.T, results.groupby("function", sort=False), strict=True):
        column[0].set_title(name, fontsize=10)
        measures = {"IAE": rows["iae"], "error, √(1 - Q²)": np.sqrt(1 - rows["q2"])}
        for axes, (label, values) in zip(column, measures.items(), strict=True):
            samples = [values[rows["method"] == method] for method in METHODS]
            axes.boxplot(
                samples,
                orientation="horizontal",
                tick_labels=None,
                whis=(0, 100),
                medianprops={"color": "#c65d00"},
            )
            axes.set_xlabel(label)
            axes.set_xlim(left=0)
    grid[0, 0].set_yticks(range(1, len(METHODS) + 1), METHODS)
    grid[0, 0].invert_yaxis()
    return figure


def write_results(results: pd.DataFrame, landscape: Landscape, out: Path) -> None:
    results = results.assign(Covariance=results["kernel"] + np.where(results["nugget"], ", nugget", ""))
    plain, shrunk = against(results, LIKELIHOOD), against(results, PRIORS)
    default = plain[plain["method"] == NSGA2]
    blocks = [
        "This extends the studies of Marrel and Iooss (2024) to held-out rows. Each function is fitted "
        f"with four tensorised covariances, with and without a nugget, on {results['seed'].nunique()} "
        f"Latin hypercubes, and scored on {TEST_ROWS:,} independent rows. IAE is the mean gap between the "
        "stated and the actual coverage of the intervals. Scores are means; error ratios are geometric "
        "means. Every fit is in [marrel.csv](marrel.csv).",
        markdown(pd.Series(METHODS, name="What it is").rename_axis("Method").to_frame()),
        "## NSGA-II's default point against maximum likelihood",
        "The aim is a lower held-out IAE, at no more than 5% more error. Cases count as the same mostly "
        "because the optimum was already at the noise floor, and was kept.",
        markdown(verdicts(default), "{:.3f}"),
        "The small search, against the point under priors from which it starts:",
        markdown(verdicts(shrunk[shrunk["method"] == PRIORS_NSGA2]), "{:.3f}"),
        "## Where NSGA-II does not help",
        failures(default),
        f"It also overrates itself: its leave-one-out IAE averages {default['loo_iae'].mean():.3f}, "
        f"against {default['iae'].mean():.3f} on held-out rows. Its 95% intervals cover "
        f"{default['coverage'].mean():.1%} of those rows, and maximum likelihood's "
        f"{default['coverage_0'].mean():.1%}.",
        against_rescaling(results),
        "## All methods",
        save_figure(spread_figure(results), out / "marrel-scores.svg"),
        "Boxes show quartiles, and whiskers the extremes.",
    ]
    for name, rows in plain.groupby("function", sort=False):
        runs = STUDIES[name].runs
        blocks += [
            f"### {name}, {runs} runs",
            f"A perfect model's leave-one-out IAE would average {iae_noise_floor(runs):.3f}.",
            markdown(by_method(rows), "{:.3f}"),
            "Held-out Q² / IAE by covariance:",
            markdown(by_covariance(rows)),
        ]
    blocks += [
        "## Landscapes",
        "Matérn 5/2 with no nugget, on the first design whose optimum has an IAE above the noise floor. "
        "Lengths are relative to each input's range.",
        save_figure(landscape_figure(landscape), out / "marrel-landscapes.svg"),
    ]
    write_page(out / "marrel.md", "Estimating hyperparameters for intervals that hold", "marrel", blocks)
