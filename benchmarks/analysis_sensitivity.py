"""Sobol indices against their exact values: python -m benchmarks.analysis_sensitivity"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.analysis_output import publish, timed
from catsearch import CatSearchRegressor, sensitivity

SLOPES = {"a": 0.5, "b": 1.0, "c": 3.0, "d": 3.5}
OFFSETS = {"low": -0.5, "mid": 0.0, "high": 0.5}


def ishigami(seed: int, n: int = 150):
    """The table, the true laws, and the exact first and total indices."""
    x = np.pi * (2 * stats.qmc.LatinHypercube(3, rng=seed).random(n) - 1)
    y = np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2
    v1, v2, v13 = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * (1 / 18 - 1 / 50)
    exact = pd.DataFrame({"first": [v1, v2, 0], "total": [v1 + v13, v2, v13]}, ["x1", "x2", "x3"])
    laws = dict.fromkeys(exact.index, stats.uniform(-np.pi, 2 * np.pi))
    return pd.DataFrame(x, columns=exact.index).assign(y=y), laws, exact / (v1 + v2 + v13)


def mixed(seed: int, n: int = 100):
    """y = slope(kind) sin(2π x1) + 3 x2 + offset(grade), and x3 does nothing."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(stats.qmc.LatinHypercube(3, rng=rng).random(n), columns=["x1", "x2", "x3"])
    for name, levels in (("kind", SLOPES), ("grade", OFFSETS)):
        table[name] = rng.permutation(np.resize(list(levels), n))
    y = table.kind.map(SLOPES) * np.sin(2 * np.pi * table.x1) + 3 * table.x2 + table.grade.map(OFFSETS)
    slopes = np.array(list(SLOPES.values()))
    first = np.array([slopes.mean() ** 2 / 2, 9 / 12, 0, 0, np.var(list(OFFSETS.values()))])
    joint = slopes.var() / 2
    exact = pd.DataFrame({"first": first, "total": first + joint * np.array([1, 0, 0, 1, 0])}, table.columns)
    return (
        table.assign(y=y),
        dict.fromkeys(["x1", "x2", "x3"], stats.uniform()),
        exact / (first.sum() + joint),
    )


def measure(problem, n: int, seed: int) -> dict[str, float]:
    table, laws, exact = problem(seed, n)
    model, _ = timed(CatSearchRegressor(n_jobs=1).fit, table.drop(columns="y"), table["y"])
    default, stated = (timed(sensitivity, model, given)[0].loc[exact.index] for given in (None, laws))
    # An exact zero is held by an interval that starts within rounding of it.
    held = [exact[k].between(stated[f"{k}_lower"] - 1e-4, stated[f"{k}_upper"] + 1e-4) for k in exact]
    errors = [(found[exact.columns] - exact).abs().max(axis=None) for found in (default, stated)]
    return {"default": errors[0], "stated": errors[1], "held": np.mean(held)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds, rows = parser.parse_args().seeds, []
    for problem, n in ((ishigami, 150), (mixed, 100), (ishigami, 40), (mixed, 20)):
        found = pd.DataFrame([measure(problem, n, seed) for seed in range(seeds)])
        rows.append(
            [problem.__name__, n, found["default"].max(), found["stated"].max(), found["held"].mean()]
        )
    columns = [
        "function",
        "runs",
        "largest error, default laws",
        "largest error, true laws",
        "90% intervals that hold",
    ]
    publish(
        "sensitivity",
        "Sobol indices against exact values",
        f"python -m benchmarks.analysis_sensitivity --seeds {seeds}",
        f"Default preset, {seeds} Latin hypercubes each. The largest error is over all designs and all first "
        "and total indices. The last two rows have too few runs, and test the intervals.",
        pd.DataFrame(rows, columns=columns),
    )


if __name__ == "__main__":
    main()
