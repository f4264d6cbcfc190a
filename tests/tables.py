"""Small synthetic tables and cheap searches, shared by the tests of the estimators."""

import numpy as np
import pandas as pd

from catsearch import CatSearchRegressor, SearchSpace

SOILS = ["clay", "loam", "peat", "rock", "sand", "silt"]


def truth(X):
    """Positive. Alternate soils form two groups."""
    group = X["soil"].map({soil: k % 2 for k, soil in enumerate(SOILS)}).to_numpy(float)
    return 4 + np.sin(X["depth"].to_numpy() / 2 + 2 * group) + 2 * group + 0.3 * X["slope"].to_numpy()


def table(n_rows=48, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "depth": rng.uniform(1, 9, n_rows),
            "soil": np.resize(SOILS, n_rows),
            "slope": rng.uniform(-1, 1, n_rows),
        }
    )
    return X, pd.Series(truth(X) + rng.normal(0, noise, n_rows), name="flow")


def cheap(preset="fast", trials=4, space=None, **parameters):
    return CatSearchRegressor(preset, SearchSpace(trials=trials, **space or {}), **parameters)


def answer(model, X):
    """Mean and standard deviation, as two rows."""
    return np.array(model.predict(X, return_std=True))


def assert_same_result(model, other, X):
    """To the last bit, apart from timings."""
    np.testing.assert_array_equal(answer(model, X), answer(other, X))
    boards = [one.leaderboard_.drop(columns="seconds") for one in (model, other)]
    pd.testing.assert_frame_equal(*boards, check_exact=True)
    assert model.validation_ == other.validation_


def smooth_function(X):
    return (
        10 + 2 * np.sin(5 * X["a"]) + 3 * X["b"] ** 2 * X["kind"].map({"p": 1, "q": 1.2, "r": -0.5, "s": 0.2})
    )


def smooth_table(n, noise=0.0, seed=0):
    """Two numeric inputs and a factor of four levels."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.random(n), "b": rng.random(n), "kind": np.resize(list("pqrs"), n)})
    return X, (smooth_function(X) + rng.normal(0, noise, n)).rename("y")


def relative_error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2)) / y.std()


def coverage(model, X, y, level=0.95):
    return y.between(*model.predict_interval(X, level).T).mean()
