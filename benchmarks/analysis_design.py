"""First runs from `design`, against random runs with balanced levels: python -m benchmarks.analysis_design"""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.analysis_learning import simulate
from benchmarks.analysis_output import laws_of, publish, timed
from benchmarks.problems import PROBLEMS, split
from catsearch import CatSearchRegressor, design


def gain(name: str, seed: int, preset: str) -> float:
    """The test error after random runs, over that after designed ones."""
    problem, rng = PROBLEMS[name], np.random.default_rng(seed)
    balanced, test = split(name, count := problem.sizes[1], seed)
    numbers = {column: rng.uniform(*ends, count) for column, ends in problem.ranges.items()}
    errors = []
    for X in (
        balanced.drop(columns="y").assign(**numbers),
        design(laws_of(name, test), count, random_state=seed),
    ):
        model = CatSearchRegressor(preset, n_jobs=1).fit(X, simulate(name, X))
        errors.append(np.sqrt(np.mean((model.predict(test) - test["y"]) ** 2)))
    return errors[0] / errors[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--preset", default="fast")
    options = parser.parse_args()
    gains = {
        name: [timed(gain, name, s, options.preset)[0] for s in range(options.seeds)] for name in PROBLEMS
    }
    rows = [[name, str(PROBLEMS[name].sizes[1]), gmean(gains[name])] for name in PROBLEMS]
    publish(
        "design",
        "First runs",
        f"python -m benchmarks.analysis_design --seeds {options.seeds} --preset {options.preset}",
        "The gain is the error on 1,000 test rows after random runs that are balanced over the "
        "combinations of levels, over that after as many runs from `design`, as a geometric mean.",
        pd.DataFrame(
            [*rows, ["all", "", gmean(list(gains.values()), axis=None)]], columns=["function", "runs", "gain"]
        ),
    )


if __name__ == "__main__":
    main()
