"""How often the interval for the 95% output quantile holds: python -m benchmarks.analysis_quantiles"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import qmc

from benchmarks.analysis_output import laws_of, publish, timed
from benchmarks.problems import PROBLEMS, split
from catsearch import CatSearchRegressor, propagate


def true_quantile(name: str, p: float) -> float:
    """From the function itself, at 2^20 Sobol points for each combination of levels."""
    problem = PROBLEMS[name]
    unit = qmc.Sobol(len(problem.ranges), rng=1).random_base2(20)
    x = dict(zip(problem.ranges, qmc.scale(unit, *zip(*problem.ranges.values(), strict=True)).T, strict=True))
    levels = (dict(zip(problem.levels, values, strict=True)) for values in product(*problem.levels.values()))
    return float(np.quantile([problem.function(**x, **hidden) for hidden in levels], p))


def measure(name: str, n: int, designs: int) -> dict[str, object]:
    truth, found = true_quantile(name, 0.95), []
    for seed in range(designs):
        train = split(name, n, seed)[0]
        model, _ = timed(CatSearchRegressor(n_jobs=1).fit, train.drop(columns="y"), train["y"])
        found.append(timed(propagate, model, laws_of(name, train))[0].quantile(0.95))
    table = pd.DataFrame(map(vars, found))
    error = np.sqrt(np.mean((table["estimate"] - truth) ** 2))
    held = (table["lower"] <= truth) & (truth <= table["upper"])
    return {
        "function": name,
        "runs": n,
        "intervals that hold": f"{held.sum()} of {designs}",
        "mean width / RMSE": (table["upper"] - table["lower"]).mean() / error,
        "RMSE, % of the quantile": 100 * error / truth,
        "model error, %": 100 * table["model_error"].mean() / truth,
        "Monte Carlo error, %": 100 * table["monte_carlo_error"].mean() / truth,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", type=int, default=40)
    designs = parser.parse_args().designs
    rows = [measure(name, n, designs) for name in ("borehole", "piston") for n in PROBLEMS[name].sizes[:2]]
    publish(
        "quantiles",
        "The 90% interval for the 95% output quantile",
        f"python -m benchmarks.analysis_quantiles --designs {designs}",
        "Default preset, at the first two published sizes, with uniform laws. An exact Gaussian interval "
        "would be 3.29 times as wide as the root-mean-square error (RMSE).",
        pd.DataFrame(rows),
    )


if __name__ == "__main__":
    main()
