"""Performance profiles from the results of `benchmarks.carpintero`, as tables and figures."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import wilcoxon

from benchmarks import problems
from benchmarks.pages import markdown, save_figure, write_page

LARGEST_RATIO = 10_000
WHOLE_SPACE_TRIALS = 60
_SMALLEST_ERROR = 1e-8  # below it, 1 - Q² is lost in round-off
_CASE = ["problem", "runs", "seed"]
_FAMILIES = {"search": "black", "Nested": "tab:orange", "H": "tab:blue", "EHH": "tab:blue", "": "tab:green"}
_FAINT = {"color": "0.82", "linewidth": 0.8, "zorder": 1}
_LINES = {
    "search": {"color": "black", "linewidth": 2},
    "search, Matérn 5/2 only": {"color": "black", "linestyle": "--"},
    "search, fast": {"color": "black", "linestyle": ":"},
} | {
    method: {"color": f"C{k}"}
    for k, method in enumerate(
        ["He_NC", "Nested_He_He_MSD", "LVGP", "Nested_He_He", "CS", "Nested_He_He_LV", "EHH"]
    )
}


def ratios(costs: pd.DataFrame) -> pd.DataFrame:
    """Each method's cost (columns) over the least of all methods, case by case (rows)."""
    return costs.div(costs.min(axis=1), axis=0)


def areas(costs: pd.DataFrame) -> pd.Series:
    """The area under each Dolan-Moré profile, on a log axis from 1 to LARGEST_RATIO. The most is 1."""
    return (1 - np.log(ratios(costs).clip(upper=LARGEST_RATIO)) / np.log(LARGEST_RATIO)).mean()


def _wide(results: pd.DataFrame, value: str) -> pd.DataFrame:
    """Cases by (effort, method), for the methods that ran on all of these cases."""
    return results.pivot(index=_CASE, columns=["effort", "method"], values=value).dropna(axis=1)


def _colour(method: str) -> str:
    return next(colour for start, colour in _FAMILIES.items() if method.startswith(start))


def _area_table(errors: pd.DataFrame) -> str:
    table = areas(errors).unstack("effort")
    table["long"] = table["long"].fillna(table.pop("search"))
    typical = np.exp(np.log(errors.drop(columns="short", level="effort")).mean()).droplevel("effort")
    table = table[["long", "short"]].assign(error=typical.map("{:.2g}".format))
    table.columns = ["Area", "Area, short optimisation", "Geometric mean RRMSE"]
    return markdown(table.sort_values("Area", ascending=False).rename_axis("Method"), "{:.3f}")


def _draw_profiles(suites: dict[str, pd.DataFrame], path: Path) -> str:
    figure = Figure(figsize=(11, 5.4), layout="constrained")
    figure.suptitle("Performance profiles of the error, with long optimisation")
    panels = figure.subplots(1, len(suites), sharey=True, squeeze=False)[0]
    for axes, (title, errors) in zip(panels, suites.items(), strict=True):
        relative = ratios(errors).drop(columns="short", level="effort").droplevel("effort", axis=1)
        limits = np.geomspace(1, min(2 * relative["CS"].max(), LARGEST_RATIO), 150)
        for method in [*_LINES, *relative.columns.difference(list(_LINES))]:
            if method in relative:
                style = _LINES[method] | {"label": method} if method in _LINES else _FAINT
                share = (relative[method].to_numpy()[:, None] <= limits).mean(axis=0)
                axes.step(limits, share, where="post", **style)
        axes.set(xscale="log", title=title, xlabel="Error over the best method's, at most", ylim=(0, 1.02))
    panels[0].set_ylabel("Share of the data sets")
    panels[0].plot([], [], label="other kernels", **_FAINT)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    return save_figure(figure, path)


def _front(results: pd.DataFrame) -> pd.DataFrame:
    """Each method's error and time over all data sets, and whether any other beats it on both."""
    errors, seconds = _wide(results, "rrmse"), _wide(results, "seconds")
    points = pd.DataFrame({"error": areas(errors), "time": areas(seconds), "seconds": seconds.median()})
    scores = points[["error", "time"]].to_numpy()
    return points.assign(front=[not (scores > own).all(axis=1).any() for own in scores])


def _draw_front(points: pd.DataFrame, path: Path) -> str:
    figure = Figure(figsize=(9, 5.6), layout="constrained")
    figure.suptitle("Error against time, on all data sets")
    axes, front = figure.subplots(), points[points["front"]].sort_values("time")
    axes.plot(front["time"], front["error"], color="0.6", zorder=1)
    for (effort, method), point in points.iterrows():
        colour = _colour(method)
        face = "white" if effort == "short" else colour
        axes.plot(point["time"], point["error"], "o", color=colour, markerfacecolor=face)
    height = np.inf
    named = points[points["front"] | points.index.isin(["search"], "effort")].sort_values("time")
    for (effort, method), point in named.iterrows():
        # Nearer names would overlap.
        if effort == "search" or height - point["error"] > 0.04 * np.ptp(points["error"]):
            axes.annotate(
                method, (point["time"], height := point["error"]), (6, 4), textcoords="offset points"
            )
    axes.margins(x=0.12, y=0.08)
    keys = {"search": "search", "nested": "Nested", "hypersphere, low rank": "H", "others": ""}
    for label, start in keys.items():
        axes.plot([], [], "o", color=_FAMILIES[start], label=label)
    axes.plot([], [], "o", color="grey", markerfacecolor="white", label="short optimisation")
    axes.set(
        xlabel="Area of the time profile (more is faster)",
        ylabel="Area of the error profile (more is better)",
    )
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    return save_figure(figure, path)


def _front_table(points: pd.DataFrame) -> str:
    front = points[points["front"]].sort_values("time").drop(columns="front").reset_index()
    front.columns = ["Optimisation", "Method", "Error area", "Time area", "Median CPU seconds"]
    return markdown(front.set_index("Method"), "{:.3f}")


def _sampler_table(results: pd.DataFrame, method: str) -> list[str]:
    pair = [method, f"{method}, random"]
    both = results[results["method"].isin(pair)]
    errors, evidence = (_wide(both, value)["search"][pair] for value in ("rrmse", "log_evidence"))
    gaps = np.log(errors.iloc[:, 1] / errors.iloc[:, 0])
    table = pd.DataFrame(
        {
            "Geometric mean RRMSE": np.exp(np.log(errors).mean()).map("{:.3g}".format),
            "Data sets with the lower error": errors.lt(errors.max(axis=1), axis=0).sum(),
            "With log evidence higher by over 1": evidence.gt(evidence.min(axis=1) + 1, axis=0).sum(),
        }
    )
    test = (
        f"Random choice has {np.exp(gaps.mean()):.2f} times optuna's error (geometric mean; "
        f"two-sided Wilcoxon test on the log ratios, p = {wilcoxon(gaps).pvalue:.2g})."
    )
    return [markdown(table.set_axis(pd.Index(["optuna", "random"], name="Sampler"))), test]


def write_results(results: pd.DataFrame, preset: str, folder: Path) -> None:
    results = results.assign(rrmse=results["rrmse"].clip(lower=_SMALLEST_ERROR))
    compared = results[~results["method"].str.contains("random|whole space")]
    known = compared["problem"].map(lambda name: bool(problems.PROBLEMS[name].groups))
    parts = {"Known groups": compared[known], "No known groups": compared[~known], "All": compared}
    suites = {
        f"{title}, {len(part.groupby(['problem', 'runs']))} data sets": _wide(part, "rrmse")
        for title, part in parts.items()
        if len(part)
    }
    points = _front(compared)
    blocks = [
        "[docs/papers.md](../docs/papers.md) defines methods and areas, and compares the outcome with "
        f"the paper's. Designs for each data set: {results['seed'].nunique()}. Failed fits: "
        f'{np.isinf(results["rrmse"]).sum()}. The search has preset "{preset}", with transforms, trends and '
        "sums switched off. Every fit is in [carpintero.csv](carpintero.csv).",
        _draw_profiles(dict(list(suites.items())[:-1]), folder / "carpintero-profiles.svg"),
        *(block for title, errors in suites.items() for block in (f"## {title}", _area_table(errors))),
        "## Error against time",
        _draw_front(points, folder / "carpintero-front.svg"),
        "The methods that no other beats on both:",
        _front_table(points),
        "## Optuna against random choice of proposals",
        "With transforms, trends and sums switched off, as above:",
        *_sampler_table(results, "search"),
        f'On the whole default space, with {WHOLE_SPACE_TRIALS} trials at the effort of preset "fast":',
        *_sampler_table(results, "whole space"),
    ]
    write_page(folder / "carpintero.md", "Carpintero Perez et al. (2025), rerun", "carpintero", blocks)
