"""Further synthetic functions: signed outputs, noise, kinks, many levels, several factors, inert inputs.

`DEVELOPMENT` is for tuning. `UNTOUCHED` is only ever scored: tune nothing on it.
"""

import numpy as np
import pandas as pd
from numpy import cos, exp, pi, sin, sqrt

from benchmarks.problems import Problem, grid, split


def unit(count):
    return {f"x{j}": (0, 1) for j in range(1, count + 1)}


def ripple(x1, x2, u):
    return sin(4 * x1 + u * x2) * (x2 - 0.3) + 0.4 * u * x1**2 - 0.5


def wing(sw, wfw, a, q, taper, nz, wdg, wp, sweep, tc):
    angle = cos(np.radians(sweep))
    shape = (a / angle**2) ** 0.6 * taper**0.04 * (100 * tc / angle) ** -0.3
    return 0.036 * sw**0.758 * wfw**0.0035 * q**0.006 * shape * (nz * wdg) ** 0.49 + sw * wp


def kinks(x1, x2, u, v):
    return np.abs(x1 - u) - np.maximum(x2 * v, 0.3) + 0.3 * x1 * x2


def deviations(x1, x2, x3, u):
    own = np.random.default_rng(5).normal(size=(8, 4))[u.astype(int)].T
    shared = sin(7 * x1) + 2 * (x2 - 0.5) ** 2 + cos(4 * x2 * x3)
    return shared + 0.15 * (own[0] + own[1] * x1 + own[2] * sin(2 * x2) + own[3] * x3 * x1)


def friedman(x1, x2, x3, x4, u, **inert):
    return 10 * sin(pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * u - 14


def crowd(x1, x2, u):
    return np.tanh(3 * (x1 - u)) + x2 * cos(3 * u) - 0.5 * x1 * x2


def trio(x1, x2, u, v, w):
    return u * sin(3 * x1 + v) + w * (x2 - 0.5) + 0.5 * v * w - exp(-u * x2)


def ishigami(x1, x2, u):
    return sin(x1) * (1 + 0.1 * u**4) + 7 * sin(x2) ** 2


def arm(x1, x2, x3, u, v):
    return cos(x1) + u * cos(x1 + x2) + v * cos(x1 + x2 + x3)


def wells(x1, x2, x3, u):
    first = exp(-4 * (x1 - u) ** 2 - 2 * (x2 - 0.3) ** 2 - 3 * (x3 - 0.6) ** 2)
    return 0.8 * exp(-3 * (x1 - 0.8) ** 2 - 5 * (x2 - u) ** 2) - first


def margin(width, depth, side, down, modulus, length):
    return 2.5 - 4 * length**3 / (modulus * width * depth) * sqrt(
        (down / depth**2) ** 2 + (side / width**2) ** 2
    )


def dose(x1, x2, u, v, **inert):
    return 4 / (1 + exp(-9 * (x1 - u))) * (0.5 + 0.5 * x2) + v - 2


def ringing(x1, x2, u, v, **inert):
    return exp(-u * x1) * cos(v * x1) + 0.5 * np.maximum(x2 - 0.4, 0) * u


WING = {
    "sw": (150, 200), "wfw": (220, 300), "a": (6, 10), "q": (16, 45), "taper": (0.5, 1), "nz": (2.5, 6),
    "wdg": (1700, 2500), "wp": (0.025, 0.08),
}  # fmt: skip
BEAM = {"width": (2, 4), "depth": (2, 4), "side": (300, 700), "down": (700, 1300)}
TURN = (-1.5, 1.5)

DEVELOPMENT = {
    "ripple": Problem(ripple, unit(2), {"u": grid(-1.5, 2.5, 12)}, (84,)),
    "wing": Problem(wing, WING, {"sweep": [0, 10, 25], "tc": grid(0.08, 0.18, 5)}, (75,)),
    "kinks": Problem(kinks, unit(2), {"u": grid(0.2, 0.8, 5), "v": [0.5, 0.9, 1.4]}, (90,)),
    "deviations": Problem(deviations, unit(3), {"u": grid(0, 7, 8)}, (96,)),
    "friedman": Problem(friedman, unit(9), {"u": grid(0, 1, 6)}, (120,)),
    "crowd": Problem(crowd, unit(2), {"u": grid(0, 1, 30)}, (120,)),
    "trio": Problem(trio, unit(2), {"u": grid(0.5, 2, 4), "v": grid(-1, 1, 4), "w": grid(-1, 2, 5)}, (80,)),
}
UNTOUCHED = {
    "ishigami": Problem(ishigami, {"x1": (-pi, pi), "x2": (-pi, pi)}, {"u": grid(-3, 2.6, 9)}, (108,)),
    "arm": Problem(
        arm, {"x1": TURN, "x2": TURN, "x3": TURN}, {"u": grid(0.3, 1, 4), "v": grid(0.2, 0.9, 5)}, (100,)
    ),
    "wells": Problem(wells, unit(3), {"u": grid(0.1, 0.9, 10)}, (100,)),
    "margin": Problem(margin, BEAM, {"modulus": [1e7, 1.6e7, 2.9e7], "length": grid(70, 100, 4)}, (72,)),
    "dose": Problem(dose, unit(5), {"u": grid(0.3, 0.7, 6), "v": [0, 0.1, 0.8]}, (108,)),
    "ringing": Problem(ringing, unit(4), {"u": grid(0.5, 2, 4), "v": grid(3, 7, 4)}, (112,), merged=True),
}
NOISE = {"friedman": 1.0, "dose": 0.15}  # standard deviation, in training and test rows alike


def draw(name: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    problems = DEVELOPMENT | UNTOUCHED
    rng = np.random.default_rng(seed)
    train, test = split(name, problems[name].sizes[0], seed, problems)
    for table in (train, test):
        table["y"] += rng.normal(0, NOISE.get(name, 0), len(table))
    return train, test
