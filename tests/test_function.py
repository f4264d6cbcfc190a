"""The fast function, and the networks among the members."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

import catsearch
from catsearch import CatSearchRegressor, GPRegressor, InputError, SearchSpace
from catsearch.members.perceptron import Shape
from tests.tables import table

pytestmark = pytest.mark.filterwarnings("ignore::catsearch.errors.CatSearchWarning")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"trend": "quadratic", "log_inputs": True, "warp_inputs": True},
        {"levels": "lvgp", "kernel": "matern12"},
    ],
    ids=str,
)
def test_without_an_output_transform_the_function_is_the_prediction(options):
    model, X = GPRegressor(**options).fit(*table()), table(seed=1)[0]
    X = X.assign(depth=X["depth"] * np.resize([1, 0.01, 1.5], len(X)))
    np.testing.assert_allclose(model.function()(**X), model.predict(X), rtol=1e-6)


def test_the_function_of_a_search_is_close_to_its_prediction_and_has_its_gradient():
    model, X = CatSearchRegressor("fast").fit(*table()), table(seed=1)[0]
    f, (mean, std), row = model.function(), model.predict(X, return_std=True), X.iloc[0].to_dict()
    assert np.all(np.abs(f(**X) - mean) < 0.15 * std)
    assert isinstance(f(**row), float) and f(**row) == pytest.approx(f(**X)[0])
    assert f(**row | {"depth": X["depth"].to_numpy()[:3, None], "soil": X["soil"].to_numpy()[:2]}).shape == (
        3,
        2,
    )
    of_vector, x = f.of_array(soil=row["soil"]), [row[name] for name in f.gradient(**row)]
    np.testing.assert_allclose(list(f.gradient(**row).values()), approx_fprime(x, of_vector, 1e-5), rtol=0.01)
    for slip, complaint in (
        ({"soil": "?"}, "no level"),
        ({"dept": 1}, "'depth'"),
        ({"depth": np.nan}, "finite"),
    ):
        with pytest.raises(InputError, match=complaint):
            f(**row | slip)


def test_a_networks_jacobian_matches_finite_differences():
    rng, shape = np.random.default_rng(0), Shape(2, (3, 2), (4, 3))
    w, x, z = rng.standard_normal(shape.size), rng.random((5, 2)), rng.integers(3, size=(5, 2))
    expected = approx_fprime(w, lambda moved: shape.evaluate(moved, x, z)[0], 1e-7)
    np.testing.assert_allclose(shape.evaluate(w, x, z)[1], expected, atol=1e-4)


def test_networks_follow_a_front_across_the_axes_and_say_where_it_is(tmp_path):
    def runs(rows, seed):
        X = pd.DataFrame(np.random.default_rng(seed).random((rows, 4)), columns=list("abcd"))
        return X, np.tanh(14 * (X["a"] - X["b"] + 0.5 * X["c"] - 0.6)) + 0.3 * X["d"]

    (X, y), model = runs(300, 1), CatSearchRegressor("fast", SearchSpace(ridges=False)).fit(*runs(100, 0))
    without = CatSearchRegressor("fast", SearchSpace(networks=False, ridges=False)).fit(*runs(100, 0))
    assert 1 - model.score(X, y) < (1 - without.score(X, y)) / 3
    assert "it climbs steeply as" in (text := " ".join(model.verdict())) and "b falls" in text
    lower, upper = model.predict_interval(X).T
    assert np.mean((lower <= y) & (y <= upper)) > 0.85
    np.testing.assert_allclose(model.function()(**X), model.predict(X), atol=0.03)
    networks, points = model.model_.ensemble.leader, model.model_.schema.encode(X)
    np.testing.assert_allclose(networks.mean(points), networks.predict(points)[0], atol=1e-9)
    model.save(tmp_path / "model")
    np.testing.assert_allclose(
        catsearch.load(tmp_path / "model").sample_y(X[:9], 5), model.sample_y(X[:9], 5), atol=1e-6
    )
