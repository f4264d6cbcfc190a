"""Which inputs the output depends on: HSIC indices and tests of independence.

n runs. A and W are the doubly centred Gram matrices of one input and of the output, and
S = Σ A∘W is n² times the V-statistic of HSIC. Each is held as A = ΦᵀΦ with a short Φ of shape
(rank, n), so time and memory grow only linearly with the runs.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaincc

from catsearch.data.dataset import read_dataset
from catsearch.data.runs import Runs
from catsearch.data.schema import as_frame
from catsearch.errors import InputError
from catsearch.kernels.outputs import without_round_off
from catsearch.options import check_choice, check_count, check_probability, generator_from

FEWEST_RUNS = 6
_GRAM_TOLERANCE = 1e-9  # on each entry of a Gram matrix
_VALUES_PER_CHUNK = 2**20


class Dependence(NamedTuple):
    """One entry for each numeric input, or for each factor, in the schema's order."""

    r2_hsic: np.ndarray
    p_value: np.ndarray
    selected: np.ndarray

    @property
    def ranked(self) -> tuple[int, ...]:
        """Positions of the selected columns, strongest first."""
        return tuple(int(j) for j in np.argsort(-self.r2_hsic, kind="stable") if self.selected[j])


class Screening(NamedTuple):
    inputs: Dependence
    factors: Dependence


class _Gram(NamedTuple):
    """A doubly centred Gram matrix M = featuresᵀ features."""

    features: np.ndarray
    trace: float
    squares: float  # Σ M_ij²
    diagonal_squares: float  # Σ M_ii²


def screen(
    X: Any,
    y: Any,
    level: float = 0.05,
    test: str = "gamma",
    n_permutations: int = 3000,
    categorical: Iterable[str | int] | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Measure and test how much the output depends on each column, with no model.

    Parameters
    ----------
    X, y, categorical
        As in `CatSearchRegressor`.
    level : float
        The chance that a column with no effect is selected.
    test : "gamma" or "permutation"
        A Gamma law with the exact mean and variance of the permutation test, or that test itself.
    n_permutations, random_state
        For the permutation test.

    Returns
    -------
    DataFrame
        Indexed by column: `r2_hsic`, from 0 to 1, `p_value` and `selected`. Columns are tested one at
        a time, so one that acts only together with others can be missed.
    """
    _check_rows(len(as_frame(X)))
    dataset = read_dataset(X, y, categorical, check=False)
    schema, runs = dataset.schema, dataset.runs
    _check_rows(len(runs))
    found = screen_runs(runs, level, test, n_permutations, random_state)
    columns = {name: np.concatenate(parts) for name, *parts in zip(Dependence._fields, *found, strict=True)}
    frame = pd.DataFrame(columns, index=[*schema.numeric, *schema.factors])
    return frame.loc[list(schema.columns)].rename_axis("column")


def _check_rows(count: int) -> None:
    if count < FEWEST_RUNS:
        raise InputError(f"The table has {count} distinct rows, and screening needs at least {FEWEST_RUNS}.")


def screen_runs(
    runs: Runs, level: float = 0.05, test: str = "gamma", n_permutations: int = 3000, seed: Any = 0
) -> Screening:
    """`screen` on encoded runs. A constant column or output gives an index of 0 and a p-value of 1."""
    check_probability("level", level)
    check_choice("test", test, ["gamma", "permutation"])
    check_count("n_permutations", n_permutations)
    x, z = runs.points
    output = _centred(_gaussian_features(runs.y))
    # Every column meets the same permutations, so that none depends on which others are present.
    shuffles = int(generator_from(seed).integers(2**63))
    r2, p_value = np.zeros(x.shape[1] + z.shape[1]), np.ones(x.shape[1] + z.shape[1])
    for j, features in enumerate(chain(map(_gaussian_features, x.T), map(_level_features, z.T))):
        column = _centred(features)
        if min(column.trace, output.trace) < _GRAM_TOLERANCE or len(runs) < FEWEST_RUNS:
            continue
        statistic = float(np.sum((column.features @ output.features.T) ** 2))
        r2[j] = statistic / np.sqrt(column.squares * output.squares)
        if test == "gamma":
            p_value[j] = _gamma_test(statistic, column, output)
        else:
            p_value[j] = _permutation_test(statistic, column, output, n_permutations, shuffles)
    parts = slice(x.shape[1]), slice(x.shape[1], None)
    return Screening(*(Dependence(r2[part], p_value[part], p_value[part] <= level) for part in parts))


def _gaussian_features(values: np.ndarray) -> np.ndarray:
    """Pivoted Cholesky factor of the Gaussian kernel whose bandwidth is the sample deviation."""
    if np.ptp(values) == 0:
        return np.ones((1, len(values)))
    centred = (values - values.mean()) / np.ptp(values)
    scaled = without_round_off(centred / centred.std(ddof=1)) / np.sqrt(2)
    features, left, rank = np.empty((16, len(values))), np.ones(len(values)), 0
    while left[pivot := left.argmax()] > _GRAM_TOLERANCE:
        if rank == len(features):
            features = np.concatenate([features, np.empty_like(features)])
        row = np.exp(-((scaled - scaled[pivot]) ** 2)) - features[:rank, pivot] @ features[:rank]
        features[rank] = row / np.sqrt(left[pivot])
        left -= features[rank] ** 2
        rank += 1
    return features[:rank]


def _level_features(codes: np.ndarray) -> np.ndarray:
    """Of the kernel that is 1 for equal levels and 0 otherwise."""
    return (codes == np.unique(codes)[:, None]).astype(float)


def _centred(features: np.ndarray) -> _Gram:
    features = features - features.mean(axis=1, keepdims=True)
    diagonal = np.einsum("ki,ki->i", features, features)
    return _Gram(features, diagonal.sum(), np.sum((features @ features.T) ** 2), diagonal @ diagonal)


def _gamma_test(statistic: float, column: _Gram, output: _Gram) -> float:
    """The tail of a Gamma law with the mean and variance that S has over all permutations of the runs."""
    n = float(column.features.shape[1])
    f = [(n - 1) * M.squares - M.trace**2 for M in (column, output)]
    h = [n * (n + 1) * M.diagonal_squares - (n - 1) * (M.trace**2 + 2 * M.squares) for M in (column, output)]
    mean = column.trace * output.trace / (n - 1)
    variance = (2 * f[0] * f[1] / (n - 1) + h[0] * h[1] / (n * (n - 3))) / ((n + 1) * (n - 1) * (n - 2))
    if variance <= 1e-12 * mean**2:  # no permutation changes S, as when each run has its own level
        return 1.0
    return float(gammaincc(mean**2 / variance, statistic * mean / variance))


def _permutation_test(statistic: float, column: _Gram, output: _Gram, count: int, seed: int) -> float:
    rng, n = np.random.default_rng(seed), column.features.shape[1]
    by_run = np.ascontiguousarray(output.features.T)
    size, reached = max(_VALUES_PER_CHUNK // by_run.size, 1), 0
    for start in range(0, count, size):
        orders = rng.permuted(np.tile(np.arange(n), (min(size, count - start), 1)), axis=1)
        shuffled = np.sum((column.features @ by_run[orders]) ** 2, axis=(1, 2))
        reached += int(np.sum(shuffled >= statistic * (1 - 1e-7)))
    return (1 + reached) / (count + 1)
