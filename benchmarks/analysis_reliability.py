"""Failure probabilities, and campaigns in which runs fail: python -m benchmarks.analysis_reliability"""

import argparse

import numpy as np
import pandas as pd
from scipy import integrate, stats

from benchmarks.analysis_output import publish, timed
from catsearch import CatSearchRegressor, design, propagate, suggest

NORMAL = {"a": stats.norm(), "b": stats.norm()}
FOUR_BRANCH_TRUTH = 4.46e-3
BATCHES, BATCH = 5, 8


def four_branch(X: pd.DataFrame) -> pd.Series:
    """The series system of Waarts (2000) with k = 6. It fails below 0."""
    gap, along = X["a"] - X["b"], (X["a"] + X["b"]) / np.sqrt(2)
    return np.minimum(3 + 0.1 * gap**2 - along.abs(), 6 / np.sqrt(2) - gap.abs()).rename("y")


def refined(seed: int, preset: str) -> list[float]:
    X = design(NORMAL, 20, random_state=seed)
    model = CatSearchRegressor(preset, n_jobs=1).fit(X, four_branch(X))
    for _ in range(BATCHES):
        batch = suggest(model, BATCH, "refine", limits={"y": (0, None)}, inputs=NORMAL, random_state=seed)
        model.add_runs(batch[list(NORMAL)], four_branch(batch))
    estimate, lower, upper = propagate(model, NORMAL, random_state=seed).below(0)
    return [
        seed,
        estimate,
        lower,
        upper,
        upper / lower,
        "yes" if lower <= FOUR_BRANCH_TRUTH <= upper else "no",
    ]


def rare(seed: int) -> list[float]:
    """y = (a + b + c) / sqrt(3) + d² / 10 for standard normal inputs, from 60 runs that reach to 5."""
    X, limit = design(dict.fromkeys("abcd", (-5, 5)), 60, random_state=seed), 4.95
    y = X[["a", "b", "c"]].sum(axis=1) / np.sqrt(3) + X["d"] ** 2 / 10
    truth = integrate.quad(
        lambda d: stats.norm.pdf(d) * stats.norm.sf(limit - d * d / 10), -12, 12, epsabs=0
    )[0]
    model, search = timed(CatSearchRegressor(n_jobs=1).fit, X, y)
    laws = dict.fromkeys("abcd", stats.norm())
    risk, seconds = timed(lambda: propagate(model, laws, random_state=seed).exceedance(limit))
    return [seed, truth, *risk, risk.estimate / truth, seconds / search]


# Each fails on a quarter of the unit cube.
REGIONS = {
    "slab": lambda X: X["a"] > 0.75,
    "corner": lambda X: (X["a"] > 0.5) & (X["b"] > 0.5),
    "slope": lambda X: X["a"] + X["b"] > 2 - np.sqrt(0.5),
}


def crashing(region: str, seed: int, preset: str) -> list[float]:
    """The percentage of later runs that fail, and the regret. The result rises into the region."""
    fails, cube = REGIONS[region], {name: {"low": 0, "high": 1} for name in "abc"}

    def result(X: pd.DataFrame) -> pd.Series:
        return -((X["a"] - 0.9) ** 2) - (X["b"] - 0.7) ** 2 - 0.5 * np.sin(3 * (X["c"] - 0.4)) ** 2

    X = design(cube, 16, random_state=seed)
    for _ in range(BATCHES):
        done = X[~fails(X)]
        model = CatSearchRegressor(preset, n_jobs=1).fit(done, result(done), failed=X[fails(X)])
        X = pd.concat(
            [X, suggest(model, BATCH, inputs=cube, random_state=seed)[list(cube)]], ignore_index=True
        )
    every = pd.DataFrame(stats.qmc.Sobol(3, rng=0).random(2**18), columns=list(cube))
    possible = result(every[~fails(every)])
    regret = (possible.max() - result(X[~fails(X)]).max()) / np.ptp(possible)
    return [100 * fails(X[16 + 2 * BATCH :]).mean(), 100 * max(regret, 0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--preset", default="fast")
    options = parser.parse_args()
    seeds, few = range(options.seeds), range(-(-options.seeds // 3))
    crashes = {name: [timed(crashing, name, seed, options.preset)[0] for seed in few] for name in REGIONS}
    publish(
        "reliability",
        "Failure probabilities and failing runs",
        f"python -m benchmarks.analysis_reliability --seeds {options.seeds} --preset {options.preset}",
        f"## The four-branch function\n\nIts probability is {FOUR_BRANCH_TRUTH}. `design` gives 20 runs, and "
        f"`suggest` refines the limit in {BATCHES} batches of {BATCH}. The intervals are 90% ones.",
        pd.DataFrame(
            [timed(refined, seed, options.preset)[0] for seed in seeds],
            columns=["seed", "estimate", "lower", "upper", "upper / lower", "holds the truth"],
        ),
        "## A rare event\n\nA smooth function of four normal inputs is fitted on 60 runs by the "
        "default search. "
        "The time is that of `propagate` and the probability together, over that of the search.",
        pd.DataFrame(
            [rare(seed) for seed in few],
            columns=["seed", "truth", "estimate", "lower", "upper", "estimate / truth", "time"],
        ),
        "## A region in which runs fail\n\nA quarter of the region always fails, and the result "
        f"rises into it. 16 first runs are followed by {BATCHES} batches of {BATCH}. Figures are means over "
        f"{len(few)} seeds.",
        pd.DataFrame(
            [[name, *np.mean(found, axis=0)] for name, found in crashes.items()],
            columns=["region", "% that fail after the second batch", "regret, % of the range"],
        ),
    )


if __name__ == "__main__":
    main()
