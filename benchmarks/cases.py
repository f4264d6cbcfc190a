"""The suites of train and test tables, and the scores of a model on one of them."""

import json
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm
from threadpoolctl import threadpool_limits

from benchmarks import functions, problems
from benchmarks.simulators import SIMULATORS
from catsearch import CatSearchRegressor
from catsearch.procedure.presets import PRESETS

SUITES = ("published", "development", "untouched", "simulators", "real")
MIDPOINTS = (np.arange(100) + 0.5) / 100
PROBABILITIES = np.r_[0.025, MIDPOINTS, 0.975]


class Case(NamedTuple):
    problem: str
    seed: int
    train: pd.DataFrame
    test: pd.DataFrame
    noisy: bool  # told to the peers only


def cases(suite: str, seeds: Iterable[int], tables: Path | None = None) -> Iterator[Case]:
    for seed in seeds:
        if suite == "published":
            for name, problem in problems.PROBLEMS.items():
                yield Case(name, seed, *problems.split(name, problem.sizes[1], seed), False)
        elif suite == "simulators":
            for name, problem in SIMULATORS.items():
                yield Case(name, seed, *problems.split(name, problem.sizes[0], seed, SIMULATORS), False)
        elif suite == "real":
            yield from _real_cases(tables, seed)
        else:
            for name in functions.DEVELOPMENT if suite == "development" else functions.UNTOUCHED:
                yield Case(name, seed, *functions.draw(name, seed), name in functions.NOISE)


def _real_cases(folder: Path | None, seed: int) -> Iterator[Case]:
    """Up to 100 training rows (at most 60%), and up to 1,000 others whose levels were trained on."""
    if folder is None:
        raise SystemExit("The real suite needs --tables: see docs/benchmarks.md.")
    for name, about in json.loads((folder / "tables.json").read_text(encoding="utf-8")).items():
        if about.get("raw_file"):
            continue
        table = pd.read_csv(folder / f"{name}.csv", dtype=str, keep_default_na=False)
        table = table.astype({column: float for column in table if column not in about["categorical"]})
        table = table.rename(columns={about["target"]: "y"})
        table = table.iloc[np.random.default_rng(seed).permutation(len(table))]
        size = min(100, int(0.6 * len(table)))
        train, test = table[:size], table[size:]
        known = np.all([test[factor].isin(train[factor]) for factor in about["categorical"]], axis=0)
        yield Case(name, seed, train, test[known][:1000], True)


def scores(y: np.ndarray, mean: np.ndarray, quantiles: np.ndarray) -> dict[str, float]:
    """From quantiles at PROBABILITIES. Ties are broken at random, so that a true point mass costs nothing."""
    miss = y[:, None] - quantiles[:, 1:-1]
    rank = np.random.default_rng(0).integers(np.sum(miss > 0, axis=1), np.sum(miss >= 0, axis=1) + 1)
    inside = np.minimum(rank, 100 - rank)[:, None] > np.arange(50)
    return {
        "rrmse": np.sqrt(np.mean((y - mean) ** 2)) / y.std(),
        "crps": 2 * np.mean(miss * (MIDPOINTS - (miss < 0))) / y.std(),
        "iae": np.mean(np.abs(inside.mean(axis=0) - 1 + 2 * MIDPOINTS[:50])),
        "cover95": np.mean((quantiles[:, 0] <= y) & (y <= quantiles[:, -1])),
    }


def scores_of(model, case: Case) -> dict[str, float]:
    X = case.test.drop(columns="y")
    return scores(case.test["y"].to_numpy(), model.predict(X), model.predict_quantiles(X, PROBABILITIES))


def score_catsearch(case: Case, preset: str, **options) -> dict[str, object]:
    start = time.process_time()
    model = CatSearchRegressor(preset, n_jobs=1, **options).fit(case.train.drop(columns="y"), case.train["y"])
    row = {"model": preset, "problem": case.problem, "seed": case.seed, "fit_s": time.process_time() - start}
    row |= scores_of(model, case)
    row["leader_crps"] = scores_of(model.candidate(0), case)["crps"]
    return row | {"reported": np.sqrt(1 - model.validation_["q2"]) if model.validation_ else np.nan}


def score_peer(case: Case, name: str) -> dict[str, object]:
    """A peer's failure leaves its scores empty."""
    from benchmarks.peers import FITTERS

    row = {"model": name, "problem": case.problem, "seed": case.seed}
    with threadpool_limits(1):
        try:
            start = time.process_time()
            predict = FITTERS[name](case.train, case.noisy)
            seconds = time.process_time() - start
            mean, std = predict(case.test.drop(columns="y"))
        except ArithmeticError, RuntimeError, ValueError:
            return row
    quantiles = mean[:, None] + std[:, None] * norm.ppf(PROBABILITIES)
    return row | {"fit_s": seconds} | scores(case.test["y"].to_numpy(), mean, quantiles)


@cache
def scorer(model: str) -> Callable[[Case], dict[str, object]]:
    """Warm: imports and compilation stay out of the timings."""
    score = score_catsearch if model in PRESETS else score_peer
    score(min(cases("published", [0]), key=lambda case: len(case.train)), model)
    return lambda case: score(case, model)


def scored(suite: str, case: Case, model: str) -> dict[str, object]:
    with warnings.catch_warnings(action="ignore"):
        return {"suite": suite} | scorer(model)(case)
