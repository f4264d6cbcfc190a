"""Time catsearch beside LAPACK and the peers, in one run: `python -m benchmarks.speed [PART ...]`.

Each part rewrites its own rows of reports/speed.md. Run it on an otherwise idle machine.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy.linalg import lapack
from scipy.stats import gmean

from benchmarks.cases import cases
from benchmarks.pages import REPORTS, markdown
from benchmarks.peers import FITTERS
from benchmarks.timing import command_seconds, seconds, synthetic
from catsearch import CatSearchRegressor, GPRegressor
from catsearch.data.dataset import read_dataset
from catsearch.gp.likelihood import Likelihood
from catsearch.gp.threads import one_thread
from catsearch.kernels import CompoundSymmetry, Structure, Term

REPORT = REPORTS / "speed.md"
Row = tuple[str, float, str, float, str]  # work, our seconds, yardstick, its seconds, remark


def _fit(estimator, table: pd.DataFrame):
    return estimator.fit(table.drop(columns="y"), table["y"])


def _timed_error(fit: Callable, test: pd.DataFrame) -> tuple[float, float]:
    """Seconds to fit, and RRMSE. `fit` returns an estimator or a peer's predictor."""
    fitted = []
    spent = seconds(lambda: fitted.append(fit()))
    X = test.drop(columns="y")
    mean = fitted[0].predict(X) if hasattr(fitted[0], "predict") else fitted[0](X)[0]
    return spent, np.sqrt(np.mean((mean - test["y"]) ** 2)) / test["y"].std()


def _in_new_process(work: Callable[[], tuple]) -> tuple:
    """The work's results, then the peak memory in GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak_memory, work).result()


def _with_peak_memory(work: Callable[[], tuple]) -> tuple:
    _fit(CatSearchRegressor("fast"), synthetic(40))
    return *work(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def likelihood() -> Iterator[Row]:
    for n in (100, 300, 1000):
        table = synthetic(n, inputs=4)
        runs = read_dataset(table.drop(columns="y"), table["y"]).runs
        structure = Structure((Term("matern52", (0, 1, 2, 3), ((0, CompoundSymmetry(n_levels=8)),)),))
        ours, K = Likelihood(structure, runs), np.asfortranarray(np.eye(n) + 0.1)

        def gradient(ours=ours):
            return ours.gradient(ours.evaluate(ours.layout.prior.centre))

        def inverse(K=K):
            return lapack.dpotri(lapack.dpotrf(K, lower=1, clean=0)[0], lower=1, overwrite_c=1)

        times = [seconds(work, 200_000 // n // (1 + n // 100)) for work in (gradient, inverse)]
        yield f"Likelihood and gradient, {n} rows", times[0], "potrf + potri", times[1], ""


def searches() -> Iterator[Row]:
    suite = list(cases("published", [21]))
    fitters = {name: partial(_fit, CatSearchRegressor(name)) for name in ("fast", "balanced")}
    fitters["botorch"] = partial(FITTERS["botorch_mixed"], noisy=False)
    for fit in fitters.values():
        fit(suite[-1].train)
    # Case by case, so that a drift in the machine's speed falls on all alike.
    each = [[seconds(partial(fit, case.train)) for fit in fitters.values()] for case in suite]
    times = dict(zip(fitters, gmean(each), strict=True))
    yield "Whole `fast` search", times["fast"], "one BoTorch mixed fit", times["botorch"], ""
    yield "Whole default search", times["balanced"], "one BoTorch mixed fit", times["botorch"], ""


def smt() -> Iterator[Row]:
    suite = list(cases("published", [21]))
    for levels, peer in (("cs", "smt_gower"), ("onehot", "smt_cont_relax")):
        fitters = partial(_fit, GPRegressor("gaussian", levels)), partial(FITTERS[peer], noisy=False)
        for fit in fitters:
            fit(suite[-1].train)
        ours, theirs = (
            gmean([_timed_error(partial(fit, case.train), case.test) for case in suite]) for fit in fitters
        )
        yield (
            f"`GPRegressor`, {levels}",
            ours[0],
            peer,
            theirs[0],
            f"RRMSE {ours[1]:.3g} against {theirs[1]:.3g}",
        )


def large() -> Iterator[Row]:
    for rows, inputs in ((2000, 5), (1000, 100)):
        train, test = synthetic(rows, inputs), synthetic(500, inputs, seed=1)
        ours = _timed_error(partial(_fit, CatSearchRegressor("fast"), train), test)
        theirs = _timed_error(partial(FITTERS["botorch_mixed"], train, True), test)
        remark = f"RRMSE {ours[1]:.3g} against {theirs[1]:.3g}"
        yield f"`fast`, {rows} rows of {inputs} inputs", ours[0], "one BoTorch mixed fit", theirs[0], remark


def _million(peer: bool) -> tuple[float]:
    case = next(case for case in cases("published", [21]) if case.problem == "piston")
    X = case.test.drop(columns="y")
    X = X.iloc[np.arange(10**6) % len(X)]
    with one_thread():
        if not peer:
            return (seconds(partial(_fit(CatSearchRegressor(), case.train).predict_interval, X)),)
        predict = FITTERS["botorch_mixed"](case.train, False)
        # BoTorch forms the whole covariance of a batch, so it is quickest on small ones.
        return (seconds(lambda: [predict(X[start : start + 500]) for start in range(0, 10**5, 500)]) * 10,)


def predictions() -> Iterator[Row]:
    ours, memory = _in_new_process(partial(_million, False))
    remark = f"{memory:.2f} GB; BoTorch timed on a tenth of the rows"
    yield "A million intervals", ours, "BoTorch, in batches of 500", _million(True)[0], remark


def one_row() -> Iterator[Row]:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    train = next(case for case in cases("published", [21]) if case.problem == "piston").train
    model, X = _fit(CatSearchRegressor(), train), train.drop(columns="y")
    hot = pd.get_dummies(X).to_numpy(float)
    peer = GaussianProcessRegressor(
        kernels.Matern(hot.std(axis=0), nu=2.5) + kernels.WhiteKernel(), optimizer=None
    )
    theirs = seconds(partial(peer.fit(hot, train["y"]).predict, hot[:1]), 500)
    calls = {
        "function()": partial(model.function(), **X.iloc[0].to_dict()),
        "predict": partial(model.predict, X[:1]),
    }
    for name, call in calls.items():
        yield f"One row through `{name}`", seconds(call, 200), "scikit-learn's GP", theirs, ""


def shapes() -> Iterator[Row]:
    _fit(CatSearchRegressor("fast"), synthetic(40))
    few, many = (_scale("fast", 600, (count,)) for count in (8, 200))
    yield "`fast`, 600 rows, 200 levels", many[0], "8 levels", few[0], f"RRMSE {many[1]:.3g} and {few[1]:.3g}"
    spent, error = _scale("fast", 1500, (500,))
    yield "`fast`, 1,500 rows, 500 levels", spent, "", np.nan, f"RRMSE {error:.3g}"
    table, times = synthetic(100), np.linspace(0, 1, 1000)
    curves = table[["y"]].to_numpy() * np.exp(-times) + np.sin((3 + 4 * table[["x4"]].to_numpy()) * times)
    spent = seconds(partial(CatSearchRegressor(curve=True).fit, table.drop(columns="y"), curves))
    yield (
        "A curve of 1,000 points",
        spent,
        "one result",
        seconds(partial(_fit, CatSearchRegressor(), table)),
        "",
    )


def first_fit() -> Iterator[Row]:
    script = "from benchmarks import speed as s; s._fit(s.CatSearchRegressor('fast'), s.synthetic(60))"
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        cold, warm = (command_seconds(sys.executable, "-c", script, repeats=1) for _ in range(2))
    yield "The first `fast` fit after installing", cold, "the next one", warm, ""


def _scale(preset: str, rows: int, levels: tuple[int, ...]) -> tuple[float, float]:
    train, test = synthetic(rows, levels=levels), synthetic(500, levels=levels, seed=1)
    return _timed_error(partial(_fit, CatSearchRegressor(preset), train), test)


def scale() -> Iterator[Row]:
    for name, rows, levels in (
        ("5,000 rows", 5000, (8,)),
        ("12 factors", 300, (5,) * 12),
    ):
        spent, error, memory = _in_new_process(partial(_scale, "fast", rows, levels))
        yield f"`fast`, {name}", spent, "", np.nan, f"RRMSE {error:.3g}, {memory:.2f} GB"


def cores() -> Iterator[Row]:
    table = synthetic(220)
    one, two = (seconds(partial(_fit, CatSearchRegressor("thorough", n_jobs=n), table)) for n in (1, 2))
    yield "`thorough` on two cores, 220 rows", two, "one core", one, f"{one / two:.2f} times faster"


def commands() -> Iterator[Row]:
    python = partial(command_seconds, sys.executable)
    program = partial(python, "-m", "catsearch")
    yield "`catsearch --help`", program("--help"), "import numpy", python("-c", "import numpy"), ""
    with tempfile.TemporaryDirectory() as name:
        folder, table = Path(name), synthetic(100)
        table.to_csv(folder / "runs.csv", index=False)
        table[:10].to_csv(folder / "new.csv", index=False)
        spent = program("fit", folder / "runs.csv", "--target", "y", "--out", folder / "study", repeats=1)
        in_python = seconds(partial(_fit, CatSearchRegressor(), table), 2)
        yield "`catsearch fit` with its report, 100 rows", spent, "the search alone, warm", in_python, ""
        paths = folder / "study" / "model.catsearch", folder / "new.csv", "--out", folder / "out.csv"
        imports = python("-c", "import numpy, pandas, scipy.linalg, numba")
        spent = program("predict", *paths)
        yield "`catsearch predict`, 10 rows", spent, "import numpy, pandas, scipy.linalg, numba", imports, ""


PARTS = {
    part.__name__: part
    for part in (
        likelihood,
        searches,
        smt,
        large,
        predictions,
        one_row,
        shapes,
        first_fit,
        scale,
        cores,
        commands,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    warnings.simplefilter("ignore")
    columns, kept = ["Work", "Seconds", "Yardstick", "Its seconds", "Remark"], REPORT.with_suffix(".csv")
    for name in parser.parse_args().parts or PARTS:
        with one_thread():
            measured = pd.DataFrame(PARTS[name](), columns=columns).assign(part=name)
        measured.insert(4, "Ratio", measured["Seconds"] / measured["Its seconds"])
        print(markdown(measured, "{:.3g}", index=False), flush=True)
        earlier = [pd.read_csv(kept).query("part != @name")] if kept.exists() else []
        table = pd.concat([*earlier, measured])
        table = table.sort_values("part", key=lambda parts: parts.map(list(PARTS).index), kind="stable")
        table.to_csv(kept, index=False, float_format="%.4g")
        heading = "# Speed\n\nMade by `python -m benchmarks.speed`: see [Benchmarks](../docs/benchmarks.md)."
        body = markdown(table.drop(columns="part"), "{:.3g}", index=False)
        REPORT.write_text(f"{heading}\n\n{body}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
