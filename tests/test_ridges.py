"""The member with fitted directions."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

import catsearch
from catsearch import CatSearchRegressor, SearchSpace
from catsearch.data.dataset import read_dataset
from catsearch.data.schema import Points
from catsearch.members import Ridges
from catsearch.members.projections import ProjectedLikelihood, Projections

OFFSETS = {"p": 0.0, "q": 0.3, "r": -0.2, "s": 0.1}


def table(rows, seed):
    """Waves that run across all three inputs, and that each level shifts."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, 3)), columns=list("abc")).assign(kind=rng.choice(list(OFFSETS), rows))
    index = X["a"] - 0.8 * X["b"] + 0.6 * X["c"] + X["kind"].map(OFFSETS)
    return X, index + 0.25 * np.sin(13 * index) + 0.2 * X["a"] * X["b"]


@pytest.fixture(scope="module")
def dataset():
    return read_dataset(*table(50, 0))


@pytest.fixture(scope="module")
def member(dataset):
    return Ridges.fit(dataset.runs, 0)


@pytest.mark.parametrize("n_levels", [(), (3,), (3, 2)])
def test_the_gradient_matches_finite_differences(n_levels):
    rng, layout = np.random.default_rng(0), Projections(2, n_levels)
    rows = layout.rows(rng.random((15, 2)), rng.integers(2, size=(15, len(n_levels))))
    likelihood = ProjectedLikelihood(layout, rows, rng.standard_normal(15))
    theta = 0.5 * rng.standard_normal(layout.size)
    expected = approx_fprime(theta, lambda moved: likelihood.value(moved)[0], 1e-7)
    assert_allclose(likelihood.slopes(likelihood.value(theta)[1])[0], expected, atol=1e-4)


def test_one_process_predicts_as_scikit_learn_does_on_its_features(dataset, member):
    theta = np.r_[member.thetas[0, :-3], 0.0, -40.0, -4.0]  # the whole term alone
    one, points = (
        Ridges(dataset.runs, theta[None], np.ones(1), None, ()),
        dataset.schema.encode(table(20, 1)[0]),
    )

    def features(points):
        x = (points.x - dataset.runs.low) / (dataset.runs.high - dataset.runs.low) - 0.5
        return np.c_[x, np.eye(4)[points.z[:, 0]]] @ one.layout.matrix(theta)[:-1].T

    oracle = GaussianProcessRegressor(Matern(nu=2.5) + 1, alpha=np.exp(-4), optimizer=None, normalize_y=True)
    oracle.fit(features(dataset.runs.points), one.transform.forward(dataset.runs.y)[0])
    mean, covariance = oracle.predict(features(points), return_cov=True)
    assert_allclose(one.mean(points), mean, atol=1e-6)
    assert_allclose(one.covariance(points), covariance * np.mean(1 / (1 - one.left_out.leverage)), atol=1e-7)


def test_its_answers_agree_and_an_unseen_level_is_doubted(dataset, member):
    points = dataset.schema.encode(table(600, 1)[0])
    mean, variance = member.predict(points)
    assert_allclose(member.mean(points), mean, atol=1e-9)
    assert_allclose(member.covariance(points).diagonal(), variance, rtol=1e-4, atol=1e-9)
    assert member.predict(Points(points.x, 0 * points.z + 4))[1].min() >= 0.99


def test_ridges_follow_waves_across_the_axes(tmp_path):
    (X, y), model = table(300, 1), CatSearchRegressor("fast").fit(*table(80, 0))
    without = CatSearchRegressor("fast", SearchSpace(ridges=False)).fit(*table(80, 0))
    assert 1 - model.score(X, y) < (1 - without.score(X, y)) / 10
    assert "two fitted directions" in " ".join(model.verdict())
    lower, upper = model.predict_interval(X).T
    assert np.mean((lower <= y) & (y <= upper)) > 0.85
    assert_allclose(model.function()(**X), model.predict(X), atol=0.01)
    model.save(tmp_path / "model")
    assert_allclose(
        catsearch.load(tmp_path / "model").sample_y(X[:9], 5), model.sample_y(X[:9], 5), atol=1e-6
    )


def test_the_page_names_one_leader_where_ridges_lead(tmp_path):
    model = CatSearchRegressor("fast").fit(*table(80, 0))
    assert model.leaderboard_.loc[model.leaderboard_["weight"].idxmax(), "structure"].startswith("ridges")
    model.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "the leader" in page and "Pareto front of structures" in page
    assert not re.search(r"No\. \d+ (simplest, )?leader", page)


def field_trial_error(space, seed):
    """On 72 noisy plots of a synthetic trial with 16 levels."""
    rng = np.random.default_rng(seed)
    year, variety, site = np.indices((2, 10, 6)).reshape(3, -1)
    X = pd.DataFrame({"year": 1.0 * year, "variety": [*map("v{}".format, variety)]})
    X["site"] = [*map("s{}".format, site)]
    truth = 0.4 * rng.normal(size=10)[variety] + rng.normal(size=6)[site]
    truth += 0.6 * year * rng.normal(size=6)[site]
    seen, new = np.split(rng.permutation(120), [72])
    y = truth + 0.4 * rng.normal(size=120)
    model = CatSearchRegressor("fast", space).fit(X.iloc[seen], y[seen])
    return np.sqrt(np.mean((model.predict(X.iloc[new]) - truth[new]) ** 2))


def test_ridges_that_learn_the_noise_of_a_field_trial_do_no_harm():
    errors = [
        np.mean([field_trial_error(space, seed) for seed in range(6)])
        for space in (SearchSpace(), SearchSpace(ridges=False))
    ]
    assert errors[0] < 1.1 * errors[1]
