"""Random synthetic tables of many kinds, on which the sampler's weights are learned.

None comes from a benchmark, so that the benchmarks can judge what is learned.
"""

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import qmc


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1.0)


def _curve(u: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A positive function of one variable in the unit interval."""
    kind = rng.choice(
        ["power", "growth", "wave", "bump", "saturation", "polynomial"], p=[0.35, 0.1, 0.2, 0.05, 0.1, 0.2]
    )
    if kind == "power":
        return (u + np.exp(rng.uniform(-2.5, 1.5))) ** rng.choice([-2, -1, -0.5, 0.5, 1, 1, 2, 3])
    if kind == "growth":
        return np.exp(rng.normal(0, 1.5) * u)
    if kind == "wave":
        return 1.3 + np.sin(rng.uniform(2, 10) * u + rng.uniform(0, 6))
    if kind == "polynomial":
        values = np.polynomial.chebyshev.chebval(2 * u - 1, rng.standard_normal(rng.integers(3, 6)))
        return values - values.min() + np.ptp(values) * rng.uniform(0.05, 1)
    if kind == "bump":
        return 0.3 + np.exp(-(((u - rng.random()) / rng.uniform(0.15, 0.5)) ** 2))
    return 0.1 + u / (u + rng.uniform(0.03, 0.5))


def _formula(variables: list[np.ndarray], rng: np.random.Generator, kinked: bool) -> np.ndarray:
    """A random positive expression in which each variable appears once."""
    if len(variables) == 1:
        values = _curve(variables[0], rng)
        return values / values.mean()
    cut = rng.integers(1, len(variables))
    if len(variables) == 2 and rng.random() < 0.25:
        share = rng.uniform(0.2, 0.8)
        return _formula([share * variables[0] + (1 - share) * variables[1]], rng, kinked)
    a, b = _formula(variables[:cut], rng, kinked), _formula(variables[cut:], rng, kinked)
    if kinked and rng.random() < 0.4:
        values = (
            np.maximum(a, b) if rng.random() < 0.6 else a * (0.1 + expit(rng.uniform(2, 10) * _standard(b)))
        )
    else:
        weight = np.exp(rng.normal(0, 1))
        values = [a + weight * b, a * b, a / (weight + b), np.hypot(a, b)][
            rng.choice(4, p=[0.4, 0.35, 0.15, 0.1])
        ]
    return values / values.mean()


def _hidden_numbers(count: int, rng: np.random.Generator) -> np.ndarray:
    """(1 to 3, levels): what a factor's labels stand for."""
    kind = rng.choice(["line", "groups", "unrelated"], p=[0.45, 0.25, 0.3])
    if kind == "line":
        return rng.permutation(np.linspace(0, 1, count) if rng.random() < 0.5 else rng.random(count))[None]
    if kind == "unrelated":
        return rng.random((rng.integers(2, 4), count))
    centres = rng.random((rng.integers(1, 3), rng.integers(2, 4)))
    return centres[:, rng.integers(centres.shape[1], size=count)] * 0.9 + 0.1 * rng.random(count)


def _mixed_curves(inputs: list[np.ndarray], hidden: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each level mixes a few common functions of the inputs, with signed weights of its own."""
    total = np.zeros(hidden.shape[1])
    for k in range(rng.integers(1, 4) + 1):
        own = [inputs[j] for j in rng.permutation(len(inputs))[: rng.integers(1, 4)]]
        weight = _standard(_curve(hidden[k % len(hidden)], rng)) + rng.normal() if k else rng.normal()
        total += weight * (_standard(_formula(own, rng, False)) + rng.normal())
    return total - total.min() + np.ptp(total) * rng.uniform(0.05, 1)


def random_table(seed: int) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """A table with the result in "y", and the descriptors of any factors that have them."""
    rng = np.random.default_rng([seed, 2027])
    noisy, rows = rng.random() < 0.4, int(np.exp(rng.uniform(np.log(35), np.log(190))))
    n_inputs = rng.choice([0, 0, 1, 1, 2, 3, 5] if noisy else [1, 1, 2, 2, 2, 3, 4, 4, 5, 6, 8, 16])
    n_factors = rng.choice([1, 2, 2, 3, 4] if noisy else [0, 1, 1, 1, 1, 2, 2]) + 2 * (n_inputs == 0)
    x = qmc.LatinHypercube(max(n_inputs, 1), rng=rng).random(rows)[:, :n_inputs]
    table = pd.DataFrame(x + np.exp(rng.uniform(-3, 1.5, n_inputs)) * (rng.random() < 0.8)).add_prefix("x")
    variables, descriptors = list(x.T[:7]), {}
    for f in range(n_factors):
        count = int(min(rng.choice([2, 3, 4, 5, 6, 8, 10, 13, 20]), rows // 4))
        codes, hidden = rng.permutation(np.arange(rows) % count), _hidden_numbers(count, rng)
        table[f"u{f}"] = [f"L{code}" for code in codes]
        variables += list(hidden[:, codes]) if rng.random() < 0.92 or not variables else []
        if count > 4 and rng.random() < 0.08:
            known = np.c_[
                hidden.T + rng.normal(0, 0.1, hidden.T.shape), rng.random((count, rng.choice([3, 30])))
            ]
            descriptors[f"u{f}"] = pd.DataFrame(known, [f"L{code}" for code in range(count)])
    variables += [variables[k] for k in rng.integers(len(variables), size=rng.integers(3))]
    if n_inputs and n_factors == 1 and rng.random() < 0.45:
        y = _mixed_curves(list(x.T[:7]), hidden[:, codes], rng)
    else:
        y = _formula([variables[k] for k in rng.permutation(len(variables))], rng, kinked=rng.random() < 0.3)
    return table.assign(y=_observed(y, noisy * _loudness(variables, rng), rng)), descriptors


def _loudness(variables: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Of each run's noise, which in some tables follows an input or a factor."""
    return np.exp(
        (rng.random() < 0.35) * rng.uniform(0.3, 1) * _standard(variables[rng.integers(len(variables))]) - 0.1
    )


def _observed(y: np.ndarray, loudness: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Signed, on a limit or as a yield, with noise that is even or that grows with the result."""
    noise = (
        loudness
        * np.exp(rng.uniform(np.log(0.05), np.log(0.8)))
        * rng.standard_t(rng.choice([4, 50]), len(y))
    )
    kind = rng.choice(["plain", "signed", "logged", "floor", "yield"], p=[0.5, 0.15, 0.15, 0.08, 0.12])
    if kind == "yield":
        return 100 * expit(rng.uniform(1, 3) * (_standard(np.log(y)) + noise) + rng.normal())
    y = np.log(y) if kind == "logged" else y
    y = y * np.exp(noise * np.log(y).std()) if kind == "plain" and rng.random() < 0.4 else y + noise * y.std()
    if kind == "floor":
        return np.maximum(y - np.quantile(y, rng.uniform(0.1, 0.6)), 0)
    return y - y.mean() if kind == "signed" else y
