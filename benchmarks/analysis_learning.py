"""Runs chosen to learn, against random runs: python -m benchmarks.analysis_learning"""

import argparse
from copy import deepcopy

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.analysis_output import publish, timed
from benchmarks.problems import PROBLEMS, level_names, split
from catsearch import CatSearchRegressor, suggest


def simulate(name: str, X: pd.DataFrame) -> np.ndarray:
    problem = PROBLEMS[name]
    counts = [len(values) for values in problem.levels.values()]
    if problem.merged:
        codes = np.unravel_index(
            pd.Index(level_names(name, "kind", np.prod(counts))).get_indexer(X["kind"]), counts
        )
    else:
        codes = [
            pd.Index(level_names(name, factor, count)).get_indexer(X[factor])
            for factor, count in zip(problem.levels, counts, strict=True)
        ]
    hidden = {f: np.array(v, float)[at] for (f, v), at in zip(problem.levels.items(), codes, strict=True)}
    return problem.function(**{column: X[column].to_numpy(float) for column in problem.ranges}, **hidden)


def gain(name: str, seed: int, preset: str) -> float:
    """The test error after random runs, over that after as many suggested ones."""
    problem, rng = PROBLEMS[name], np.random.default_rng(seed)
    train, test = split(name, problem.sizes[0], seed)
    X, count = train.drop(columns="y"), problem.sizes[1] - problem.sizes[0]
    model = CatSearchRegressor(preset, n_jobs=1).fit(X, train["y"])
    chosen = suggest(model, count, "learn")[X.columns]
    random = pd.DataFrame({
        column: rng.uniform(*problem.ranges[column], count) if column in problem.ranges
        else rng.choice(X[column].unique(), count)
        for column in X
    })  # fmt: skip
    errors = [
        np.sqrt(np.mean((deepcopy(model).add_runs(new, simulate(name, new)).predict(test) - test["y"]) ** 2))
        for new in (random, chosen)
    ]
    return errors[0] / errors[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--preset", default="balanced")
    options = parser.parse_args()
    gains = {
        name: [timed(gain, name, seed, options.preset)[0] for seed in range(options.seeds)]
        for name in PROBLEMS
    }
    rows = [[name, "{} to {}".format(*PROBLEMS[name].sizes[:2]), gmean(gains[name])] for name in PROBLEMS]
    publish(
        "learning",
        "Runs chosen to learn",
        f"python -m benchmarks.analysis_learning --seeds {options.seeds} --preset {options.preset}",
        "One batch takes each published function from its first size to its second. The gain is the error "
        "on 1,000 test rows after random runs, over that after suggested runs, as a geometric mean.",
        pd.DataFrame(
            [*rows, ["all", "", gmean(list(gains.values()), axis=None)]], columns=["function", "runs", "gain"]
        ),
    )


if __name__ == "__main__":
    main()
