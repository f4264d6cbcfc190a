"""Each analysis at its defaults, against the default search: python -m benchmarks.analysis_speed"""

import pandas as pd

from benchmarks.analysis_output import REPORTS, laws_of, publish, timed
from benchmarks.problems import PROBLEMS, split
from catsearch import CatSearchRegressor, propagate, sensitivity, suggest

EXAMPLES = {"waves": ("height", []), "reactions": ("yield", []), "river": ("periphyton", ["grazers"])}


def measure(name: str, X: pd.DataFrame, y: pd.Series, laws: dict[str, object]) -> dict[str, object]:
    model, search = timed(CatSearchRegressor(n_jobs=1).fit, X, y)
    seconds = {
        "sensitivity": timed(sensitivity, model)[1],
        "propagate": timed(propagate, model, laws)[1],
        "suggest": timed(suggest, model)[1],
        "suggest, learn": timed(suggest, model, goal="learn")[1],
    }
    row = {"table": name, "runs": len(X), "search": search, **seconds}
    return row | {"slowest / search": max(seconds.values()) / search}


def tables():
    for name, problem in PROBLEMS.items():
        train = split(name, problem.sizes[1], 0)[0]
        yield name, train.drop(columns="y"), train["y"], laws_of(name, train)
    for name, (target, others) in EXAMPLES.items():
        table = pd.read_csv(REPORTS.parent / "examples" / f"{name}.csv", keep_default_na=False)
        X = table.drop(columns=[target, *others])
        yield name, X, table[target], {column: X[column].tolist() for column in X}


def main() -> None:
    measure(*next(tables()))  # imports and compiles
    rows = pd.DataFrame([measure(*table) for table in tables()])
    publish("analysis-speed", "Time of each analysis", "python -m benchmarks.analysis_speed", rows)


if __name__ == "__main__":
    main()
