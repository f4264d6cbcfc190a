"""Small tools that the speed benchmarks share."""

import os
import subprocess
import time
from collections.abc import Callable

import numpy as np
import pandas as pd


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def command_seconds(*command: object, repeats: int = 5) -> float:
    # Without cached bytecode every import is several times slower than users find it.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    words = [str(word) for word in command]
    return seconds(lambda: subprocess.run(words, check=True, capture_output=True, env=environment), repeats)


def synthetic(rows: int, inputs: int = 5, levels: tuple[int, ...] = (8,), seed: int = 0) -> pd.DataFrame:
    """A smooth function of four inputs and of a value hidden behind each level, with a little noise."""
    rng = np.random.default_rng([seed, rows])
    x = rng.random((rows, inputs))
    table = pd.DataFrame(x).add_prefix("x")
    y = np.sin(5 * x[:, 0]) * x[:, 1] + 2 * (x[:, 2] - 0.5) ** 2 + 0.02 * rng.standard_normal(rows)
    for f, count in enumerate(levels):
        codes = rng.permutation(rows) % count
        hidden = np.random.default_rng([f, count]).uniform(-1, 1, count)[codes]
        table[f"f{f}"] = [f"L{code}" for code in codes]
        y += np.sin(2 * hidden + 3 * x[:, (3 + f) % 4]) / (1 + f)
    return table.assign(y=y)
