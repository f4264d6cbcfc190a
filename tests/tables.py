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
