"""Coarse and fine runs beside SMT's MFK, and conditional inputs beside its hierarchical kriging."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy import cos, exp, log, pi, sin, sqrt
from scipy.stats import gmean, qmc

from benchmarks.pages import markdown, write_page
from benchmarks.studies import options
from catsearch import CatSearchRegressor


class Pair(NamedTuple):
    """Functions on the unit cube, with the number of inputs and of coarse and fine runs."""

    fine: Callable
    coarse: Callable
    sizes: tuple[int, int, int]


def forrester(x):
    return (6 * x - 2) ** 2 * sin(12 * x - 4)


def currin(a, b):
    rational = (2300 * a**3 + 1900 * a**2 + 2092 * a + 60) / (100 * a**3 + 500 * a**2 + 4 * a + 20)
    return (1 - exp(-1 / (2 * np.maximum(b, 1e-9)))) * rational


def branin(a, b):
    x, y = 15 * a - 5, 15 * b
    return (y - 5.1 * x**2 / (4 * pi**2) + 5 * x / pi - 6) ** 2 + 10 * (1 - 1 / (8 * pi)) * cos(x) + 10


def park(a, b, c, d):
    a = a + 1e-3
    return a / 2 * (sqrt(1 + (b + c**2) * d / a**2) - 1) + (a + 3 * d) * exp(1 + sin(c))


def borehole(*unit, factor=2 * pi, offset=1.0):
    low = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])[:, None]
    high = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])[:, None]
    rw, r, tu, hu, tl, hl, length, kw = low + (high - low) * np.array(unit)
    return (
        factor
        * tu
        * (hu - hl)
        / (log(r / rw) * (offset + 2 * length * tu / (log(r / rw) * rw**2 * kw) + tu / tl))
    )


def second_park(a, b, c, d):
    return 2 / 3 * exp(a + b) - d * sin(c) + c


PAIRS = {
    "Forrester": Pair(forrester, lambda x: forrester(x) / 2 + 10 * (x - 0.5) - 5, (1, 11, 4)),
    "Currin": Pair(
        currin,
        lambda a, b: sum(currin(a + i, b + j) for i in (-0.05, 0.05) for j in (-0.05, 0.05)) / 4,
        (2, 40, 10),
    ),
    "Branin": Pair(branin, lambda a, b: 10 * sqrt(branin(a, b)) + 30 * a - 135 * b, (2, 40, 12)),
    "Park": Pair(
        park, lambda a, b, c, d: (1 + sin(a) / 10) * park(a, b, c, d) - 2 * a + b**2 + c**2 + 0.5, (4, 50, 14)
    ),
    "second Park": Pair(second_park, lambda *x: 1.2 * second_park(*x) - 1, (4, 40, 10)),
    "borehole": Pair(borehole, lambda *x: borehole(*x, factor=5.0, offset=1.5), (8, 80, 16)),
}


def _error(predicted: np.ndarray, y: np.ndarray) -> float:
    return max(float(np.sqrt(np.mean((np.ravel(predicted) - y) ** 2)) / y.std()), 1e-4)


def two_fidelities(name: str, seed: int, preset: str) -> tuple[float, float]:
    """The errors of catsearch and of MFK. Forrester's function keeps its textbook design."""
    from smt.applications.mfk import MFK

    fine, coarse, (inputs, many, few) = PAIRS[name]
    x, new = (
        qmc.LatinHypercube(inputs, rng=seed).random(many),
        np.random.default_rng(seed).random((500, inputs)),
    )
    x = np.array([0, 0.4, 0.6, 1, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9])[:, None] if inputs == 1 else x
    table = pd.DataFrame(np.r_[x, x[:few]]).assign(mesh=["coarse"] * many + ["fine"] * few)
    model = CatSearchRegressor(preset, fidelity={"mesh": "fine"}, random_state=seed)
    model.fit(table, np.r_[coarse(*x.T), fine(*x[:few].T)])
    peer = MFK(theta0=[1.0] * inputs, print_global=False)
    peer.set_training_values(x, coarse(*x.T), name=0)
    peer.set_training_values(x[:few], fine(*x[:few].T))
    peer.train()
    ours = model.predict(pd.DataFrame(new).assign(mesh="fine"))
    return _error(ours, fine(*new.T)), _error(peer.predict_values(new), fine(*new.T))


def _conditional_runs(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The kind, two common inputs, one that applies to kinds 0 and 1, and one that applies to kind 2."""
    a, b, c, d = qmc.LatinHypercube(4, rng=seed).random(count).T
    kind = np.arange(count) % 3
    own = np.choose(kind, [sin(4 * c) * (1 + a), 2 * (c - 0.3) ** 2 + b, exp(-3 * d) * (2 - b)])
    return np.c_[kind, a, b, c, d], sin(3 * a) + a * b**2 + own


def conditional(seed: int, preset: str) -> tuple[float, float]:
    from smt.applications.mixed_integer import MixedIntegerKrigingModel
    from smt.design_space import CategoricalVariable, DesignSpace, FloatVariable
    from smt.surrogate_models import KRG, MixHrcKernelType, MixIntKernelType

    def table(x: np.ndarray) -> pd.DataFrame:
        rows = pd.DataFrame(x, columns=["kind", "a", "b", "c", "d"]).astype({"kind": int})
        return rows.assign(c=rows["c"].where(rows["kind"] < 2), d=rows["d"].where(rows["kind"] == 2))

    (x, y), (new, true) = _conditional_runs(60, seed), _conditional_runs(600, seed + 100)
    space = DesignSpace([CategoricalVariable(["0", "1", "2"]), *(FloatVariable(0, 1) for _ in range(4))])
    space.declare_decreed_var(decreed_var=3, meta_var=0, meta_value=["0", "1"])
    space.declare_decreed_var(decreed_var=4, meta_var=0, meta_value="2")
    kernels = {
        "categorical_kernel": MixIntKernelType.HOMO_HSPHERE,
        "hierarchical_kernel": MixHrcKernelType.ALG_KERNEL,
    }
    peer = MixedIntegerKrigingModel(
        KRG(design_space=space, hyper_opt="Cobyla", print_global=False, **kernels)
    )
    peer.set_training_values(x, y)
    peer.train()
    model = CatSearchRegressor(preset, categorical=["kind"], random_state=seed).fit(table(x), y)
    return _error(model.predict(table(new)), true), _error(peer.predict_values(new), true)


def main() -> None:
    given = options(__doc__, seeds=2).parse_args()
    seeds = range(given.seeds)
    with warnings.catch_warnings(action="ignore"):
        errors = {name: gmean([two_fidelities(name, seed, given.preset) for seed in seeds]) for name in PAIRS}
        errors["all six"] = gmean(list(errors.values()))
        errors["conditional inputs"] = gmean([conditional(seed, given.preset) for seed in seeds])
    table = (
        pd.DataFrame(errors, ["catsearch", "SMT"]).T.eval("gain = SMT / catsearch").rename_axis("Function")
    )
    text = (
        f"With the preset {given.preset}. Errors are on new fine runs, as geometric means "
        "over the designs. Those under 0.0001 count as that. SMT uses MFK for the six pairs of functions, "
        "and its algebraic hierarchical kernel for the conditional one."
    )
    write_page(
        given.out / "fidelities.md",
        "Fidelities and conditional inputs",
        "fidelities",
        [text, markdown(table, "{:.3g}")],
    )


if __name__ == "__main__":
    main()
