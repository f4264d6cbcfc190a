"""The analytical functions of Marrel and Iooss (2024), sampled as synthetic tables.

Their slides give the shapes but no coefficients, so the coefficients here are this project's choice.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import qmc

TEST_ROWS = 2000


def marrel_d20(x: np.ndarray) -> np.ndarray:
    """Inputs 1 to 5 carry 89% of the variance, 6 to 15 the rest, and any others none."""
    weights = np.arange(6, 16)
    rest = np.sqrt(12) * (x[:, 5:15] - 0.5) @ weights / np.linalg.norm(weights)
    wave = np.sin(6 * np.pi * x[:, 0] ** 2.5 * (x[:, 1] - 0.5))
    return 5 * wave + 20 * (x[:, 2] - 0.5) ** 2 + 8 * x[:, 3] + 5 * x[:, 4] + 1.5 * rest


def g_sobol(x: np.ndarray) -> np.ndarray:
    a = np.arange(1, x.shape[1] + 1)
    return np.prod((np.abs(4 * x - 2) + a) / (1 + a), axis=1)


class Study(NamedTuple):
    function: Callable[[np.ndarray], np.ndarray]
    inputs: int
    runs: int

    def draw(self, seed: int) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame, np.ndarray]:
        """A Latin hypercube to train on and independent uniform rows to test on, each with its results."""
        rng = np.random.default_rng([seed, self.inputs, self.runs])
        train = qmc.LatinHypercube(self.inputs, rng=rng).random(self.runs)
        test = rng.random((TEST_ROWS, self.inputs))
        names = [f"x{j + 1}" for j in range(self.inputs)]
        tables = pd.DataFrame(train, columns=names), pd.DataFrame(test, columns=names)
        return tables[0], self.function(train), tables[1], self.function(test)


STUDIES = {
    "Marrel-d20": Study(marrel_d20, 20, 150),
    "G-Sobol, 2 inputs": Study(g_sobol, 2, 50),
    "G-Sobol, 8 inputs": Study(g_sobol, 8, 100),
}
