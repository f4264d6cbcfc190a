"""Campaigns with two goals or a limit, beside BoTorch: python -m benchmarks.analysis_goals"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import qmc

from benchmarks.analysis_output import publish, timed
from benchmarks.peers import Encoder
from benchmarks.problems import INERTIA

START, BATCHES, BATCH, CANDIDATES = 10, 5, 8, 512


class Problem(NamedTuple):
    """Both outputs are minimised, or only the first if the second has a `limit`."""

    X: pd.DataFrame
    Y: pd.DataFrame
    limit: float | None


def beam(u, v, shape, steel):
    """The published beam's deflection against a made-up price."""
    length, area, inertia = 10 + 10 * u, 1 + v, np.array(INERTIA)[shape]
    stiffness, price = np.array([1, 1.3, 0.8])[steel], np.array([1, 1.5, 0.9])[steel]
    deflection = length**3 / (3 * area**2 * inertia * stiffness)
    return np.log(deflection), area * price * (1 + 2 * inertia) + 40 / length


def branin_currin(u, v, kind, grade):
    """The two published functions, with made-up shifts for the levels."""
    a, b = 15 * u - 5 + np.array([0, 1, -1, 2, 0.5])[kind], 15 * v
    branin = (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2 + 9.6 * np.cos(a) + 10
    ratio = (2300 * u**3 + 1900 * u**2 + 2092 * u + 60) / (100 * u**3 + 500 * u**2 + 4 * u + 20)
    currin = (1 - np.exp(-0.5 / v)) * ratio + np.array([0, 1.5, 0.3, 2, 1])[kind]
    return branin + np.array([0, 8, 20])[grade], currin * np.array([1.15, 1, 0.9])[grade]


def reaction(u, v, ligand, base):
    """Synthetic: the yield that is lost, under a limit on cost."""
    activity = (
        np.array([0.95, 0.9, 0.5, 0.4, 0.8, 0.75, 0.3, 0.6])[ligand] * np.array([1, 0.8, 0.6, 0.9])[base]
    )
    warmth = np.exp(-(((u - np.array([0.3, 0.4, 0.7, 0.8, 0.6, 0.5, 0.9, 0.6])[ligand]) / 0.4) ** 2))
    cost = (0.2 + v) * np.array([5, 4, 1, 0.8, 2, 2.5, 0.5, 1.2])[ligand] + 0.3 * base
    return 100 - 100 * activity * warmth * (1 - np.exp(-3 * v)), cost


def gramacy(u, v, kind, grade):
    """The published toy problem with its wavy constraint, and made-up shifts for the levels."""
    wave = 1.5 - u - 2 * v - 0.5 * np.sin(2 * np.pi * (u**2 - 2 * v))
    shift = np.array([0, 0.1, -0.1, 0.25, 0.05, 0.3])[kind]
    return u + v + shift + 0.15 * grade, wave - 0.8 * shift + np.array([0.2, 0, 0.1])[grade]


# Each function, the sizes of its two factors, and the limit on its second output.
FUNCTIONS = {
    "beam": (beam, (12, 3), None),
    "branin_currin": (branin_currin, (5, 3), None),
    "reaction": (reaction, (8, 4), 2.0),
    "gramacy": (gramacy, (6, 3), 0.0),
}


def problem(name: str, seed: int) -> Problem:
    """The candidates in random order. The first rows are the start of every method."""
    function, sizes, limit = FUNCTIONS[name]
    rng = np.random.default_rng(seed)
    u, v, *rest = rng.permutation(qmc.Sobol(4, rng=rng).random(CANDIDATES)).T
    a, b = ((unit * size).astype(int) for unit, size in zip(rest, sizes, strict=True))
    X = pd.DataFrame({"u": u, "v": v, "a": [f"A{k}" for k in a], "b": [f"B{k}" for k in b]})
    return Problem(X, pd.DataFrame(np.column_stack(function(u, v, a, b)), columns=["f", "g"]), limit)


def left(task: Problem, done: list[int]) -> float:
    """The hypervolume not reached, or the regret, as a percentage of all that there is to gain."""
    Y = task.Y.to_numpy()
    if task.limit is not None:
        f = np.where(Y[:, 1] <= task.limit, Y[:, 0], Y[:, 0].max())
        return 100 * (f[done].min() - f.min()) / np.ptp(f)

    def front(rows: np.ndarray) -> np.ndarray:
        rows = rows[np.argsort(rows[:, 0])]
        return rows[rows[:, 1] <= np.minimum.accumulate(rows[:, 1])]

    # The usual reference: a tenth of the true front's extent beyond its worst corner. No method is told it.
    corner = front(Y).max(axis=0) + 0.1 * np.ptp(front(Y), axis=0)

    def volume(rows: np.ndarray) -> float:
        f, g = front(np.minimum(rows, corner)).T
        return np.diff(np.r_[f, corner[0]]) @ (corner[1] - g)

    return 100 * (1 - volume(Y[done]) / volume(Y))


def with_catsearch(task: Problem) -> list[int]:
    from catsearch import CatSearchRegressor, suggest

    (X, Y, limit), done = task, list(range(START))
    aim = {"goal": {"f": "minimize", "g": "minimize"}}
    if limit is not None:
        aim = {"goal": {"f": "minimize"}, "limits": {"g": (None, limit)}}
    for _ in range(BATCHES):
        models = {name: CatSearchRegressor("fast", n_jobs=1).fit(X.loc[done], Y[name][done]) for name in Y}
        done = done + list(suggest(models, BATCH, candidates=X, **aim).index)
    return done


def with_botorch(task: Problem) -> list[int]:
    """qLogNEHVI with an inferred reference point, or constrained qLogNEI, on one-hot columns."""
    import torch
    from botorch.acquisition import LinearMCObjective, qLogNoisyExpectedImprovement
    from botorch.acquisition.multi_objective import qLogNoisyExpectedHypervolumeImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf_discrete
    from botorch.utils.multi_objective import infer_reference_point, is_non_dominated
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(0)
    torch.set_num_threads(1)
    x = torch.tensor(Encoder(task.X.assign(y=task.Y["f"])).one_hot(task.X))
    y, done = torch.tensor(-task.Y.to_numpy()), list(range(START))
    for _ in range(BATCHES):
        model = SingleTaskGP(x[done], y[done])
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        if task.limit is None:
            corner = infer_reference_point(y[done][is_non_dominated(y[done])])
            gain = qLogNoisyExpectedHypervolumeImprovement(model, corner, x[done], prune_baseline=True)
        else:
            first = LinearMCObjective(torch.tensor([1.0, 0.0], dtype=y.dtype))
            passed = [lambda drawn: -drawn[..., 1] - task.limit]
            gain = qLogNoisyExpectedImprovement(model, x[done], objective=first, constraints=passed)
        chosen, _ = optimize_acqf_discrete(gain, BATCH, x[np.setdiff1d(np.arange(len(x)), done)])
        done = done + [int((x == row).all(dim=1).nonzero()[0]) for row in chosen]
    return done


def replay(method: str, name: str, seed: int) -> tuple[float, float]:
    """What is left, and the time taken. Random choice is averaged over 200 campaigns."""
    task, rng = problem(name, seed), np.random.default_rng(seed)
    if method == "random":
        later = (START + rng.permutation(CANDIDATES - START)[: BATCHES * BATCH] for _ in range(200))
        return np.mean([left(task, [*range(START), *rows]) for rows in later]), 0.0
    done, seconds = timed({"catsearch": with_catsearch, "BoTorch": with_botorch}[method], task)
    assert len(set(done)) == START + BATCHES * BATCH
    return left(task, done), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--methods", nargs="+", default=["random", "BoTorch", "catsearch"])
    parser.add_argument("--kept", type=Path, help="a CSV file that keeps results between runs")
    options = parser.parse_args()
    rows = pd.read_csv(options.kept).values.tolist() if options.kept and options.kept.exists() else []
    columns = ["method", "problem", "seed", "left", "seconds"]
    for method in options.methods:
        for seed in range(options.seeds):
            for name in FUNCTIONS:
                if [method, name, seed] not in [row[:3] for row in rows]:
                    rows.append([method, name, seed, *replay(method, name, seed)])
                    if options.kept:
                        pd.DataFrame(rows, columns=columns).to_csv(options.kept, index=False)
    found = pd.DataFrame(rows, columns=columns).query("seed < @options.seeds")
    table = found.pivot_table("left", "method", "problem")[list(FUNCTIONS)]
    by_seed = found.pivot_table("left", "method", "seed")
    table["mean"], table["standard error"] = by_seed.mean(axis=1), by_seed.sem(axis=1)
    table["seconds a campaign"] = found.groupby("method")["seconds"].mean()
    publish(
        "goals",
        "Campaigns with two goals or a limit",
        f"python -m benchmarks.analysis_goals --seeds {options.seeds}",
        f"Each method starts from the same {START} random runs, and chooses {BATCHES} batches of {BATCH} "
        f"among {CANDIDATES} candidates with two numbers and two factors. The problems are synthetic. The "
        "first two have two goals, and the figure is the percentage of the hypervolume that is not "
        "reached. The others have a limit, and the figure is the regret as a percentage of the range. "
        "Lower is better. Times include the fits, and catsearch uses the preset `fast`.",
        table.reset_index(),
    )


if __name__ == "__main__":
    main()
