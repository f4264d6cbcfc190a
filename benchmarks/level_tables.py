"""Synthetic tables whose levels have known relations, or none. The factor is always called "u"."""

from collections.abc import Callable
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd
from numpy import cos, exp, pi, sin

Response = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of inputs (rows, inputs) and level positions


class Family(NamedTuple):
    """`build` draws a response for a number of levels. Sizes, inputs and noises are taken in turn."""

    build: Callable[[int, np.random.Generator], Response]
    levels: tuple[int, ...] = (6, 8, 10, 12)
    inputs: tuple[int, ...] = (1, 2, 1)
    noise: tuple[float, ...] = (0.0, 0.03, 0.1, 0.0, 0.2)  # over the standard deviation of the response
    runs: int = 8  # for each level
    n_groups: int = 0  # if any, level a is in group a % n_groups


def shared(x):
    return sin(2 * pi * x[:, 0]) + x[:, 1:].sum(axis=1) if x.shape[1] else np.zeros(len(x))


def random_curves(count: int, rng: np.random.Generator, length: float = 0.25) -> Response:
    """Independent draws of a Gaussian process with unit variance, by random Fourier features."""
    frequency = rng.standard_normal((count, 40, 3)) / length / [1, 3, 3]
    phase = rng.uniform(0, 2 * pi, (count, 40))

    def curves(x, a):
        angle = np.einsum("rkj,rj->rk", frequency[a][:, :, : x.shape[1]], x) + phase[a]
        return cos(angle).sum(axis=1) / np.sqrt(20)

    return curves


def no_effect(count, rng):
    return lambda x, a: shared(x)


def pure_noise(count, rng):
    return lambda x, a: rng.standard_normal(len(a))


def heavy_noise(count, rng):
    return lambda x, a: shared(x) + 0.3 * rng.standard_t(2, len(a))


def own_curves(count, rng):
    own, size = random_curves(count, rng, rng.uniform(0.15, 0.4)), rng.choice([0.15, 0.4, 1.0])
    return lambda x, a: shared(x) + size * own(x, a)


def own_waves(count, rng):
    weights = rng.standard_normal((3, count))
    return lambda x, a: shared(x) + 0.4 * sum(w[a] * sin(k * pi * x[:, 0]) for k, w in enumerate(weights, 1))


def own_lines(count, rng):
    offset, slope = rng.standard_normal((2, count))
    return lambda x, a: shared(x) + 0.4 * offset[a] + slope[a] * (x[:, 0] - 0.5)


def own_phases(count, rng):
    phase = rng.uniform(0, 2 * pi, count)
    return lambda x, a: shared(x) + 0.5 * sin(4 * x[:, 0] + phase[a])


def skewed_curves(count, rng):
    own = random_curves(count, rng)
    return lambda x, a: exp(shared(x) + 0.7 * own(x, a))


def offsets(count, rng):
    offset = rng.standard_normal(count)
    return lambda x, a: shared(x) + offset[a]


def heavy_offsets(count, rng):
    offset = rng.standard_t(3, count)
    return lambda x, a: shared(x) + offset[a]


def multiples(count, rng):
    offset = rng.standard_normal(count)
    return lambda x, a: exp(0.5 * shared(x) + offset[a])


def grouped_curves(count, rng):
    group, own = random_curves(3, rng), random_curves(count, rng)
    return lambda x, a: shared(x) + group(x, a % 3) + 0.12 * own(x, a)


def grouped_offsets(count, rng):
    return lambda x, a: shared(x) + a % 2


def travelling_wave(count, rng):
    """A signed function whose hidden value, unevenly spaced, shifts a wave and tilts it."""
    value = (np.arange(count) + rng.uniform(-0.3, 0.3, count)) / count
    return lambda x, a: sin(5 * x[:, 0] + 4 * value[a]) + (value[a] - 0.5) * (2 * x[:, -1] - 1)


def moving_bump(count, rng):
    value = np.linspace(0.1, 0.9, count)
    return lambda x, a: exp(-(((x[:, 0] - value[a]) / 0.25) ** 2)) - 0.5 * x[:, -1]


_QUIET = (0.0, 0.02, 0.05)
UNRELATED = {
    "no effect": Family(no_effect),
    "a curve per level": Family(own_curves),
    "three waves per level": Family(own_waves),
    "a line per level": Family(own_lines),
    "a phase per level": Family(own_phases),
    "a curve per level, 3 to 5 levels": Family(own_curves, (3, 4, 5, 4), runs=12),
    "a curve per level, skewed": Family(skewed_curves, noise=(0.0,)),
    "pure noise": Family(pure_noise, (3, 5, 8, 12), (0, 1, 2)),
    "no effect, heavy-tailed noise": Family(heavy_noise, (3, 5, 8, 12)),
}
# These lie on one axis, so they have a true order, but no groups.
SCALAR = {
    "random offsets": Family(offsets, inputs=(1, 2, 0), noise=(0.02, 0.1, 0.3, 0.05, 0.2)),
    "heavy-tailed offsets": Family(heavy_offsets, inputs=(1, 2, 0), noise=(0.02, 0.1, 0.3, 0.05, 0.2)),
    "lognormal multiples": Family(multiples, noise=(0.0,)),
}
GROUPED = {
    "three groups of curves": Family(grouped_curves, (9, 12, 15, 30), noise=(*_QUIET, 0.1, 0.2), n_groups=3),
    "two offsets": Family(grouped_offsets, (4, 6, 8, 12), (1, 2, 0), (0.02, 0.1, 0.3, 0.05, 0.2), n_groups=2),
}
ORDERED = {
    "travelling wave": Family(travelling_wave, (12, 14, 16, 30), (2,), _QUIET, 6),
    "moving bump": Family(moving_bump, (12, 14, 16, 8), (1,), _QUIET, 6),
}
FAMILIES = UNRELATED | SCALAR | GROUPED | ORDERED


def level_table(name: str, seed: int, **changes) -> tuple[pd.DataFrame, list[str]]:
    """A table with the result in "y", and its shuffled labels in the order of their hidden positions."""
    family, rng = FAMILIES[name]._replace(**changes), np.random.default_rng([seed, crc32(name.encode())])
    count, inputs, noise = (
        options[seed % len(options)] for options in (family.levels, family.inputs, family.noise)
    )
    position = rng.permutation(np.repeat(np.arange(count), family.runs))
    x = rng.random((len(position), inputs))
    y = family.build(count, rng)(x, position)
    labels = np.array([f"L{i:02d}" for i in rng.permutation(count)])
    table = pd.DataFrame(x, columns=[f"x{j}" for j in range(inputs)]).assign(u=labels[position])
    return table.assign(y=y + noise * y.std() * rng.standard_normal(len(y))), labels.tolist()


def known_groups(seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """A noisy table whose levels fall at random into groups of equal ones, and the group of each level."""
    rng = np.random.default_rng([seed, 5])
    count = rng.integers(4, 13)
    n_groups = rng.integers(1, count + 1) if seed % 4 else (1, count)[seed % 8 // 4]
    group = rng.integers(n_groups, size=count) if n_groups < count else np.arange(count)
    level = rng.permutation(np.repeat(np.arange(count), rng.integers(4, 12)))
    x, curves = rng.random((len(level), 2)), random_curves(n_groups, rng, 0.4)
    effect = rng.standard_normal(n_groups)[group[level]] + rng.choice([0, 0.7]) * curves(x, group[level])
    y = (
        shared(x)
        + rng.choice([0.3, 0.6, 1.2]) * effect
        + rng.choice([0.1, 0.3, 0.6]) * rng.standard_normal(len(x))
    )
    return pd.DataFrame({"x0": x[:, 0], "x1": x[:, 1], "u": [f"L{a:02d}" for a in level], "y": y}), group
