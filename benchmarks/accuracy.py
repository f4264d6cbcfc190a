"""Held-out error and calibration beside the peers: `python -m benchmarks.accuracy SUITE ... --models ...`.

New scores replace their like in reports/accuracy.csv, and the page and figure are redrawn from all of it.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from scipy.stats import gmean

from benchmarks.cases import SUITES, cases, scored
from benchmarks.pages import REPORTS, markdown, save_figure
from catsearch.procedure.presets import PRESETS

PEERS = ("botorch_mixed", "botorch_mixed_logs", "botorch_onehot", "sklearn_gp", "random_forest", "gpplus")
MARKERS = "osD^v<*x+"
SCORES = REPORTS / "accuracy.csv"
EXACT = 1e-4  # smaller errors count as this, so that one solved problem cannot carry a suite


def gains(scores: pd.DataFrame, preset: str) -> pd.DataFrame:
    """By problem and peer: how many times larger the peer's RRMSE and CRPS are."""
    peers = scores[~scores["model"].isin(PRESETS)].dropna(subset="rrmse")
    pairs = scores[scores["model"] == preset].merge(peers, on=["problem", "seed"], suffixes=("", "_peer"))
    for name in ("rrmse", "crps"):
        pairs[name] = pairs[f"{name}_peer"].clip(lower=EXACT) / pairs[name].clip(lower=EXACT)
    return pairs.groupby(["problem", "model_peer"], sort=False)[["rrmse", "crps"]].agg(gmean)


def summary(scores: pd.DataFrame, preset: str) -> dict[str, float]:
    ours, gain = scores[scores["model"] == preset], gains(scores, preset)
    hardest, single = gain["rrmse"].groupby("problem").min(), gain.groupby("model_peer").agg(gmean).min()
    return {
        "gain over each problem's best peer": gmean(hardest),
        "its median": hardest.median(),
        "its worst": hardest.min(),
        "gain over the best single peer": single["rrmse"],
        "the same for CRPS": single["crps"],
        "IAE": ours["iae"].mean(),
        "coverage at 95%": ours["cover95"].mean(),
        "worst problem's coverage": ours.groupby("problem")["cover95"].mean().min(),
        "reported over actual error, median": (ours["reported"] / ours["rrmse"]).dropna().median(),
        "leader's CRPS over the average's, median": (ours["leader_crps"] / ours["crps"]).median(),
    }


def error_against_time(scores: pd.DataFrame) -> Figure:
    suites, keys = scores["suite"].unique(), {}
    models = sorted(set(scores["model"]), key=lambda model: (model not in PRESETS, model))
    figure = Figure(figsize=(3.4 * len(suites) + 2, 3.6), layout="constrained")
    figure.suptitle("Held-out error against fitting time (geometric means)")
    for axes, suite in zip(figure.subplots(1, len(suites), squeeze=False)[0], suites, strict=True):
        rows = scores[scores["suite"] == suite].dropna(subset="rrmse")
        points = (
            rows.assign(rrmse=rows["rrmse"].clip(lower=EXACT)).groupby("model")[["fit_s", "rrmse"]].agg(gmean)
        )
        for model, point in points.iterrows():
            k, colour = models.index(model), "tab:blue" if model in PRESETS else "dimgrey"
            (keys[model],) = axes.plot(*point, MARKERS[k % len(MARKERS)], color=colour, fillstyle="none")
        axes.set(title=suite, xscale="log", yscale="log", xlabel="CPU seconds", ylabel="RRMSE")
    figure.legend([keys[model] for model in models], models, loc="outside right center", frameon=False)
    return figure


def write_page(scores: pd.DataFrame) -> None:
    blocks = [
        "# Accuracy",
        "Made by `python -m benchmarks.accuracy`; the method is in [Benchmarks](../docs/benchmarks.md).",
        save_figure(error_against_time(scores), REPORTS / "accuracy.svg"),
    ]
    for suite, rows in scores.groupby("suite", sort=False):
        presets = [name for name in PRESETS if name in set(rows["model"])]
        if not presets or rows["model"].isin(PRESETS).all():
            continue
        errors = rows.pivot_table(index="problem", columns="model", values="rrmse", aggfunc=gmean, sort=False)
        errors.loc["CPU seconds a fit"] = rows.dropna(subset="fit_s").groupby("model")["fit_s"].agg(gmean)
        blocks += [
            f"## {suite}, seeds {', '.join(map(str, np.unique(rows['seed'])))}",
            markdown(pd.DataFrame({name: summary(rows, name) for name in presets}).rename_axis(""), "{:.3g}"),
            "RRMSE, as a geometric mean over the seeds:",
            markdown(errors[presets + sorted(set(errors) - set(presets))], "{:.3g}"),
        ]
    (REPORTS / "accuracy.md").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--models", nargs="*", default=["fast", "balanced", *PEERS], help="presets and peers")
    parser.add_argument("--seeds", nargs="+", type=int, default=[11, 12])
    parser.add_argument("--tables", type=Path, help="the folder of the real tables")
    parser.add_argument("--jobs", type=int, default=1, help="fits at a time, each on one core")
    options = parser.parse_args()
    rows = Parallel(options.jobs)(
        delayed(scored)(suite, case, model)
        for suite in options.suites
        for model in options.models
        for case in cases(suite, options.seeds, options.tables)
    )
    scores = pd.concat([pd.read_csv(SCORES) if SCORES.exists() else None, pd.DataFrame(rows)])
    scores = scores.drop_duplicates(["suite", "model", "problem", "seed"], keep="last")
    scores = scores.sort_values("suite", key=lambda suites: suites.map(SUITES.index), kind="stable")
    scores.to_csv(SCORES, index=False, float_format="%.4g")
    write_page(scores)


if __name__ == "__main__":
    main()
