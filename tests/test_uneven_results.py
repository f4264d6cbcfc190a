"""Results that no smooth function with even noise would give: pass or fail, plateaus and poles."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from catsearch import CatSearchRegressor
from catsearch.data.dataset import read_dataset

pytestmark = pytest.mark.filterwarnings("ignore:.*well outside the runs")


def table(n, seed):
    """Inputs, a smooth function of them, and standard normal noise."""
    rng = np.random.default_rng(seed)
    X, codes = pd.DataFrame(rng.random((n, 3)), columns=list("abc")), rng.integers(4, size=n)
    smooth = np.sin(3 * X["a"]) + X["b"] * (1 + 0.5 * codes) + 0.3 * np.cos(5 * codes)
    return X.assign(kind=np.array(list("pqrs"))[codes]), smooth, rng.normal(size=n)


NEW, SMOOTH, _ = table(600, 99)


def error(model, truth):
    return np.sqrt(np.mean((model.predict(NEW) - truth) ** 2))


@pytest.mark.parametrize("seed", range(3))
def test_the_mean_of_pass_or_fail_is_near_the_chance_of_a_pass(seed):
    X, smooth, noise = table(70, seed)
    model, chance = (
        CatSearchRegressor("fast").fit(X, 1.0 * (smooth + 0.4 * noise > 1.5)),
        ndtr((SMOOTH - 1.5) / 0.4),
    )
    assert error(model, chance) < 0.6 * chance.std()


@pytest.mark.parametrize("seed", [3, 4, 5])
def test_a_plateau_amid_the_results_does_not_draw_a_steep_transform(seed):
    X, smooth, noise = table(70, seed)
    model = CatSearchRegressor("fast").fit(X, np.where(abs(X["a"] - 0.5) < 0.25, 1.0, smooth + 0.2 * noise))
    truth = np.where(abs(NEW["a"] - 0.5) < 0.25, 1.0, SMOOTH)
    assert error(model, truth) < 0.8 * truth.std()


def test_only_repeats_past_those_of_the_values_beside_them_pile_up():
    y = np.repeat([1.0, 2, 3, 4, 5, 6, 7], [1, 3, 4, 3, 9, 2, 1])
    runs = read_dataset(pd.DataFrame({"x": np.arange(len(y))}), y).runs
    assert y[runs.piled_up].tolist() == [3] + [5] * 6


@pytest.mark.parametrize("seed", [1, 3, 6])
def test_the_runs_nearest_a_pole_are_no_suspects(seed):
    X, smooth, noise = table(70, seed)
    model = CatSearchRegressor("fast").fit(X, (smooth + 2) / (X["c"] + 0.01) * np.exp(0.05 * noise))
    assert model.suspects_.empty


def test_the_runs_of_a_noisy_level_are_seldom_suspects():
    counts = []
    for X, smooth, noise in (table(70, seed) for seed in range(12)):
        y = smooth + noise * X["kind"].map({"p": 0.01, "q": 0.03, "r": 0.3, "s": 1.0})
        counts.append(len(CatSearchRegressor("fast").fit(X, y).suspects_))
    assert sum(counts) <= 5  # of 840 sound runs; one scale for all levels gives 8
