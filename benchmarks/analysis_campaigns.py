"""Replay optimisation campaigns on real tables: python -m benchmarks.analysis_campaigns --tables FOLDER"""

import argparse
from functools import partial
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory

from benchmarks.analysis_output import publish, timed
from benchmarks.peers import Encoder
from catsearch import CatSearchRegressor, suggest

# Each table's target, its numeric inputs, and 1 to maximise or -1 to minimise.
TABLES = {
    "direct_arylation": ("yield", ["Concentration", "Temp_C"], 1),
    "buchwald_hartwig": ("yield", [], 1),
    "perovskites": ("hse_gap", [], -1),
}
START, BATCHES, BATCH = 10, 5, 8


def load(folder: Path, name: str) -> pd.DataFrame:
    target, numeric, _ = TABLES[name]
    table = pd.read_csv(folder / f"{name}.csv", dtype=str, keep_default_na=False)
    return table.astype(dict.fromkeys([target, *numeric], float)).rename(columns={target: "y"})


def with_catsearch(table: pd.DataFrame, sign: int, done: list[int], preset: str) -> list[int]:
    X, y = table.drop(columns="y"), table["y"]
    model = CatSearchRegressor(preset, n_jobs=1).fit(X.loc[done], y[done])
    for batch in range(BATCHES):
        rows = list(suggest(model, BATCH, "maximize" if sign > 0 else "minimize", candidates=X).index)
        done = done + rows
        if batch < BATCHES - 1:
            model.add_runs(X.loc[rows], y[rows])
    return done


def with_botorch(table: pd.DataFrame, sign: int, done: list[int]) -> list[int]:
    """qLogEI at its defaults, on SingleTaskGP with one-hot columns."""
    import torch
    from botorch.acquisition import qLogExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf_discrete
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(0)
    x = torch.tensor(Encoder(table).one_hot(table))
    y = torch.tensor(sign * table[["y"]].to_numpy())
    for _ in range(BATCHES):
        model = SingleTaskGP(x[done], y[done])
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        left = x[np.setdiff1d(np.arange(len(x)), done)]
        chosen, _ = optimize_acqf_discrete(qLogExpectedImprovement(model, y[done].max()), BATCH, left)
        done = done + [int((x == row).all(dim=1).nonzero()[0]) for row in chosen]
    return done


METHODS = {
    "catsearch": partial(with_catsearch, preset="balanced"),
    "catsearch, fast": partial(with_catsearch, preset="fast"),
    "BoTorch, one-hot": with_botorch,
}


def start(table: pd.DataFrame, seed: int) -> list[int]:
    return np.random.default_rng(seed).permutation(len(table))[:START].tolist()


def regrets(table: pd.DataFrame, sign: int) -> np.ndarray:
    """Each row's gap to the best, as a percentage of the table's range."""
    y = sign * table["y"].to_numpy()
    return 100 * (y.max() - y) / np.ptp(y)


def replay(method: str, table: pd.DataFrame, sign: int, seed: int) -> tuple[float, float]:
    """The final regret, and the time taken."""
    done, seconds = timed(METHODS[method], table, sign, start(table, seed))
    assert len(set(done)) == START + BATCHES * BATCH
    return regrets(table, sign)[done].min(), seconds


def at_random(table: pd.DataFrame, sign: int, seed: int) -> float:
    """The exact expected regret when the same start is followed by random runs."""
    gaps, first, count = regrets(table, sign), start(table, seed), BATCHES * BATCH
    left = np.sort(np.delete(gaps, first))
    chances = [comb(len(left) - 1 - rank, count - 1) / comb(len(left), count) for rank in range(len(left))]
    return float(np.minimum(left, gaps[first].min()) @ chances)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, required=True, help="the folder of the real tables")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--cache", help="a folder that keeps BoTorch's results between runs")
    options = parser.parse_args()
    tables, seeds = {name: load(options.tables, name) for name in TABLES}, range(options.seeds)
    cached = Memory(options.cache, verbose=0).cache(replay)
    rows = []
    for method in ["random", *options.methods]:
        run = cached if method.startswith("BoTorch") else replay
        found = np.array([
            [
                (at_random(table, TABLES[name][2], seed), 0.0) if method == "random"
                else run(method, table, TABLES[name][2], seed)
                for seed in seeds
            ]
            for name, table in tables.items()
        ])  # fmt: skip
        by_seed = found[..., 0].mean(axis=0)
        spread = by_seed.std(ddof=1) / np.sqrt(len(by_seed))
        rows.append([method, *found[..., 0].mean(axis=1), by_seed.mean(), spread, found[..., 1].mean()])
    publish(
        "campaigns",
        "Replayed campaigns",
        f"python -m benchmarks.analysis_campaigns --tables FOLDER --seeds {options.seeds}",
        f"{START} random runs, the same for every method, then {BATCHES} batches of {BATCH}. Yields are "
        "maximised and the band gap is minimised. The regret is the gap from the best run made to the best "
        "in the table, as a percentage of the table's range. Lower is better.",
        pd.DataFrame(
            rows, columns=["method", *TABLES, "mean regret", "standard error", "seconds a campaign"]
        ),
    )


if __name__ == "__main__":
    main()
